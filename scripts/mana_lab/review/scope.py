# SPDX-License-Identifier: GPL-2.0-or-later
"""What a review may run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..suite.definition import Definition, Turn
from . import choosing
from .names import LOADS, is_case

_KNOWN = "all that is known"


@dataclass(frozen=True)
class Scope:
    tests: Sequence[Definition]
    cases: Sequence[str] = ()  # the user's own, in place of those that a change calls for
    is_narrowed: bool = False  # all of these run, and no more
    is_thorough: bool = False  # every test runs that can reach a change, whatever is found

    @property
    def names(self) -> list[str]:
        return [test.name for test in choosing.without_scans(self.tests)]

    @property
    def loads(self) -> list[str]:
        """Those that are no test, and in which nothing is failed"""
        if self.is_narrowed:
            return [name for name in self.cases if not is_case(name)]
        return list(LOADS)

    @property
    def rigs(self) -> dict[str, str]:
        return {test.name: test.rig.name for test in self.tests}

    @property
    def key(self) -> str:
        return repr([_KNOWN, self.names, self.is_narrowed, self.loads])

    def narrowed_to(self, names: Collection[str]) -> "Scope":
        own = [test for test in self.tests if test.name in names or test.turn == Turn.LEAK_SCAN]
        return Scope(own, self.cases, is_narrowed=True, is_thorough=self.is_thorough)
