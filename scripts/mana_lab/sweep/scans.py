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

    def add(self, attempt: Attempt) -> None:
        if attempt.verdict == Verdict.PASS and not attempt.has_spoilt:
            self._passed[attempt.files].append(Case.parse(attempt.test.name))

    def take(self, scan: Attempt) -> list[Case]:
        """Those that it has looked at"""
        return self._passed.pop(scan.files, [])

    @property
    def waiting(self) -> list[Case]:
        """Once all have run, they are those whose boot a later case has spoilt."""
        return [x for own in self._passed.values() for x in own if x.operation not in TESTS]
