# SPDX-License-Identifier: GPL-2.0-or-later
"""The user's script, as a test."""

import contextlib
import dataclasses
import signal
from dataclasses import dataclass

from ..base import process
from ..base.errors import DriverError
from ..guest import results
from ..guest.guest import Guest, SkipError
from ..images.script import Script
from ..vm.agent import Command, Job
from ..vm.files import BoundedFile, Files
from ..vm.running import hang
from .definition import Definition

NAME = "script"
DEFAULT_SECONDS = 300
_MOST_LOG_BYTES = 256 << 20


def check(job: Job) -> None:
    if job.stacks is not None:
        raise hang(f"the script had not ended after {job.command.seconds} s", job.stacks)
    if not job.status:
        return
    how = f"exited with status {job.status}"
    if job.status - 128 in signal.valid_signals():
        how += f" (as after the signal {signal.strsignal(job.status - 128)})"
    last = process.tail(job.output, 1)
    raise DriverError(f"the script {how}" + (f": {last}" if last else ", and printed nothing"))


@dataclass(frozen=True)
class ScriptTest:
    script: Script
    seconds: int

    def command(self, files: Files, interface: str) -> Command:
        text = f"cd /share 2>/dev/null || cd /; INTERFACE={interface} exec {self.script.command}"
        return Command(text, self.seconds, sink=BoundedFile(files.script_log, _MOST_LOG_BYTES))

    def __call__(self, guest: Guest) -> None:
        vm, interface = guest.vm, guest.interface()
        with contextlib.suppress(SkipError):
            guest.verbs_devices()
        guest.shown = vm.start(self.command(vm.files, interface))
        vm.finish(guest.shown, "the script")
        try:
            results.fetch(vm)
        finally:
            check(guest.shown)


def definition(entry: Definition, users: Script, seconds: int | None) -> Definition:
    """It may have more to do, and results to leave, after an error."""
    body = ScriptTest(users, seconds or DEFAULT_SECONDS)
    return dataclasses.replace(entry, body=body, is_cut_short=False, is_users=True)
