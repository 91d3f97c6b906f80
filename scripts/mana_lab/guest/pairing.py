# SPDX-License-Identifier: GPL-2.0-or-later
"""Which path the frames take, where the first port is under a netvsc interface."""

from ..vm.running import Vm
from .polling import until, within


def await_path(vm: Vm, wanted: str) -> None:
    has_switched = within(vm, lambda: vm.netvsc_state()["data-path"] == wanted)
    vm.expect(has_switched, f"hv_netvsc has not switched to the {wanted} data path")


def await_vf_path(vm: Vm) -> None:
    """Until then a test would pass on the synthetic path, whatever the driver did."""
    if vm.machine.has_netvsc:
        await_path(vm, "vf")
        # The guest sends that way only with a carrier.
        carrier = "grep -qs 1 /sys/bus/vmbus/devices/*/net/*/lower_*/carrier"
        vm.expect(not vm.try_run(until(carrier)).status, "the port under netvsc has no carrier")
