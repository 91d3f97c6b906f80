# SPDX-License-Identifier: GPL-2.0-or-later
"""Loading and unloading the drivers."""

from ..images.kernel.modules import DRIVER_LIST
from ..vm.machine import ADAPTER_IN_SYSFS
from ..vm.running import Vm
from . import health
from .polling import until

UNLOAD = f"for m in $(cat /{DRIVER_LIST}); do if [ -d /sys/module/$m ]; then rmmod $m; fi; done"


def _made(vm: Vm, kind: str) -> list[str]:
    """What the drivers have made of the first adapter, whatever others there are."""
    return vm.run(f"ls {ADAPTER_IN_SYSFS}/{kind} 2>/dev/null || :").split()


def load_ethernet(vm: Vm) -> str:
    """Return the name of the first port's interface."""
    vm.run("modprobe mana")
    if interfaces := _made(vm, "net"):
        return interfaces[0]
    pci_id = vm.run(f"cut -c1-22 {ADAPTER_IN_SYSFS}/modalias")
    if vm.machine.kernel.supply.knows_pci_id(pci_id) is False:
        raise vm.failure(
            "no driver touched the device, since mana does not know the PCI id of this "
            "--property mode"
        )
    raise vm.failure("mana is loaded, but made no network interface")


def load_synthetic(vm: Vm) -> str:
    """Load hv_netvsc. The name is empty if the kernel has not found Hyper-V."""
    # The bus may offer the device, and the driver probe it, after modprobe has ended.
    made = "/sys/bus/vmbus/devices/*/net"
    waiting = until(f"ls {made}/* &>/dev/null")
    result = vm.try_run(f"modprobe hv_netvsc; [ -d /sys/bus/vmbus ]; {waiting}; ls {made}")
    return "" if result.status else result.output.strip()


def has_rdma(vm: Vm) -> bool:
    return vm.machine.kernel.has("mana_ib")


def load_rdma(vm: Vm) -> list[str]:
    """Return the names of the verbs devices."""
    vm.run("modprobe ib_uverbs; modprobe mana_ib")
    vm.expect(devices := _made(vm, "infiniband"), "mana_ib is loaded, but made no verbs device")
    return devices


def unload(vm: Vm) -> None:
    vm.run(UNLOAD)
    health.expect_no_leftovers(vm)
