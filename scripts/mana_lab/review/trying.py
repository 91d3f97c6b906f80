# SPDX-License-Identifier: GPL-2.0-or-later
"""Try one patch beside its parent, on one machine."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from ..base.console import say
from ..guest.health import Verdict
from ..runner.attempt import Attempt
from ..suite import catalogue
from ..suite.definition import Definition, Turn
from ..sweep.operations import OPERATIONS
from . import behaviour, choosing, judging
from .bench import RECORDED, Bench, is_case
from .change import Change
from .judging import Symptom
from .records import Result, Results

_KNOWN = "all that is known"
_MOST_CONFIRMED = 6  # of one patch's symptoms, in each direction


@dataclass(frozen=True)
class Scope:
    """What may be run."""

    tests: Sequence[Definition]
    cases: Sequence[str] = ()  # the user's own, in place of those that a change calls for
    is_narrowed: bool = False  # all of these run, and no more

    @property
    def names(self) -> list[str]:
        return [test.name for test in self.tests if test.turn != Turn.LEAK_SCAN]

    @property
    def rigs(self) -> dict[str, str]:
        return {test.name: test.rig.name for test in self.tests}

    @property
    def explores(self) -> bool:
        return not self.is_narrowed

    @property
    def key(self) -> str:
        return repr([_KNOWN, self.names, self.is_narrowed])

    def narrowed_to(self, names: Collection[str]) -> "Scope":
        return Scope([test for test in self.tests if test.name in names], is_narrowed=True)


@dataclass
class Evidence:
    results: Results = field(default_factory=dict)
    new: list[tuple[Symptom, list[str]]] = field(default_factory=list)  # each with its witnesses
    gone: list[tuple[Symptom, list[str]]] = field(default_factory=list)
    uncovered: list[tuple[Symptom, list[str]]] = field(default_factory=list)
    unconfirmed: list[tuple[Symptom, list[str]]] = field(default_factory=list)
    behaviour: dict[str, tuple[str, str]] = field(default_factory=dict)
    cases_left_out: Sequence[str] = ()


def known_of(parent: Bench, scope: Scope, label: str) -> Results:
    """The result of every test and operation. A patch hands on those that it cannot reach."""
    if (known := parent.records.read(scope.key)) is None:
        more = [behaviour.NAME, *(name + RECORDED for name in OPERATIONS)] if scope.explores else []
        known = parent.run([*scope.names, *more], f"{label}, to learn what each test reaches")
    return known


def _handed_on(known: Results, results: Results) -> Results:
    """A test that broke off reaches what it did before, once that is mended."""
    whole = dict(known)
    for name, result in results.items():
        old = known.get(name, result) if result.verdict != Verdict.PASS else result
        points = result.points or old.points
        whole[name] = dataclasses.replace(result, lines=result.lines | old.lines, points=points)
    return whole


def _could_be_mended(before: Results, after: Results) -> Results:
    """A finding is not gone just because its test no longer gets that far."""
    has_cases = any(map(is_case, after))

    def gets_as_far(old: Result) -> bool:
        if old.name not in after:
            return has_cases and is_case(old.name)
        return after[old.name].verdict in (Verdict.PASS, old.verdict)

    return {name: each for name, each in before.items() if gets_as_far(each)}


def _telling(known: Results, label: str) -> Callable[[Attempt], None]:
    told = set[str]()

    def tell(attempt: Attempt) -> None:
        name = attempt.test.name
        result = Result(name, attempt.verdict, attempt.skipped, findings=tuple(attempt.findings))
        for mark, symptom in judging.only_in({name: result}, known).items():
            if mark not in told:
                told.add(mark)
                say(f"    {label}: {name} shows, as yet unconfirmed: {symptom.sentence}")

    return tell


class Pair:
    def __init__(self, parent: Bench, child: Bench, scope: Scope, label: str) -> None:
        self._parent, self._child, self._scope, self._label = parent, child, scope, label
        self._parents_label = f"the parent of {label}"

    def _with_witnesses(
        self, results: Results, others: Results
    ) -> dict[str, tuple[Symptom, list[str]]]:
        symptoms = list(judging.only_in(results, others).items())[:_MOST_CONFIRMED]
        rigs = self._scope.rigs
        return {x: (each, judging.witnesses(each, results, others, rigs)) for x, each in symptoms}

    def _confirm(self, found: Evidence, before: Results, after: Results) -> None:
        """Both sides run the same few, since a kernel says some things only once in a boot."""
        new = self._with_witnesses(after, before)
        gone = self._with_witnesses(_could_be_mended(before, after), after)
        names = {name for _, each in (*new.values(), *gone.values()) for name in each}
        old = self._parent.run(names, f"{self._parents_label}, to confirm", is_again=True)
        again = self._child.run(names, f"{self._label}, to confirm", is_again=True)
        is_new, is_gone = judging.only_in(again, old), judging.only_in(old, again)
        is_there = judging.only_in(again, {})
        for mark, entry in new.items():
            if mark in is_new:
                is_old = judging.was_hidden(entry[0], before | old)
                (found.uncovered if is_old else found.new).append(entry)
            elif mark not in is_there:
                found.unconfirmed.append(entry)
        found.gone = [entry for mark, entry in gone.items() if mark in is_gone]

    def _behaviour(self, known: Results, results: Results) -> dict[str, tuple[str, str]]:
        def difference(before: Results, after: Results) -> dict[str, tuple[str, str]]:
            sides = (each[behaviour.NAME] for each in (before, after))
            old, new = (each.facts for each in sides)
            return behaviour.difference(old, new) if old and new else {}

        if behaviour.NAME not in results or not (first := difference(known, results)):
            return {}
        sides = ((self._parent, self._parents_label), (self._child, self._label))
        again = (
            x.run([behaviour.NAME], f"{label}, to confirm", is_again=True) for x, label in sides
        )
        second = difference(*again)
        return {what: sides for what, sides in second.items() if what in first}

    def _cases(self, change: Change, recorded: Results) -> list[str]:
        return choosing.cases(change, recorded) if self._scope.explores else [*self._scope.cases]

    def run(self, change: Change, open_witnesses: Collection[str]) -> Evidence:
        """What shows an earlier patch's finding is run too, since this one may mend it."""
        scope, found = self._scope, Evidence()
        known = known_of(self._parent, scope, self._parents_label)
        names = scope.names if scope.is_narrowed else choosing.tests(change, known, scope.names)
        names = [catalogue.FIRST, *names, *(x for x in open_witnesses if not is_case(x))]
        if scope.explores and any(hunk.is_code for hunk in change.hunks):
            names += [behaviour.NAME, *choosing.operations(change, known)]
        tell = _telling(known, self._label)
        results = self._child.run({*names}, self._label, tell)
        self._child.records.write(scope.key, _handed_on(known, results))

        before, earlier = dict(known), [name for name in open_witnesses if is_case(name)]
        if results[catalogue.FIRST].verdict == Verdict.PASS:
            own = self._cases(change, results)
            old = self._cases(change, {x: each for x, each in known.items() if x in results})
            found.cases_left_out, most = own[choosing.MOST_CASES :], choosing.MOST_CASES
            failing = self._parent.run(
                {*old[:most], *earlier}, f"{self._parents_label}, with failures"
            )
            before = failing | before
            tell = _telling(before, self._label)
            results = (
                self._child.run({*own[:most], *earlier}, f"{self._label}, with failures", tell)
                | results
            )
        found.results, found.behaviour = results, self._behaviour(known, results)
        self._confirm(found, before, results)
        return found
