# SPDX-License-Identifier: GPL-2.0-or-later
"""Unmodified drivers work, and the checker has nothing against them."""

import pytest

from mana_lab.guest import health, modules
from mana_lab.images import guests
from mana_lab.suite import ethernet, rdma
from mana_lab.vm.booting import boot
from mana_lab.vm.machine import Machine

HUGE_PAGE_TYPE = 9
# In the short run, the other files already keep the x86_64 guests at work.
SHORT = [name for name in guests.checked_guests(full=False) if "arm64" in name]


def exercise_ethernet(vm):
    interface = modules.load_ethernet(vm)
    ethernet.wrap_command_rings(vm, interface)
    ethernet.get_lease(vm, interface)
    ethernet.transfer_files(vm)
    ethernet.wrap_data_rings(vm)


def exercise_rdma(vm):
    devices = modules.load_rdma(vm)
    assert rdma.query_devices(vm, devices)
    for device in devices:
        before = rdma.regions_by_page_type(vm)[HUGE_PAGE_TYPE]["created"]
        rdma.register_regions(vm, device)
        assert rdma.regions_by_page_type(vm)[HUGE_PAGE_TYPE]["created"] > before
    rdma.arm_cqs(vm)


@pytest.mark.parametrize(
    "name",
    [
        name if name in SHORT else pytest.param(name, marks=pytest.mark.full)
        for name in guests.checked_guests(full=True)
    ],
)
def test_drivers_work_before_and_after_a_reload(name):
    kernel = guests.named(name).get()
    with boot(Machine(kernel), name) as vm:
        page_size = vm.run("grep -m1 KernelPageSize /proc/self/smaps").split()[1]
        assert int(page_size) == kernel.page_kib
        assert modules.has_rdma(vm) == (guests.named(name).series != "6.1")
        for _ in range(2):
            exercise_ethernet(vm)
            if modules.has_rdma(vm):
                exercise_rdma(vm)
            modules.unload(vm)
            health.check(vm)
