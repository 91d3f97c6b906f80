# SPDX-License-Identifier: GPL-2.0-or-later
"""What the device sees of a driver under one fixed load."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ..base.console import size_name
from ..guest.guest import Guest
from ..suite import net, rigs
from ..suite.definition import Definition
from ..suite.families.lifecycle import verbs_device
from .names import BEHAVIOUR

Facts = dict[str, Any]

_RIG = dataclasses.replace(
    rigs.FAILING,
    name=BEHAVIOUR,
    peers=1,
    has_gateways=True,  # which answer at once, however busy the host is
    takes_netvsc=True,
    properties=(("timing", "on"),),
)
_PINGS = 32
_TOLERANCE = 0.1  # of a count
# Where a command's fields say how large or of what kind its object is
_TELLING = re.compile(r".*(size|page-type|flags|entries|throttle|rights|depth|coalesc\w+)")
_STAGES = ("fetch", "walk", "segment", "receive", "completion")


def _counts(guest: Guest) -> dict[str, int]:
    state = guest.vm.state()
    rings = [each for each in state["queues"] if each["function"] == "ethernet"]
    listing = guest.vm.run("grep mana_q /proc/interrupts || :")
    rows = re.findall(r"^ *\d+:((?: +\d+)+) ", listing, re.MULTILINE)
    return {
        "doorbells": sum(each.get("doorbells", 0) + each.get("arms", 0) for each in rings),
        "interrupts": sum(int(count) for row in rows for count in row.split()),
        "cycles": sum(state["timing"]["stages"][stage]["busy-cycles"] for stage in _STAGES),
    }


def _shown(field: str, value: object) -> str:
    if isinstance(value, list):
        return " ".join(_shown(field, each) for each in value)
    if isinstance(value, int) and field == "page-type" and value < 32:
        return size_name(4096 << value)
    return (
        f"{value:#x}"
        if isinstance(value, int) and field.endswith(("flags", "type"))
        else str(value)
    )


def _sent(guest: Guest) -> Facts:
    values: dict[str, set[str]] = defaultdict(set)
    for request in guest.earlier("request"):
        values[f"{request['name']}: versions"].add(str(request["header"]["version"]))
        for field, value in request.get("fields", {}).items():
            if _TELLING.fullmatch(field):
                values[f"{request['name']}: {field}"].add(_shown(field, value))
    return {
        name: ", ".join(sorted(each, key=lambda x: (len(x), x))) for name, each in values.items()
    }


def definition(facts: Facts) -> Definition:
    """One frame is on its way at a time, so that no count depends on how fast the driver is."""

    def body(guest: Guest) -> None:
        cabling = net.of(guest)
        # Or the boot's random hash would decide whether a send and its answer share a queue.
        guest.vm.try_run(f"ethtool -L {cabling.first} combined 1")
        cabling.ping()
        before = _counts(guest)
        for size in (56, 1400):
            guest.vm.try_run(
                f"busybox ping -q -i0.05 -c{_PINGS} -w9 -s{size} {cabling.first.peer_address}"
            )
        for name, count in _counts(guest).items():
            facts[f"{name} for {2 * _PINGS} pings"] = count - before[name]
        if device := verbs_device(guest):
            guest.vm.try_run(f"verbs-regions {device} one-byte one-page; verbs-connect {device}")
        facts.update(_sent(guest))

    return Definition(BEHAVIOUR, body, _RIG)


def _differs(old: object, new: object) -> bool:
    if isinstance(old, int) and isinstance(new, int):
        return abs(old - new) > _TOLERANCE * max(old, new)
    return old != new


def difference(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, tuple[str, str]]:
    names = sorted(x for x in {*before, *after} if _differs(before.get(x), after.get(x)))
    return {x: (str(before.get(x, "none")), str(after.get(x, "none"))) for x in names}
