# SPDX-License-Identifier: GPL-2.0-or-later
"""Checks A to C of docs/testing-ethernet.rst. A guest boots once, and runs them in this order."""

import json
import random
import re

import pytest

from mana_lab.guests import GUESTS
from mana_lab.suite import bench as benches
from mana_lab.suite import lifecycle, rss
from mana_lab.suite.bench import FIRST, IN_PEER, Bench
from mana_lab.vm.runner import boot

QUEUES = 4
PINGS = 5
# The first port's TCP connections may still be closing, and some checks count frames.
QUIET = benches.Port(1)
IPERF = f"iperf3 --client {FIRST.peer_address}"


@pytest.fixture(
    scope="module", params=["7.3-x86_64", pytest.param("6.12-x86_64", marks=pytest.mark.full)]
)
def booted(request):
    machine = benches.machine(GUESTS[request.param].get(), benches.hubs(3))
    with boot(machine, f"acceptance-{request.param}") as vm:
        bench = Bench(vm)
        bench.start()
        vm.run("mount -t bpf bpf /sys/fs/bpf; xdp-pin /sys/fs/bpf")
        yield bench


@pytest.fixture
def bench(booted):
    yield booted
    booted.check_health()


def assert_identity(bench):
    assert len(bench.vm.run("lspci -n -d 1414:00ba:0200").splitlines()) == 1
    assert bench.setting("-i", "driver") == "mana"
    macs = bench.vm.run(f"cat /sys/bus/pci/devices/{bench.pci_address}/net/*/address")
    assert macs.split() == [port.mac for port in bench.ports]


def test_a1_identity(bench):
    assert_identity(bench)


def test_a2_dhcp_after_each_link_cycle(bench):
    settings = f"interface {FIRST.peer}\nstart 10.0.0.9\nend 10.0.0.9\nopt subnet 255.255.255.0"
    bench.vm.run(f"echo '{settings}' > /tmp/udhcpd.conf")
    with bench.background(f"{IN_PEER} busybox udhcpd -f -a 0 /tmp/udhcpd.conf"):
        for _ in range(4):
            bench.vm.run(f"ip link set {FIRST} down; ip address flush {FIRST}")
            assert bench.vm.run(f"dhcp-lease {FIRST}").splitlines()[-1] == "10.0.0.9"
    bench.vm.run(f"ip address flush {FIRST}")
    bench.connect()


def test_a3_file_copy(bench):
    bench.copy_file()


def test_a5_module_reload(bench):
    lifecycle.reload_modules(bench)
    bench.copy_file()


def test_a6_remove_and_rescan_idle_and_busy(bench):
    lifecycle.remove_and_rescan(bench)
    with bench.iperf_server(), bench.background(f"{IPERF} --time 600"):
        bench.await_traffic()
        lifecycle.remove_and_rescan(bench)
    bench.copy_file()


def interrupts(bench):
    """A row for each queue's vector, with a count for each CPU."""
    rows = bench.vm.run("grep -E 'mana_(q|msi)[0-9]' /proc/interrupts").splitlines()
    return [[int(count) for count in row.split()[1 : 1 + bench.vm.machine.cpus]] for row in rows]


@pytest.mark.full
def test_a11_a12_many_streams_use_every_queue_and_vector(bench):
    bench.vm.run(f"ethtool -L {FIRST} combined {QUEUES}")
    bench.ping()
    vectors = interrupts(bench)
    packets = bench.per_queue("[rt]x_N_packets")
    with bench.iperf_server():
        bench.vm.run(f"{IPERF} --parallel 48 --bytes 1M --length 8K")
    assert len(packets) == 2 * QUEUES
    assert all(map(int.__gt__, bench.per_queue("[rt]x_N_packets"), packets))
    fired = [
        [new > old for new, old in zip(*rows, strict=True)]
        for rows in zip(interrupts(bench), vectors, strict=True)
    ]
    assert sum(map(any, fired)) >= QUEUES
    idle_cpus = [not any(column) for column in zip(*fired, strict=True)]
    assert sum(idle_cpus) < len(idle_cpus) / 2


@pytest.mark.full
def test_a13_long_stream(bench):
    with bench.iperf_server():
        report = json.loads(bench.vm.run(f"{IPERF} --time 5 --json"))
    assert "error" not in report
    assert report["end"]["sum_received"]["bytes"] > 0
    bench.copy_file()


def test_b1_offloads_are_on(bench):
    for feature in ("rx-checksumming", "tx-checksumming", "scatter-gather", "tx-tcp-segmentation"):
        assert bench.setting("-k", feature) == "on"


def receive_rings(bench):
    queues = bench.vm.state()["queues"]
    return [queue for queue in queues if queue["kind"] == "rq" and queue.get("port") == 0]


def test_b2_each_channel_count(bench):
    assert re.search(rf"Combined:\s+{QUEUES}\n", bench.vm.run(f"ethtool -l {FIRST}"))
    for count in range(1, QUEUES + 1):
        bench.vm.run(f"ethtool -L {FIRST} combined {count}")
        assert bench.setting("-l", "Combined") == str(count)
        assert len(receive_rings(bench)) == count
        bench.ping()


def test_b3_ring_sizes(bench):
    original = (bench.setting("-g", "RX"), bench.setting("-g", "TX"))
    ring_bytes = set()
    for rx, tx in [("128", "128"), ("2048", "4096"), original]:
        bench.vm.run(f"ethtool -G {FIRST} rx {rx} tx {tx}")
        assert (bench.setting("-g", "RX"), bench.setting("-g", "TX")) == (rx, tx)
        ring_bytes.add(receive_rings(bench)[0]["size"])
        bench.ping()
    assert len(ring_bytes) == 3


def test_b4_flows_land_where_toeplitz_predicts(bench):
    generator = random.Random(4)
    key = generator.randbytes(40)
    bench.vm.run(f"ethtool -L {QUIET} combined {QUEUES}")
    bench.vm.run(f"ethtool -X {QUIET} hkey {key.hex(':')} weight 1 4 2 3")
    shown = bench.vm.run(f"ethtool -x {QUIET}")
    assert key.hex(":") in shown
    table = [int(n) for row in re.findall(r"^ *\d+: +(\d.*)", shown, re.M) for n in row.split()]
    assert len(table) == 64

    def received():
        return bench.per_queue("rx_N_packets", QUIET)

    # Each flow has its own power of two of frames, so a queue's total names its flows.
    expected = received()
    for flow, port in enumerate(generator.sample(range(1024, 65536), 8)):
        value = rss.toeplitz(key, (QUIET.peer_address, port), (QUIET.address, rss.DISCARD_PORT))
        expected[table[value % len(table)]] += 1 << flow
        bench.vm.run(f"{IN_PEER} udp-send {QUIET.address} {port} {1 << flow} 32")
    bench.wait(lambda: sum(received()) >= sum(expected), "the flows")
    assert received() == expected
    bench.vm.run(f"ethtool -X {QUIET} default")


def test_b5_a_stream_survives_feature_changes(bench):
    names = {"sg": "scatter-gather", "gro": "generic-receive-offload"}
    with bench.iperf_server(), bench.background(f"{IPERF} --bidir --time 600"):
        for value in ("off", "on"):
            for feature, name in names.items():
                bench.vm.run(f"ethtool -K {FIRST} {feature} {value}")
                assert bench.setting("-k", name) == value
                bench.await_traffic(frames=500)


def attach(bench, program, port=FIRST):
    bench.vm.run(f"ip link set {port} xdpdrv pinned /sys/fs/bpf/{program}")
    assert "prog/xdp" in bench.vm.run(f"ip link show {port}")


def detach(bench, port=FIRST):
    bench.vm.run(f"ip link set {port} xdpdrv off")
    assert "prog/xdp" not in bench.vm.run(f"ip link show {port}")
    bench.ping(port)


def icmp_count(bench, name, where=""):
    return int(bench.vm.run(f"{where} nstat -asz Icmp{name}").split()[-2])


def ping_unanswered(bench):
    """Return how many replies the peer sent, and how many the driver then dropped."""
    replies = icmp_count(bench, "OutEchoReps", IN_PEER)
    drops = sum(bench.per_queue("rx_N_xdp_drop", QUIET))
    output = bench.vm.try_run(f"ping -c {PINGS} -i 0.05 -W 1 {QUIET.peer_address}").output
    assert f"{PINGS} packets transmitted, 0 packets received" in output
    bench.wait(lambda: sum(bench.per_queue("rx_N_xdp_drop", QUIET)) >= drops + PINGS, "the drops")
    return (
        icmp_count(bench, "OutEchoReps", IN_PEER) - replies,
        sum(bench.per_queue("rx_N_xdp_drop", QUIET)) - drops,
    )


def test_c1_xdp_pass_on_three_ports(bench):
    for port in bench.ports * 3:
        attach(bench, "pass", port)
        bench.ping(port)
        detach(bench, port)


@pytest.mark.parametrize("program", ["drop", "aborted"])
def test_c2_c4_xdp_discards(bench, program):
    attach(bench, program, QUIET)
    assert ping_unanswered(bench) == (PINGS, PINGS)
    detach(bench, QUIET)


def test_c3_xdp_answers_without_the_stack(bench):
    attach(bench, "echo", QUIET)
    requests = icmp_count(bench, "InEchos")
    replies = icmp_count(bench, "InEchoReps", IN_PEER)
    bench.vm.run(f"{IN_PEER} ping -c {PINGS} -i 0.05 {QUIET.address}")
    bench.wait(lambda: icmp_count(bench, "InEchoReps", IN_PEER) >= replies + PINGS, "the replies")
    assert icmp_count(bench, "InEchoReps", IN_PEER) == replies + PINGS
    assert icmp_count(bench, "InEchos") == requests
    assert sum(bench.per_queue("rx_N_xdp_tx", QUIET)) == PINGS
    detach(bench, QUIET)


def test_c5_xdp_at_larger_mtus(bench):
    for mtu in (3506, 2000, 1500):
        bench.vm.run(f"ip link set {QUIET} mtu {mtu}")
        attach(bench, "pass", QUIET)
        bench.ping(QUIET, size=mtu - 28)
        detach(bench, QUIET)


def test_a7_c6_hot_plug_under_traffic(bench):
    attach(bench, "drop", QUIET)
    assert ping_unanswered(bench) == (PINGS, PINGS)
    for _ in range(2):
        with bench.traffic():
            lifecycle.replug(bench)
        assert_identity(bench)
    attach(bench, "drop", QUIET)
    assert ping_unanswered(bench) == (PINGS, PINGS)
    detach(bench, QUIET)
