# SPDX-License-Identifier: GPL-2.0-or-later
"""RDMA moves data: between unlike machines, and to and from Linux's soft-RoCE."""

import dataclasses
import re

import pytest

from mana_lab.guest import health, modules
from mana_lab.images import guests
from mana_lab.images.rdma_core import releases
from mana_lab.suite import ethernet
from mana_lab.suite.roce import capture, machines, regions, tools, traffic
from mana_lab.suite.roce.node import Pair, on_mana, on_soft_roce
from mana_lab.vm.booting import boot
from mana_lab.vm.machine import Adapter, Machine

# RC's SEND, WRITE and READ in every position, with their answers; then UD's SEND, for rdma_cm
RC_OPCODES = set(range(18))
UD_SEND = 100

# How the drivers log the answer that tells them that there is no RDMA
REFUSAL = re.compile(r"hw_channel req: 0xffffffff|Failed to query \w+ caps|probe with driver")

# Debian's cloud kernels have neither rdma_rxe nor udmabuf.
GENERIC_GUEST = "latest-arm64-16k"


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def pairs(server, client):
    """Each release of rdma-core at both ends, over each IP version that both have."""
    server_releases, client_releases = (
        releases(node.vm.machine.kernel.arch) for node in (server, client)
    )
    return [
        Pair(server.using(ours), client.using(theirs), version)
        for ours, theirs in zip(server_releases, client_releases, strict=True)
        for version in server.addresses.keys() & client.addresses.keys()
    ]


def exercise(server, client):
    for pair in pairs(server, client):
        tools.run_all(pair, thorough=pair.ip_version == 4)
        traffic.exchange_all(pair)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "qemu_args"),
    [
        ("latest-x86_64", ["-device", "intel-iommu"]),
        ("6.12-arm64-64k", ["-machine", "iommu=smmuv3"]),
    ],
    ids=["vt-d", "smmu"],
)
def test_an_iommu_joins_scattered_pages(name, qemu_args):
    machine = dataclasses.replace(
        machines.with_tools(name), qemu_args=qemu_args, kernel_args=["intel_iommu=on"]
    )
    with boot(machine, f"roce-iommu-{name}") as vm:
        node = on_mana(vm)
        assert vm.run("cat /sys/bus/pci/drivers/mana/*/iommu_group/type").startswith("DMA")
        assert max(regions.move_patterns(node)["scattered"]) > machine.kernel.page_kib << 10
        traffic.exchange_all(Pair(node, node))
        tools.run_variants(Pair(node, node))
        health.check(vm)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("latest-x86_64", GENERIC_GUEST),
        full("latest-x86_64", "6.12-arm64-64k"),
        full("6.18-x86_64", "latest-x86_64"),
        full("6.12-x86_64", "6.18-x86_64"),
    ],
)
def test_between_machines(first, second):
    both = map(machines.with_tools, (first, second))
    with machines.boot_two(*both, f"roce-{first}-{second}") as vms:
        server, client = on_mana(vms[0], 1), on_mana(vms[1], 2)
        exercise(server, client)
        for wire in traffic.BAD_WIRES:
            traffic.survive(Pair(server, client), wire, "-t 14 -r 6")
        for vm in vms:
            health.check(vm)
        can_tell = "error-completions" in client.abilities
        writer, target = (client, server) if can_tell else (server, client)
        tools.cut_link(Pair(target, writer))


@pytest.mark.full
def test_against_soft_roce():
    theirs = dataclasses.replace(machines.with_tools(GENERIC_GUEST), adapters=())
    with machines.boot_two(machines.with_tools("latest-x86_64"), theirs, "roce-rxe") as (vm, peer):
        mana, rxe = on_mana(vm, 1), on_soft_roce(peer, 2)
        with machines.capturing(vm) as frames:
            for pair in (Pair(mana, rxe, 4), Pair(rxe, mana, 6)):
                tools.run_all(pair, thorough=True)
                traffic.exchange_all(pair)
        traffic.survive(Pair(mana, rxe), traffic.BAD_WIRES[-1], "-t 14 -r 6")
        health.check(vm)
    assert not capture.flawed_frames(frames)
    for number in (1, 2):
        assert capture.opcodes_sent(frames, machines.mac_address(number)) >= RC_OPCODES | {UD_SEND}


@pytest.mark.full
@pytest.mark.parametrize("name", ["6.12-x86_64", "6.18-x86_64", "latest-x86_64"])
def test_without_rdma_the_drivers_still_load(name):
    machine = Machine(guests.named(name).get(), [Adapter(properties={"rdma": "off"})])
    with boot(machine, f"no-rdma-{name}") as vm:
        interface = modules.load_ethernet(vm)
        vm.run("modprobe ib_uverbs; modprobe mana_ib")
        devices = vm.run("ls /sys/class/infiniband").split()
        assert devices == ([] if name == "6.12-x86_64" else ["manae_0"])
        ethernet.get_lease(vm, interface)
        modules.unload(vm)
        assert not [each for each in vm.violations() if each.severity == "error"]
        warnings = [each.text for each in health.problems(vm)]
        assert [line for line in warnings if REFUSAL.search(line)] == warnings != []
