# SPDX-License-Identifier: GPL-2.0-or-later
"""Fail each command of the driver's set-up in turn, and see how it cleans up."""

import functools
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..base.console import listed
from ..base.errors import DriverError, LabError
from ..guest import health, modules
from ..guest.guest import Guest
from ..guest.health import Kind, Verdict
from ..runner import loop
from ..runner.attempt import Attempt
from ..suite.definition import Definition
from ..suite.families.faults import NEVER_FAILED
from ..vm.machine import ADAPTER_IN_SYSFS, Machine
from ..vm.running import Vm

_PORT = f"$(ls {ADAPTER_IN_SYSFS}/net | head -n1)"
_PORT_UP = f"ip link set {_PORT} up"


@dataclass(frozen=True)
class Phase:
    before: str
    run: str


PHASES = {
    "probe": Phase(":", "modprobe mana"),
    "port-up": Phase("modprobe mana", _PORT_UP),
    "verbs": Phase(
        f"modprobe mana; {_PORT_UP}; ip address add 10.0.2.15/24 dev {_PORT}; modprobe ib_uverbs",
        "modprobe mana_ib; verbs-regions mana_ one-page two-messages",
    ),
}
# What a driver that has these verbs adds to the verbs phase
_MORE_VERBS = {"cq": "verbs-arm-cqs mana_ 1", "rc-qp": "verbs-connect mana_"}


@dataclass(frozen=True)
class Case:
    phase: str
    command: str
    nth: int

    def __str__(self) -> str:
        return f"{self.phase}:{self.command}:{self.nth}"

    def is_among(self, wanted: Sequence[str]) -> bool:
        return any(f"{self}:".startswith(f"{start}:") for start in wanted)


@dataclass(frozen=True)
class Result:
    case: Case
    fired: bool
    problems: Sequence[str]
    logs: str


def _commands(guest: Guest, phase: str) -> str:
    """It leaves the drivers unloaded."""
    if phase != "verbs":
        return PHASES[phase].run
    guest.vm.run(f"{PHASES[phase].before}; modprobe mana_ib")
    more = [command for verb, command in _MORE_VERBS.items() if guest.can(verb, "mana_")]
    guest.vm.run(modules.UNLOAD)
    return "; ".join([PHASES[phase].run, *more])


def _counts(vm: Vm) -> dict[str, int]:
    return {name: row["count"] for name, row in vm.state()["commands"].items()}


def _try_case(case: Case, commands: str, guest: Guest) -> None:
    vm = guest.vm
    vm.run(f"echo '<4>sweep: case {case.command} {case.nth}' > /dev/kmsg")
    vm.run(PHASES[case.phase].before)
    vm.set_faults([{"command": case.command, "nth": case.nth, "action": "fail"}])
    vm.try_run(commands)
    vm.set_faults([])
    vm.run(modules.UNLOAD)


def _has_hurt_the_kernel(findings: Sequence[health.Finding]) -> bool:
    return any(each.kind in (Kind.SPLAT, Kind.CHECK) for each in findings)


def _problems(attempt: Attempt) -> list[str]:
    return [
        ("the kernel is lost: " if each.kind in health.LOSSES else "")
        + each.text.partition("\n")[0]
        for each in attempt.findings
        if not each.is_harmless
    ]


@dataclass
class Sweep:
    machine: Machine
    wanted: Sequence[str]  # each is the start of cases' names
    logs: Path
    policy: health.Policy = health.Policy()
    known: list[Case] = field(default_factory=list)
    build_ids: dict[str, str] = field(default_factory=dict)
    _runs: dict[str, str] = field(default_factory=dict)  # what each phase runs on this driver

    def _list_cases(self, phase: str, guest: Guest) -> None:
        """Run a phase with no fault, which has to be clean, to learn its commands."""
        vm, self._runs[phase] = guest.vm, _commands(guest, phase)
        vm.run(PHASES[phase].before)
        before = _counts(vm)
        vm.run(self._runs[phase])
        after = _counts(vm)
        modules.load_ethernet(vm)
        vm.run(modules.UNLOAD)
        self.known += [
            Case(phase, name, nth)
            for name in sorted(after)
            if not name.startswith(NEVER_FAILED)
            for nth in range(1, after[name] - before[name] + 1)
        ]

    def _listings(self) -> list[Definition]:
        if not self.machine.kernel.is_module("mana"):
            raise LabError("sweep reloads the driver, so it needs CONFIG_MICROSOFT_MANA=m")
        return [
            Definition(phase, functools.partial(self._list_cases, phase))
            for phase in PHASES
            if any(each.split(":")[0] == phase for each in self.wanted)
            if phase != "verbs" or not self.machine.why_no_verbs
        ]

    def results(self) -> Iterator[Result]:
        pending, cases = deque(self._listings()), dict[str, Case]()
        for attempt in loop.attempts(
            self.machine, pending, lambda boot: self.logs / f"boot{boot}", self.policy
        ):
            self.build_ids |= attempt.build_ids
            name, problems, logs = attempt.test.name, _problems(attempt), attempt.files.directory
            if attempt.verdict == Verdict.ERROR:
                raise LabError("\n".join([f"in {name}:", *problems])).with_logs(logs)
            if name in cases:
                yield Result(cases[name], bool(attempt.evidence.fired), problems, str(logs))
            elif problems:
                lines = [f"{name} fails even with no fault:", *problems]
                raise DriverError("\n".join(lines)).with_logs(logs)
            elif not pending:
                cases = {str(case): case for case in self.known if case.is_among(self.wanted)}
                pending += [
                    Definition(
                        name,
                        functools.partial(_try_case, case, self._runs[case.phase]),
                        is_cut_short=False,
                        spoils=_has_hurt_the_kernel,
                    )
                    for name, case in cases.items()
                ]

    def absence(self, asked: Sequence[str]) -> str:
        """What to say if the driver lacks some of these cases."""
        absent = [each for each in asked if not any(case.is_among([each]) for case in self.known)]
        known = " ".join(map(str, self.known)) or "none"
        return f"This driver has no case {listed(absent)}. It has: {known}" if absent else ""
