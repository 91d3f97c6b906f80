# SPDX-License-Identifier: GPL-2.0-or-later
"""Taking the device from its driver, in each way that a guest or a host can, and giving it back."""

from collections.abc import Mapping

from ..base.errors import LabError
from ..guest import health
from ..guest.guest import DRIVER_IN_SYSFS
from ..vm.machine import ADAPTER_IN_SYSFS, escape
from .net import Net

RECOVERY_SECONDS = 12  # after which a recent driver has probed again by itself
# The kernel stops short of sleeping, and resumes each device at once.
SUSPENDING = "echo devices > /sys/power/pm_test; echo freeze > /sys/power/state"
RESCANNING = "echo 1 > /sys/bus/pci/rescan"


def removing(net: Net) -> str:
    """The command"""
    return f"echo 1 > /sys/bus/pci/devices/{net.pci_address}/remove"


def resetting(net: Net) -> str:
    """The command. A driver that gives up on a send has reset it already, and lost its BARs."""
    return f"""
        cd {ADAPTER_IN_SYSFS}; echo 1 > reset
        bar=$(busybox od -An -tu8 -j16 -N8 config)
        [ $((bar >> 4)) != 0 ] || {{ {removing(net)}; {RESCANNING}; }}
    """


def _remove(net: Net) -> None:
    net.vm.run(removing(net))
    health.expect_no_leftovers(net.vm)


def remove_and_rescan(net: Net) -> None:
    _remove(net)
    net.vm.run(RESCANNING)
    net.connect()


def unbind(net: Net) -> None:
    net.vm.run(f"echo {net.pci_address} > {DRIVER_IN_SYSFS}/unbind")
    health.expect_no_leftovers(net.vm)


def binding(net: Net) -> str:
    """The command, which does nothing if the driver has bound itself."""
    return f"cd {DRIVER_IN_SYSFS}; [ -e {net.pci_address} ] || echo {net.pci_address} > bind"


def unbinding(net: Net) -> str:
    """The command, which does nothing if no driver is bound."""
    return f"cd {DRIVER_IN_SYSFS}; [ ! -e {net.pci_address} ] || echo {net.pci_address} > unbind"


def rebind(net: Net) -> None:
    unbind(net)
    net.connect(making=binding(net))


def _is_plugged(net: Net) -> bool:
    devices = net.vm.qmp("qom-list", {"path": "/machine/peripheral"})
    return any(device["name"] == "mana0" for device in devices)


def unplug(net: Net) -> None:
    # Hyper-V's bus does this too. Left to pciehp, it would make lockdep report pciehp and give up.
    _remove(net)
    net.vm.qmp("device_del", {"id": "mana0"})
    net.wait(lambda: not _is_plugged(net), "the guest to give up the device")


def plug_in(net: Net, changes: Mapping[str, str] | None = None) -> None:
    vm = net.vm
    device = [vm.machine.adapters[0].options(0, vm.files)[-1], f"mac={net.first.mac}"]
    device += [f"{name}={escape(value)}" for name, value in (changes or {}).items()]

    def plug() -> bool:
        # QEMU frees the old device's back ends a moment after the device has gone.
        if (refusal := vm.hmp(f"device_add {','.join(device)}")) and "in use" not in refusal:
            raise LabError(f"QEMU refused the new device: {refusal}")
        return not refusal

    net.wait(plug, "QEMU to free the back ends")


def replug(net: Net, changes: Mapping[str, str] | None = None) -> None:
    unplug(net)
    plug_in(net, changes)
    net.connect()


def suspend(net: Net) -> None:
    net.vm.run(SUSPENDING)
