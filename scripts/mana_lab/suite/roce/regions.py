# SPDX-License-Identifier: GPL-2.0-or-later
"""Data through every kind of memory region, and every page size that a guest can send."""

from collections import defaultdict

from ...guest import health
from .node import Node, wait_until

_GIGANTIC_PAGES = "/sys/kernel/mm/hugepages/hugepages-1048576kB/free_hugepages"
_MR_TYPES = {"zero-based": "zero-based", "device-memory": "device"}


def _kinds(node: Node) -> list[str]:
    has_udmabuf = node.vm.try_run("test -c /dev/udmabuf").status == 0
    possible = node.abilities - (set() if has_udmabuf else {"dma-buf"})
    possible -= {"gigantic"} if node.vm.try_run(f"grep -x 1 {_GIGANTIC_PAGES}").status else set()
    special = ("gigantic", "zero-based", "dma-buf", "device-memory")
    return ["scattered", "spliced", "huge", *(kind for kind in special if kind in possible)]


def move_patterns(node: Node) -> dict[str, set[int]]:
    """Return the page sizes that the device holds for the MRs that carried data, by kind."""
    vm, kinds = node.vm, _kinds(node)
    live = health.live_objects(vm)
    vm.run("echo 3 > /sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages")
    program = f"verbs-patterns -k {node.device} {node.gids[4]} {' '.join(kinds)}"
    *lines, keeper = node.run(program).splitlines()
    state = vm.state()
    vm.run(f"kill {keeper}")
    wait_until(vm, f"! [ -d /proc/{keeper} ]")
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
