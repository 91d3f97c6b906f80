# SPDX-License-Identifier: GPL-2.0-or-later
"""One scan for leaks serves many cases, unless one of them costs the machine before it."""

from collections import defaultdict
from collections.abc import Iterable

from ..guest import upstream
from ..guest.health import Verdict
from ..runner.attempt import Attempt
from ..vm.files import Files
from .cases import Case
from .operations import TESTS


def riskiest_first(cases: Iterable[Case], linux: upstream.Version) -> list[Case]:
    return sorted(cases, key=lambda case: not upstream.spoils(str(case), linux))


class Unscanned:
    """The cases that have passed in each boot since its last scan"""

    def __init__(self) -> None:
        self._passed: dict[Files, list[Case]] = defaultdict(list)
        self._last: dict[Files, Case] = {}

    def add(self, attempt: Attempt) -> None:
        self._last[attempt.files] = case = Case.parse(attempt.test.name)
        self._passed[attempt.files] += [case] if attempt.verdict == Verdict.PASS else []

    def take(self, scan: Attempt) -> list[Case]:
        """Those that it has looked at"""
        return self._passed.pop(scan.files, [])

    @property
    def lost(self) -> list[Case]:
        """Once all have run: those whose boot a later case has spoilt"""
        earlier = (x for files, own in self._passed.items() for x in own if x != self._last[files])
        return [case for case in earlier if case.operation not in TESTS]
