# SPDX-License-Identifier: GPL-2.0-or-later
"""Run again, on both sides, whatever differs between a patch and its parent."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from ..base.console import say
from ..guest.health import Verdict
from ..images.kernel.lines import numbered
from ..runner.fingerprints import fingerprint
from ..sweep.replies import HOSTILE
from . import ignoring, judging, mishaps
from .bench import Bench
from .change import Change
from .judging import Symptom
from .names import is_case, is_of_cases
from .records import Result, Results
from .scope import Scope

_AT_ONCE = 6  # symptoms that are confirmed together

_Entry = tuple[Symptom, list[str]]  # with the tests that should show it again


@dataclass
class Evidence:
    results: Results = field(default_factory=dict)
    new: list[_Entry] = field(default_factory=list)
    gone: list[_Entry] = field(default_factory=list)
    uncovered: list[_Entry] = field(default_factory=list)
    unconfirmed: list[_Entry] = field(default_factory=list)
    behaviour: dict[str, tuple[str, str]] = field(default_factory=dict)
    further_symptoms: int = 0  # of a patch that has failed already
    has_stopped: bool = False  # at its first finding
    tests_left_out: Sequence[str] = ()  # though they reach the change
    cases_left_out: Sequence[str] = ()

    @property
    def clean(self) -> Results:
        """Those in which nothing was failed"""
        return {name: each for name, each in self.results.items() if not is_of_cases(name)}


def parents_label(label: str) -> str:
    return f"the parent of {label}"


def _could_be_mended(before: Results, after: Results) -> Results:
    """A finding is not gone just because its test no longer gets that far."""
    has_cases = any(map(is_case, after))

    def gets_as_far(old: Result) -> bool:
        if old.name not in after:
            return has_cases and is_case(old.name)
        return after[old.name].verdict in (Verdict.PASS, old.verdict)

    return {name: each for name, each in before.items() if gets_as_far(each)}


@dataclass(frozen=True)
class _Sides:
    before: Results
    after: Results
    are_alike: bool  # their cases


class Confirmer:
    """It adds what it finds to the evidence."""

    def __init__(
        self, sides: tuple[Bench, Bench], scope: Scope, change: Change, label: str, found: Evidence
    ) -> None:
        self._parent, self._child = sides
        self._scope, self._change, self._label, self._found = scope, change, label, found
        self._weighed = set[tuple[str, ...]]()

    def _once(self, entries: Iterable[_Entry]) -> Iterator[_Entry]:
        """A stage that starts again shows the same symptoms again."""
        for symptom, witnesses in entries:
            if (key := (fingerprint(symptom.finding), *witnesses)) not in self._weighed:
                self._weighed.add(key)
                yield symptom, witnesses

    def _blame(self, entry: _Entry) -> None:
        self._found.new.append(entry)
        say(f"    {self._label}: confirmed: {entry[0].sentence}")

    def again(self, names: Collection[str]) -> list[Results]:
        """Both sides run the same few, since a kernel says some things only once in a boot."""

        def run(bench: Bench, label: str) -> Results:
            return bench.run(names, f"{label}, to confirm", is_again=True)

        with ThreadPoolExecutor(2 if self._child.may_share else 1) as pool:
            benches, labels = (self._parent, self._child), (parents_label(self._label), self._label)
            return list(pool.map(run, benches, labels))

    def symptoms(
        self, results: Results, others: Results, *, are_alike: bool = False
    ) -> list[_Entry]:
        """Those that the other side could have shown come first, and a hostile host's last."""
        found = judging.only_in(results, others, are_alike=are_alike).values()
        ranked = sorted(
            found, key=lambda x: (judging.was_hidden(x, others), HOSTILE in x.finding.step)
        )
        return [(x, judging.witnesses(x, results, others, self._scope.rigs)) for x in ranked]

    def likeliest(self, entry: _Entry, results: Results) -> _Entry:
        """A leak may be that of any test before its scan, and all of them take long."""
        symptom, witnesses = entry
        if len(witnesses) == 1:
            return entry
        own = {name: results[name] for name in witnesses}
        place = (symptom.finding.file, symptom.finding.line)
        makers = [x for x in own if place in numbered(own[x].lines)]
        quickest = sorted(makers or own, key=lambda name: own[name].seconds)[:1]
        return symptom, mishaps.telling(self._change, self._found.clean, own) or quickest

    def _confirm_some(
        self, sides: _Sides, new: Sequence[_Entry], gone: Sequence[_Entry]
    ) -> list[Symptom]:
        """Return the new ones that did not repeat."""
        found = self._found
        old, again = self.again({name for _, witnesses in (*new, *gone) for name in witnesses})
        is_new = judging.only_in(again, old, are_alike=sides.are_alike)
        is_gone = judging.only_in(old, again, are_alike=sides.are_alike)
        for entry in (each for each in new if fingerprint(each[0].finding) in is_new):
            is_old = judging.was_hidden(entry[0], sides.before | old, self._change.functions)
            is_old |= judging.was_unscanned(*entry, old, again)
            (found.uncovered.append if is_old else self._blame)(entry)
        found.gone += [x for x in gone if fingerprint(x[0].finding) in is_gone]
        is_there = is_new | judging.only_in(again, {})
        return [symptom for symptom, _ in new if fingerprint(symptom.finding) not in is_there]

    def _confirm_guesses(
        self, sides: _Sides, new: Sequence[_Entry], gone: Sequence[_Entry]
    ) -> list[_Entry]:
        """With their likeliest witnesses. Return those for which that was not enough."""
        guesses = [self.likeliest(entry, sides.after) for entry in new]
        missing = self._confirm_some(sides, guesses, gone)
        failed = [entry for entry in new if entry[0] in missing]
        self._found.unconfirmed += [entry for entry in failed if entry in guesses]
        return [entry for entry in failed if entry not in guesses]

    def _worth_confirming(self, gone: Sequence[_Entry]) -> list[_Entry]:
        """A few symptoms are evidence enough for a fix, and each costs two runs."""
        shown = {fingerprint(symptom.finding) for symptom, _ in self._found.gone}
        room = _AT_ONCE if self._scope.is_thorough else max(_AT_ONCE - len(shown), 1)
        return [entry for entry in gone if fingerprint(entry[0].finding) not in shown][:room]

    def confirm(self, before: Results, after: Results, *, are_alike: bool = False) -> None:
        """Until one more is confirmed, since one bug can have many symptoms."""
        found, earlier = self._found, len(self._found.new)
        sides = _Sides(before, after, are_alike)
        new = [*self._once(self.symptoms(after, before, are_alike=are_alike))]
        mended = self.symptoms(_could_be_mended(before, after), after, are_alike=are_alike)
        gone = self._worth_confirming(mended)
        while (new or gone) and len(found.new) == earlier:
            wider = self._confirm_guesses(sides, new[:_AT_ONCE], gone)
            new, gone = new[_AT_ONCE:], []
            if len(found.new) > earlier:
                new += wider
            elif wider:
                missing = self._confirm_some(sides, wider, [])
                found.unconfirmed += [entry for entry in wider if entry[0] in missing]
        found.further_symptoms += len(new)

    def confirm_ignored(
        self, before: Results, after: Results, suspects: Sequence[str], earlier: Collection[str]
    ) -> None:
        """An earlier patch's case may be one whose failure is now reported again."""
        found = self._found
        new = [name for name in suspects if ignoring.is_new(name, before, after)][:_AT_ONCE]
        gone = [name for name in earlier if ignoring.is_new(name, after, before)]
        old, again = self.again([*new, *gone])
        for name in new:
            is_confirmed = ignoring.is_new(name, old, again)
            (self._blame if is_confirmed else found.unconfirmed.append)(ignoring.entry(name))
        found.gone += [ignoring.entry(name) for name in gone if ignoring.is_new(name, again, old)]
