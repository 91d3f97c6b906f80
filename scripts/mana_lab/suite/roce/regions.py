# SPDX-License-Identifier: GPL-2.0-or-later
"""Data through every kind of memory region, and every page size that a guest can send."""

from collections import defaultdict

from ...guest import health
from ...guest.guest import GIGANTIC_PAGES, awaiting
from .. import rdma
from .node import Node

SPECIAL_KINDS = ("gigantic", "zero-based", "dma-buf", "device-memory")

_MR_TYPES = {"zero-based": "zero-based", "device-memory": "device"}


def _kinds(node: Node) -> list[str]:
    has_udmabuf = node.vm.try_run("test -c /dev/udmabuf").status == 0
    possible = node.abilities - (set() if has_udmabuf else {"dma-buf"})
    if node.vm.try_run(f"grep -x 1 {GIGANTIC_PAGES}/free_hugepages").status:
        possible -= {"gigantic"}
    return ["scattered", "spliced", "huge", *(kind for kind in SPECIAL_KINDS if kind in possible)]


def move_patterns(node: Node) -> dict[str, set[int]]:
    """Return the page sizes that the device holds for the MRs that carried data, by kind."""
    vm, kinds = node.vm, _kinds(node)
    live = health.live_objects(vm)
    rdma.reserve_huge_pages(vm, 3)
    program = f"verbs-patterns -k {node.device} {node.gids[4]} {' '.join(kinds)}"
    *lines, keeper = node.run(program).splitlines()
    state = vm.state()
    vm.run(f"kill {keeper}; {awaiting(keeper)}")
    vm.expect(health.live_objects(vm) == live, "the device holds objects of an ended program")

    mrs = {mr["key"]: mr for mr in state["mrs"]}
    sizes = {region["id"]: 4096 << region["page-type"] for region in state["regions"]}
    reached: dict[str, set[int]] = defaultdict(set)
    for kind, key in map(str.split, lines):
        mr = mrs[int(key)]
        vm.expect(mr["type"] == _MR_TYPES.get(kind, "virtual"), f"a {kind} region made {mr}")
        reached[kind] |= {sizes[mr["region"]]} if "region" in mr else set()
    vm.expect(list(reached) == kinds, f"of {kinds}, only {list(reached)} carried data")
    return reached
