# SPDX-License-Identifier: GPL-2.0-or-later
"""The tests that can reach a change, and those of them that are worth running first."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePath

from ..guest.health import Verdict
from ..suite import catalogue
from ..suite.definition import Definition, Turn
from .change import Change
from .names import is_test
from .records import Results

_SHARE = 1 / 2  # of the time that all tests take, which those that come first may fill
_LOADING = "reload"  # it loads both drivers and starts a port, as each boot does before its tests


def without_scans(tests: Sequence[Definition]) -> list[Definition]:
    return [test for test in tests if test.turn != Turn.LEAK_SCAN]


def _is_about(test: Definition, subjects: Collection[str]) -> bool:
    return not {*re.findall(r"\w+(?:\.c)?", test.look)}.isdisjoint(subjects)


class _Basket:
    """Chosen tests, and their cost by the parent's times."""

    def __init__(self, known: Results, tests: Sequence[Definition]) -> None:
        self.chosen: list[Definition] = []
        self._known = known
        self._closing = [test for test in tests if test.turn in (Turn.LATE, Turn.LEAK_SCAN)]

    def seconds(self, tests: Sequence[Definition]) -> float:
        return sum(self._known[x.name].seconds for x in tests if x.name in self._known)

    def _brought_by(self, test: Definition) -> list[Definition]:
        """Each boot ends with a look at what it has left behind."""
        closing = [each for each in self._closing if each.rig == test.rig and each != test]
        return [each for each in (test, *closing) if each not in self.chosen]

    def price(self, test: Definition) -> float:
        return self.seconds(self._brought_by(test))

    def add(self, test: Definition) -> None:
        self.chosen += self._brought_by(test)


class Reach:
    """Of the offered tests, by what they ran on the parent."""

    def __init__(self, change: Change, known: Results, tests: Sequence[Definition]) -> None:
        self._change, self._known, self._tests = change, known, tests
        self._is_for_all = change.is_unbounded or known[catalogue.FIRST].verdict != Verdict.PASS
        own = without_scans(tests)
        # A new function is reached through its callers, which the change has too.
        self.running = [
            x.name
            for x in own
            if self._is_for_all or x.name not in known or known[x.name].functions & change.functions
        ]
        # A test may also look at what a function has done before the test began.
        self._able = [
            x
            for x in own
            if _LOADING in self.running or x.name in self.running or _is_about(x, change.functions)
        ]

    def affected(self) -> list[str]:
        return [test.name for test in self._able]

    def first(self, taken: float = 0) -> list[str]:
        """Those about a changed function, enough to run its lines, and what there is time for.

        Nearly every test sets up a port, so most that reach such code only repeat each other.
        Other work has already taken that many seconds.
        """
        if self._is_for_all:
            return self.affected()
        basket = _Basket(self._known, self._tests)
        for test in self._able:
            if test.name not in self._known or _is_about(test, self._change.functions):
                basket.add(test)
        self._cover(basket)
        self._fill(basket, _SHARE * basket.seconds(self._tests) - taken)
        return [test.name for test in without_scans(basket.chosen)]

    def least(self) -> list[str]:
        """Only enough to say which lines run"""
        self._cover(basket := _Basket(self._known, self._tests))
        return [test.name for test in basket.chosen if test.name in self.running]

    def _cover(self, basket: _Basket) -> None:
        functions = self._change.functions
        lines = {
            test.name: {x for x in self._known[test.name].lines if x.function in functions}
            for test in self._able
            if test.name in self._known
        }
        unrun = set().union(*lines.values())
        unrun = unrun.difference(*(lines.get(test.name, ()) for test in basket.chosen))
        while unrun:
            useful = [test for test in self._able if unrun & lines.get(test.name, set())]
            best = min(useful, key=lambda x: basket.price(x) / len(unrun & lines[x.name]))
            basket.add(best)
            unrun -= lines[best.name]

    def _fill(self, basket: _Basket, budget: float) -> None:
        change = self._change
        near = change.callers | change.neighbours | {PurePath(x.file).name for x in change.hunks}
        others = [x for x in self._able if x not in basket.chosen]
        others = [x for x in others if self._known[x.name].verdict != Verdict.SKIP]
        while True:
            left = budget - basket.seconds(basket.chosen)
            others = [x for x in others if x not in basket.chosen and basket.price(x) <= left]
            if not others:
                return
            basket.add(min(others, key=lambda x: (not _is_about(x, near), basket.price(x))))


def left_out(offered: Collection[str], results: Results) -> list[str]:
    return [name for name in offered if is_test(name) and name not in results]
