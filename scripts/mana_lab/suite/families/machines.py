# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver on machines that are unlike the usual one."""

import contextlib
from collections.abc import Iterator

from ...guest.guest import DRIVER_IN_SYSFS, Guest, SkipError
from ...guest.polling import until
from .. import ethernet, needs, packets, plugging, rdma, relay, rigs
from ..definition import Family, Tier, Turn
from ..net import IN_PEER, SMALLEST_RING, Net, Port, cabled, per_queue, shrinking
from . import frames
from .lifecycle import move_scattered_pages

TESTS = Family(rigs.LARGE)

_FLOWS = 64
_TUNNEL = 99  # the number of its subnet


def _all_frames(guest: Guest, net: Net) -> None:
    port = net.first
    frames.receive_all_kinds(guest, port)
    frames.send_all_kinds(guest, port)
    with guest.step("TSO"):
        frames.send_segmented(guest, port)
        frames.send_fragments(guest, net, 8)
    # These get buffers that have been used before.
    cases = relay.burst(port, 2 * SMALLEST_RING)
    arrivals = relay.relay(guest, relay.peer(port), port, relay.at_once(cases))
    are_same = [each.frame for each in arrivals] == [case.due[0] for case in cases]
    guest.vm.expect(are_same, f"of {len(cases)} frames in a row, some were lost or changed")


@TESTS.test("machine.iommu", look="what the driver maps and unmaps, and in which direction")
@cabled
def iommu(guest: Guest, net: Net) -> None:
    """Behind a strict IOMMU, the device gets only addresses that are mapped."""
    if not guest.succeeds(f"grep -q DMA /sys/bus/pci/devices/{net.pci_address}/iommu_group/type"):
        raise SkipError("the kernel has no driver for the IOMMU")
    _all_frames(guest, net)
    move_scattered_pages(guest, net)


def _interrupts(guest: Guest, net: Net) -> dict[int, int]:
    """How often each of the device's vectors has fired. The control channel's comes first."""
    rows = guest.vm.run(f"grep 'mana.*{net.pci_address}' /proc/interrupts").splitlines()
    counts = [row.replace(":", " ").split()[: 1 + guest.vm.machine.cpus] for row in rows]
    return {int(irq): sum(map(int, each)) for irq, *each in counts}


@TESTS.test("machine.cpus", look="mana_gd_setup_irqs() and mana_create_eq()")
@cabled
def cpus(guest: Guest, net: Net) -> None:
    """With four CPUs in two nodes, each queue gets frames, and the vectors are spread."""
    port, before = net.first, _interrupts(guest, net)
    counts = per_queue(net.statistics(), "rx_N_packets")
    flows = [
        packets.Packet(4, packets.UDP, b"", port.mac, port=2000 + 37 * n) for n in range(_FLOWS)
    ]
    relay.relay(guest, relay.peer(port), port, relay.at_once(list(map(relay.plain, flows))))
    grown = list(map(int.__gt__, per_queue(net.statistics(), "rx_N_packets"), counts))
    guest.compare("the number of queues that got frames", sum(grown), len(counts))
    _, *fired = (
        irq
        for irq, count in _interrupts(guest, net).items()
        if count > before[irq] or irq == min(before)
    )
    guest.compare("the number of vectors that fired", len(fired), len(counts))
    masks = guest.vm.run(" ".join(["cat", *(f"/proc/irq/{irq}/smp_affinity" for irq in fired)]))
    for node, mask in enumerate((0b0011, 0b1100)):
        own = [each for each in masks.split() if not int(each, 16) & ~mask]
        if len(fired) == guest.vm.machine.cpus and len(own) != 2:
            guest.note(
                f"node {node} has {len(own)} of four vectors; their CPUs are {masks.split()}"
            )


@contextlib.contextmanager
def _spare_adapter(guest: Guest, mode: str) -> Iterator[str]:
    """Bind it for the block, and yield its directory in sysfs."""
    vm, address = guest.vm, rigs.SPARE_ADAPTERS[mode]
    directory = f"/sys/bus/pci/devices/{address}"
    vm.run(f"echo > {directory}/driver_override; echo {address} > {DRIVER_IN_SYSFS}/bind")
    yield directory
    vm.run(f"echo {address} > {DRIVER_IN_SYSFS}/unbind; echo none > {directory}/driver_override")


@TESTS.test("machine.two-devices", rig=rigs.RDMA, look="the driver's global variables, and debugfs")
@cabled
def two_devices(guest: Guest, net: Net) -> None:
    """A second adapter, which has no PCI slot, works beside the first and after it."""
    with _spare_adapter(guest, "vf") as directory:
        name = guest.vm.run(f"ls {directory}/net")
        guest.vm.run(shrinking(name))
        net.ping()
        plugging.unbind(net)
        ethernet.get_lease(guest.vm, name)
    guest.vm.run(plugging.binding(net))
    net.connect()


@TESTS.test("machine.pf-rdma", needs.CQS, rig=rigs.RDMA, look="mana_gd_init_pf_regs()")
def physical_doorbells(guest: Guest) -> None:
    """A process rings the doorbells of a physical function, which lie elsewhere than a VF's."""
    with _spare_adapter(guest, "pf") as directory:
        device = guest.vm.run(until(f"ls {directory}/infiniband 2>/dev/null | grep ^mana_"))
        rdma.arm_cqs(guest.vm, device, 1, adapter=1 + list(rigs.SPARE_ADAPTERS).index("pf"))


@TESTS.test("machine.bounce", rig=rigs.SMALL, look="where the driver syncs and unmaps its buffers")
@cabled
def bounce(guest: Guest, net: Net) -> None:
    """With one CPU and bounce buffers, a frame is lost unless the driver syncs its memory."""
    _all_frames(guest, net)
    if needs.JUMBO.is_met(guest):
        with guest.step("after a change of the MTU"):
            guest.vm.run(f"ip link set {net.first} mtu {min(4000, needs.longest_mtu(guest))}")
            frames.receive_all_kinds(guest, net.first)
            guest.vm.run(f"ip link set {net.first} mtu {needs.ETHERNET_MTU}")


def _use_physical_function(guest: Guest, net: Net) -> None:
    def registered() -> list[bool]:
        return [net.port_state()[name] for name in ("hw-port", "filter")]

    guest.compare("'its port and its filter are registered'", registered(), [True, True])
    net.copy_file()
    guest.vm.run(f"ip link set {net.first} down")
    guest.compare("with the port down, 'they are registered'", registered(), [False, False])
    plugging.rebind(net)


@TESTS.test(
    "machine.pf", rig=rigs.SMALL, look="mana_gd_init_pf_regs() and mana_pf_register_filter()"
)
@cabled
def physical_function(guest: Guest, net: Net) -> None:
    """A physical function registers its port and its filter, and takes them back."""
    _use_physical_function(guest, net)


@TESTS.test(
    "machine.pf2", needs.HOT_PLUG, rig=rigs.SMALL, turn=Turn.LATE, look="mana_gd_init_registers()"
)
@cabled
def second_physical_function(guest: Guest, net: Net) -> None:
    """So does the newer kind of physical function, whose registers are those of a VF."""
    if (is_known := guest.kernel.supply.knows_pci_id("pci:v00001414d000000C1")) is None:
        raise SkipError("the driver is built in, so its PCI ids are not known")
    guest.require("PCI id of the newer PF", is_known)
    plugging.replug(net, {"mode": "pf2"})
    _use_physical_function(guest, net)


@TESTS.test("machine.eight-ports", rig=rigs.EIGHT_PORTS, tier=Tier.FULL, look="mana_probe()")
@cabled
def eight_ports(guest: Guest, net: Net) -> None:
    """Each of eight ports has its own address, and carries its own traffic."""
    guest.compare("the number of ports", len(net.ports), 8)
    for port in net.ports:
        net.copy_file(port, 64 << 10)


@TESTS.test(
    "machine.vxlan", needs.VXLAN, rig=rigs.TUNNELS, tier=Tier.FULL, look="mana_start_xmit()"
)
@cabled
def tunnel(guest: Guest, net: Net) -> None:
    """TCP inside VXLAN arrives whole, and no send asks for an offload that does not fit it."""
    port = net.first
    ends = [("", port, port.peer_address), (IN_PEER, port.peer, port.address)]
    for number, (place, lower, remote) in enumerate(ends, 1):
        kind = f"vxlan id 7 remote {remote} dstport 4789 dev {lower} udpcsum"
        guest.vm.run(f"{place} ip link add tunnel up type {kind}")
        guest.vm.run(f"{place} ip address add 10.1.{_TUNNEL}.{number}/24 dev tunnel")
    net.copy_file(Port(_TUNNEL, "tunnel", ""))
    guest.vm.run(f"ip link delete tunnel; {IN_PEER} ip link delete tunnel")
