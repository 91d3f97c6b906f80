# SPDX-License-Identifier: GPL-2.0-or-later
"""The files that one run of a machine leaves behind."""

from dataclasses import dataclass
from pathlib import Path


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
    def qemu_log(self) -> Path:
        """QEMU's command line, then its output."""
        return self.directory / "qemu.log"

    @property
    def transcript(self) -> Path:
        """Each command run in the guest, with its output."""
        return self.directory / "commands.log"

    def report(self, adapter: int) -> Path:
        return self.directory / f"mana{adapter}.jsonl"
