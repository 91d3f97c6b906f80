# SPDX-License-Identifier: GPL-2.0-or-later
"""The tests of a deterministic run, which tests/guest/self-test.sh carries out in the guest."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..base import process
from ..base.errors import DriverError, LabError
from ..guest import proof, results
from ..guest.guest import UNSUPPORTED
from ..guest.health import Policy
from ..suite import script
from ..suite.definition import Definition
from ..vm import unattended
from ..vm.agent import Command, Job
from ..vm.evidence import merged
from ..vm.files import Files
from ..vm.machine import ADAPTER_IN_SYSFS, Machine, is_off
from ..vm.running import hang
from .attempt import Attempt, inquest_for

_INTERFACE = f"$(ls {ADAPTER_IN_SYSFS}/net | head -n1)"


@dataclass(frozen=True)
class _Part:
    """A command of a test's, and what to make of its end."""

    command: Command
    check: Callable[[Job, Attempt], None]


def _check_self_test(job: Job, attempt: Attempt) -> None:
    *rest, last = process.tail(job.output).splitlines() or [f"status {job.status}"]
    if job.stacks is not None:
        raise hang(f"the test had not ended after {job.command.seconds} s", job.stacks)
    if job.status == UNSUPPORTED:
        attempt.skipped = last
    elif job.status:
        raise DriverError("\n".join([last, *rest]))


def _parts(machine: Machine, files: Files, test: Definition) -> list[_Part]:
    def check_ids(job: Job, attempt: Attempt) -> None:
        attempt.build_ids = proof.build_ids(job.result())
        if not test.is_users:
            proof.check_build_ids(machine.kernel, attempt.build_ids)

    rdma = "off" if is_off(machine.adapters[0].properties.get("rdma", "on")) else "on"
    text = f"ADAPTER=$(echo {ADAPTER_IN_SYSFS}) RDMA={rdma} self-test {test.name}"
    parts = [_Part(Command(text, machine.seconds), _check_self_test)]
    if isinstance(test.body, script.ScriptTest):
        parts.append(_Part(test.body.command(files, _INTERFACE), lambda job, _: script.check(job)))
        parts.append(_Part(results.packing(files), lambda job, _: results.check(job)))
    return [*parts, _Part(Command(proof.BUILD_IDS, machine.seconds), check_ids)]


def one_boot(
    machine: Machine,
    logs: str | Path,
    pending: deque[Definition],
    policy: Policy,
    on_start: Callable[[Files], None],
) -> Iterator[Attempt]:
    """As in the runner, but the tests are judged once the guest has ended."""

    def commands(files: Files) -> list[Command]:
        parts = [part for test in pending for part in _parts(machine, files, test)]
        return [proof.hashing(machine), *(part.command for part in parts)]

    run = unattended.run(machine, logs, commands, on_start)
    hashing, *steps = run.steps
    if run.loss and not steps:
        raise run.loss
    proof.check_files(machine, hashing.job.result())
    earlier = [hashing.evidence]
    while pending and steps:
        inquest = inquest_for(test := pending.popleft(), policy, machine.kernel)
        attempt = Attempt(test, run.files, run.witness, inquest, state=run.state)
        parts, errors, shown = _parts(machine, run.files, attempt.test), [], None
        own, steps = steps[: len(parts)], steps[len(parts) :]
        for part, step in zip(parts, own, strict=False):
            if part.command.sink and part.command.sink.path == run.files.script_log:
                shown = step.job
            try:
                if step.job.status is not None:
                    part.check(step.job, attempt)
            except LabError as error:
                errors.append(error)
        errors += [run.loss] if run.loss and not steps else []
        evidence, earlier = merged([*earlier, *(step.evidence for step in own)]), []
        attempt.judge(evidence, errors, machine.kernel, shown)
        yield attempt
        if any(step.job.stacks is not None for step in own):
            return  # what ran after a hang says nothing
