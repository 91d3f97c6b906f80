# SPDX-License-Identifier: GPL-2.0-or-later
"""Unmodified drivers work, and the checker has nothing against them."""

from mana_lab.guests import GUESTS
from mana_lab.suite import ethernet, health, modules, rdma
from mana_lab.vm.machine import Machine
from mana_lab.vm.runner import boot

HUGE_PAGE_TYPE = 9


def exercise_ethernet(vm):
    interface = modules.load_ethernet(vm)
    ethernet.wrap_command_rings(vm, interface)
    ethernet.get_lease(vm, interface)
    ethernet.transfer_files(vm)
    ethernet.wrap_data_rings(vm)


def exercise_rdma(vm):
    devices = modules.load_rdma(vm)
    rdma.query_devices(vm, devices)
    for device in devices:
        before = rdma.regions_by_page_type(vm)[HUGE_PAGE_TYPE]["created"]
        rdma.register_regions(vm, device)
        assert rdma.regions_by_page_type(vm)[HUGE_PAGE_TYPE]["created"] > before
    rdma.arm_cqs(vm)


def test_drivers_work_before_and_after_a_reload(guest):
    kernel = GUESTS[guest].get()
    with boot(Machine(kernel), guest) as vm:
        page_size = vm.run("grep -m1 KernelPageSize /proc/self/smaps").split()[1]
        assert int(page_size) == kernel.page_kib
        assert modules.has_rdma(vm) == (GUESTS[guest].series != "6.1")
        for _ in range(2):
            exercise_ethernet(vm)
            if modules.has_rdma(vm):
                exercise_rdma(vm)
            modules.unload(vm)
            health.check(vm)
