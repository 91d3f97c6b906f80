# SPDX-License-Identifier: GPL-2.0-or-later
"""Live migration and snapshots, during checked TCP and RC traffic between two adapters.

Both are in one guest, so their cable moves with them and no frame has an excuse to get lost. One
is on a slow cycle model, which keeps frames, completions and interrupts in flight at any moment.
"""

import contextlib

import pytest

from mana_lab.guest import health
from mana_lab.guest.polling import wait
from mana_lab.images import guests
from mana_lab.suite.rdma import gid_index
from mana_lab.vm import migration
from mana_lab.vm.booting import boot
from mana_lab.vm.machine import Adapter, Machine

SLOW = {"timing": "on", "link-mbps": "100", "pcie-latency-ns": "100000", "jitter-cycles": "5000"}
ADDRESSES = ("192.0.2.1", "192.0.2.2")
STOP = "/tmp/stop"
SIGNS_OF_LOSS = ("out-of-sequence", "implicit-naks", "sequence-naks-received")


def connect(vm):
    """Return the verbs device and the GID's index at each end."""
    vm.run("sysctl -qw net.ipv4.conf.all.accept_local=1 net.ipv4.conf.all.arp_ignore=1")
    vm.run("modprobe -a mana ib_uverbs mana_ib")
    ends = []
    for index, address in enumerate(ADDRESSES):
        vm.run(f"ip link set eth{index} up; ip address add {address}/24 dev eth{index}")
        device = vm.run(f"ls /sys/class/net/eth{index}/device/infiniband | grep ^mana_")
        ends += [device, str(gid_index(vm, device, address))]
    return " ".join(ends)


def progress(vm):
    states = [vm.state(index) for index in range(2)]
    tcp = [state["ports"][0]["counters"]["rx-unicast"] for state in states]
    return tcp + [state["rdma-counters"]["rx-packets"] for state in states]


def await_traffic(vm):
    goals = [count + 200 for count in progress(vm)]

    def has_moved():
        ended = vm.try_run("grep -s '' /tmp/*.status /tmp/*.log").output
        assert ".status:" not in ended, ended
        return all(map(int.__ge__, progress(vm), goals))

    wait(vm, has_moved, "TCP and RC traffic in both directions")


@contextlib.contextmanager
def under_traffic(guest, name):
    adapters = [Adapter(["hubport,hubid=0"], each) for each in (SLOW, {})]
    with boot(
        Machine(guests.named(guest).get(), adapters, memory_mib=512), f"{name}-{guest}"
    ) as vm:
        # New QPs every few rounds, so that commands and registrations are interrupted too
        jobs = {
            "rc": f"until [ -e {STOP} ]; do rc-pair 12 {connect(vm)}; done",
            "tcp": f"tcp-stream eth0 eth1 {ADDRESSES[1]} {STOP}",
        }
        objects = [health.live_objects(vm)]
        for job, command in jobs.items():
            vm.run(f"(set +e; sh -ec '{command}'; echo $? >/tmp/{job}.status) &>/tmp/{job}.log &")
        await_traffic(vm)
        yield vm

        vm.run(f"touch {STOP}")
        for job in jobs:
            vm.run(f"until [ -s /tmp/{job}.status ]; do sleep 0.1; done")
            assert "intact" in vm.run(f"cat /tmp/{job}.log; exit $(cat /tmp/{job}.status)")
        assert [health.live_objects(vm)] == objects
        vm.run("rmmod mana_ib mana")
        health.check(vm)
        expect_no_loss(vm.state(0), vm.state(1))


def expect_no_loss(*states):
    """TCP and RC would both hide a lost frame, by sending it again."""
    for here, there in (states, states[::-1]):
        assert {name: here["rdma-counters"][name] for name in SIGNS_OF_LOSS} == dict.fromkeys(
            SIGNS_OF_LOSS, 0
        )
        assert here["rdma-counters"]["tx-packets"] == there["rdma-counters"]["rx-packets"]
        sent, received = here["ports"][0]["sent"], there["ports"][0]["received"]
        assert (sent["frames"], sent["bytes"]) == (received["frames"], received["bytes"])


@pytest.mark.parametrize(
    ("name", "migrations", "snapshots"),
    [
        ("latest-arm64-16k", 2, 1),
        pytest.param("6.12-arm64-64k", 20, 3, marks=pytest.mark.full),
        pytest.param("latest-x86_64", 2, 1, marks=pytest.mark.full),
    ],
)
def test_nothing_is_lost(name, migrations, snapshots, tmp_path):
    with under_traffic(name, "migration") as vm:
        pids = {vm.pid}
        for _ in range(migrations):
            migration.migrate(vm)
            pids.add(vm.pid)
            await_traffic(vm)
        assert len(pids) == migrations + 1

        migration.add_snapshot_store(vm, tmp_path / "snapshots.qcow2")
        for _ in range(snapshots):
            vm.qmp("stop")
            saved = [vm.state(0), vm.state(1)]
            migration.save(vm, "traffic")
            vm.qmp("cont")
            await_traffic(vm)
            vm.qmp("stop")
            migration.load(vm, "traffic")
            assert [vm.state(0), vm.state(1)] == saved
            vm.qmp("cont")
            await_traffic(vm)
        (tmp_path / "snapshots.qcow2").unlink()
