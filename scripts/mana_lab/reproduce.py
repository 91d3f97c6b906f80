# SPDX-License-Identifier: GPL-2.0-or-later
"""Run a known bug's triggers on the driver with the bug and without it, and judge both."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from . import guests, process
from .bugs import Bug, Trigger
from .console import step
from .errors import LabError
from .kernel import driver
from .kernel.image import Kernel
from .suite import health
from .suite.roce.node import on_mana
from .vm.machine import Machine
from .vm.report import Violation
from .vm.runner import boot


@dataclass(frozen=True)
class Observation:
    status: int
    output: str
    errors: Sequence[Violation]
    kernel_warnings: Sequence[str]

    @property
    def clean(self) -> bool:
        return not (self.status or self.errors or self.kernel_warnings)

    def shows(self, trigger: Trigger) -> bool:
        if trigger.symptom:
            in_guest = bool(self.status and re.search(trigger.symptom, self.output))
        else:
            in_guest = not self.status
        expected_rules = {trigger.rule} if trigger.rule else set()
        return in_guest and {error.rule for error in self.errors} == expected_rules

    @property
    def symptom(self) -> str:
        if self.status:
            return process.tail(self.output, 1) or f"exit status {self.status}"
        return self.kernel_warnings[0] if self.kernel_warnings else "none"


@dataclass(frozen=True)
class Outcome:
    bug: Bug
    trigger: Trigger
    page_kib: int
    buggy: Observation
    fixed: Observation

    @property
    def should_show(self) -> bool:
        return self.page_kib in self.bug.page_kibs

    @property
    def as_described(self) -> bool:
        buggy_ok = self.buggy.shows(self.trigger) if self.should_show else self.buggy.clean
        return buggy_ok and self.fixed.clean


def buggy_kernel(bug: Bug, page_kib: int) -> Kernel:
    base = guests.bug_kernel(page_kib)
    source = driver.read_source(base.source(), [edit.file for edit in bug.edits])
    try:
        source = driver.edited(source, bug.edits)
    except LabError as error:
        raise LabError(f"{bug.name} does not fit Linux {base.series}: {error}") from None
    return driver.with_driver(base, source, f"with {bug.name}")


def _observe(kernel: Kernel, label: str, triggers: Iterable[Trigger]) -> dict[Trigger, Observation]:
    observations = {}
    title = f"Booting arm64 with {kernel.page_kib}K pages: {label}"
    with step(title), boot(Machine(kernel), f"bug-{label}-{kernel.page_kib}k") as vm:
        on_mana(vm)
        health.check(vm)
        for trigger in triggers:
            reported = len(vm.violations())
            vm.run("dmesg -c > /dev/null")
            result = vm.try_run(trigger.run)
            warnings = health.kernel_warnings(vm)
            errors = [each for each in vm.violations()[reported:] if each.severity == "error"]
            observations[trigger] = Observation(result.status, result.output, errors, warnings)
    return observations


def reproduce(bugs: Sequence[Bug], page_kib: int) -> list[Outcome]:
    """Each bug gets a boot of its own, as one can mask another; they share the control."""
    all_triggers = [trigger for bug in bugs for trigger in bug.triggers]
    fixed = _observe(guests.bug_kernel(page_kib).get(), "fixed", all_triggers)
    return [
        Outcome(bug, trigger, page_kib, buggy, fixed[trigger])
        for bug in bugs
        for trigger, buggy in _observe(buggy_kernel(bug, page_kib), bug.name, bug.triggers).items()
    ]
