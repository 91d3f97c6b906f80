# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the catalogue's tests on each of the user's kernels, and keep each result as it comes."""

import dataclasses
import functools
import re
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..base import process, versions
from ..base.console import listed, say, step
from ..base.errors import GoneError, LabError
from ..guest.health import Verdict
from ..images import debian_programs, sysroot
from ..images.choice import Choice
from ..images.kernel.image import Kernel
from ..suite import catalogue, needs, rigs, script
from ..suite.definition import Definition, Tier, Turn
from ..vm.files import Files
from ..vm.machine import Machine, Pace
from . import loop, setup
from .attempt import Attempt
from .line_coverage import Meter
from .results import Outcome, Trial
from .setup import Request

STOPPED = "the run was stopped before its turn"

_RELEASE_IN_LOG_NAMES = 48

Save = Callable[[Sequence[Trial]], None]


@dataclass(frozen=True)
class _Shared:
    """By the runs of all kernels."""

    request: Request
    save: Callable[[], None]
    lock: threading.Lock  # for all that changes a trial, and for saving
    machines: threading.Semaphore
    on_attempt: Callable[[Attempt], None] | None = None  # in place of a line for each test
    is_wanted: Callable[[Definition], bool] = lambda _: True  # asked again after each test

    @classmethod
    def of(cls, request: Request, save: Callable[[], None]) -> "_Shared":
        return cls(request, save, threading.Lock(), threading.Semaphore(request.most_machines))


def _users_of_options(request: Request, tests: Sequence[Definition]) -> dict[str, list[str]]:
    """For each option that brings the user's code, the chosen tests that would run it."""
    users = {}
    if request.dpdk:
        users["--dpdk"] = [test.name for test in tests if debian_programs.dpdk in test.rig.programs]
    if request.rdma_core:
        own = (test for test in tests if test.uses_rdma_core)
        users["--rdma-core"] = [test.name for test in own if {*test.needs} & {*needs.VERBS}]
    otherwise = [script.NAME] if request.script else []
    return {option: names or otherwise for option, names in users.items()}


def _overruled(request: Request, tests: Sequence[Definition]) -> list[str]:
    """A note for each option in whose place some tests have a machine of their own."""
    others = {
        "--cpus": [
            x.name for x in tests if request.cpus and x.rig.cpus not in (None, request.cpus)
        ],
        "--ports": [x.name for x in tests if request.extra_ports and x.rig.peers],
    }
    return [
        f"{option} does not apply to {listed(names)}, which have their own."
        for option, names in others.items()
        if names
    ]


class _Run:
    """One kernel's tests."""

    def __init__(self, shared: _Shared, trial: Trial) -> None:
        self._shared, self._request, self._trial = shared, shared.request, trial
        self._probed = threading.Event()
        self._has_probe = any(each.name == catalogue.FIRST for each in trial.outcomes)

    def _on_start(self, files: Files) -> None:
        with self._shared.lock:
            self._trial.logs.append(str(files.directory))
            self._trial.qemu_commands.append(files.qemu_command())
            self._shared.save()

    def _record(self, attempt: Attempt) -> bool:
        """Return whether the tests after it are worth running."""
        trial = self._trial
        is_useless = attempt.test.name == catalogue.FIRST and attempt.verdict == Verdict.FAIL
        with self._shared.lock:
            trial.add(attempt)
            if is_useless:
                trial.skip([each.name for each in trial.outcomes], f"{catalogue.FIRST} failed")
            self._shared.save()
        if self._shared.on_attempt:
            self._shared.on_attempt(attempt)
        else:
            say(f"    {attempt.files.directory.stem}: {attempt.test.name}: {attempt.verdict}")
        self._probed.set()
        return not (is_useless or attempt.verdict == Verdict.ERROR)

    def _drop_unwanted(self, pending: deque[Definition]) -> None:
        unwanted = [test for test in pending if not self._shared.is_wanted(test)]
        for test in unwanted:
            pending.remove(test)
        with self._shared.lock:
            self._trial.skip([test.name for test in unwanted], STOPPED)

    def _run_rig(self, users: Machine, name: str, tests: Sequence[Definition]) -> None:
        trial, pending, rig = self._trial, deque(tests), tests[0].rig
        name = "-".join(filter(None, [name, rig.name]))

        def logs(boot: int) -> Path:
            suffix = f"-boot{boot}" if boot > 1 else ""
            return self._request.output / f"{name}{suffix}.logs"

        if rig != rigs.USERS and self._has_probe:
            self._probed.wait()
            if not trial.count(Verdict.PASS):
                self._drop_unwanted(pending)
                return
        try:
            machine = rig.machine(users)
            with self._shared.machines:
                self._drop_unwanted(pending)
                attempts = loop.attempts(
                    machine, pending, logs, self._request.policy, self._on_start
                )
                for each in attempts:
                    if not self._record(each):
                        pending.clear()
                    self._drop_unwanted(pending)
            with self._shared.lock:
                scans = [test.name for test in tests if test.turn == Turn.LEAK_SCAN]
                trial.skip(scans, "no test has left a boot to look at")
        except GoneError as error:  # of the programs that this rig needs
            with self._shared.lock:
                trial.skip([test.name for test in tests], str(error))
        except LabError as error:
            with self._shared.lock:
                trial.end_with(error)
        finally:
            self._probed.set()

    def _run_all(self, machine: Machine, name: str, tests: Sequence[Definition]) -> None:
        machine = dataclasses.replace(machine, has_capture=machine.pace != Pace.DETERMINISTIC)
        if any(test.tier > Tier.SMOKE for test in tests):
            machine = rigs.with_checks(machine)
        refusal = functools.partial(setup.refusal, self._request, machine.kernel.arch)
        boots, impossible = catalogue.plan(tests, machine, refusal)
        names = [each[0].rig.name for each in boots]
        assert len({*names}) == len(names), "two rigs would share their logs"
        with self._shared.lock:
            self._trial.notes += _overruled(self._request, tests)
            for test, reason in impossible.items():
                self._trial.skip([test], reason)
        jobs = [functools.partial(self._run_rig, machine, name, each) for each in boots]
        process.together(*jobs, at_once=self._request.machines_of_a_kernel)

    def _describe(self, machine: Machine) -> None:
        trial, request, arch = self._trial, self._request, machine.kernel.arch
        trial.accelerator, trial.given = machine.accelerator.upper(), dict(machine.given)
        trial.versions = versions.of_lab(request.emulator(arch))
        replaced = ("libibverbs1", "ibverbs-providers") if request.rdma_core else ()
        packages = versions.packages(sysroot.tree(arch))
        if request.packages:
            packages |= versions.packages(debian_programs.whole(request.packages, arch))
        trial.guest_packages = packages | dict.fromkeys(replaced, str(request.rdma_core))

    def try_kernel(
        self, number: int, kernel: Kernel, tests: Sequence[Definition], meter: Meter | None
    ) -> None:
        trial = self._trial
        with self._shared.lock:
            trial.describe(kernel)
        with setup.machine(self._request, kernel) as machine, step(f"Testing {trial.title}"):
            self._describe(machine)
            release = re.sub(r"[^A-Za-z0-9.]+", "-", kernel.release[:_RELEASE_IN_LOG_NAMES])
            name = f"{number}-{release}-{kernel.page_kib}k"
            self._run_all(meter.watching(machine) if meter else machine, name, tests)

    def try_out(self, number: int, choice: Choice, tests: Sequence[Definition]) -> None:
        trial, lock = self._trial, self._shared.lock
        try:
            kernel = choice.get().with_all_modules() if self._request.script else choice.get()
            meter = Meter(kernel) if self._request.has_coverage else None
            self.try_kernel(number, kernel, tests, meter)
            if meter:
                trial.measured(meter.read([Files(Path(logs)) for logs in trial.logs]))
        except LabError as error:
            with lock:
                trial.end_with(error)
        with lock:
            trial.conclude(_users_of_options(self._request, tests))
            self._shared.save()


def try_kernel(
    title: str,
    number: int,
    kernel: Kernel,
    tests: Sequence[Definition],
    request: Request,
    meter: Meter | None,
    on_attempt: Callable[[Attempt], None],
    is_wanted: Callable[[Definition], bool] = lambda _: True,
) -> Trial:
    """For a command that reports in a way of its own. It may come to want fewer tests."""
    trial = Trial(title, outcomes=[Outcome.not_run(test.name) for test in tests])
    shared = _Shared.of(request, lambda: None)
    shared = dataclasses.replace(shared, on_attempt=on_attempt, is_wanted=is_wanted)
    _Run(shared, trial).try_kernel(number, kernel, tests, meter)
    return trial


def try_all(
    choices: Sequence[Choice],
    tests: Sequence[Definition],
    request: Request,
    save: Save,
    baselines: int = 0,
) -> list[Trial]:
    """The first few may be baselines, which are allowed to fail."""
    trials = [
        Trial(choice.label, number < baselines, [Outcome.not_run(test.name) for test in tests])
        for number, choice in enumerate(choices)
    ]
    save(trials)
    shared = _Shared.of(request, lambda: save(trials))
    jobs = [
        functools.partial(_Run(shared, trial).try_out, number, choice, tests)
        for number, (trial, choice) in enumerate(zip(trials, choices, strict=True), 1)
    ]
    process.together(*jobs, at_once=request.jobs or 1)
    if baselines:
        trials[-1].disown_bugs_absent_from(trials[:baselines])
        save(trials)
    return trials
