# SPDX-License-Identifier: GPL-2.0-or-later
"""Which findings one build has and another lacks."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ..guest import health
from ..guest.health import Finding, Kind, Verdict
from ..runner.fingerprints import fingerprint, first_line, sentence
from ..runner.watchdog import is_cut
from ..suite import catalogue
from ..sweep.scenes import is_false_success
from . import csource
from .names import is_case, is_of_cases, is_plain_failure, is_scan, recording_of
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
    # By each test that shows it, the fingerprints of all that test's findings
    company: dict[str, set[str]] = field(default_factory=dict)

    @property
    def tests(self) -> list[str]:
        return list(self.company)

    @property
    def sentence(self) -> str:
        return sentence(self.finding)


def _marks(result: Result) -> set[str]:
    return set(map(fingerprint, _counted(result)))


def _has_failed(name: str, results: Results) -> bool:
    return name in results and results[name].verdict == Verdict.FAIL


def _skips(results: Results, others: Results) -> Iterator[tuple[str, Finding]]:
    if _has_failed(catalogue.FIRST, results):  # which skips all others
        return
    for name, result in results.items():
        has_run = name in others and others[name].verdict == Verdict.PASS
        is_own = not (is_of_cases(name) or is_scan(name) or result.findings)
        if has_run and is_own and result.verdict == Verdict.SKIP:
            yield name, Finding(Kind.CHECK, f"a test that ran before now skips: {result.reason}")


def only_in(results: Results, others: Results, *, are_alike: bool = False) -> dict[str, Symptom]:
    """By their fingerprints. If the sides are alike, a case's name means the same call on both."""
    known = {_scene(name, x) for name, result in others.items() for x in _counted(result)}
    # A case has all that its operation has with no failure.
    usual = {mark for scene, _, mark in known if scene != _CASES}
    # Whatever its other cases have. Any other mishap than a failure may be a race.
    unharmed = {
        name
        for name, each in others.items()
        if are_alike and is_plain_failure(name)
        if each.verdict == Verdict.PASS and _marks(each) <= usual
    }

    def is_new(name: str, finding: Finding) -> bool:
        is_usual = is_of_cases(name) and fingerprint(finding) in usual
        return not is_usual and (name in unharmed or _scene(name, finding) not in known)

    found = [(name, x) for name, result in results.items() for x in _counted(result)]
    symptoms: dict[str, Symptom] = {}
    for name, finding in (each for each in (*found, *_skips(results, others)) if is_new(*each)):
        symptom = symptoms.setdefault(fingerprint(finding), Symptom(finding))
        symptom.company[name] = _marks(results[name])
    order = health.in_order(each.finding for each in symptoms.values())
    return {fingerprint(each): symptoms[fingerprint(each)] for each in order}


def _is_in(changed: Collection[str], finding: Finding) -> bool:
    return not csource.words_in(first_line(finding)).isdisjoint(changed)


def _is_the_like(new: Finding, old: Finding, changed: Collection[str]) -> bool:
    """Their words may differ, since a patch renames functions and mends faults."""
    # A patch answers for a fault that it draws into its own code, hides from the user, or makes
    # into a corruption of memory.
    aggravations: list[Callable[[Finding], bool]] = [
        lambda finding: _is_in(changed, finding),
        is_false_success,
        lambda finding: finding.is_corruption,
    ]
    return new.kind == old.kind and not any(is_so(new) and not is_so(old) for is_so in aggravations)


def _prerequisites(name: str) -> list[str]:
    """What has to pass for it to get to its end"""
    if is_scan(name):
        return [catalogue.FIRST]
    return [catalogue.FIRST, recording_of(name) if is_case(name) else name]


def _hides(name: str, symptom: Symptom, parent: Results, changed: Collection[str] = ()) -> bool:
    """Whether the parent may have that fault too, though this test of it could not show it."""
    new = symptom.finding
    if failed := [parent[each] for each in _prerequisites(name) if _has_failed(each, parent)]:
        earlier = (finding for each in failed for finding in each.findings)
        return not _is_in(changed, new) or any(_is_in(changed, x) for x in earlier)
    if name not in parent or not (is_case(name) or is_scan(name)):
        return False
    replaced = (x for x in parent[name].findings if fingerprint(x) not in symptom.company[name])
    return any(_is_the_like(new, each, changed) for each in replaced)


def was_hidden(symptom: Symptom, parent: Results, changed: Collection[str] = ()) -> bool:
    """In each test that shows it, of those that the parent has run."""
    names = [name for name in symptom.tests if name in parent] or symptom.tests
    return all(_hides(name, symptom, parent, changed) for name in names)


def _was_lost(result: Result) -> bool:
    """To something else than a leak, which also ends a boot"""
    return result.has_spoilt and {x.kind for x in result.findings if x.is_failure} != {Kind.LEAK}


def was_unscanned(symptom: Symptom, names: Iterable[str], parent: Results, child: Results) -> bool:
    """A leak in those cases may be old, if one of them has cost only the parent its machine."""
    cases = (name for name in names if is_case(name) and name in parent and name in child)
    is_mended = any(_was_lost(parent[name]) and not _was_lost(child[name]) for name in cases)
    return symptom.finding.kind == Kind.LEAK and is_mended


def witnesses(
    symptom: Symptom, results: Results, others: Results, rigs: Mapping[str, str]
) -> list[str]:
    """The least that should show it again. A leak needs all that came before its scan."""
    name = min(
        symptom.tests, key=lambda x: (_hides(x, symptom, others), is_scan(x), results[x].seconds)
    )
    if is_of_cases(name) and is_scan(name):
        return list(filter(is_case, results))
    if is_scan(name):
        return [each for each in results if rigs.get(each) == rigs[name]]
    return [name]
