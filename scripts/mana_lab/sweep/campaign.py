# SPDX-License-Identifier: GPL-2.0-or-later
"""Try many cases in few boots, and trace a leak of memory to the case that caused it."""

import contextlib
import dataclasses
import itertools
import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from ..base import process
from ..base.errors import DriverError
from ..guest.health import Verdict
from ..images.kernel.image import Kernel
from ..images.kernel.lines import Line
from ..runner import trials
from ..runner.attempt import Attempt
from ..runner.line_coverage import Meter, Reach
from ..runner.results import Trial
from ..runner.setup import Request
from ..suite import catalogue
from ..suite.definition import Definition, Turn
from ..suite.families import leaks
from ..vm.files import Files
from . import scenes
from .cases import Case
from .operations import ALL
from .results import Result, Results
from .scans import Unscanned, riskiest_first
from .tracer import Point

_CASES_FOR_A_SCAN = 48


class _Backlog:
    """Groups of cases. One that is being tried may give rise to more."""

    def __init__(self, groups: Sequence[list[Case]]) -> None:
        self._groups, self._under_way, self._change = deque(groups), 0, threading.Condition()

    def put_first(self, groups: Sequence[list[Case]]) -> None:
        with self._change:
            self._groups.extendleft(groups)

    @contextlib.contextmanager
    def next_group(self) -> Iterator[list[Case]]:
        """It is empty once all have been tried."""
        with self._change:
            self._change.wait_for(lambda: self._groups or not self._under_way)
            group = self._groups.popleft() if self._groups else []
            self._under_way += 1
        try:
            yield group
        finally:
            with self._change:
                self._under_way -= 1
                self._change.notify_all()


class Campaign:
    def __init__(self, kernel: Kernel, request: Request, seconds: float) -> None:
        self._kernel, self._request, self._seconds = kernel, request, seconds
        self._deadline = math.inf  # until the first case starts, so that a slow host tries some
        self._late = threading.Event()
        self._numbers, self._lock = itertools.count(1), threading.Lock()
        self._meter, self._lines = Meter(kernel) if request.has_coverage else None, set[Line]()

    def reach(self, earlier: Collection[tuple[str, int]]) -> Reach:
        """With the lines that had run before it was resumed"""
        assert self._meter
        lines = self._meter.lines_with_code
        return Reach({x: x in self._lines or (x.file, x.number) in earlier for x in lines}, {})

    def _fitted(self, test: Definition) -> Definition:
        """A PF has one port."""
        if self._request.properties.get("mode", "vf") == "vf" or not test.rig.has_gateways:
            return test
        return dataclasses.replace(test, rig=dataclasses.replace(test.rig, peers=1))

    def _run(
        self, title: str, tests: Sequence[Definition], on_attempt: Callable[[Attempt], None]
    ) -> Trial:
        def note(attempt: Attempt) -> None:
            with self._lock:
                on_attempt(attempt)

        def is_wanted(test: Definition) -> bool:
            return test.turn == Turn.LEAK_SCAN or not self._late.is_set()

        tests, number, meter = list(map(self._fitted, tests)), next(self._numbers), self._meter
        trial = trials.try_kernel(
            title, number, self._kernel, tests, self._request, meter, note, is_wanted
        )
        boots = [Files(Path(logs)) for logs in trial.logs]
        for files in boots:  # of which a whole sweep would keep tens of gigabytes
            files.initramfs.unlink(missing_ok=True)
        if meter:
            self._lines.update(meter.read_together(boots))
        trial.raise_error()
        return trial

    def record(self, operations: Collection[str]) -> tuple[dict[str, list[Point]], Trial]:
        """The points of each operation that works, and what became of them all."""
        points = {name: list[Point]() for name in ALL if name in operations}
        machines = itertools.cycle(range(self._request.machines_of_a_kernel))
        tests = [scenes.recording(ALL[x], own, next(machines)) for x, own in points.items()]
        tests[:0] = catalogue.pick([catalogue.FIRST])
        trial = self._run("the operations, with no fault", tests, lambda _: None)
        if (first := trial.outcomes[0]).verdict == Verdict.FAIL:
            raise DriverError(f"{first.name} fails even with no fault:\n{first.detail}")
        failed = {x.name for x in trial.outcomes if x.verdict == Verdict.FAIL}
        return {x: own for x, own in points.items() if x + scenes.RECORDED not in failed}, trial

    def _mind_the_time(self, attempt: Attempt) -> None:
        now = time.monotonic()
        self._deadline = min(self._deadline, now - attempt.seconds + self._seconds)
        if now > self._deadline:
            self._late.set()

    def _try_group(self, group: Sequence[Case], results: Results) -> list[list[Case]]:
        """Return the groups that have to be tried again."""
        unscanned, again = Unscanned(), list[list[Case]]()
        last_on: dict[Files, Case] = {}  # passed or not: one that did half of its harm is skipped

        def note_case(case: Case, attempt: Attempt) -> None:
            earlier, last_on[attempt.files] = last_on.get(attempt.files), case
            # The machine was fit for the case before, and this one has done nothing to it yet.
            if earlier and attempt.verdict == Verdict.FAIL and attempt.has_ended_unprepared:
                results.add(earlier, attempt)
                again.append([case])
            else:
                unscanned.add(attempt)
                is_unproven = results.is_suspect(case) and attempt.verdict != Verdict.FAIL
                results.add(case, attempt, is_open=is_unproven or case in unscanned.waiting)

        def note_scan(attempt: Attempt) -> None:
            suspects = unscanned.take(attempt)
            is_untraced = attempt.verdict == Verdict.FAIL and len(suspects) > 1
            for case in suspects:
                results.add(case, attempt, is_open=is_untraced)
            if is_untraced:
                again.extend(_halves(suspects))

        def note(attempt: Attempt) -> None:
            self._mind_the_time(attempt)
            if attempt.verdict == Verdict.ERROR:
                return
            if attempt.test.turn == Turn.LEAK_SCAN:
                note_scan(attempt)
            else:
                note_case(Case.parse(attempt.test.name), attempt)

        tests = scenes.on_one_machine(riskiest_first(group, self._kernel.upstream))
        self._run(f"{len(tests)} cases", [*tests, *leaks.scans(tests)], note)
        return [*again, *_groups(unscanned.waiting)]

    def try_all(
        self,
        cases: Sequence[Case],
        on_result: Callable[[Result], None],
        earlier: Iterable[Result] = (),
    ) -> None:
        """A case may get further results, each of which replaces the one before."""
        results = Results(on_result, earlier)
        suspects = _groups([case for case in cases if results.is_suspect(case)])
        others = _groups([case for case in cases if not results.is_suspect(case)])
        backlog = _Backlog([*(half for group in suspects for half in _halves(group)), *others])

        def work() -> None:
            while not self._late.is_set():
                with backlog.next_group() as group:
                    if not group:
                        return
                    backlog.put_first(self._try_group(group, results))

        process.together(*[work] * self._request.machines_of_a_kernel)


def _halves(group: list[Case]) -> list[list[Case]]:
    return [half for half in (group[::2], group[1::2]) if half]


def _groups(cases: Sequence[Case]) -> list[list[Case]]:
    """Of cases that can share a machine, nearly in their order."""
    by_machine = defaultdict(list)
    for case in cases:
        by_machine[ALL[case.operation].rig, case.is_orderly].append(case)
    places = {case: place for place, case in enumerate(cases)}
    size = _CASES_FOR_A_SCAN
    groups = (own[x : x + size] for own in by_machine.values() for x in range(0, len(own), size))
    return sorted(groups, key=lambda group: places[group[0]])
