# SPDX-License-Identifier: GPL-2.0-or-later
"""Bring a machine to where it takes commands: by a boot, or from a saved guest."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ..base import host
from ..base.errors import LabError
from ..base.paths import RUNS
from ..images import rootfs
from . import migration, recording, saved
from .agent import Frame
from .endings import CrashError, LostError, ViolationExitError
from .files import Files, claim, end_of
from .machine import Machine, Pace
from .qmp import PATIENCE_SECONDS
from .running import Vm, transcribe
from .saved import SavedGuest

OnStart = Callable[[Files], None]


def failure_at_boot(error: LabError, files: Files) -> LabError:
    """A driver that is built in can crash before the guest is up; else it has not run yet."""
    is_the_drivers = isinstance(error, CrashError) and " mana_" in end_of(files.console)
    if is_the_drivers or isinstance(error, ViolationExitError):
        return error
    return LabError(error.cause).with_logs(files.directory)


@contextlib.contextmanager
def _logs(logs: str | Path) -> Iterator[Files]:
    host.install(host.BOOTING)
    with claim(RUNS / logs) as files:
        try:
            yield files
        finally:
            # The user's logs keep it, so that their command can be run again.
            if isinstance(logs, str):
                files.initramfs.unlink(missing_ok=True)


@contextlib.contextmanager
def prepare(machine: Machine, logs: str | Path) -> Iterator[Files]:
    """Hold an emptied directory of logs, with the machine's initramfs in it."""
    with _logs(logs) as files:
        rootfs.write_initramfs(machine.kernel, files.initramfs, machine.trees)
        if machine.pace == Pace.RECORD:
            recording.keep(machine, files)
        yield files


@contextlib.contextmanager
def _blaming_no_driver(files: Files) -> Iterator[None]:
    try:
        yield
    except LostError as error:
        raise failure_at_boot(error, files) from None


@contextlib.contextmanager
def _booted(machine: Machine, files: Files, on_start: OnStart) -> Iterator[Vm]:
    with contextlib.closing(Vm(machine, files)) as vm:
        on_start(files)
        with _blaming_no_driver(files):
            vm.await_boot(PATIENCE_SECONDS * machine.bulk)
        yield vm


@contextlib.contextmanager
def _resumed(machine: Machine, files: Files, on_start: OnStart) -> Iterator[Vm]:
    once = functools.cache(on_start)

    def boot_and_save(guest: SavedGuest) -> None:
        with _booted(machine, files, once) as vm, _blaming_no_driver(files):
            migration.save_to(vm, guest.stream)
            guest.kernel_records.write_bytes(vm.witness.boot_records)

    rootfs.write_early(machine.kernel, files.initramfs, machine.trees)
    guest = saved.find(machine, files, boot_and_save)
    late = rootfs.late_archives(machine.kernel, machine.trees)
    with files.initramfs.open("ab") as whole:  # for a guest that restarts
        whole.writelines(late)
    with contextlib.closing(Vm(machine, files, is_incoming=True)) as vm:
        once(files)
        transcribe(files, f"[resumed from {guest.directory}]\n")
        vm.witness.add_log(Frame("boot", 0, guest.kernel_records.read_bytes()))
        with _blaming_no_driver(files):
            migration.load_from(vm, guest.stream)
            for archive in late:
                command = f"date -s @{time.time():.0f} >/dev/null; cd /; busybox cpio -idmu"
                if (result := vm.try_run(command, PATIENCE_SECONDS, archive)).status:
                    raise LabError(f"the guest could not unpack its files: {result.output}")
        yield vm


@contextlib.contextmanager
def boot(machine: Machine, logs: str | Path, on_start: OnStart = lambda _: None) -> Iterator[Vm]:
    """Run a machine for the length of the block. A name for its logs is one in build/runs."""
    if saved.is_possible(machine):
        with _logs(logs) as files, _resumed(machine, files, on_start) as vm:
            yield vm
    else:
        with prepare(machine, logs) as files, _booted(machine, files, on_start) as vm:
            yield vm
