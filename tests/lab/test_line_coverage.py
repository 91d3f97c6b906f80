# SPDX-License-Identifier: GPL-2.0-or-later
"""From QEMU's log of translated code to the lines that ran."""

from hypothesis import given
from hypothesis import strategies as st

from mana_lab.images.kernel.lines import Line
from mana_lab.runner import line_coverage, line_reports
from mana_lab.runner.line_coverage import Reach

DISASSEMBLY = """\
Disassembly of section .text:
       0:\td503201f \tnop
       4:\t94000000 \tbl\t0 <kfree>
\t\t\t4: R_AARCH64_CALL26\tkfree
       8:\td65f03c0 \tret
Disassembly of section .init.text:
       0:\t48 89 e5 \tmov    %rsp,%rbp
"""
NOP, CALL, RETURN = map(bytes.fromhex, ("1f2003d5", "77770094", "c0035fd6"))


def marked(start, code):
    section = line_coverage.sections_in(DISASSEMBLY)[".text"]
    section.mark(start, code)
    return section.ran


def test_a_block_marks_its_instructions_whatever_the_loader_filled_in():
    assert marked(0, NOP + CALL) == {0, 4}
    assert marked(4, CALL + RETURN) == {4, 8}
    assert line_coverage.sections_in(DISASSEMBLY)[".init.text"].instructions == {
        0: (3, b"\x48\x89\xe5")
    }


def test_other_code_at_the_same_address_marks_nothing():
    assert marked(0, RETURN + CALL + NOP) == marked(2, NOP) == marked(8, RETURN + NOP) == set()


@given(st.dictionaries(st.integers(0, 2**64 - 1), st.binary(min_size=1, max_size=99), max_size=5))
def test_blocks_come_out_of_the_log_whole(blocks):
    log = "".join(
        f"----------------\nIN: \n0x{address:08x}:  \n"
        + "".join(f"OBJD-T: {code[at : at + 32].hex()}\n" for at in range(0, len(code), 32))
        + "\n"
        for address, code in blocks.items()
    )
    assert dict(line_coverage.blocks_in(log)) == blocks


def test_only_functions_that_the_driver_defines_count():
    file = "drivers/infiniband/hw/mana/qp.c"
    own = [Line(file, number, "mana_f") for number in (1, 2)]
    strays = [Line("fls.h", 7, "mana_f"), Line(file, 3, "fls"), Line("fls.h", 8, "fls")]
    ran = dict.fromkeys([*own, *strays, Line(file, 9, "_sub_D_65535_0")], True)
    assert list(line_coverage.drivers_own(ran)) == own


def test_a_line_ran_if_any_copy_did_and_source_stays_text():
    ran = {Line("a.c", 1, "f"): True, Line("a.c", 2, "f"): False, Line("a.c", 3, "g"): False}
    reach = Reach(ran | {Line("a.c", 1, "f.part"): False}, {"a.c": "one\n<script>\nthree"})
    record = line_reports.lcov([reach]).splitlines()
    assert {"DA:1,1", "DA:2,0", "FNDA:1,f", "FNDA:0,g", "LF:3", "LH:1"} <= set(record)
    run = {place for place, has_run in reach.lines().items() if has_run}
    assert line_reports.run_in(line_reports.lcov([reach])) == run
    page = line_reports.page([("<b>", reach)])
    assert '"missed">     2- &lt;script&gt;' in page
    assert "<b>" not in page
