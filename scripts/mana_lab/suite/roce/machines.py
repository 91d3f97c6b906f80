# SPDX-License-Identifier: GPL-2.0-or-later
"""Machines for RoCE: alone, or two on one wire."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...images import guests
from ...images.rdma_core import releases
from ...vm.booting import boot
from ...vm.machine import Adapter, Machine, escape
from ...vm.running import Vm


def with_tools(guest: str) -> Machine:
    kernel = guests.named(guest).get()
    return Machine(kernel, trees=[release.tree() for release in releases(kernel.arch)])


def mac_address(number: int) -> str:
    return f"52:54:00:00:00:{number:02x}"


def _plugged(machine: Machine, socket: Path, number: int) -> Machine:
    """A machine with no MANA gets a virtio NIC. Number 1 has to start first."""
    server = "on" if number == 1 else "off"
    wire = f"stream,server={server},addr.type=unix,addr.path={escape(socket)}"
    mac = mac_address(number)
    if machine.adapters:
        return dataclasses.replace(machine, adapters=[Adapter([wire], {"mac": mac})])
    nic = f"virtio-net-pci,netdev=wire,mac={mac},romfile="
    options = [*machine.qemu_args, "-netdev", f"{wire},id=wire", "-device", nic]
    return dataclasses.replace(machine, qemu_args=options)


@contextlib.contextmanager
def boot_two(first: Machine, second: Machine, name: str) -> Iterator[tuple[Vm, Vm]]:
    # The path of a Unix socket has to be short, which one in the checkout may not be.
    with (
        tempfile.TemporaryDirectory() as directory,
        boot(_plugged(first, Path(directory, "wire"), 1), f"{name}-1") as one,
        boot(_plugged(second, Path(directory, "wire"), 2), f"{name}-2") as other,
    ):
        yield one, other


@contextlib.contextmanager
def capturing(vm: Vm) -> Iterator[Path]:
    """Record the first port's frames in a file, which is complete after the block."""
    path = vm.files.directory / "wire.pcap"
    dump = {"qom-type": "filter-dump", "id": "dump", "netdev": "mana0.0", "file": str(path)}
    vm.qmp("object-add", dump)
    yield path
    vm.qmp("object-del", {"id": "dump"})
