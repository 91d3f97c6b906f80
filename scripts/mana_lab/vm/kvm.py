# SPDX-License-Identifier: GPL-2.0-or-later
"""Whether KVM works. In a nested VM it may open, run some code, and still not boot Linux."""

import os
from pathlib import Path

from ..base import cache, process
from ..base.arch import X86_64
from ..images import guests
from ..images.kernel import archive

# A KVM that takes longer is no faster than TCG.
_PATIENCE_SECONDS = 8


def boots(x86_emulator: Path, accelerator: str, seconds: int) -> bool:
    """With no root file system, a kernel that has come all the way panics."""
    command: process.Command = [
        *("timeout", "--signal=KILL", str(seconds), str(x86_emulator)),
        *("-nodefaults", "-display", "none", "-no-reboot", "-machine", "q35", "-m", "256"),
        *("-accel", accelerator, "-cpu", "max", "-smp", "2", "-serial", "stdio"),
        *("-kernel", str(guests.stock(archive.STABLE, X86_64).get().image)),
        *("-append", "console=ttyS0 quiet panic=-1"),
    ]
    result = process.capture(command)
    return result.returncode == 0 and "Unable to mount root fs" in result.stdout


def works(x86_emulator: Path) -> bool:
    """The answer is kept until the host restarts."""
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False

    def probe(directory: Path) -> None:
        if boots(x86_emulator, "kvm", _PATIENCE_SECONDS):
            (directory / "works").touch()

    recipe: cache.Recipe = [Path("/proc/sys/kernel/random/boot_id"), str(x86_emulator.resolve())]
    return (cache.entry("kvm", recipe, probe) / "works").exists()
