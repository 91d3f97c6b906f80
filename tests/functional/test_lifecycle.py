# SPDX-License-Identifier: GPL-2.0-or-later
"""Reconfiguration, resets and events under traffic, on each kind of function and machine."""

import contextlib

import pytest

from mana_lab.guests import GUESTS
from mana_lab.suite import bench as benches
from mana_lab.suite import health, lifecycle, modules
from mana_lab.suite.bench import FIRST, Bench
from mana_lab.vm.runner import boot

NEW = "7.3-x86_64"
full = pytest.mark.full


@contextlib.contextmanager
def started(machine, name):
    with boot(machine, name) as vm:
        bench = Bench(vm)
        bench.start()
        yield bench
        bench.check_health()


@pytest.fixture(scope="module", params=[NEW])
def booted(request):
    """Behind an IOMMU, a mapping that the device uses too late is an error in its report."""
    machine = benches.machine(GUESTS[request.param].get(), benches.hubs(1), {"moderation": "on"})
    with started(benches.behind_iommu(machine), f"lifecycle-{request.param}") as bench:
        yield bench


@pytest.fixture
def bench(booted):
    yield booted
    booted.check_health()


def test_the_iommu_translates(bench):
    domain = bench.vm.run(f"cat /sys/bus/pci/devices/{bench.pci_address}/iommu_group/type")
    assert domain == "DMA"
    bench.copy_file()


def test_reconfiguration_leaks_nothing(bench):
    before = health.live_objects(bench.vm)
    channels, rx, tx = (
        bench.setting(*pair) for pair in (("-l", "Combined"), ("-g", "RX"), ("-g", "TX"))
    )
    with bench.traffic():
        for command in (
            f"ip link set {FIRST} down; ip link set {FIRST} up",
            f"ethtool -L {FIRST} combined 3",
            f"ethtool -X {FIRST} weight 0 0 1",
            f"ethtool -X {FIRST} default",
            f"ethtool -G {FIRST} rx 128 tx 128",
            f"ip link set {FIRST} mtu 9000",
            f"ip link set {FIRST} mtu 1500",
            f"ethtool -L {FIRST} combined {channels}; ethtool -G {FIRST} rx {rx} tx {tx}",
        ):
            bench.vm.run(command)
            bench.await_traffic()
    assert health.live_objects(bench.vm) == before
    bench.connect()


def test_a_jumbo_frame_needs_a_jumbo_buffer(bench):
    ping = f"ping -q -c1 -s 8972 {FIRST.address}"
    dropped = f"cat /sys/class/net/{FIRST}/statistics/rx_dropped"
    before = int(bench.vm.run(dropped))
    assert bench.vm.try_run(f"{benches.IN_PEER} {ping} -W1").status == 1
    bench.wait(lambda: int(bench.vm.run(dropped)) > before, "the truncated frame")
    bench.check_health("Dropped a truncated packet")
    bench.vm.run(f"ip link set {FIRST} mtu 9000")
    bench.ping(size=8972)
    bench.copy_file()
    bench.vm.run(f"ip link set {FIRST} mtu 1500")


def test_unbind(bench):
    with bench.traffic():
        lifecycle.rebind(bench)
        bench.await_traffic()


def test_statistics_count_what_happened(bench):
    names = ["hc_tx_ucast_pkts", "hc_tx_bytes", "hc_rx_ucast_pkts", "hc_rx_bytes"]
    lifecycle.rebind(bench)

    def shown():
        statistics = bench.statistics()
        return [statistics[name] for name in names]

    def counted():
        counters = bench.port_state()["counters"]
        return [counters[name] for name in ("tx-unicast", "tx-bytes", "rx-unicast", "rx-bytes")]

    # The driver fetches them only every few seconds.
    bench.wait(lambda: shown() == counted(), "the driver to fetch the statistics")
    before = shown()
    bench.vm.run(f"ping -c 7 -i 0.05 -s 958 {FIRST.peer_address}")
    expected = [old + more for old, more in zip(before, [7, 7000, 7, 7000], strict=True)]
    bench.wait(lambda: all(map(int.__ge__, shown(), expected)), "the pings to be counted")
    assert shown() == expected


def test_coalescing_and_moderation(bench):
    def moderation():
        queues = bench.vm.state()["queues"]
        return {(q["moderation-usec"], q["moderation-count"]) for q in queues if q["kind"] == "cq"}

    with bench.traffic():
        bench.vm.run(f"ethtool -C {FIRST} adaptive-rx off adaptive-tx off")
        bench.vm.run(f"ethtool -C {FIRST} rx-usecs 300 rx-frames 20 tx-usecs 200 tx-frames 10")
        assert {(300, 20), (200, 10)} <= moderation()
        bench.await_traffic()
        bench.copy_file()
        bench.vm.run(f"ethtool -C {FIRST} adaptive-rx on adaptive-tx on")
        bench.await_traffic()


def carrier_becomes(bench, value):
    bench.wait_for(f"grep -x {value} /sys/class/net/{FIRST}/carrier")


def test_set_link(bench):
    with bench.traffic():
        for up in (False, True):
            bench.vm.qmp("set_link", {"name": "mana0", "up": up})
            carrier_becomes(bench, int(up))
        bench.await_traffic()


def test_link_speed(bench):
    assert bench.setting("", "Speed") == "200000Mb/s"


def inject(bench, **fault):
    bench.vm.qmp("qom-set", {"path": "mana0", "property": "faults", "value": [fault]})


def test_link_events(bench):
    for action, carrier in (("link-down", 0), ("link-up", 1)):
        inject(bench, action=action)
        carrier_becomes(bench, carrier)
    bench.ping()


def test_throttle_event(bench):
    """Only a driver that counts these has offered to handle them, and no other may be sent one."""
    counted = bench.per_queue("eq_N_throttle_events")
    assert not any(counted)
    with bench.traffic():
        inject(bench, action="throttle")
        bench.wait(lambda: bench.vm.state()["faults"][0]["fired"], "the fault")
        bench.await_traffic()
    assert ("fault-skipped" in bench.vm.files.report(0).read_text()) == (not counted)
    assert bench.per_queue("eq_N_throttle_events") == [1] * len(counted)


def test_rdma_service_events(bench):
    listed = "ls /sys/bus/auxiliary/devices | grep mana.rdma"
    bench.vm.run(listed)
    inject(bench, action="rdma-suspend")
    bench.wait_for(f"! {listed}")
    inject(bench, action="rdma-resume")
    bench.wait_for(listed)


@full
@pytest.mark.parametrize("action", ["reset-request", "fpga-reconfig"])
def test_servicing(bench, action):
    """The driver sits out ten seconds for each."""

    def probes():
        return bench.vm.state()["commands"]["QUERY_DEV_CONFIG"]["count"]

    with bench.traffic():
        before = probes()
        inject(bench, action=action)
        bench.wait(lambda: probes() not in (0, before), "the driver to start again")
        bench.connect()
        bench.await_traffic()
    # After asking for a reset, the device answers no command until it has had one.
    bench.check_health(*["Failed to fence RQ"] * (action == "reset-request"))
    bench.copy_file()
    lifecycle.rebind(bench)


@pytest.mark.parametrize(("mode", "device"), [("pf", "00b9"), ("pf2", "00c1")])
def test_physical_function(bench, mode, device):
    lifecycle.replug(bench, properties={"mode": mode})
    assert bench.vm.run(f"lspci -n -d 1414:{device}")
    assert bench.port_state()["hw-port"]
    assert bench.port_state()["filter"]
    bench.copy_file()
    with bench.traffic():
        bench.vm.run(f"ip link set {FIRST} down")
        assert not bench.port_state()["filter"]
        bench.connect()
        lifecycle.rebind(bench)


@full
def test_a4_a8_one_port_becomes_eight():
    machine = benches.machine(GUESTS[NEW].get(), benches.hubs(8), {"queues": "64"})
    with started(machine, "eight-ports") as bench:
        lifecycle.replug(bench, ports=1)
        assert bench.vm.run("cd /sys/class/net; echo eth*") == "eth0"
        lifecycle.replug(bench, ports=8)
        for port in bench.ports:
            assert bench.vm.run(f"cat /sys/class/net/{port}/address") == port.mac
            bench.copy_file(port, 256 << 10)
        modules.unload(bench.vm)
