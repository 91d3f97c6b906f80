# SPDX-License-Identifier: GPL-2.0-or-later
import pytest

from mana_lab import bugs
from mana_lab.commands import repro
from mana_lab.errors import ExitStatus, UsageError
from mana_lab.kernel.driver import Edit
from mana_lab.reproduce import Observation, Outcome
from mana_lab.vm.report import Violation

TEXT = """\
summary = "s"
fix = "f"
page-sizes = ["64K"]
[[edit]]
file = "a.c"
old = "x"
new = ""
[[trigger]]
name = "n"
run = "r"
symptom = "refused"
rule = "the-rule"
"""
TRIGGER = bugs.Trigger("n", "r", "refused", "the-rule")
BUG = bugs.Bug("bug", "s", "f", (64,), (Edit("a.c", "x", ""),), (TRIGGER,))


def read(tmp_path, text):
    path = tmp_path / "bug.toml"
    path.write_bytes(text.encode())
    return bugs.read(path)


@pytest.mark.parametrize(
    "text", [TEXT, "\ufeff" + TEXT, TEXT.replace("\n", "\r\n"), TEXT.replace("64K", "64k")]
)
def test_file_is_read_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == BUG


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("symptom", "symtom", "trigger 1: unknown key 'symtom'; did you mean 'symptom'"),
        ('old = "x"', 'old = ""', "edit 1: needs old"),
        ('run = "r"', "run = 1", "trigger 1: needs run"),
        ("[[edit]]", "[edit]", "needs edit, as a list"),
        ('"64K"', "64", "page-sizes has 64; choose from 4K, 16K, 64K"),
        ("refused", "(", "not a regular expression"),
        ('symptom = "refused"\nrule = "the-rule"', "", "could never be seen"),
        ('"s"', '"s', "not TOML.*line 1"),
    ],
)
def test_mistake_is_reported_with_its_place(tmp_path, old, new, message):
    with pytest.raises(UsageError, match=rf"bug\.toml.*{message}"):
        read(tmp_path, TEXT.replace(old, new))


def seen(status=0, output="", rules=(), warnings=()):
    return Observation(status, output, [Violation(r, "error", "m", {}) for r in rules], warnings)


SHOWN = seen(1, "it was refused", ["the-rule"])


@pytest.mark.parametrize(
    ("page_kib", "buggy", "fixed", "status"),
    [
        (64, SHOWN, seen(), ExitStatus.PASSED),
        (64, seen(), seen(), ExitStatus.FAILED),
        (64, seen(1, "it was refused"), seen(), ExitStatus.FAILED),
        (64, seen(1, "something else", ["the-rule"]), seen(), ExitStatus.FAILED),
        (64, seen(0, "it was refused", ["the-rule"]), seen(), ExitStatus.FAILED),
        (64, seen(1, "it was refused", ["the-rule", "another"]), seen(), ExitStatus.FAILED),
        (64, SHOWN, seen(status=1), ExitStatus.FAILED),
        (64, SHOWN, seen(rules=["the-rule"]), ExitStatus.FAILED),
        (64, SHOWN, seen(warnings=["WARNING"]), ExitStatus.FAILED),
        (4, seen(), seen(), ExitStatus.PASSED),
        (4, SHOWN, seen(), ExitStatus.FAILED),
    ],
)
def test_verdict(page_kib, buggy, fixed, status, capsys):
    assert repro.show([Outcome(BUG, TRIGGER, page_kib, buggy, fixed)]) == status
    assert ("UNEXPECTED" in capsys.readouterr().out) == (status == ExitStatus.FAILED)


def test_guest_output_cannot_drive_the_terminal(capsys):
    repro.show([Outcome(BUG, TRIGGER, 64, seen(1, "\x1b[2Jrefused\x9b"), seen())])
    assert r"\x1b[2Jrefused\x9b" in capsys.readouterr().out
