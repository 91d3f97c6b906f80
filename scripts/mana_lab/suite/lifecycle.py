# SPDX-License-Identifier: GPL-2.0-or-later
"""Taking the device from its driver, in each way that a guest or a host can, and giving it back."""

from collections.abc import Mapping
from typing import Any

from ..errors import LabError
from .bench import FIRST, Bench

_DRIVER = "/sys/bus/pci/drivers/mana"


def reload_modules(bench: Bench) -> None:
    bench.vm.run("modprobe mana_ib; rmmod mana_ib mana")
    bench.expect_empty_ledger()
    bench.vm.run("modprobe mana")
    bench.connect()


def remove_and_rescan(bench: Bench) -> None:
    bench.vm.run(f"echo 1 > /sys/bus/pci/devices/{bench.pci_address}/remove")
    bench.expect_empty_ledger()
    bench.vm.run("echo 1 > /sys/bus/pci/rescan")
    bench.connect()


def rebind(bench: Bench) -> None:
    address = bench.pci_address
    bench.vm.run(f"echo {address} > {_DRIVER}/unbind")
    bench.expect_empty_ledger()
    bench.vm.run(f"echo {address} > {_DRIVER}/bind")
    bench.connect()


def replug(
    bench: Bench, ports: int | None = None, properties: Mapping[str, Any] | None = None
) -> None:
    """Unplug the device, and plug in a new one. Objects left behind show up in the report."""
    vm = bench.vm
    vm.qmp("device_del", {"id": "mana0"})
    bench.wait(lambda: not _is_plugged(bench), "the guest to give up the device")
    bench.ports = bench.cabled[:ports]
    device = {"driver": "mana", "id": "mana0", "bus": "slot0", "mac": FIRST.mac}
    device |= {f"netdev{port.index or ''}": f"mana0.{port.index}" for port in bench.ports}
    device |= {"report": "mana0.report", **(properties or {})}

    def plug() -> bool:
        try:
            vm.qmp("device_add", device)
        except LabError as error:
            # QEMU frees the old device's back ends a moment after the device has gone.
            if "in use" not in str(error):
                raise
            return False
        return True

    bench.wait(plug, "QEMU to free the back ends")
    bench.connect()


def _is_plugged(bench: Bench) -> bool:
    devices = bench.vm.qmp("qom-list", {"path": "/machine/peripheral"})
    return any(device["name"] == "mana0" for device in devices)
