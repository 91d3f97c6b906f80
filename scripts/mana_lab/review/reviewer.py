# SPDX-License-Identifier: GPL-2.0-or-later
"""Take a series patch by patch: build each, try it beside its parent, and give the verdict."""

import dataclasses
import functools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..base import versions
from ..base.console import listed, say
from ..base.errors import BuildError, DriverError, LabError, UsageError
from ..guest.health import Verdict
from ..images.choice import Choice
from ..images.kernel import diagnostics, driver
from ..images.kernel.image import Kernel
from ..images.kernel.lines import Line, numbered
from ..runner import setup
from ..runner.fingerprints import fingerprint
from ..runner.setup import Request
from ..suite import catalogue
from . import builds, change, choosing, compiled, exercise
from .bench import Bench
from .builds import Builds
from .change import Change
from .confirming import Evidence
from .judging import Symptom
from .names import is_case, is_scan
from .records import Results
from .scope import Scope
from .series import Patch, Series
from .trying import Pair
from .verdicts import Difference, Judgement, Remark, Review

LOGS = "review.logs"

_OF_THE_PAIR = Scope(catalogue.pick(["azure.pairing", "azure.rdma"]), is_narrowed=True)

# A patch may also take away a driver, or its Makefile.
_NOT_BUILDING = (BuildError, DriverError, UsageError)

# The command that runs only these tests or cases of that patch, on that machine
Repeater = Callable[[int, Choice, Sequence[str]], str]


class _PatchError(Exception):
    pass


@dataclass(frozen=True)
class Job:
    series: Series
    builds: Builds
    machines: Sequence[Choice]
    request: Request
    scope: Scope
    repeater: Repeater
    parents: Mapping[str, str]  # of each tree, in the whole series
    min_coverage: float = 0


def _in_words(kernel: Kernel) -> str:
    return f"Linux {kernel.release}, {kernel.arch.name}, {kernel.page_kib}K pages"


def _place(symptom: Symptom, altered: Change, results: Results) -> tuple[str, int]:
    """With no stack, the first changed line that its test ran."""
    if symptom.finding.file:
        return symptom.finding.file, symptom.finding.line
    ran = numbered(x for name in symptom.tests if name in results for x in results[name].lines)
    hunks = [(hunk.file, hunk.added.start) for hunk in altered.hunks if hunk.is_code]
    return min(ran & altered.lines, default=hunks[0] if hunks else ("", 0))


def _about_the_pair(results: Results) -> str:
    own = [results[name] for name in _OF_THE_PAIR.names if name != catalogue.FIRST]
    if any(each.verdict != Verdict.SKIP for each in own):
        return "The change concerns an upper interface, so it was tried under netvsc too."
    return f"The change concerns an upper interface, but netvsc was not tried: {own[0].reason}."


class Reviewer:
    def __init__(self, job: Job, review: Review) -> None:
        self._job, self._review = job, review
        self._tests = list({x.name: x for x in (*_OF_THE_PAIR.tests, *job.scope.tests)}.values())
        self._benches: dict[tuple[str, str], Bench] = {}
        self._open: dict[str, tuple[Judgement, list[str]]] = {}  # findings, by their fingerprints

    def _bench(self, machine: Choice, tree: str, label: str) -> Bench:
        job, key = self._job, (repr([machine.name, machine.arch, machine.page_kib]), tree)
        if key not in self._benches:
            kernel = job.builds.kernel(machine, tree, label)
            kernel = kernel.with_all_modules() if job.request.script else kernel
            logs = job.request.output / LOGS / f"{len(self._benches) + 1}-{tree[:12]}"
            request = dataclasses.replace(job.request, output=logs)
            self._benches[key] = Bench(kernel, request, self._tests)
            if (words := _in_words(kernel)) not in self._review.machines:
                self._review.machines.append(words)
                self._review.notes += kernel.notes
                emulator = request.emulator(kernel.arch)
                self._review.software = versions.in_words(versions.of_lab(emulator))
        return self._benches[key]

    def _parent_of(self, patch: Patch) -> str:
        """The last tree before it that builds"""
        tree, parents = patch.parent, dict(self._job.parents)
        while True:
            try:
                self._bench(self._job.machines[0], tree, f"before {patch.commit}")
                return tree
            except _NOT_BUILDING as error:
                if not (tree := parents.pop(tree, "")):
                    remedy = "if it is for another kernel, give that as --kernel"
                    raise LabError(f"its parent does not build ({remedy}): {error}") from None

    def _sides(self, machine: Choice, parent: str, patch: Patch) -> tuple[Bench, Bench]:
        before = self._bench(machine, parent, f"before {patch.commit}")
        try:
            return before, self._bench(machine, patch.tree, f"at {patch.commit}")
        except _NOT_BUILDING as error:
            raise _PatchError(f"It does not build: {error}") from None

    def _further_machines(self, altered: Change) -> list[Choice]:
        if not altered.depends_on_page_size or self._job.scope.is_narrowed:
            return []
        return self._with_other_pages

    @functools.cached_property
    def _with_other_pages(self) -> list[Choice]:
        setup.prepare(self._job.request, further := builds.with_other_pages(self._job.machines))
        return further

    def _is_cosmetic(self, altered: Change, parent: str, patch: Patch) -> bool:
        """On each machine that would try it"""

        def is_so_on(machine: Choice) -> bool:
            before, after = self._sides(machine, parent, patch)
            return compiled.have_the_same_code(before.kernel, after.kernel)

        return (
            altered.has_code
            and not (altered.has_other_code or altered.new_functions or self._job.min_coverage)
            and not self._job.scope.is_thorough
            and all(map(is_so_on, self._job.machines))
            and all(map(is_so_on, self._further_machines(altered)))
        )

    def _stages(
        self, altered: Change, judged: Judgement, results: Results
    ) -> Iterator[tuple[Choice, Scope]]:
        """The caller adds what each stage finds to the results, which decide on the next."""
        job = self._job
        first, *others = job.machines
        yield first, job.scope
        if altered.is_cosmetic:
            judged.notes.append(
                "The drivers compile to the same code as before, so tests ran only to show which "
                "lines they reach."
            )
        # The kernels that the user has named are tried in any case.
        is_all_asked = judged.has_stopped or altered.is_cosmetic or job.scope.is_narrowed
        further = [] if is_all_asked else self._further_machines(altered)
        if altered.depends_on_page_size and not (others or further or is_all_asked):
            judged.notes.append("The change depends on the page size, and only one was tried.")
        for machine in (*others, *further):
            yield machine, job.scope.narrowed_to(results)
        if altered.depends_on_the_pair and not (is_all_asked or job.request.has_netvsc):
            setup.prepare(job.request, [machine := builds.with_hyperv(first)])
            yield machine, _OF_THE_PAIR
            judged.notes.append(_about_the_pair(results))

    def _change(
        self, judged: Judgement, patch: Patch, parent: str, before: Kernel, after: Kernel
    ) -> Change:
        """Its notes say what was built."""
        job, sources = self._job, [before.sources(), after.sources()]
        differing = job.series.git.differing(parent, patch.tree)
        built = [name for name in differing if name in sources[0] or name in sources[1]]
        if left := [name for name in (*differing, *patch.absent) if name not in built]:
            rest = listed(built, 10) or "none of its files"
            judged.notes.append(f"Not built, so not tested: {listed(left, 10)}. Built: {rest}.")
        if others := [name for name in built if not driver.is_in(name, driver.DRIVER_PARTS)]:
            judged.notes.append(f"Lines are counted only in the drivers, not in {listed(others)}.")
        own = (
            {x: text for x, text in each.items() if driver.is_in(x, driver.DRIVER_PARTS)}
            for each in sources
        )
        return dataclasses.replace(change.between(*own), has_other_code=bool(others))

    def _add(
        self, number: int, machine: Choice, kernel: Kernel, altered: Change, found: Evidence
    ) -> None:
        judged = self._review.patches[number - 1]

        def add(remarks: list[Remark], entries: Iterable[tuple[Symptom, list[str]]]) -> None:
            for symptom, witnesses in entries:
                finding, mark = symptom.finding, fingerprint(symptom.finding)
                if any(each.fingerprint == mark for each in remarks):
                    continue
                repeat = self._job.repeater(number, machine, witnesses)
                file, line = _place(symptom, altered, found.results)
                about = (finding.text, finding.rule, symptom.tests, _in_words(kernel), mark)
                remarks.append(Remark(symptom.sentence, finding.kind, file, line, repeat, *about))

        add(judged.findings, found.new)
        add(judged.gone, found.gone)
        add(judged.uncovered, found.uncovered)
        add(judged.unconfirmed, found.unconfirmed)
        for symptom, _ in found.gone:
            if opened := self._open.pop(fingerprint(symptom.finding), None):
                self._review.notes.append(
                    f"{opened[0].commit} breaks what {judged.commit} mends, so a bisection can "
                    f"stop between them: {symptom.sentence}"
                )
        self._open |= {fingerprint(x.finding): (judged, witnesses) for x, witnesses in found.new}
        judged.behaviour += [Difference(what, *sides) for what, sides in found.behaviour.items()]
        judged.left_out += found.cases_left_out
        if found.has_stopped and not judged.has_stopped:
            judged.has_stopped = True
            judged.notes.append(
                "The review of this patch ended at its first finding, so more may be wrong, and "
                "more of its lines may be reached. --tier standard goes on to the end."
            )
        elif not found.has_stopped and (spared := found.tests_left_out):
            judged.notes.append(
                f"{len(spared)} more tests reach the change, but run no other line of it: "
                f"{listed(spared, 6)}. --tier standard runs those too."
            )
        if found.further_symptoms:
            judged.notes.append(f"{found.further_symptoms} more symptoms were not run again.")

    def _add_warnings(self, number: int, altered: Change, parent: str, patch: Patch) -> None:
        job, judged = self._job, self._review.patches[number - 1]
        before, after = (each.kernel for each in self._sides(job.machines[0], parent, patch))
        if after.supply.has_driver_built_in:
            judged.notes.append("Warnings are not compared for a driver that is built in.")
        old, new = compiled.comparable_warnings(
            before, after, lambda: [job.builds.source(tree) for tree in (parent, patch.tree)]
        )
        repeat = job.repeater(number, job.machines[0], ["probe"])
        for remarks, found in (
            (judged.findings, diagnostics.added(old, new, altered.lines)),
            (judged.gone, diagnostics.added(new, old, ())),
        ):
            remarks += [
                Remark(f"the build warns: {x.message}", "warning", x.file, x.line, repeat)
                for x in found
            ]

    def _try(self, number: int, patch: Patch, judged: Judgement) -> None:
        if patch.complaint:
            raise _PatchError(f"It does not apply: {patch.complaint}")
        job, parent = self._job, self._parent_of(patch)
        if parent != patch.parent:
            judged.notes.append(
                "Its parent does not build, so it was judged against an earlier tree."
            )
        before, after = self._sides(job.machines[0], parent, patch)
        altered = self._change(judged, patch, parent, before.kernel, after.kernel)
        altered = dataclasses.replace(
            altered, is_cosmetic=self._is_cosmetic(altered, parent, patch)
        )
        self._add_warnings(number, altered, parent, patch)
        results: Results = {}
        has_code = set[Line]()
        for machine, scope in self._stages(altered, judged, results):
            before, after = self._sides(machine, parent, patch)
            opened = (name for _, each in self._open.values() for name in each)
            witnesses = {name for name in opened if name in scope.names or not results}
            found = Pair(before, after, scope, altered, patch.commit).run(witnesses)
            self._add(number, machine, after.kernel, altered, found)
            has_code |= after.lines_with_code()
            for name, result in found.results.items():
                lines = results[name].lines if name in results else frozenset()
                results[name] = dataclasses.replace(result, lines=result.lines | lines)
        for line in exercise.of(altered, has_code, results):
            (judged.lines_run if line.tests else judged.lines_not_run).append(line)
        judged.tests = [x for x in catalogue.NAMES if x in results and not is_scan(x)]
        judged.cases = [
            x for x, each in results.items() if is_case(x) and each.verdict != Verdict.SKIP
        ]
        judged.left_out[:0] = choosing.left_out(job.scope.names, results)

    def _check_coverage(self, number: int, judged: Judgement) -> None:
        if judged.percent_run < (least := self._job.min_coverage) and not judged.has_stopped:
            first = judged.lines_not_run[0]
            message = f"only {judged.coverage}, which is under the {least:g}% of --min-coverage"
            repeat = self._job.repeater(number, self._job.machines[0], [])
            judged.findings.append(Remark(message, "coverage", first.file, first.line, repeat))

    def judge(self, number: int) -> None:
        patch, judged = self._job.series.patches[number - 1], self._review.patches[number - 1]
        say(f"==> Patch {number} of {len(self._review.patches)}: {judged.title}")
        start = time.monotonic()
        judged.diff = self._job.series.git.diff(patch.parent, patch.tree)
        try:
            self._try(number, patch, judged)
            self._check_coverage(number, judged)
            judged.error, judged.verdict = "", Verdict.FAIL if judged.findings else Verdict.PASS
        except _PatchError as error:
            judged.error, judged.is_the_patchs_error = str(error), True
        except LabError as error:
            judged.error = f"It could not be tested: {error}"
        judged.seconds = round(time.monotonic() - start, 1)
        self._review.trials = [x for bench in self._benches.values() for x in bench.trials]
        say(f"    {judged.commit}: {judged.headline}; {judged.coverage}")
