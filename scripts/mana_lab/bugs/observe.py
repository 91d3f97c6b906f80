# SPDX-License-Identifier: GPL-2.0-or-later
"""Pull a known bug's trigger in a guest, and note all that happens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..base import process
from ..base.errors import LabError
from ..guest import health, modules
from ..guest.guest import DRIVER_IN_SYSFS, Guest
from ..guest.health import Finding, Kind
from ..images import debian_programs
from ..images.kernel.image import Kernel
from ..runner.attempt import Attempt
from ..suite.definition import Definition
from ..suite.roce.node import on_mana
from ..vm.agent import Command, Result
from ..vm.evidence import Violation
from ..vm.files import end_of
from ..vm.machine import USER_NETWORK, Adapter, Machine
from ..vm.running import Vm
from .descriptions import Hardware, Trigger

# Time passes with instructions, and jumps ahead while the guest is idle. The CPUs take turns.
_VIRTUAL_TIME = ("-icount", "shift=2,sleep=off")
_VIRTUAL_SECONDS = 3600  # most of which pass in no time
_CAUSE_OF_DEATH = "Unable to handle|Internal error|kernel BUG|Kernel panic"


def _matching(pattern: str, log: Sequence[str]) -> list[str]:
    """Lines of the kernel's, less their times."""
    return [re.sub(r"^\[ *[\d.]+\] *", "", line) for line in log if re.search(pattern, line)]


@dataclass(frozen=True)
class Observation:
    status: int = 0
    output: str = ""
    violations: Sequence[Violation] = ()
    kernel_warnings: Sequence[str] = ()
    crash: str = ""  # the console, if the kernel died
    mishap: str = ""  # why this says nothing about the trigger

    @property
    def clean(self) -> bool:
        signs = (self.status, self.violations, self.kernel_warnings, self.crash, self.mishap)
        return not any(signs)

    def shows(self, trigger: Trigger) -> bool:
        if trigger.crash:
            in_guest = bool(_matching(trigger.crash, self.crash.splitlines()))
        elif trigger.symptom:
            in_guest = bool(self.status and re.search(trigger.symptom, self.output))
        else:
            in_guest = not (self.status or self.crash)
        logged = not trigger.log or _matching(trigger.log, self.kernel_warnings)
        reported = {each.rule for each in self.violations} == set(trigger.rules)
        return bool(in_guest and logged and reported and not self.mishap)

    def symptom(self, trigger: Trigger) -> str:
        """One line: the sign that was due if it is there, or else the gravest."""
        if self.mishap:
            return self.mishap.partition("\n")[0]
        if self.crash:
            console = self.crash.splitlines()
            due = _matching(trigger.crash, console) if trigger.crash else []
            return f"panic: {[*due, *_matching(_CAUSE_OF_DEATH, console)][0]}"
        if self.status:
            return process.tail(self.output, 1) or f"exit status {self.status}"
        due = _matching(trigger.log or "", self.kernel_warnings)
        return [*due, *_matching("", self.kernel_warnings), "none"][0]


def machine(kernel: Kernel, hardware: Hardware) -> Machine:
    alone = [f"{USER_NETWORK},net=192.0.2.0/24,ipv6=off"]
    backends = alone if hardware.ports == 1 else ["hubport,hubid=0"] * hardware.ports
    return Machine(
        kernel,
        [Adapter(backends, dict(hardware.properties))],
        cpus=hardware.cpus,
        trees=[debian_programs.dpdk(kernel.arch)] if hardware.dpdk else [],
        kernel_args=["oops=panic"],
        qemu_args=[
            *(_VIRTUAL_TIME if hardware.virtual_time else ()),
            *(("-machine", "iommu=smmuv3") if hardware.iommu else ()),
        ],
    )


def _set_the_scene(vm: Vm, trigger: Trigger) -> None:
    """Leave nothing of an earlier trigger in the drivers."""
    if vm.try_run(f"test -d {DRIVER_IN_SYSFS}").status == 0:
        modules.unload(vm)
    if trigger.loaded == "both":
        on_mana(vm)
    elif trigger.loaded == "mana":
        name = modules.load_ethernet(vm)
        vm.run(f"ip link set {name} up; ip address add 192.0.2.1/24 dev {name}")
    health.check(vm)


class Pull:
    """One trigger, as a test for the runner."""

    def __init__(self, name: str, trigger: Trigger) -> None:
        self._trigger = trigger
        self._is_set = False
        self._result = Result(0, "")
        self.test = Definition(
            name,
            self._run,
            allowed=[trigger.allowed_log] if trigger.allowed_log else [],
            is_cut_short=False,
            excuses_faults=False,
            spoils=self._spoils,
        )

    def _spoils(self, findings: Sequence[Finding]) -> bool:
        """A guest is used again only while nothing has hurt it."""
        is_hurt = any(each.kind != Kind.EXCUSED for each in findings)
        return bool(is_hurt or self._trigger.faults or self._result.status)

    def _run(self, guest: Guest) -> None:
        vm, trigger = guest.vm, self._trigger
        _set_the_scene(vm, trigger)
        self._is_set = True
        if trigger.faults:
            vm.set_faults(trigger.faults)
        if not trigger.deadline:
            seconds = _VIRTUAL_SECONDS if trigger.hardware.virtual_time else None
            self._result = vm.try_run(trigger.run, seconds)
            return
        self._result = result = vm.finish(vm.start(Command(trigger.run, trigger.deadline)))
        if result.stacks is not None:
            late = f"still running after {trigger.deadline} s of guest time\n"
            self._result = Result(result.status, result.output + late)

    def observation(self, attempt: Attempt) -> Observation:
        def texts(*kinds: Kind) -> list[str]:
            return [each.text for each in attempt.findings if each.kind in kinds]

        if attempt.verdict == health.Verdict.ERROR:
            raise LabError(texts(Kind.LAB)[0]).with_logs(attempt.files.directory)
        violations, mishaps = attempt.evidence.violations, texts(Kind.HANG, Kind.STOP, Kind.CHECK)
        if not self._is_set:
            return Observation(mishap=f"before the trigger, {[*texts(Kind.CRASH), *mishaps][0]}")
        if texts(Kind.CRASH):
            return Observation(violations=violations, crash=end_of(attempt.files.console))
        # A control that never met its fault has proved nothing.
        mishaps += [
            f"faults[{index}] never fired"
            for index, fault in enumerate(attempt.state.get("faults", ()))
            if not fault["fired"]
        ]
        log = "\n".join(texts(Kind.SPLAT, Kind.COMPLAINT)).replace(health.LOGGED, "").splitlines()
        result = self._result
        return Observation(result.status, result.output, violations, log, mishap=[*mishaps, ""][0])
