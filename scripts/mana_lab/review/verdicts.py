# SPDX-License-Identifier: GPL-2.0-or-later
"""What a review says of each patch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..base.errors import ExitStatus
from ..guest.health import Verdict
from ..runner.results import Trial


@dataclass(frozen=True)
class Remark:
    """A finding, with all the tests that show it."""

    message: str  # one sentence
    kind: str
    file: str = ""
    line: int = 0
    repeat: str = ""  # a command
    detail: str = ""  # the decoded stack, or the rule
    rule: str = ""
    tests: Sequence[str] = ()
    machine: str = ""
    fingerprint: str = ""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file else ""


@dataclass(frozen=True)
class ChangedLine:
    file: str
    line: int
    tests: Sequence[str] = ()  # under which it ran
    hint: str = ""  # what would reach it, if it did not


@dataclass(frozen=True)
class Difference:
    what: str
    before: str
    after: str


@dataclass
class Judgement:
    commit: str
    subject: str
    verdict: Verdict = Verdict.ERROR
    error: str = "the review ended before it had judged this patch"
    is_the_patchs_error: bool = False  # it does not apply, or does not build
    has_stopped: bool = False  # at its first finding
    findings: list[Remark] = field(default_factory=list)
    gone: list[Remark] = field(default_factory=list)
    uncovered: list[Remark] = field(default_factory=list)  # in a test that already failed
    unconfirmed: list[Remark] = field(default_factory=list)
    lines_run: list[ChangedLine] = field(default_factory=list)
    lines_not_run: list[ChangedLine] = field(default_factory=list)
    behaviour: list[Difference] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    cases: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    diff: str = ""
    seconds: float = 0

    @property
    def title(self) -> str:
        return f"{self.commit} {self.subject}"

    @property
    def percent_run(self) -> float:
        total = len(self.lines_run) + len(self.lines_not_run)
        return 100 * len(self.lines_run) / total if total else 100

    @property
    def coverage(self) -> str:
        ran, total = len(self.lines_run), len(self.lines_run) + len(self.lines_not_run)
        if self.error:
            return "not tested"
        return f"{ran} of {total} changed lines ran" if total else "no code of the drivers changes"

    @property
    def headline(self) -> str:
        """A patch that has not been exercised never looks like one that has."""
        if self.verdict != Verdict.PASS:
            return self.verdict.upper()
        if not self.lines_run:
            return "pass, NOT EXERCISED"
        return "pass, partly exercised" if self.lines_not_run else "pass"


@dataclass
class Review:
    command: str
    patches: list[Judgement]
    machines: list[str] = field(default_factory=list)  # in words
    software: str = ""
    notes: list[str] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)

    def count(self, verdict: Verdict) -> int:
        return sum(patch.verdict == verdict for patch in self.patches)

    def status(self) -> ExitStatus:
        if self.count(Verdict.FAIL) or any(patch.is_the_patchs_error for patch in self.patches):
            return ExitStatus.FAILED
        return ExitStatus.COULD_NOT_TEST if self.count(Verdict.ERROR) else ExitStatus.PASSED
