# SPDX-License-Identifier: GPL-2.0-or-later
"""A running machine."""

import contextlib
import math
import re
import threading
from collections.abc import Callable
from typing import Any

from ..base import process
from ..base.console import abridged
from ..base.errors import DriverError, LabError, UsageError
from .agent import Agent, Command, Job, Result
from .endings import HangError
from .evidence import ADAPTER, Evidence, Violation, Witness
from .files import Files
from .machine import NETVSC, Machine
from .qemu import Qemu
from .qmp import PATIENCE_SECONDS, devices

_GRACE_SECONDS = 30  # for a guest to say that a deadline has passed
_LOOKING_SECONDS = 5  # between two looks at the guest's clock
_MOST_TRANSCRIBED = 1 << 18
_MOST_STACK_LINES = 60


def shown(command: str) -> str:
    return repr(abridged(command, 120))


def transcribe(files: Files, text: str) -> None:
    with files.transcript.open("a", errors="backslashreplace") as transcript:
        transcript.write(text)


def transcribe_end(files: Files, job: Job) -> None:
    sink = job.command.sink
    output = f"[its output is in {sink.path.name}]\n" if sink else job.output[-_MOST_TRANSCRIBED:]
    status = "it never ended" if job.status is None else f"status {job.status}"
    transcribe(files, f"{output}{job.stacks or ''}[{status}]\n")


def hang(text: str, stacks: str) -> HangError:
    lines = stacks.splitlines()[:_MOST_STACK_LINES]
    return HangError("\n".join([text, "These tasks were waiting:", *lines]) if lines else text)


class Vm:
    def __init__(self, machine: Machine, files: Files, *, is_incoming: bool = False) -> None:
        """Start QEMU, and wait for nothing."""
        self.machine = machine
        self.files = files
        self.witness = Witness(files)
        self.qemu = Qemu(machine, files, is_incoming=is_incoming)
        self._agent = Agent(self.qemu.agent_socket, self.witness.add_log)
        self._reading = threading.Lock()
        self._report_offsets = [0] * len(machine.adapters)

    def close(self) -> None:
        self.qemu.close()
        self._agent.join()

    @property
    def pid(self) -> int:
        return self.qemu.child.pid

    def move_to(self, target: Qemu) -> None:
        """Carry on in the QEMU to which the guest has migrated."""
        self._agent.follow(target.agent_socket)
        self.qemu, source = target, self.qemu
        source.close()

    def quit(self) -> int:
        """Give QEMU all the time that it needs to end, and return its status."""
        with contextlib.suppress(EOFError, OSError):  # it may be gone before it has answered
            self.qemu.monitor.execute("quit", {})
        return self.qemu.child.wait(PATIENCE_SECONDS)

    def _wait_by_its_clock(self, condition: Callable[[], bool], seconds: float) -> None:
        """Counted time lags while the guest is busy, and leaps while it is idle."""
        start = math.inf
        for _ in range(int(seconds + PATIENCE_SECONDS) // _LOOKING_SECONDS):
            with contextlib.suppress(TimeoutError):
                return self._agent.wait(condition, _LOOKING_SECONDS)
            if path := devices(self.qmp, "mana").get(ADAPTER):  # which may have been unplugged
                now = self.qmp("qom-get", {"path": path, "property": "time-ns"})
                if now - (start := min(start, now)) > seconds * 1e9:
                    break
        return self._agent.wait(condition, _GRACE_SECONDS)

    def _await(
        self, condition: Callable[[], bool], seconds: float, when: str, *, is_counted: bool = False
    ) -> None:
        """Wait for the agent, or say why it has not answered."""
        try:
            (self._wait_by_its_clock if is_counted else self._agent.wait)(condition, seconds)
        except EOFError:
            raise self.qemu.ending(when) from None
        except TimeoutError:
            if (status := self.qmp("query-status")["status"]) != "running":
                halt = LabError(f"QEMU had the machine in the state {status} {when}")
                raise halt.with_logs(self.files.directory) from None
            lines = [f"the guest gave no answer for {seconds:.0f} s {when}"]
            lines += self.files.last_words()
            raise HangError("\n".join(lines)).with_logs(self.files.directory) from None

    def start(self, command: Command) -> Job:
        """Start it beside any others. What it leaves in the background lives on."""
        transcribe(self.files, f"$ {command.text}\n")
        return self._agent.start(command)

    def finish(self, job: Job, name: str = "") -> Result:
        """Wait for it to end, or for the guest to end it for being late."""
        seconds = job.command.seconds + _GRACE_SECONDS
        when = f"while running {name or shown(job.command.text)}"
        is_counted = self.machine.counts_instructions
        try:
            self._await(lambda: job.status is not None, seconds, when, is_counted=is_counted)
        finally:
            transcribe_end(self.files, job)
        return job.result()

    def try_run(self, command: str, seconds: int | None = None, given: bytes = b"") -> Result:
        """Run a command under "sh -e". It has to end in time, with any status."""
        seconds = seconds or self.machine.seconds
        result = self.finish(self.start(Command(command, seconds, given)))
        if result.stacks is not None:
            late = f"{shown(command)} had not ended after {seconds} s"
            raise hang(late, result.stacks).with_logs(self.files.directory)
        return result

    def run(self, command: str, seconds: int | None = None, given: bytes = b"") -> str:
        """Run a command that has to succeed, and return its output."""
        result = self.try_run(command, seconds, given)
        if result.status:
            *earlier, last = process.tail(result.output).splitlines() or [""]
            first = f"{shown(command)} failed with status {result.status}: {last}".rstrip(": ")
            raise self.failure("\n".join([first, *earlier]))
        return result.output.strip()

    def answers_within(self, seconds: float) -> bool:
        job = self.start(Command(":", self.machine.seconds))
        with contextlib.suppress(EOFError, TimeoutError):
            self._agent.wait(lambda: job.status is not None, seconds)
        return job.status is not None

    def hang(self, text: str) -> HangError:
        """For a wait that the host has given up."""
        stacks = self.finish(self.start(Command(":", 0)), "a look at its tasks").stacks
        return hang(text, stacks or "").with_logs(self.files.directory)

    def expect(self, condition: object, failure: str) -> None:
        if not condition:
            raise self.failure(failure)

    def failure(self, text: str) -> DriverError:
        return DriverError(text).with_logs(self.files.directory)

    def qmp(self, command: str, arguments: dict[str, Any] | None = None) -> Any:
        return self.qemu.qmp(command, arguments)

    def hmp(self, line: str) -> str:
        return str(self.qmp("human-monitor-command", {"command-line": line}))

    def state(self, adapter: int = 0) -> dict[str, Any]:
        return dict(self.qmp("qom-get", {"path": f"mana{adapter}", "property": "state"}))

    def netvsc_state(self) -> dict[str, Any]:
        return dict(self.qmp("qom-get", {"path": NETVSC, "property": "state"}))

    def set_faults(self, plan: object) -> None:
        self.observe()  # a new plan starts the counts again
        try:
            self.qmp("qom-set", {"path": ADAPTER, "property": "faults", "value": plan})
        except LabError as error:
            raise error if error.logs else UsageError(error.cause) from None
        self.witness.forget_plan()

    def read_reports(self) -> None:
        with self._reading:
            for index, offset in enumerate(self._report_offsets):
                with self.files.report(index).open("rb") as report:
                    report.seek(offset)
                    # What follows the last newline is a line that QEMU is still writing.
                    *lines, unfinished = report.read().split(b"\n")
                    self._report_offsets[index] = report.tell() - len(unfinished)
                self.witness.add_report(f"mana{index}", lines)

    def states(self) -> dict[str, dict[str, Any]]:
        """Of every device, the user's own too."""
        return {
            name: self.qmp("qom-get", {"path": path, "property": "state"})
            for name, path in devices(self.qmp, "mana").items()
        }

    def observe(self) -> dict[str, Any]:
        """Bring the witness up to date, and return the first adapter's state."""
        try:
            states = self.states()
        finally:
            self.read_reports()
        for name, state in states.items():
            self.witness.add_state(name, state)
        return states.get(ADAPTER, {})

    def evidence(self) -> Evidence:
        """All since the last time, from a machine that is well."""
        self.run(":")  # the agent answers after it has sent the kernel's log
        self.observe()
        return self.witness.take()

    def violations(self) -> list[Violation]:
        """All since the boot."""
        self.read_reports()
        return list(self.witness.violations)

    def forward(self, guest_port: int, backend: str = "mana0.0") -> tuple[str, int]:
        """Return a loopback address that leads to a TCP port on a user network's guest."""
        self.hmp(f"hostfwd_add {backend} tcp:127.0.0.1:0-:{guest_port}")
        table = self.hmp("info usernet").partition(f"({backend})")[2]
        found = re.search(rf"HOST_FORWARD\] +\d+ +127\.0\.0\.1 +(\d+) +\S+ +{guest_port} ", table)
        if not found:
            raise LabError(f"QEMU could not forward a loopback port to {backend}")
        return "127.0.0.1", int(found[1])

    def restart(self, command: str | None = None) -> None:
        """Restart with a guest command, or else with a reset, and wait for the new agent."""
        known = self._agent.greetings
        self.qmp("set-action", {"reboot": "reset"})
        if command:
            self.start(Command(command, 10 * PATIENCE_SECONDS))
        else:
            self.qmp("system_reset")
        self._await(lambda: self._agent.greetings > known, PATIENCE_SECONDS, "after a restart")
        self.qmp("set-action", {"reboot": "shutdown"})

    def await_boot(self, seconds: float) -> None:
        self.qmp("qmp_capabilities")
        self._await(lambda: self._agent.greetings > 0, seconds, "while booting")
