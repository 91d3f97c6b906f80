# SPDX-License-Identifier: GPL-2.0-or-later
"""Which findings one build has and another lacks."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from ..guest import health
from ..guest.health import Finding, Kind, Verdict
from ..runner.fingerprints import fingerprint, first_line, sentence
from ..runner.watchdog import is_cut
from ..suite import catalogue
from ..sweep.scenes import is_false_success
from . import csource
from .names import is_case, is_of_cases, is_scan, is_test, recording_of
from .records import Result, Results

_CASES = "the cases"  # which are not the same on both sides, so they count as one test


def _counted(result: Result) -> Iterator[Finding]:
    """A known bug counts too, since only the parent can excuse it."""
    return (each for each in result.findings if each.kind != Kind.EXCUSED and not is_cut(each))


def _scene(name: str, finding: Finding) -> tuple[str, str, str]:
    if is_of_cases(name):
        return _CASES, "", fingerprint(finding)
    return name, finding.step, fingerprint(finding)


@dataclass
class Symptom:
    finding: Finding
    tests: list[str] = field(default_factory=list)
    beside: set[str] = field(default_factory=set)  # the fingerprints of all that those tests have

    @property
    def sentence(self) -> str:
        return sentence(self.finding)


def _failed(results: Results) -> set[str]:
    return {x for x, each in results.items() if each.verdict == Verdict.FAIL and not is_case(x)}


def _skips(results: Results, others: Results) -> Iterator[tuple[str, Finding]]:
    if catalogue.FIRST in _failed(results):  # which skips all others
        return
    for name, result in results.items():
        has_run = name in others and others[name].verdict == Verdict.PASS
        is_own = is_test(name) and not is_scan(name) and not result.findings
        if has_run and is_own and result.verdict == Verdict.SKIP:
            yield name, Finding(Kind.CHECK, f"a test that ran before now skips: {result.reason}")


def only_in(results: Results, others: Results) -> dict[str, Symptom]:
    """By their fingerprints."""
    known = {_scene(name, x) for name, result in others.items() for x in _counted(result)}
    # A case has all that its operation has with no failure.
    known |= {(_CASES, "", mark) for _, _, mark in known}
    found = [(name, x) for name, result in results.items() for x in _counted(result)]
    symptoms: dict[str, Symptom] = {}
    for name, finding in (*found, *_skips(results, others)):
        if _scene(name, finding) not in known:
            symptom = symptoms.setdefault(fingerprint(finding), Symptom(finding))
            symptom.tests += [] if name in symptom.tests else [name]
            symptom.beside.update(map(fingerprint, results[name].findings))
    order = health.in_order(each.finding for each in symptoms.values())
    return {fingerprint(each): symptoms[fingerprint(each)] for each in order}


def _breaks_off(name: str, results: Results) -> bool:
    own = recording_of(name) if is_case(name) else name
    return bool({catalogue.FIRST, own} & _failed(results))


def _is_the_like(new: Finding, old: Finding, changed: Collection[str]) -> bool:
    """Of one case. Their words may differ, since a patch renames functions and mends faults."""

    def is_in_change(finding: Finding) -> bool:
        return not csource.words_in(first_line(finding)).isdisjoint(changed)

    def is_corruption(finding: Finding) -> bool:
        return finding.is_corruption

    # A patch answers for a fault that it draws into its own code, hides from the user, or makes
    # into a corruption of memory.
    aggravations = (is_in_change, is_false_success, is_corruption)
    return new.kind == old.kind and not any(is_so(new) and not is_so(old) for is_so in aggravations)


def was_hidden(symptom: Symptom, parent: Results, changed: Collection[str] = ()) -> bool:
    """Each test that shows it had broken off on the parent, for a fault of its own."""

    def is_like(old: Finding) -> bool:
        is_replaced = fingerprint(old) not in symptom.beside
        return is_replaced and _is_the_like(symptom.finding, old, changed)

    cases = [parent[name] for name in symptom.tests if is_case(name) and name in parent]
    had_the_like = [any(map(is_like, each.findings)) for each in cases]
    if had_the_like and all(had_the_like) and all(map(is_case, symptom.tests)):
        return True
    return all(_breaks_off(name, parent) for name in symptom.tests)


def witnesses(
    symptom: Symptom, results: Results, others: Results, rigs: Mapping[str, str]
) -> list[str]:
    """The least that should show it again. A leak needs all that came before its scan."""
    name = min(
        symptom.tests, key=lambda x: (_breaks_off(x, others), is_scan(x), results[x].seconds)
    )
    if is_of_cases(name) and is_scan(name):
        return list(filter(is_case, results))
    if is_scan(name):
        return [each for each in results if rigs.get(each) == rigs[name]]
    return [name]
