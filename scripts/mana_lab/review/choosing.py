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


def _is_for_all(change: Change, known: Results) -> bool:
    return change.is_unbounded or known[catalogue.FIRST].verdict != Verdict.PASS


def reaching(change: Change, known: Results, offered: Collection[str]) -> list[str]:
    """A new function is reached through its callers, which the change has too."""
    return [
        name
        for name in offered
        if _is_for_all(change, known)
        or name not in known
        or known[name].functions & change.functions
    ]


def _is_about(test: Definition, subjects: Collection[str]) -> bool:
    return not {*re.findall(r"\w+(?:\.c)?", test.look)}.isdisjoint(subjects)


def affected(change: Change, known: Results, tests: Sequence[Definition]) -> list[Definition]:
    """A test may also look at what a function has done before the test began."""
    own = [test for test in tests if test.turn != Turn.LEAK_SCAN]
    names = reaching(change, known, [test.name for test in own])
    is_of_set_up = _LOADING in names
    return [x for x in own if is_of_set_up or x.name in names or _is_about(x, change.functions)]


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


def first(change: Change, known: Results, tests: Sequence[Definition]) -> list[str]:
    """Those about a changed function, enough to run all its lines, and what else there is time for.

    Nearly every test sets up a port, so most of those that reach such code only repeat each other.
    """
    basket, able = _Basket(known, tests), affected(change, known, tests)
    names = [test.name for test in able]
    if _is_for_all(change, known):
        return names
    for test in able:
        if test.name not in known or _is_about(test, change.functions):
            basket.add(test)

    lines = {
        name: {x for x in known[name].lines if x.function in change.functions}
        for name in names
        if name in known
    }
    unrun = set().union(*lines.values()).difference(*(lines.get(x.name, ()) for x in basket.chosen))
    while unrun:
        useful = [test for test in able if unrun & lines.get(test.name, set())]
        basket.add(best := min(useful, key=lambda x: basket.price(x) / len(unrun & lines[x.name])))
        unrun -= lines[best.name]

    near = change.callers | change.neighbours | {PurePath(x.file).name for x in change.hunks}
    while others := [
        test
        for test in able
        if test not in basket.chosen
        and known[test.name].verdict != Verdict.SKIP
        and basket.seconds(basket.chosen) + basket.price(test) <= _SHARE * basket.seconds(tests)
    ]:
        basket.add(min(others, key=lambda x: (not _is_about(x, near), basket.price(x))))
    return [test.name for test in basket.chosen if test.turn != Turn.LEAK_SCAN]


def left_out(offered: Collection[str], results: Results) -> list[str]:
    return [name for name in offered if is_test(name) and name not in results]
