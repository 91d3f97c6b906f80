# SPDX-License-Identifier: GPL-2.0-or-later
"""Run tests, operations and cases on one build of the drivers, unless the cache has the result."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Sequence

from ..guest import health, placement
from ..guest.guest import Guest
from ..guest.health import Verdict
from ..guest.upstream import Version
from ..images.kernel.image import Kernel
from ..images.kernel.lines import Line
from ..runner import line_coverage, setup, trials
from ..runner.attempt import Attempt
from ..runner.results import Outcome, Trial
from ..runner.setup import Request
from ..suite import catalogue, rigs
from ..suite.definition import Definition, Turn
from ..suite.families import leaks
from ..sweep import scenes
from ..sweep.operations import OPERATIONS
from ..sweep.scans import Unscanned, riskiest_first
from ..sweep.tracer import Point
from . import behaviour
from .lookout import Lookout
from .names import BEHAVIOUR, OF_CASES, is_case, is_scan, is_test, recording_of
from .records import Records, Result, Results


class _Batch:
    """Those that are run together, and what their bodies have noted."""

    def __init__(self, names: Collection[str], tests: Sequence[Definition], linux: Version) -> None:
        self.unscanned = Unscanned()
        self._points: dict[str, list[Point]] = defaultdict(list)
        self._facts: behaviour.Facts = {}
        self._attempts: dict[str, Attempt] = {}
        # Whoever asks for a test of another rig alone has seen the driver probe.
        has_users = any(test.name in names and test.rig == rigs.USERS for test in tests)
        own = [x for x in tests if x.name in names or (has_users and x.name == catalogue.FIRST)]
        own += [behaviour.definition(self._facts)] if BEHAVIOUR in names else []
        own += [
            scenes.recording(operation, self._points[recording_of(name)])
            for name, operation in OPERATIONS.items()
            if recording_of(name) in names
        ]
        named = map(scenes.case_named, filter(is_case, sorted(names)))
        cases = scenes.spread(riskiest_first(named, linux))
        used = {test.rig for test in own if is_test(test.name) and test.turn != Turn.LAST}
        scans = [x for x in tests if x.turn == Turn.LEAK_SCAN and x.rig in used and x not in own]
        self.definitions = [*own, *scans, *cases, *map(_of_cases, leaks.scans(cases))]

    def add(self, attempt: Attempt) -> None:
        self._attempts[attempt.test.name] = attempt
        if is_case(attempt.test.name):
            self.unscanned.add(attempt)
        elif attempt.test.turn == Turn.LEAK_SCAN:
            self.unscanned.take(attempt)

    def result(self, outcome: Outcome, lines: Collection[Line]) -> Result:
        name, attempt = outcome.name, self._attempts.get(outcome.name)
        return Result(
            name,
            outcome.verdict,
            outcome.reason,
            outcome.seconds,
            findings=tuple(outcome.findings),
            lines=frozenset(lines),
            points=tuple(self._points.get(name, ())),
            facts=self._facts if name == BEHAVIOUR else {},
            has_spoilt=bool(attempt and attempt.has_spoilt),
            refusal=attempt.refusal if attempt else None,
        )


def _of_cases(scan: Definition) -> Definition:
    return dataclasses.replace(scan, name=OF_CASES + scan.name)


def _with_earlier(scan: Result, results: Results) -> Result:
    """Another boot's scan may have the same name."""
    earlier = results.get(scan.name, scan)
    findings = health.in_order([*earlier.findings, *scan.findings])
    is_skipped = earlier.verdict == scan.verdict == Verdict.SKIP
    verdict = health.verdict(findings, is_skipped=is_skipped)
    return dataclasses.replace(scan, findings=tuple(findings), verdict=verdict)


def _afresh(test: Definition) -> Definition:
    """So that each test's lines are logged, and not only the first's."""

    def body(guest: Guest) -> None:
        test.body(guest)
        if test.turn != Turn.LAST:
            placement.forget_translations(guest.vm)

    return dataclasses.replace(test, body=body)


class Bench:
    def __init__(self, kernel: Kernel, request: Request, tests: Sequence[Definition]) -> None:
        self.kernel = kernel
        self.trials: list[Trial] = []  # those that were run, and not read from the cache
        self._request, self._tests = request, tests
        self._meter = line_coverage.Meter(kernel)
        with setup.machine(request, kernel) as machine:
            self.records = Records(machine, repr([request.policy, request.seconds]))

    @property
    def may_share(self) -> bool:
        """Whether another bench's machines may run beside its own"""
        return not (self._request.jobs or self._request.is_alone)

    def lines_with_code(self) -> set[Line]:
        return self._meter.lines_with_code

    def run(
        self,
        names: Collection[str],
        title: str,
        lookout: Lookout | None = None,
        *,
        is_again: bool = False,
        may_lose_scans: bool = False,
    ) -> Results:
        """If the lookout has had enough afterwards, those that it has stopped have no result."""
        whole, cut = (repr([sorted(names), is_again, may_lose_scans, x]) for x in (False, True))
        if (kept := self.records.read(whole) if names else {}) is not None:
            return kept
        if lookout and (kept := self.records.read(cut)):
            lookout.see(kept)  # beside another parent, it may not stop there
            if lookout.enough.is_set():
                return kept
        results, is_cut, lost = self._try(names, title, lookout)
        if lost and not (is_cut or may_lose_scans):
            again, _, _ = self._try(lost, f"{title}, for leaks that a crash hid", None)
            results |= {x: _with_earlier(each, results) for x, each in again.items() if is_scan(x)}
        self.records.write(cut if is_cut else whole, results)
        if lookout and not is_cut:
            lookout.enough.clear()
        return results

    def _try(
        self, names: Collection[str], title: str, lookout: Lookout | None
    ) -> tuple[Results, bool, list[str]]:
        """With whether the lookout has stopped it, and the cases that have lost their scan."""
        batch = _Batch(names, self._tests, self.kernel.upstream)
        stretches = line_coverage.Stretches()

        def note(attempt: Attempt) -> None:
            stretches.end(attempt.test.name, attempt.files)
            batch.add(attempt)
            if lookout:
                name, findings = attempt.test.name, tuple(attempt.findings)
                lookout.see({name: Result(name, attempt.verdict, attempt.skipped, 0, findings)})

        def is_wanted(_test: Definition) -> bool:
            return not (lookout and lookout.enough.is_set())

        definitions, number = list(map(_afresh, batch.definitions)), len(self.trials) + 1
        trial = trials.try_kernel(
            title, number, self.kernel, definitions, self._request, self._meter, note, is_wanted
        )
        self.trials.append(trial)
        trial.raise_error()
        lines = self._meter.read_each(stretches)
        tried = (each for each in trial.outcomes if each.reason != trials.STOPPED)
        results = {each.name: batch.result(each, lines.get(each.name, ())) for each in tried}
        return results, len(results) < len(trial.outcomes), list(map(str, batch.unscanned.waiting))
