# SPDX-License-Identifier: GPL-2.0-or-later
"""Try one patch beside its parent, on one machine."""

import dataclasses
from collections.abc import Collection

from ..guest.health import Verdict
from ..suite import catalogue
from . import behaviour, choosing, exercise, ignoring, mishaps
from .bench import Bench
from .change import Change
from .confirming import Confirmer, Evidence, parents_label
from .lookout import Lookout
from .names import BEHAVIOUR, is_case, is_of_cases, is_plain_failure
from .records import Results
from .scope import Scope

_CASES_FOR_A_KNOWN_BUG = 3


def known_of(parent: Bench, scope: Scope, label: str) -> Results:
    """The result of every test and operation. A patch hands on those that it cannot reach."""
    if (known := parent.records.read(scope.key)) is None:
        known = parent.run(
            [*scope.names, *scope.loads], f"{label}, to learn what each test reaches"
        )
    return known


def _handed_on(known: Results, results: Results) -> Results:
    """A test that broke off reaches what it did before, once that is mended."""
    whole = dict(known)
    for name, result in results.items():
        old = known.get(name, result) if result.verdict != Verdict.PASS else result
        points = result.points or old.points
        whole[name] = dataclasses.replace(result, lines=result.lines | old.lines, points=points)
    return whole


class Pair:
    def __init__(
        self, parent: Bench, child: Bench, scope: Scope, change: Change, label: str
    ) -> None:
        self._parent, self._child, self._scope, self._change = parent, child, scope, change
        self._label, self._parents_label = label, parents_label(label)
        self._known = known_of(parent, scope, self._parents_label)
        self._inherited = {x: each.renaming(change.renamed) for x, each in self._known.items()}
        self._found = Evidence()
        self._confirmer = Confirmer((parent, child), scope, change, label, self._found)

    def _behaviour(self) -> dict[str, tuple[str, str]]:
        def difference(before: Results, after: Results) -> dict[str, tuple[str, str]]:
            sides = (each[BEHAVIOUR] for each in (before, after))
            old, new = (each.facts for each in sides)
            return behaviour.difference(old, new) if old and new else {}

        results = self._found.results
        if BEHAVIOUR not in results or not (first := difference(self._known, results)):
            return {}
        second = difference(*self._confirmer.again([BEHAVIOUR]))
        return {what: sides for what, sides in second.items() if what in first}

    def _suspects(self, tried: Results) -> set[str]:
        """The cases that have a finding, and those that may have caused a leak"""
        found = set[str]()
        for entry in self._confirmer.symptoms(tried, self._known):
            symptom, likeliest = self._confirmer.likeliest(entry, tried)
            others = symptom.tests
            if symptom.finding.is_known:  # which many cases have, often at the cost of a boot
                plain = sorted(filter(is_plain_failure, others), key=lambda x: tried[x].seconds)
                others = plain[:_CASES_FOR_A_KNOWN_BUG]
            found.update(filter(is_case, [*likeliest, *others]))
        return found

    def _weigh_cases(self, tried: Results, earlier: Collection[str]) -> None:
        """The parent gets those that a finding has to be set against, or that may show a fix."""
        change, known, clean = self._change, self._known, self._found.clean
        suspects = self._suspects(tried)
        are_alike = mishaps.are_alike(clean, known, suspects)
        has_code = self._child.lines_with_code()
        ignored = ignoring.suspects(change, has_code, self._inherited, clean | tried)
        if self._scope.is_narrowed:
            names = list(self._scope.cases)
        elif suspects and not are_alike:
            recorded = {name: each for name, each in known.items() if name in clean}
            names = mishaps.cases(change, recorded)[: max(len(tried), mishaps.MOST_CASES)]
        else:
            names = [*suspects, *mishaps.telling(change, clean, tried)]
        title = f"{self._parents_label}, with failures"
        # A parent's leak matters only beside the patch's, and is then looked for again.
        cases = {*filter(is_case, [*names, *ignored, *earlier])}
        old = self._parent.run(cases, title, may_lose_scans=True)
        self._confirmer.confirm(old | known, tried, are_alike=are_alike)
        self._confirmer.confirm_ignored(old, tried, [] if self._is_over else ignored, earlier)

    @property
    def _is_over(self) -> bool:
        return bool(self._found.new) and not self._scope.is_thorough

    def _weigh(self, results: Results, earlier: Collection[str]) -> None:
        found, known = self._found, self._known
        found.results = _handed_on(found.results, results)
        clean = found.clean
        # The few tests that the same code gets would hide what all of them have found.
        heirs = self._inherited if self._change.is_cosmetic else _handed_on(self._inherited, clean)
        self._child.records.write(self._scope.key, heirs)
        self._confirmer.confirm(known, {name: results[name] for name in clean if name in results})
        tried = {name: each for name, each in results.items() if is_of_cases(name)}
        if tried and not self._is_over:
            self._weigh_cases(tried, earlier)

    def _stage(self, names: Collection[str], title: str, earlier: Collection[str] = ()) -> None:
        """If what has stopped it is no finding, it starts again: a leak needs the whole boot."""
        for may_stop in (not self._scope.is_thorough, False):
            if self._is_over:
                return
            lookout = Lookout(self._known, self._label, earlier, may_stop=may_stop)
            self._weigh(self._child.run(names, title, lookout), earlier)
            if not lookout.enough.is_set():
                return

    def _tests(self) -> tuple[list[str], list[str]]:
        """Those to run, and those that can wait until a changed line has not run."""
        scope, change, known = self._scope, self._change, self._known
        if scope.is_narrowed:
            return scope.names, []
        reach = choosing.Reach(change, known, scope.tests)
        if change.is_cosmetic:
            return reach.least(), []
        cases = mishaps.cases(change, known)
        first = (
            reach.affected() if scope.is_thorough else reach.first(mishaps.seconds(cases, known))
        )
        spare = [name for name in reach.running if name not in (catalogue.FIRST, *first)]
        if change.has_code:
            first += [BEHAVIOUR, *mishaps.operations(change, cases, known)]
        return first, spare

    def _has_unrun_lines(self) -> bool:
        lines = exercise.of(self._change, self._child.lines_with_code(), self._found.results)
        return not all(line.tests for line in lines)

    def run(self, open_witnesses: Collection[str]) -> Evidence:
        """What shows an earlier patch's finding is run too, since this one may mend it."""
        found, scope, label = self._found, self._scope, self._label
        first, spare = self._tests()
        earlier = open_witnesses if self._change.has_code and not self._change.is_cosmetic else ()
        names = {catalogue.FIRST, *first, *earlier}
        # The cases are known once the operations have been recorded. Other rigs' tests wait for
        # them, so that both can share the host's cores.
        later = {x for x in names if is_case(x) or (scope.rigs.get(x) and not scope.is_narrowed)}
        self._stage(names - later, label)
        if found.results[catalogue.FIRST].verdict == Verdict.PASS:
            own = scope.cases if scope.is_narrowed else mishaps.cases(self._change, found.results)
            later.update(own if scope.is_thorough else own[: mishaps.MOST_CASES])
            self._stage(later, f"{label}, with further tests and failures", earlier)
            more = [x for x in own if is_plain_failure(x) and x not in later][: mishaps.MOST_CASES]
            if (spare or more) and self._has_unrun_lines():
                self._stage([*spare, *more], f"{label}, for the lines that have not run")
            elif more and exercise.has_unseen(self._change, self._child.lines_with_code()):
                self._stage(more, f"{label}, for what it deletes")
            found.cases_left_out = [name for name in own if name not in found.results]
        found.has_stopped = self._is_over
        found.tests_left_out = [name for name in spare if name not in found.results]
        found.behaviour = self._behaviour()
        return found
