# SPDX-License-Identifier: GPL-2.0-or-later
"""Verbs that hand memory and doorbells to the device, judged by what the device received."""

import ipaddress
import re
from typing import Any

from ..guest import health
from ..guest.guest import HUGE_PAGES, awaiting
from ..vm.running import Vm

# From Linux 6.18 there is a second device, manae_N, which has no CQs of its own to arm.
ROCE_DEVICE = "mana_"
CONTEXTS = 6

_NO_STATE = re.compile(r"\sstate:.*\(0\)")
_ENOUGH_FOR_NEIGHBOURS = 64
_PAGES_IN_TWO_MESSAGES = 504 + 505


def gid_of(address: str) -> str:
    return address if ":" in address else f"::ffff:{address}"


def gid_index(vm: Vm, device: str, address: str) -> int:
    gid = ipaddress.IPv6Address(gid_of(address)).packed.hex(":", 2)
    return int(vm.run(f"find-gid {device} {gid}"))


def query_devices(vm: Vm, devices: list[str]) -> bool:
    """Return whether they say what state their ports are in, as the first mana_ib did not."""
    listings = {device: vm.run(f"ibv_devinfo -v -d {device}") for device in devices}
    stating = [device for device in devices if not _NO_STATE.search(listings[device])]
    for device in stating:
        vm.expect(
            "PORT_ACTIVE" in listings[device], f"ibv_devinfo shows no active port on {device}"
        )
    return stating == devices


def regions_by_page_type(vm: Vm) -> dict[int, dict[str, Any]]:
    return {row["page-type"]: row for row in vm.state()["regions-by-page-type"]}


def reserve_huge_pages(vm: Vm, count: int) -> None:
    vm.run(f"echo {count} > {HUGE_PAGES}/nr_hugepages")


def exchange_over_rc(vm: Vm, device: str, address: str, *layouts: str) -> None:
    """Checked data, through pages that are laid out in these ways"""
    gid = gid_index(vm, device, address)
    reserve_huge_pages(vm, 3)
    vm.run(f"verbs-patterns {device} {gid} {' '.join(layouts)}")


def register_regions(vm: Vm, device: str) -> None:
    """Which page sizes the driver picks is not judged, as any that fit are legal."""
    reserve_huge_pages(vm, 2)
    live = health.live_objects(vm)
    created = vm.state()["ledger"]["mr"]["created"]
    registered = len(vm.run(f"verbs-regions {device}").splitlines())

    seen = vm.state()["ledger"]["mr"]["created"] - created
    vm.expect(seen == registered, f"{registered} MRs were registered, but the device made {seen}")
    longest = max(row["max-pages"] for row in regions_by_page_type(vm).values())
    vm.expect(longest > _PAGES_IN_TWO_MESSAGES, f"the longest page list had only {longest} pages")
    _expect_released(vm, live)


def register_neighbours(vm: Vm, device: str) -> None:
    reserve_huge_pages(vm, _ENOUGH_FOR_NEIGHBOURS)
    vm.run(f"verbs-neighbours {device} page; verbs-neighbours {device} huge")


def arm_cqs(vm: Vm, device: str = ROCE_DEVICE, contexts: int = CONTEXTS, adapter: int = 0) -> None:
    live, known = health.live_objects(vm, adapter), set(_rdma_cqs(vm, adapter))
    holder = int(vm.run(f"verbs-arm-cqs {device} {contexts} hold"))
    armed = [cq for key, cq in _rdma_cqs(vm, adapter).items() if key not in known and cq["arms"]]
    pages = {cq["doorbell-page"] for cq in armed}
    vm.expect(
        len(armed) == len(pages) == contexts,
        f"{contexts} contexts armed a CQ each, but the device saw {len(armed)} armed, "
        f"through doorbell pages {sorted(pages)}",
    )
    # First the kernel cleans up after a killed process; then a process does so itself.
    vm.run(f"kill {holder}; {awaiting(holder)}")
    vm.run(f"verbs-arm-cqs {device} {contexts}")
    _expect_released(vm, live, adapter)


def _rdma_cqs(vm: Vm, adapter: int) -> dict[int, dict[str, Any]]:
    queues = vm.state(adapter)["queues"]
    return {
        each["id"]: each for each in queues if (each["kind"], each["function"]) == ("cq", "rdma")
    }


def _expect_released(vm: Vm, before: dict[str, int], adapter: int = 0) -> None:
    after = health.live_objects(vm, adapter)
    vm.expect(after == before, f"the device held {before} before the program, and {after} after it")
