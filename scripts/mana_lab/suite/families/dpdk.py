# SPDX-License-Identifier: GPL-2.0-or-later
"""DPDK's own driver, on raw-packet QPs: Debian's, or the user's with --dpdk."""

import random

from ...guest.guest import GIGANTIC_PAGES, Guest, SkipError
from .. import needs, rigs, rss, testpmd
from ..definition import Family, Tier
from ..net import IN_PEER, Net, Port, cabled

TESTS = Family(rigs.DPDK, Tier.FULL, needs.RDMA, needs.HUGE_PAGES)

_LOOK = "mana_ib_create_qp_raw(), mana_ib_create_qp_rss() and DPDK's driver"
_SEGMENT = 2000  # fits testpmd's default buffer
_QUEUES, _BURST = 4, 32


def _to_peer(port: Port) -> str:
    return f"--eth-peer=0,{port.peer_mac} --tx-ip={port.address},{port.peer_address}"


def _peer_counts(net: Net, port: Port) -> list[int]:
    files = f"/sys/class/net/{port.peer}/statistics/rx_"
    return list(map(int, net.vm.run(f"{IN_PEER} cat {files}packets {files}bytes").split()))


@TESTS.test("dpdk.busy-port", look="mana_cfg_vport()")
@cabled
def busy_port(guest: Guest, net: Net) -> None:
    """DPDK cannot take a port that is up, and the port goes on working."""
    result = guest.vm.try_run(testpmd.command_line(net, [net.first], "--forward-mode=txonly"))
    guest.vm.expect("Fail to start port 0" in result.output, f"testpmd says:\n{result.output}")
    net.ping()


@TESTS.test("dpdk.send", look=_LOOK)
@cabled
def send(guest: Guest, net: Net) -> None:
    """Eight queues each send until their rings have wrapped."""
    port = net.first
    options = f"--forward-mode=txonly --txq=8 --rxq=8 --txonly-multi-flow {_to_peer(port)}"
    with testpmd.running(net, [port], options) as program:
        packets = _peer_counts(net, port)[0]
        program.command("start")
        net.wait(lambda: all(ring["laps"] for ring in net.rings("sq")), "each SQ to wrap")
        guest.compare("the number of queues that sent", sum(tx > 0 for _, tx in program.stop()), 8)
        net.wait(lambda: not any(ring["pending"] for ring in net.rings("sq")), "the SQs to drain")
        guest.vm.expect(_peer_counts(net, port)[0] > packets, "no frame reached the peer")
    net.copy_file()


def _send_bursts(guest: Guest, net: Net, program: testpmd.Testpmd, size: int) -> None:
    """One on each queue, as a flood would starve the peer, which shares the guest's CPUs."""
    segments = [min(_SEGMENT, left) for left in range(size, 0, -_SEGMENT)]
    program.command(f"set txpkts {','.join(map(str, segments))}")
    (packets, octets), due = _peer_counts(net, net.first), _QUEUES * _BURST
    program.command("start tx_first")
    guest.compare("the number of frames sent", sum(tx for _, tx in program.stop()), due)
    net.wait(lambda: _peer_counts(net, net.first)[0] >= packets + due, "the burst to arrive")
    guest.compare(
        "the peer's counts", _peer_counts(net, net.first), [packets + due, octets + due * size]
    )


def _steer_and_send(guest: Guest, net: Net, pages: str) -> None:
    port, generator = net.first, random.Random(pages)
    options = f"--forward-mode=rxonly --txq={_QUEUES} --rxq={_QUEUES} --mbuf-size=9400"
    options += f" {_to_peer(port)} --tx-offloads=0x8000"
    with testpmd.running(net, [port], options, pages) as program:
        key, expected, senders = generator.randbytes(40), [0] * _QUEUES, []
        program.command("port stop 0")
        for line in (f"port config 0 rss-hash-key ipv4-udp {key.hex()}", "port start 0", "start"):
            program.command(line)
        for flow, source in enumerate(generator.sample(range(1024, 65536), 24)):
            value = rss.toeplitz(key, (port.peer_address, source), (port.address, rss.DISCARD_PORT))
            expected[value % _QUEUES] += 1 + flow % 3
            senders.append(f"udp-send {port.address} {source} {1 + flow % 3} {flow * 390}")
        guest.vm.run(f"{IN_PEER} sh -ec '{'; '.join(senders)}'")
        net.wait(lambda: program.received() >= sum(expected), "the flows")
        guest.compare("what each queue received", [rx for rx, _ in program.stop()], expected)
        for mtu in (1500, 4000, 8000, 9000):
            _send_bursts(guest, net, program, mtu + 14)
        # On a raw-packet device the driver describes even a 1G page in pieces of 2M.
        live = [row["page-size"] for row in guest.vm.state()["regions-by-page-type"] if row["live"]]
        guest.vm.expect(max(live) >= 2 << 20, f"huge pages became pages of {max(live)} bytes")
    net.copy_file()


@TESTS.test("dpdk.rss", look=_LOOK)
@cabled
def steering(guest: Guest, net: Net) -> None:
    """Flows land where DPDK's key says, and frames of each size leave whole."""
    _steer_and_send(guest, net, "2M")


@TESTS.test("dpdk.gigantic", look=_LOOK)
@cabled
def gigantic(guest: Guest, net: Net) -> None:
    """The same, with DPDK's memory in a page of 1 GiB."""
    if not guest.succeeds(f"grep -x 1 {GIGANTIC_PAGES}/free_hugepages"):
        raise SkipError("the kernel has no page of 1 GiB")
    _steer_and_send(guest, net, "1G")


@TESTS.test("dpdk.forward", look=_LOOK)
@cabled
def forward(guest: Guest, net: Net) -> None:
    """DPDK forwards between two ports, while the kernel keeps a third."""
    inward, outward = net.ports[1:]
    options = f"--forward-mode=mac --eth-peer=1,{outward.peer_mac}"
    with testpmd.running(net, [inward, outward], options) as program:
        program.command("start")
        due = _peer_counts(net, outward)[0] + 100
        guest.vm.run(f"{IN_PEER} udp-send {inward.address} 5000 100 1000")
        net.wait(lambda: _peer_counts(net, outward)[0] >= due, "the forwarded frames")
        guest.compare("the number of frames that the peer has", _peer_counts(net, outward)[0], due)
        net.ping()
