# SPDX-License-Identifier: GPL-2.0-or-later
"""RC and UC with the newest rdma-core, or the user's: tools, bad wires, errors, two machines."""

import dataclasses
import tempfile
from pathlib import Path

from ...guest import health
from ...guest.guest import Guest
from ...images import rdma_core
from ...vm.booting import boot
from ...vm.machine import Adapter, escape
from .. import needs, rigs
from ..definition import Family, Tier
from ..net import Net, cabled
from ..roce import failures, regions, tools, traffic
from ..roce.node import Node, Pair, on_address, on_mana

TESTS = Family(rigs.ROCE, Tier.FULL, needs.RC)

_LOOK = "mana_ib_create_qp(), mana_ib_modify_qp() and the provider"
_UP_TO_2M = {4096 << page_type for page_type in range(10)}
_LARGE = {4 << 20, 1 << 30}


def _release(guest: Guest) -> rdma_core.RdmaCore | None:
    is_debians = needs.DEBIANS_RDMA_CORE.is_met(guest)
    return rdma_core.releases(guest.kernel.arch)[-1] if is_debians else None


def _node(guest: Guest, address: str) -> Node:
    guest.vm.try_run("modprobe rdma_ucm")
    return on_address(guest.vm, guest.verbs_devices()[0], address, _release(guest))


def _loopback(guest: Guest, net: Net) -> Pair:
    node = _node(guest, net.first.address)
    return Pair(node, node)


@TESTS.test("roce.messages", look=_LOOK)
@cabled
def messages(guest: Guest, net: Net) -> None:
    """Messages of every kind and length arrive byte for byte."""
    traffic.exchange_all(pair := _loopback(guest, net))
    traffic.exchange_longest(pair)


@TESTS.test("roce.tools", needs.DEBIANS_RDMA_CORE, look=_LOOK)
@cabled
def programs(guest: Guest, net: Net) -> None:
    """The example programs of rdma-core work, and so does perftest."""
    tools.run_all(pair := _loopback(guest, net), thorough=True)
    tools.run_variants(pair)


@TESTS.test("roce.regions", *needs.PAGES, look="mana_ib_create_dma_region() and mr.c")
@cabled
def every_region(guest: Guest, net: Net) -> None:
    """Data passes through every kind of MR, and the driver uses every page size that it can."""
    node = _node(guest, net.first.address)
    # The user's own rdma-core may be too old for some.
    for kind in regions.SPECIAL_KINDS if node.rdma_core else ():
        guest.has(f"{kind} MRs", kind in node.abilities)
    reached = regions.move_patterns(node)
    # Two huge pages that happen to be neighbours add a larger size.
    guest.compare("the page sizes that huge pages did not get", _UP_TO_2M - reached["huge"], set())
    guest.compare("a spliced region's page size", reached["spliced"], {guest.kernel.page_kib << 10})
    guest.compare("a gigantic page's sizes", reached.get("gigantic", _LARGE), _LARGE)


@TESTS.test("roce.bad-wire", look="mana_ib_gd_modify_qp()", injects=True)
@cabled
def bad_wire(guest: Guest, net: Net) -> None:
    """RC recovers from frames that are lost, reordered and repeated."""
    pair = _loopback(guest, net)
    for wire in traffic.BAD_WIRES:
        traffic.survive(pair, wire, "-t 10")


@TESTS.test("roce.errors", look="the rights in mr.c, and mana_ib_event_handler()", injects=True)
@cabled
def errors(guest: Guest, net: Net) -> None:
    """A transfer with a bad key, range or right fails as the verbs say, and changes no byte."""
    with guest.step("with each flaw", failures.RULES):
        failures.provoke_all(_node(guest, net.first.address))


@TESTS.test("roce.two-machines", look=_LOOK)
@cabled
def two_machines(guest: Guest, net: Net) -> None:
    """A second machine with the same driver joins the wire, and the two exchange messages."""
    vm, port = guest.vm, net.first
    vm.run(f"ip address add 192.0.2.1/24 dev {port}")
    # The path of a Unix socket has to be short, which one in the output directory may not be.
    with tempfile.TemporaryDirectory() as directory:
        wire = f"stream,addr.type=unix,addr.path={escape(Path(directory, 'wire'))}"
        place = {"type": "unix", "path": str(Path(directory, "wire"))}
        vm.qmp("netdev_add", {"type": "stream", "id": "wire", "server": True, "addr": place})
        hub = {"type": "hubport", "id": "plug", "hubid": rigs.FIRST_HUB, "netdev": "wire"}
        vm.qmp("netdev_add", hub)
        adapter = Adapter([f"{wire},server=off"], {"mac": "02:00:00:00:03:00"})
        other = dataclasses.replace(
            vm.machine, adapters=[adapter], qemu_args=(), logs_blocks=False, may_resume=False
        )
        logs = vm.files.directory.with_name(f"{vm.files.directory.stem}-second.logs")
        with boot(other, logs) as second:
            pair = Pair(_node(guest, "192.0.2.1"), on_mana(second, 2).using(_release(guest)))
            traffic.exchange_all(pair)
            if _release(guest):
                tools.run_all(pair, thorough=False)
            for finding in health.problems(second):
                guest.note(f"on the second machine, {finding.text}")
        for name in ("plug", "wire"):
            vm.qmp("netdev_del", {"id": name})
    vm.run(f"ip address delete 192.0.2.1/24 dev {port}")
