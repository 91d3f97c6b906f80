# SPDX-License-Identifier: GPL-2.0-or-later
"""Run a list of commands in a guest that never hears from the host, and so repeats exactly.

The commands are in the initramfs, and the replies go to a file. Only QMP is live, and the guest
cannot tell when it is asked for its status.
"""

import contextlib
import dataclasses
import mmap
import os
import re
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..base import process
from ..base.errors import LabError
from .agent import Command, Decoder, Frame, Job
from .booting import failure_at_boot, prepare
from .endings import HangError, LostError, crash_line, ending
from .evidence import ADAPTER, Evidence, Witness
from .files import Files, end_of
from .machine import Machine, Pace
from .qmp import PATIENCE_SECONDS
from .running import Vm, shown, transcribe, transcribe_end

_POLL_SECONDS = 0.1

# The "newc" format of cpio: a magic number, then thirteen fields of eight hexadecimal digits
_CPIO_MAGIC, _CPIO_HEADER_BYTES = b"070701", 110
_MTIME, _FILE_SIZE, _NAME_SIZE = (slice(6 + 8 * index, 14 + 8 * index) for index in (5, 6, 11))


@dataclass(frozen=True)
class Step:
    job: Job  # with no status if the machine was lost in it
    evidence: Evidence


@dataclass(frozen=True)
class Run:
    files: Files
    witness: Witness
    steps: Sequence[Step]  # fewer than the commands only if the machine was lost
    loss: LabError | None
    state: dict[str, Any]  # of the first adapter at the end, if QEMU lasted


def run(
    machine: Machine,
    logs: str | Path,
    commands_for: Callable[[Files], Sequence[Command]],
    on_start: Callable[[Files], None] = lambda _: None,
) -> Run:
    machine = machine.paced(Pace.DETERMINISTIC)
    with tempfile.TemporaryDirectory() as tree:
        requests = [each.request(n) for n, each in enumerate(commands_for(Files(Path())), 1)]
        Path(tree, "unattended").write_bytes(b"".join(requests))
        machine = dataclasses.replace(machine, trees=[*machine.trees, Path(tree)])
        with prepare(machine, logs) as files:
            commands = commands_for(files)
            clear_times(files.initramfs)
            with contextlib.closing(Vm(machine, files)) as vm:
                on_start(files)
                vm.qmp("qmp_capabilities")
                patience = PATIENCE_SECONDS + max(each.seconds for each in commands)
                states, loss = _await_end(vm, patience)
            return _read_run(files, commands, states, loss)


def clear_times(archive: Path) -> None:
    """Unpacking a file's time takes more or fewer instructions, and the guest can read it."""
    with archive.open("r+b") as file:
        start = 0
        while header := os.pread(file.fileno(), _CPIO_HEADER_BYTES, start):
            if not header.startswith(_CPIO_MAGIC):
                start += 4  # of the padding after each archive
                continue
            os.pwrite(file.fileno(), b"0" * 8, start + _MTIME.start)
            for size in (len(header) + int(header[_NAME_SIZE], 16), int(header[_FILE_SIZE], 16)):
                start += size + -size % 4


def _await_end(vm: Vm, patience: int) -> tuple[dict[str, dict[str, Any]], LabError | None]:
    """Return the devices' states, and why the machine ended unless the guest ended it."""
    heard, deadline = -1, 0.0
    try:
        while (status := vm.qmp("query-status")["status"]) in ("prelaunch", "running"):
            process.check_for_a_stop()
            if (size := vm.files.replies.stat().st_size) != heard:
                heard, deadline = size, time.monotonic() + patience
            if time.monotonic() > deadline:
                lines = [f"the guest gave no answer for {patience} s", *vm.files.last_words()]
                return vm.states(), HangError("\n".join(lines))
            time.sleep(_POLL_SECONDS)
        if status != "shutdown":
            return vm.states(), LabError(f"QEMU had the machine in the state {status}")
        return vm.states(), None
    except LabError as error:
        return {}, error


def _frames(replies: Path) -> Iterator[Frame]:
    decoder = Decoder()
    with replies.open("rb") as file:
        while data := file.read(1 << 20):
            yield from decoder.feed(data)


def placed(report: bytes, journal: bytes | mmap.mmap) -> deque[tuple[int, bytes]]:
    """Each line of the report, with how much the agent had sent by then."""
    lines: deque[tuple[int, bytes]] = deque()
    position = reported = 0
    for line in report.splitlines(keepends=True):
        # Python 3.11.2's mmap.find() reads past the end of a file of whole pages, and crashes.
        found = re.compile(re.escape(line)).search(journal, position)
        position = found.end() if found else position + len(line)
        reported += len(line)
        lines.append((position - reported, line))
    return lines


def _steps(
    files: Files, commands: Sequence[Command], witness: Witness, states: dict[str, dict[str, Any]]
) -> list[Step]:
    """Give each command the lines that were reported while it ran. The last also gets the rest."""
    with files.journal.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        lines = placed(files.report(0).read_bytes(), data)
    jobs, steps = [Job(command) for command in commands], list[Step]()
    for frame in _frames(files.replies):
        while lines and lines[0][0] < frame.end:
            witness.add_report(ADAPTER, [lines.popleft()[1]])
        if not frame.job:
            witness.add_log(frame)
        elif frame.job == len(steps) + 1:
            jobs[len(steps)].accept(frame)
            if frame.kind == "exit" and frame.job < len(jobs):
                steps.append(Step(jobs[len(steps)], witness.take()))
    witness.add_report(ADAPTER, [line for _, line in lines])
    if jobs[len(steps)].status is None and crash_line(end_of(files.console)):
        witness.add_console()
    fired = witness.peek().fired
    for name, state in states.items():
        witness.add_state(name, state)
    # The state counts the faults of the whole run, not of its last command.
    last = dataclasses.replace(witness.take(), fired=fired)
    return [*steps, Step(jobs[len(steps)], last)]


def _read_run(
    files: Files,
    commands: Sequence[Command],
    states: dict[str, dict[str, Any]],
    loss: LabError | None,
) -> Run:
    try:
        if not any(frame.kind == "hello" for frame in _frames(files.replies)):
            error = loss or ending(files, 0, "guest-reset", "while booting")
            raise failure_at_boot(error, files) if isinstance(error, LostError) else error
        steps = _steps(files, commands, witness := Witness(files), states)
    finally:
        files.replies.unlink()
        files.journal.unlink()
    state = states.get(ADAPTER, {})
    # The report tells only of a fault's first firing, and of no truncated frame.
    repeated = {fault["action"] for fault in state.get("faults", ()) if fault["fired"] > 1}
    for step in steps:
        step.evidence.fired |= repeated & step.evidence.fired_earlier
        step.evidence.truncated_frames = steps[-1].evidence.truncated_frames
        transcribe(files, f"$ {step.job.command.text}\n")
        transcribe_end(files, step.job)
    if (last := steps[-1].job).status is None and not loss:
        loss = ending(files, 0, "guest-reset", f"while running {shown(last.command.text)}")
    return Run(files, witness, steps, loss, state)
