# SPDX-License-Identifier: GPL-2.0-or-later
"""What each case has come to, by all of its runs and the scans for leaks after them."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ..guest.health import Finding
from ..runner.attempt import Attempt
from ..runner.fingerprints import time_of
from .cases import Case


@dataclass(frozen=True)
class Result:
    case: Case
    fired: bool
    findings: Sequence[Finding]
    logs: str
    is_open: bool = False  # until a scan has cleared the case, or traced a leak to it alone

    @property
    def failures(self) -> list[Finding]:
        """Once a known bug has corrupted the kernel, all that comes later may follow from that."""
        own = [each for each in self.findings if each.is_failure]
        corruptions = [time_of(x) for x in self.findings if x.is_known and x.is_corruption]
        return [each for each in own if all(time_of(each) < start for start in corruptions)]


def _weight(result: Result) -> tuple[bool, bool]:
    return not result.is_open, bool(result.failures)


class Results:
    """A case's result is announced again whenever a weightier one replaces it."""

    def __init__(self, on_result: Callable[[Result], None], earlier: Iterable[Result]) -> None:
        self._on_result = on_result
        self._first_clean: dict[Case, Result] = {}
        self._announced = {each.case: each for each in earlier}

    def is_suspect(self, case: Case) -> bool:
        """Whether it has the finding of a scan that looked at other cases too"""
        result = self._announced.get(case)
        return bool(result and result.is_open and result.failures)

    def add(self, case: Case, attempt: Attempt, *, is_open: bool = False) -> None:
        """The attempt is the case's own, or a later one that has seen what the case has left."""
        has_fired = bool(attempt.findings or not attempt.skipped)
        result = Result(case, has_fired, attempt.findings, str(attempt.files.directory))
        if not result.failures:
            result = self._first_clean.setdefault(case, result)
        result = dataclasses.replace(result, is_open=is_open)
        if case not in self._announced or _weight(result) > _weight(self._announced[case]):
            self._announced[case] = result
            self._on_result(result)
