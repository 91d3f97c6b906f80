# SPDX-License-Identifier: GPL-2.0-or-later
"""The quickest look at both drivers, on the user's own machine."""

from ...guest.guest import Guest
from .. import ethernet, needs, rdma, rigs, script
from ..definition import Family, Tier, Turn

TESTS = Family(rigs.USERS, Tier.SMOKE)


@TESTS.test("probe", look="mana_gd_probe()")
def probe(guest: Guest) -> None:
    """Load mana, and find its interface. It always runs."""
    guest.interface()


@TESTS.test("traffic", look="mana_start_xmit() and mana_process_rx_cqe()")
def traffic(guest: Guest) -> None:
    """Get a DHCP lease, and move a checksummed file each way."""
    ethernet.get_lease(guest.vm, guest.interface())
    ethernet.transfer_files(guest.vm)


@TESTS.test("mtu", needs.JUMBO, look="mana_change_mtu() and mana_get_rxbuf_cfg()")
def mtu(guest: Guest) -> None:
    """Receive into the buffers of larger MTUs."""
    interface, longest = guest.interface(), needs.longest_mtu(guest)
    # With 4000, a buffer's end is badly aligned unless the driver rounds it.
    for size in (4000, 9000, 1500):
        guest.vm.run(f"ip link set {interface} mtu {min(size, longest)}")
        ethernet.get_lease(guest.vm, interface)


@TESTS.test("rings", look="the owner bits in mana_gd_read_cqe() and mana_gd_process_eq_events()")
def rings(guest: Guest) -> None:
    """Wrap every command and Ethernet ring."""
    ethernet.wrap_command_rings(guest.vm, guest.port_interface())
    ethernet.get_lease(guest.vm, guest.interface())
    ethernet.wrap_data_rings(guest.vm)


@TESTS.test("verbs", needs.RDMA, look="mana_ib_probe() and mana_ib_mmap()")
def verbs(guest: Guest) -> None:
    """Load mana_ib, and open and query each device."""
    guest.has("port states", rdma.query_devices(guest.vm, guest.verbs_devices()))


@TESTS.test("regions", needs.RDMA, needs.HUGE_PAGES, look="mana_ib_gd_create_dma_region()")
def regions(guest: Guest) -> None:
    """Register awkward memory regions."""
    for device in guest.verbs_devices():
        rdma.register_regions(guest.vm, device)


@TESTS.test("blocks", needs.RDMA, *needs.PAGES, look="mana_ib_create_dma_region()")
def blocks(guest: Guest) -> None:
    """Register neighbouring pages that make one block in RAM, but not in the process."""
    rdma.register_neighbours(guest.vm, guest.verbs_devices()[0])


@TESTS.test("doorbells", needs.CQS, look="mana_gd_allocate_doorbell_page() and mana_ib_mmap()")
def doorbells(guest: Guest) -> None:
    """Arm CQs from several contexts."""
    rdma.arm_cqs(guest.vm, guest.verbs_devices()[0])


@TESTS.test("rc", needs.RC, *needs.PAGES, look="mana_ib_reg_user_mr() and mana_ib_modify_qp()")
def rc(guest: Guest) -> None:
    """Move checked data over RC QPs, through scattered, spliced and huge pages."""
    vm, device = guest.vm, guest.verbs_devices()[0]
    address = ethernet.get_lease(vm, guest.interface())
    rdma.exchange_over_rc(vm, device, address, "scattered", "spliced", "huge")


@TESTS.test(script.NAME)
def users_script(_guest: Guest) -> None:
    """Run the user's --script, with the drivers loaded."""
    raise AssertionError("pick() puts the script in its place")


@TESTS.test("reload", turn=Turn.LATE, look="mana_gd_remove() and mana_ib_remove()")
def reload(guest: Guest) -> None:
    """Unload the drivers, which must leave nothing behind, and get a lease again."""
    guest.unload()
    ethernet.get_lease(guest.vm, guest.interface())


@TESTS.test(
    "no-large-pages", needs.RDMA, *needs.PAGES, rig=rigs.NO_LARGE_PAGES, look="page_size_cap"
)
def no_large_pages(guest: Guest) -> None:
    """Register those blocks on an adapter that offers no page type above 2 MiB."""
    blocks(guest)
