# SPDX-License-Identifier: GPL-2.0-or-later
"""What becomes of each kind of frame, in each direction, byte for byte."""

import itertools

from ...guest.guest import UNSUPPORTED, Guest, SkipError
from .. import needs, packets, relay, rigs
from ..definition import Family
from ..net import IN_PEER, SMALLEST_RING, Net, Port, cabled, shrinking
from ..packets import ICMP, TCP, UDP, Packet, filler

TESTS = Family(rigs.ETHERNET)

_KINDS = list(itertools.product((4, 6), (TCP, UDP)))
_SEND = "mana_start_xmit() and mana_map_skb()"
_RECEIVE = "mana_rx_skb() and mana_process_rx_cqe()"
_VLAN, _PRIORITY = 2748, 5
_FITTING_FRAGMENTS = 28
_MOST_FRAGMENTS = 45  # that Linux can be configured for
_HOARDED = 400
_POLLED = 16


def receive_all_kinds(guest: Guest, port: Port, mtu: int = needs.ETHERNET_MTU) -> None:
    cases = [
        relay.plain(Packet(version, protocol, payload, port.mac))
        for version, protocol in _KINDS
        for payload in (b"", filler(333), packets.filling(mtu, version, protocol))
    ]
    relay.inward(guest, port, cases)


def send_all_kinds(guest: Guest, port: Port, mtu: int = needs.ETHERNET_MTU) -> None:
    cases = []
    for version, protocol in (*_KINDS, (4, ICMP)):
        for payload in (b"", filler(333), packets.filling(mtu, version, protocol)):
            packet = Packet(version, protocol, payload, source=port.mac)
            cases.append(relay.Case(f"{packet} to checksum", packet.offloaded(), [packet.frame()]))
        cases.append(relay.plain(packet, is_corrupt=True))
    relay.outward(guest, port, cases)


def segmented(packet: Packet, mss: int, linear: int = 0) -> relay.Case:
    due = [each.frame() for each in packet.segments(mss)]
    return relay.Case(f"{packet} in segments of {mss}", packet.offloaded(mss, linear), due)


def send_segmented(guest: Guest, port: Port) -> None:
    shapes = [(1401, 1400, 0), (2800, 1400, 0), (5001, 536, 200), (20000, 1399, 0)]
    cases = [
        segmented(Packet(version, TCP, filler(size), source=port.mac), mss, linear)
        for version in (4, 6)
        for size, mss, linear in shapes
    ]
    relay.outward(guest, port, cases)


@TESTS.test("frames.receive", look=_RECEIVE)
@cabled
def receive(guest: Guest, net: Net) -> None:
    """Frames arrive whole, with the device's verdict on their checksum and with its hash."""
    port = net.first
    # GRO would check the sums itself.
    guest.vm.run(f"ethtool -K {port} gro off")
    with guest.step("whole frames"):
        receive_all_kinds(guest, port)
    key = net.rss_key()
    has_rss = net.port_state()["rss-enabled"]
    good = [Packet(version, protocol, filler(64), port.mac) for version, protocol in _KINDS]
    unchecked = [relay.plain(each, is_corrupt=True) for each in good]
    unchecked.append(relay.plain(Packet(4, ICMP, filler(64), port.mac)))
    for setting in ("off", "on"):
        with guest.step(f"with checksums and hashes {setting}"):
            guest.vm.run(f"ethtool -K {port} rx {setting} rxhash {setting}")
            arrivals = relay.inward(guest, port, [*map(relay.plain, good), *unchecked])
            for packet, arrival in zip(good, arrivals, strict=False):
                is_hashed, is_on = arrival.flow_hash == packet.hashed(key), setting == "on"
                guest.compare(f"for a good {packet}, 'checked'", arrival.is_checked, is_on)
                guest.compare(
                    f"for {packet}, 'has the device's hash'", is_hashed, is_on and has_rss
                )
            for case, arrival in zip(unchecked, arrivals[len(good) :], strict=True):
                guest.compare(f"for {case.name}, 'checked'", arrival.is_checked, False)
    guest.vm.run(f"ethtool -K {port} gro on")


@TESTS.test("frames.send", look=_SEND)
@cabled
def send(guest: Guest, net: Net) -> None:
    """The adapter finishes the checksums that it is asked to, and no others."""
    send_all_kinds(guest, net.first)


@TESTS.test("frames.segments", look="mana_start_xmit() and mana_fix_skb_head()")
@cabled
def segments(guest: Guest, net: Net) -> None:
    """TSO gives the right segments, whether or not payload shares the headers' buffer."""
    send_segmented(guest, net.first)


@TESTS.test("frames.vlan", needs.VLANS, look=f"{_SEND}, and mana_rx_skb()")
@cabled
def vlan(guest: Guest, net: Net) -> None:
    """Tags are put in and taken out, with checksums and TSO too."""
    port, tagged = net.first, f"{net.first}.{_VLAN}"
    guest.vm.run(
        f"ip link add link {port} name {tagged} up type vlan id {_VLAN} "
        f"egress-qos-map 0:{_PRIORITY}"
    )
    small, large = (Packet(4, TCP, filler(size), source=port.mac) for size in (1460, 4000))
    with guest.step("sending"):
        cases = [relay.Case(str(small), small.offloaded(), [small.frame()]), segmented(large, 1460)]
        tags = {each.vlan for each in relay.carry(guest, tagged, relay.peer(port), cases)}
        guest.compare("the tag on the wire", tags, {_PRIORITY << 13 | _VLAN})
    with guest.step("receiving"):
        packet = Packet(4, UDP, filler(1000), port.mac, vlan=_VLAN)
        (arrival,) = relay.inward(guest, port, [relay.plain(packet)])
        guest.compare("the tag that the stack got", arrival.vlan, _VLAN)
    guest.vm.run(f"ip link delete {tagged}")


@TESTS.test("frames.jumbo", needs.JUMBO, look="mana_get_rxbuf_cfg() and mana_change_mtu()")
@cabled
def jumbo(guest: Guest, net: Net) -> None:
    """The longest frames pass, in first and in later buffers, and a longer one is dropped."""
    port, longest = net.first, needs.longest_mtu(guest)
    for mtu in (longest, 3999, needs.ETHERNET_MTU):
        with guest.step(f"with an MTU of {mtu}"):
            guest.vm.run(f"ip link set {port} mtu {min(mtu, longest)}")
            receive_all_kinds(guest, port, min(mtu, longest))
            # These use up the buffers that the change has made beforehand.
            relay.relay(
                guest, relay.peer(port), port, relay.at_once(relay.burst(port, SMALLEST_RING))
            )
            relay.inward(guest, port, relay.burst(port, 3, min(mtu, longest) - 28))
            if mtu == longest:
                send_all_kinds(guest, port, longest)
    with guest.step("with a frame that is too long"):
        cases = [relay.lost(*relay.burst(port, 1, longest - 28)), *relay.burst(port, 2)]
        relay.inward(guest, port, cases)


@TESTS.test("frames.flood", look="mana_cq_handler() and mana_poll_rx_cq()")
@cabled
def flood(guest: Guest, net: Net) -> None:
    """A receive queue that never runs dry, for more than eight laps of its CQ."""
    sender, receiver = net.loop
    for port in net.loop:
        guest.vm.run(f"{shrinking(port)}ip link set {port} up")
    count, packet = 2400, Packet(4, TCP, filler(24000), receiver.mac)
    relay.relay(guest, sender, sender, [(0, packet.offloaded(10))])
    counter = f"cat /sys/class/net/{receiver}/statistics/rx_packets"
    guest.vm.run("sleep 1")
    guest.compare("the number of segments that arrived", int(guest.vm.run(counter)), count)
    guest.vm.run(f"ip link set {sender} down; ip link set {receiver} down")


@TESTS.test("frames.polling", look="mana_cq_handler() and mana_poll()")
@cabled
def polling(guest: Guest, net: Net) -> None:
    """A socket polls the driver for its frames, from each CPU, and interrupts work afterwards."""
    send_some = f"{IN_PEER} udp-send {net.first.address} 5000 {2 * _POLLED} 100"
    for cpu in range(min(guest.vm.machine.cpus, 2)):
        guest.vm.run(f"taskset -c {cpu} udp-busy-poll {_POLLED} & sleep 0.5; {send_some}; wait $!")
    net.ping()


@TESTS.test("frames.memory", look="the size that mana_build_skb() gives to the stack")
@cabled
def memory(guest: Guest, net: Net) -> None:
    """A socket is charged for the memory that its frames really hold."""
    send_some = f"{IN_PEER} udp-send {net.first.address} 5000 {_HOARDED} 100; sleep 0.2"
    guest.vm.run(send_some)  # or the first frames would only use up the ring's spare buffers
    result = guest.vm.try_run(f"udp-hoard '{send_some}'")
    if result.status == UNSUPPORTED:
        raise SkipError("the kernel does not show its free memory")
    guest.vm.expect(not result.status, result.output)
    charged, held = map(int, result.output.split())
    # What the kernel does meanwhile costs some pages, and the frames' own records some more.
    slack = 128 * guest.kernel.page_kib << 10
    if held > 1.5 * charged + slack:
        guest.note(f"{_HOARDED} frames hold {held} bytes, but their socket is charged {charged}")


def send_fragments(guest: Guest, net: Net, most: int) -> None:
    port = net.first
    guest.vm.run(f"ip route replace {port.peer_address} dev {port} initcwnd 100")
    echo = guest.vm.run(f"{IN_PEER} tcp-serve cat")
    for size in (20, 300):  # one frame, and segments
        guest.vm.run(f"tcp-scatter {port.peer_address} {echo} {most} {size}")


@TESTS.test("frames.fragments", look=_SEND)
@cabled
def fragments(guest: Guest, net: Net) -> None:
    """Packets of every number of fragments that a WQE has room for."""
    send_fragments(guest, net, _FITTING_FRAGMENTS)


@TESTS.test("frames.overfull", rig=rigs.SMALL, look=_SEND)
@cabled
def overfull(guest: Guest, net: Net) -> None:
    """Packets of more fragments than that are sent too."""
    send_fragments(guest, net, _MOST_FRAGMENTS)
