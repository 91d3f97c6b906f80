# SPDX-License-Identifier: GPL-2.0-or-later
"""The files that one run of a machine leaves behind."""

import contextlib
import fcntl
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..base.process import tail

AGENT_PORT = "virtserialport,chardev=agent,name=mana-lab"

_OURS = re.compile(
    r"(console|qemu|commands|kernel|script)\.log|(mana|timeline)\d+\.jsonl|replies|journal"
    r"|messages\.jsonl|blocks\.log|initramfs\.cpio|wire\.pcap|results\.tar|attach\.gdb"
)
_OURS_IN_REPLAY = re.compile(rf"{_OURS.pattern}|kernel|recording\.bin|replay\.sh")
_END_BYTES = 1 << 18


@dataclass
class BoundedFile:
    """What a guest sends must not fill the host's disk."""

    path: Path
    most_bytes: int
    offered_bytes: int = 0

    def write(self, data: bytes) -> None:
        if (room := self.most_bytes - self.offered_bytes) > 0:
            with self.path.open("ab") as file:
                file.write(data[:room])
        self.offered_bytes += len(data)

    @property
    def is_cut(self) -> bool:
        return self.offered_bytes > self.most_bytes


def end_of(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _END_BYTES, 0))
        return file.read().decode(errors="replace")


@dataclass(frozen=True)
class Files:
    directory: Path

    @property
    def initramfs(self) -> Path:
        return self.directory / "initramfs.cpio"

    @property
    def console(self) -> Path:
        return self.directory / "console.log"

    @property
    def kernel_log(self) -> Path:
        return self.directory / "kernel.log"

    @property
    def script_log(self) -> Path:
        return self.directory / "script.log"

    @property
    def results(self) -> Path:
        """The guest's /results. It is left packed, so that a guest chooses no path on the host."""
        return self.directory / "results.tar"

    @property
    def capture(self) -> Path:
        return self.directory / "wire.pcap"

    @property
    def qemu_log(self) -> Path:
        """QEMU's command line, then its output."""
        return self.directory / "qemu.log"

    @property
    def transcript(self) -> Path:
        """Each command run in the guest, with its output."""
        return self.directory / "commands.log"

    @property
    def command_log(self) -> Path:
        """The first adapter's, on the rigs whose tests read it."""
        return self.directory / "messages.jsonl"

    @property
    def blocks(self) -> Path:
        """Each block of the kernel's code that QEMU has translated, which it does to run it."""
        return self.directory / "blocks.log"

    @property
    def replies(self) -> Path:
        """What the agent sent, if the host was not there to read it."""
        return self.directory / "replies"

    @property
    def journal(self) -> Path:
        """Those replies and the report's lines, in the order in which they were written."""
        return self.directory / "journal"

    @property
    def replay(self) -> "Files":
        """What it takes to replay a recorded run, and what the replay leaves behind."""
        return Files(self.directory / "replay")

    @property
    def recording(self) -> Path:
        return self.directory / "recording.bin"

    def timeline(self, adapter: int) -> Path:
        return self.directory / f"timeline{adapter}.jsonl"

    def report(self, adapter: int) -> Path:
        return self.directory / f"mana{adapter}.jsonl"

    def qemu_command(self) -> str:
        with self.qemu_log.open("rb") as log:
            return os.fsdecode(log.readline(_END_BYTES)).rstrip("\n")

    def last_words(self) -> list[str]:
        """The ends of the console and of QEMU's output, unless they are empty."""
        qemu_output = end_of(self.qemu_log).partition("\n")[2]
        return list(filter(None, [tail(end_of(self.console)), tail(qemu_output)]))

    def _is_ours(self) -> bool:
        """A copy that the user has kept under another name is not."""
        if not self.qemu_log.is_file():
            return False
        with self.qemu_log.open("rb") as log:
            command = os.fsdecode(log.read(_END_BYTES))
        return AGENT_PORT in command and f"/{self.directory.name}/" in command

    def empty(self) -> bool:
        """Delete what an earlier boot left here, and nothing else. Return whether it is free."""
        if not self._is_ours():
            return not any(self.directory.iterdir())
        for directory, names in ((self.replay.directory, _OURS_IN_REPLAY), (self.directory, _OURS)):
            for path in directory.glob("*"):
                if names.fullmatch(path.name) and path.is_file():
                    path.unlink()
        with contextlib.suppress(OSError):
            self.replay.directory.rmdir()
        return True


@contextlib.contextmanager
def holding(directory: Path) -> Iterator[bool]:
    """Yield whether the directory is now this job's, which it is not while another has it."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_held = True
        except BlockingIOError:
            is_held = False
        yield is_held
    finally:
        os.close(descriptor)


def _is_plain_directory(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def erase(directory: Path) -> None:
    """Remove an earlier boot's logs, unless that machine still runs."""
    if _is_plain_directory(directory) and Files(directory).qemu_log.exists():
        with holding(directory) as is_held:
            if is_held and Files(directory).empty() and not any(directory.iterdir()):
                directory.rmdir()


@contextlib.contextmanager
def claim(wanted: Path) -> Iterator[Files]:
    """Hold a directory for logs: that one, or the like with a number if it is somebody else's."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        numbered = re.sub(r"(\.logs)?$", rf"-{number}\1", wanted.name, count=1)
        directory = wanted.with_name(numbered) if number > 1 else wanted
        with contextlib.suppress(FileExistsError):
            directory.mkdir()
        if not _is_plain_directory(directory):
            continue
        with holding(directory) as is_held:
            if is_held and (files := Files(directory)).empty():
                # This marks it as ours even if QEMU never starts.
                files.qemu_log.write_bytes(os.fsencode(f"# {directory}/ {AGENT_PORT}\n"))
                files.console.touch()
                yield files
                return
