# SPDX-License-Identifier: GPL-2.0-or-later
"""Each verdict of an XDP program, on the first buffers after a change and on later ones."""

from collections.abc import Sequence

from ...guest.guest import Guest
from .. import needs, packets, programs, relay, rigs
from ..definition import Family
from ..net import SMALLEST_RING, Net, cabled, per_queue
from .frames import receive_all_kinds

TESTS = Family(rigs.ETHERNET, None, needs.BPF)

_LOOK = "mana_run_xdp() and mana_rx_skb()"
_FRAMES = SMALLEST_RING + 12  # more than the buffers that a queue starts with
_COUNTERS = ("rx_N_xdp_drop", "rx_N_xdp_tx", "rx_N_xdp_redirect")


def _counts(net: Net) -> list[int]:
    statistics = net.statistics()
    return [sum(per_queue(statistics, name)) for name in _COUNTERS]


def _expect_fate(guest: Guest, net: Net, end: object | None, counter: str | None) -> None:
    """The frames have to come out at that end, or nowhere."""
    port, before = net.first, _counts(net)
    cases = relay.burst(port, _FRAMES)
    if end:
        arrivals = relay.relay(guest, relay.peer(port), end, relay.at_once(cases))
        found, due = [each.frame for each in arrivals], [case.due[0] for case in cases]
        guest.compare(f"the number of frames that reached {end}", len(found), len(due))
        guest.vm.expect(set(found) <= set(due), f"frames reached {end} changed")
    else:
        relay.inward(guest, port, list(map(relay.lost, cases)))
        guest.vm.run("sleep 0.5")
    for name, old, new in zip(_COUNTERS, before, _counts(net), strict=True):
        guest.compare(f"the growth of {name}", new - old, _FRAMES if name == counter else 0)


def _try(
    guest: Guest, net: Net, names: Sequence[str], end: object | None, counter: str | None
) -> None:
    """The second program takes the place of the first."""
    for name in names:
        with guest.step(f"with the program {name}", log=["Illegal XDP return value"]):
            guest.vm.run(programs.attaching(net, name))
            _expect_fate(guest, net, end, counter)
    programs.detach(guest, net)
    net.ping()


@TESTS.test("xdp.pass", look="mana_run_xdp() and mana_build_skb()")
@cabled
def passing(guest: Guest, net: Net) -> None:
    """Frames reach the stack as they came, or as a program has moved their ends."""
    port = net.first
    with guest.step("with the program pass"):
        guest.vm.run(programs.attaching(net, "pass"))
        receive_all_kinds(guest, port)
    with guest.step("with the program unwrap"):
        guest.vm.run(programs.attaching(net, "unwrap"))
        inner = relay.burst(port, 3, 1000)
        header = inner[0].due[0][: packets.ETHERNET_BYTES]
        wrapped = [
            relay.Case(case.name, packets.finished(header + case.due[0] + bytes(8)), case.due)
            for case in inner
        ]
        relay.inward(guest, port, wrapped)
    programs.detach(guest, net)


@TESTS.test("xdp.drop", look=_LOOK)
@cabled
def dropping(guest: Guest, net: Net) -> None:
    """Frames that are dropped, aborted, given no valid verdict or sent nowhere are counted."""
    _try(guest, net, ["drop", "aborted", "invalid", "redirect-nowhere"], None, "rx_N_xdp_drop")
    if not needs.JUMBO.is_met(guest):  # or any other MTU
        return
    # A change fills the rings with buffers of another kind, and the next one gives them back.
    with programs.attached(guest, net, "drop"), guest.step("between two changes"):
        guest.vm.run(f"ip link set {net.first} mtu 1400")
        _expect_fate(guest, net, None, "rx_N_xdp_drop")
        guest.vm.run(f"ip link set {net.first} mtu {needs.ETHERNET_MTU}")


@TESTS.test("xdp.tx", look="mana_xdp_tx() and mana_rx_skb()")
@cabled
def bouncing(guest: Guest, net: Net) -> None:
    """Frames go back out of the port."""
    _try(guest, net, ["tx"], relay.peer(net.first), "rx_N_xdp_tx")


@TESTS.test("xdp.redirect", look="mana_run_xdp() and mana_xdp_xmit()")
@cabled
def redirecting(guest: Guest, net: Net) -> None:
    """Frames go out of another port, or are dropped while that is down."""
    other = net.ports[-1]
    before = sum(per_queue(net.statistics(other), "tx_N_xdp_xmit"))
    with programs.attached(guest, net, "redirect"):
        with guest.step("to a port that is up"):
            _expect_fate(guest, net, relay.peer(other), "rx_N_xdp_redirect")
            sent = sum(per_queue(net.statistics(other), "tx_N_xdp_xmit")) - before
            guest.compare("the growth of tx_N_xdp_xmit", sent, _FRAMES)
        with guest.step("to a port that is down"):
            guest.vm.run(f"ip link set {other} down")
            cases = list(map(relay.lost, relay.burst(net.first, 4)))
            relay.carry(guest, relay.peer(net.first), relay.peer(other), cases)
    with guest.step("giving the buffers back"):
        guest.vm.run(f"ip link set {net.first} down")
    net.connect()


@TESTS.test("xdp.refused", look="the kind of memory that mana_run_xdp() names")
@cabled
def refused(guest: Guest, net: Net) -> None:
    """The kernel can free the frames that it has been handed, in first and in later buffers."""
    port, other = net.first, net.ports[-1]
    cases = list(map(relay.lost, relay.burst(port, _FRAMES)))
    with programs.attached(guest, net, "redirect-refused"):
        for label, change in (("attaching", ":"), ("a change", f"ip link set {port} mtu 1400")):
            with guest.step(f"after {label}"):
                guest.vm.run(change)
                relay.carry(guest, relay.peer(port), relay.peer(other), cases)
    guest.vm.run(f"ip link set {port} mtu {needs.ETHERNET_MTU}")


@TESTS.test("xdp.mtu", needs.JUMBO, look="mana_xdp_set() and mana_get_rxbuf_cfg()")
@cabled
def mtu(guest: Guest, net: Net) -> None:
    """A program gets frames of the longest MTU that the driver allows with one."""
    vm, port, longest = guest.vm, net.first, needs.longest_mtu(guest)
    with programs.attached(guest, net, "pass"), guest.step("with a program attached"):
        if (limit := needs.longest_mtu(guest)) > longest:
            guest.note(f"the longest MTU rose from the adapter's {longest} to {limit}")
        vm.run(f"ip link set {port} mtu {min(limit, longest)}")
        receive_all_kinds(guest, port, min(limit, longest))
    guest.compare("without the program, the longest MTU", needs.longest_mtu(guest), longest)
    with guest.step("attaching at the longest MTU that it allowed"):
        vm.run(programs.attaching(net, "pass"))
        programs.detach(guest, net)
    with guest.step("attaching at the longest MTU", log=["XDP: mtu.* too large"]):
        vm.run(f"ip link set {port} mtu {longest}")
        is_attached = guest.succeeds(programs.attaching(net, "pass"))
        guest.compare("'the program was attached'", is_attached, limit >= longest)
        receive_all_kinds(guest, port, longest)
    vm.run(f"{programs.detaching(str(port))}; ip link set {port} mtu {needs.ETHERNET_MTU}")
