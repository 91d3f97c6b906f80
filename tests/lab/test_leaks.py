# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading what kmemleak reports."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from mana_lab.guest import leaks

FRAMES = st.sampled_from(["kmalloc+0x4/0x8", "0xffff80007a7b0010", "mana_probe+0x1/0x2 [mana]"])
OBJECTS = st.tuples(st.integers(1, 3), st.lists(FRAMES, min_size=1, max_size=3).map(tuple))


@given(st.lists(OBJECTS, max_size=6), st.sampled_from(["", "[<00000000deadbeef>] "]))
def test_objects_are_counted_by_size_and_stack(objects, address):
    report = "".join(
        f"unreferenced object 0xffff0000 (size {size}):\n"
        '  comm "backtrace", pid 1, jiffies 5\n  hex dump (first 2 bytes):\n    00 01  ..\n'
        "  backtrace (crc 1):\n" + "".join(f"    {address}{frame}\n" for frame in frames)
        for size, frames in objects
    )
    assert leaks.parse(report.rstrip()) == Counter(objects)
