# SPDX-License-Identifier: GPL-2.0-or-later
"""Try one patch beside its parent, on one machine."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from ..base.console import say
from ..guest.health import Verdict
from ..runner.attempt import Attempt
from ..runner.fingerprints import fingerprint
from ..suite import catalogue
from ..suite.definition import Definition, Turn
from ..sweep.operations import OPERATIONS
from ..sweep.replies import HOSTILE
from . import behaviour, choosing, exercise, judging, mishaps
from .bench import Bench
from .change import Change
from .judging import Symptom
from .names import BEHAVIOUR, is_case, recording_of
from .records import Result, Results

_KNOWN = "all that is known"
_AT_ONCE = 6  # symptoms that are confirmed together

_Entry = tuple[Symptom, list[str]]  # with the tests that should show it again


@dataclass(frozen=True)
class Scope:
    """What may be run."""

    tests: Sequence[Definition]
    cases: Sequence[str] = ()  # the user's own, in place of those that a change calls for
    is_narrowed: bool = False  # all of these run, and no more
    is_thorough: bool = False  # every test runs that can reach a change

    @property
    def names(self) -> list[str]:
        return [test.name for test in self.tests if test.turn != Turn.LEAK_SCAN]

    @property
    def rigs(self) -> dict[str, str]:
        return {test.name: test.rig.name for test in self.tests}

    @property
    def key(self) -> str:
        return repr([_KNOWN, self.names, self.is_narrowed])

    def narrowed_to(self, names: Collection[str]) -> "Scope":
        return Scope([test for test in self.tests if test.name in names], is_narrowed=True)


@dataclass
class Evidence:
    results: Results = field(default_factory=dict)
    new: list[_Entry] = field(default_factory=list)
    gone: list[_Entry] = field(default_factory=list)
    uncovered: list[_Entry] = field(default_factory=list)
    unconfirmed: list[_Entry] = field(default_factory=list)
    behaviour: dict[str, tuple[str, str]] = field(default_factory=dict)
    further_symptoms: int = 0  # of a patch that has failed already
    tests_left_out: Sequence[str] = ()  # though they reach the change
    cases_left_out: Sequence[str] = ()


def known_of(parent: Bench, scope: Scope, label: str) -> Results:
    """The result of every test and operation. A patch hands on those that it cannot reach."""
    if (known := parent.records.read(scope.key)) is None:
        more = [] if scope.is_narrowed else [BEHAVIOUR, *map(recording_of, OPERATIONS)]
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
            # What the parent has in a case is not known yet.
            if mark not in told and not (is_case(name) and symptom.finding.is_known):
                told.add(mark)
                say(f"    {label}: {name} shows, as yet unconfirmed: {symptom.sentence}")

    return tell


class Pair:
    def __init__(self, parent: Bench, child: Bench, scope: Scope, label: str) -> None:
        self._parent, self._child, self._scope, self._label = parent, child, scope, label
        self._parents_label = f"the parent of {label}"

    def _symptoms(self, results: Results, others: Results) -> list[_Entry]:
        """Those that the other side could have shown come first, and a hostile host's last."""
        found = judging.only_in(results, others).values()
        ranked = sorted(
            found, key=lambda x: (judging.was_hidden(x, others), HOSTILE in x.finding.step)
        )
        return [(x, judging.witnesses(x, results, others, self._scope.rigs)) for x in ranked]

    def _confirm_some(
        self, found: Evidence, before: Results, new: Sequence[_Entry], gone: Sequence[_Entry]
    ) -> None:
        """Both sides run the same few, since a kernel says some things only once in a boot."""
        names = {name for _, witnesses in (*new, *gone) for name in witnesses}
        old = self._parent.run(names, f"{self._parents_label}, to confirm", is_again=True)
        again = self._child.run(names, f"{self._label}, to confirm", is_again=True)
        is_new, is_gone = judging.only_in(again, old), judging.only_in(old, again)
        is_there = judging.only_in(again, {})
        for entry in new:
            if (mark := fingerprint(entry[0].finding)) in is_new:
                is_old = judging.was_hidden(entry[0], before | old)
                (found.uncovered if is_old else found.new).append(entry)
            elif mark not in is_there:
                found.unconfirmed.append(entry)
        found.gone += [x for x in gone if fingerprint(x[0].finding) in is_gone]

    def _confirm(self, found: Evidence, before: Results, after: Results) -> None:
        """Until the patch has failed, since one bug can have many symptoms."""
        new = self._symptoms(after, before)
        gone = self._symptoms(_could_be_mended(before, after), after)[:_AT_ONCE]
        while (new or gone) and not found.new:
            self._confirm_some(found, before, new[:_AT_ONCE], gone)
            new, gone = new[_AT_ONCE:], []
        found.further_symptoms = len(new)

    def _behaviour(self, known: Results, results: Results) -> dict[str, tuple[str, str]]:
        def difference(before: Results, after: Results) -> dict[str, tuple[str, str]]:
            sides = (each[BEHAVIOUR] for each in (before, after))
            old, new = (each.facts for each in sides)
            return behaviour.difference(old, new) if old and new else {}

        if BEHAVIOUR not in results or not (first := difference(known, results)):
            return {}
        sides = ((self._parent, self._parents_label), (self._child, self._label))
        again = (x.run([BEHAVIOUR], f"{label}, to confirm", is_again=True) for x, label in sides)
        second = difference(*again)
        return {what: sides for what, sides in second.items() if what in first}

    def _cases(self, change: Change, recorded: Results) -> list[str]:
        return [*self._scope.cases] if self._scope.is_narrowed else mishaps.cases(change, recorded)

    def _parents_cases(
        self, change: Change, known: Results, clean: Results, tried: Results
    ) -> list[str]:
        """Only those that a finding has to be set against, or that may show a fix at work."""
        old = self._cases(change, {x: each for x, each in known.items() if x in clean})
        if self._scope.is_narrowed:
            return old
        suspects = {x for each in judging.only_in(tried, known).values() for x in each.tests}
        # A leak may be any case's.
        if suspects and not (all(map(is_case, suspects)) and mishaps.are_alike(clean, known)):
            return old[: mishaps.MOST_CASES]
        return [*suspects, *mishaps.telling(change, clean, tried)]

    def _tests(self, change: Change, known: Results) -> tuple[list[str], list[str]]:
        """Those to run, and those that can wait until a changed line has not run."""
        scope = self._scope
        if scope.is_narrowed:
            return scope.names, []
        able = choosing.reaching(change, known, scope.names)
        if scope.is_thorough:
            first = [test.name for test in choosing.affected(change, known, scope.tests)]
        else:
            first = choosing.first(change, known, scope.tests)
        spare = [name for name in able if name not in (catalogue.FIRST, *first)]
        if any(hunk.is_code for hunk in change.hunks):
            first += [BEHAVIOUR, *mishaps.operations(change, known)]
        return first, spare

    def _has_unrun_lines(self, change: Change, results: Results) -> bool:
        lines = exercise.of(change, self._child.lines_with_code(), results)
        return not all(line.tests for line in lines)

    def run(self, change: Change, open_witnesses: Collection[str]) -> Evidence:
        """What shows an earlier patch's finding is run too, since this one may mend it."""
        found, label = Evidence(), self._label
        before = known = known_of(self._parent, self._scope, self._parents_label)
        earlier = [name for name in open_witnesses if is_case(name)]
        first, spare = self._tests(change, known)
        names = {catalogue.FIRST, *first, *open_witnesses}.difference(earlier)
        results = clean = self._child.run(names, label, _telling(known, label))

        if clean[catalogue.FIRST].verdict == Verdict.PASS:
            own, most = self._cases(change, clean), mishaps.MOST_CASES
            found.cases_left_out, tell = own[most:], _telling(known, label)
            tried = self._child.run({*own[:most], *earlier}, f"{label}, with failures", tell)
            old = {*self._parents_cases(change, known, clean, tried), *earlier}
            before = self._parent.run(old, f"{self._parents_label}, with failures") | known
            results = tried | clean
        self._confirm(found, before, results)

        if spare and not found.new and self._has_unrun_lines(change, results):
            title = f"{label}, for the lines that have not run"
            more = self._child.run({catalogue.FIRST, *spare}, title, _telling(known, label))
            self._confirm(found, {x: each for x, each in known.items() if x in more}, more)
            results, clean = _handed_on(results, more), _handed_on(clean, more)
        self._child.records.write(self._scope.key, _handed_on(known, clean))
        found.tests_left_out = [name for name in spare if name not in results]
        found.results, found.behaviour = results, self._behaviour(known, results)
        return found
