# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests that were saved before any driver was loaded, so that a later run need not boot.

Such a guest has never seen the drivers or the user's files, which it gets once it has resumed.
It is named by everything else that it is made of.
"""

import functools
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..base import cache, versions
from ..base.paths import INSTALLED
from ..images import rootfs
from .files import Files
from .machine import Machine, Pace

# To send more through the agent would take longer than a boot.
_MOST_LATE_BYTES = 32 << 20


@dataclass(frozen=True)
class SavedGuest:
    directory: Path

    @property
    def stream(self) -> Path:
        return self.directory / "stream.zst"

    @property
    def console(self) -> Path:
        return self.directory / "console.log"

    @property
    def kernel_records(self) -> Path:
        return self.directory / "kmsg"


def is_possible(machine: Machine) -> bool:
    """A driver that is built in has run by then, and a timeline has begun."""
    return (
        machine.may_resume
        and (machine.pace, machine.accelerator) == (Pace.HOST, "tcg")
        and not machine.kernel.supply.has_driver_built_in
        and not any(adapter.timeline for adapter in machine.adapters)
        and rootfs.late_bytes(machine.kernel, machine.trees) <= _MOST_LATE_BYTES
    )


@functools.cache
def _hash_of(program: Path, _stamp: str) -> str:
    return cache.sha256(program)


def _recipe(machine: Machine) -> cache.Recipe:
    emulator = machine.program.resolve()
    return [
        *machine.command(Files(Path("logs")), 0, 0),
        _hash_of(emulator, cache.stamp([emulator])),
        versions.own() if INSTALLED else "",  # in the tarball, the emulator is a script
        *rootfs.early_recipe(machine.kernel, machine.trees),
    ]


def find(machine: Machine, files: Files, boot_and_save: Callable[[SavedGuest], None]) -> SavedGuest:
    """The logs get what the guest had said by then."""

    def make(directory: Path) -> None:
        boot_and_save(guest := SavedGuest(directory))
        shutil.copyfile(files.console, guest.console)

    guest = SavedGuest(cache.entry("saved-guest", _recipe(machine), make))
    shutil.copyfile(guest.console, files.console)
    files.kernel_log.unlink(missing_ok=True)
    return guest
