# SPDX-License-Identifier: GPL-2.0-or-later
"""Bugs that the lab has found in a released driver, each with a fix of our own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..base.errors import LabError, UsageError
from ..base.paths import BUGS, RUNS
from ..base.toml_table import Table, suggestion
from ..guest import upstream
from ..guest.health import Finding, Verdict
from ..images.kernel.image import Kernel
from ..runner import trials
from ..runner.output import Output
from ..runner.setup import Request
from ..suite import catalogue
from ..suite.definition import Definition
from ..suite.families import leaks
from ..sweep import scenes
from . import descriptions, reproduce
from .descriptions import Bug, Home

DIRECTORY = BUGS / "found"

_KEYS = "report linux shown-by debug-kernel hostile posted edit".split()


@dataclass(frozen=True)
class Found:
    change: Bug  # whose edits are the fix, so that its control is the released driver
    report: str
    shown_by: str  # a test of the catalogue, or a case of a sweep
    needs_a_hostile_host: bool
    posted: str | None  # where someone else has fixed it

    @property
    def name(self) -> str:
        return self.change.name

    def tests(self) -> list[Definition]:
        if ":" not in self.shown_by:
            return catalogue.pick([self.shown_by])
        case = scenes.on_one_machine([scenes.case_named(self.shown_by)])
        return [*catalogue.pick([catalogue.FIRST]), *case, *leaks.scans(case)]


@dataclass(frozen=True)
class Showing:
    bug: Found
    symptom: Finding | None  # on the released driver
    left: Sequence[Finding]  # with the fix: the same bug, or any failure
    logs: Path

    @property
    def is_as_described(self) -> bool:
        return bool(self.symptom) and not self.left


def read(path: Path) -> Found:
    top = Table.read(path, _KEYS)
    if path.stem not in upstream.bugs():
        raise top.error(f"needs its fingerprint in {upstream.DIRECTORY / path.name}")
    change = Bug(
        path.stem,
        upstream.bugs()[path.stem].cause,
        fix="",
        page_kibs=(),
        edits=tuple(map(descriptions.edit, top.tables("edit", ["file", "function", "old", "new"]))),
        triggers=(),
        linux=top.choice("linux", descriptions.LINUX_PAGE_KIBS) or descriptions.DEFAULT_LINUX,
        home=Home.DEBUG if top.flag("debug-kernel") else Home.STOCK,
    )
    report, shown_by = top.text("report").strip(), top.text("shown-by")
    return Found(change, report, shown_by, top.flag("hostile"), top.optional_text("posted"))


def names() -> list[str]:
    return sorted(path.stem for path in DIRECTORY.glob("*.toml"))


def load(name: str) -> Found:
    if name not in names():
        raise UsageError(f"no bug that was found is named {name!r}; {suggestion(name, names())}")
    return read(DIRECTORY / f"{name}.toml")


def _findings(bug: Found, title: str, number: int, kernel: Kernel, logs: Path) -> list[Finding]:
    trial = trials.try_kernel(
        title, number, kernel, bug.tests(), Request(logs), None, lambda _: None
    )
    trial.raise_error()
    for each in trial.outcomes:
        if each.name == bug.shown_by and each.verdict == Verdict.SKIP and not each.findings:
            raise LabError(f"{title} could not be tested, in {each.name}: {each.detail}")
    return [finding for each in trial.outcomes for finding in each.findings]


def show(bug: Found) -> Showing:
    logs, page_kib = RUNS / f"found-{bug.name}", bug.change.page_kib()
    released = reproduce.kernel_with(bug.change, page_kib, (), "as released")
    fixed = reproduce.kernel_with(bug.change, page_kib, bug.change.edits, f"without {bug.name}")
    output = Output(logs, [], "*.logs")
    with output.held():
        output.clear()
        before = _findings(bug, f"{bug.name}, as released", 1, released, logs)
        after = _findings(bug, f"{bug.name}, with its fix", 2, fixed, logs)
    symptom = next((each for each in before if each.bug == bug.name), None)
    return Showing(bug, symptom, [x for x in after if x.bug == bug.name or x.is_failure], logs)
