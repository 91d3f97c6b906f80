# SPDX-License-Identifier: GPL-2.0-or-later
"""The odd values of a reply, an event or a completion, from the device's table of fields."""

from collections.abc import Mapping, Sequence
from typing import Any

from .cases import (
    OF_A_REPLY,
    OF_AN_EVENT,
    OF_RDMA,
    REGISTERS,
    Case,
    event_target,
    has_fields,
    is_command,
)

HOSTILE = "which only a hostile host would send"
OF_THE_HEADER = "header."
_OF_THE_TRAILER = "trailer."

Layouts = Sequence[Mapping[str, Any]]
_Field = Mapping[str, Any]

# A failed command has the first, and the second says only whether an entry is there.
_LEFT_ALONE = (OF_THE_HEADER + "status", _OF_THE_TRAILER + "owner")
_UNKNOWN = -1  # as a true value
_OF_A_REGISTER = ("value=0xffffffffffffffff", "value=0")
_CQES = {
    "RX": "rx-completion",
    "TX": "tx-completion",
    "HWC": OF_A_REPLY,
    # Of RDMA's, only a process reads the others.
    "DATAGRAM_SENT": OF_RDMA,
    "DATAGRAM_RECEIVED": OF_RDMA,
}


def _target(layout: Mapping[str, Any]) -> str:
    if layout["kind"] == "event":
        return event_target(layout["name"])
    if layout["kind"] == "cqe":
        return _CQES.get(layout["name"], "")
    return str(layout["name"]) if layout["kind"] == "reply" else ""


def targets(layouts: Layouts) -> list[str]:
    """All that have values to spoil"""
    return [*filter(None, map(_target, layouts)), *REGISTERS]


def _fields(layouts: Layouts, target: str) -> dict[str, _Field]:
    trailer = "EQE_TRAILER" if target.startswith(OF_AN_EVENT) else "CQE_TRAILER"
    prefix, common = (
        (OF_THE_HEADER, "REPLY_HEADER") if is_command(target) else (_OF_THE_TRAILER, trailer)
    )
    own = {x["name"]: x for each in layouts if _target(each) == target for x in each["fields"]}
    shared = (x for each in layouts if each["name"] == common for x in each["fields"])
    return own | {prefix + field["name"]: field for field in shared}


def edges(field: _Field) -> list[int]:
    """Those that tell the most come first: a table's size, all ones and zero. Then each limit."""
    ones = (1 << field["width"]) - 1
    low, high = field.get("min", 0), field.get("max", ones)
    values = [field.get("below", ones), ones, 0, high + 1, high, low - 1, low]
    return [x for x in dict.fromkeys(values) if 0 <= x <= ones]


def _ranked(fields: Mapping[str, _Field], sent: Mapping[str, object]) -> tuple[str, ...]:
    """Each field's first edge, then its second, and so on. An array has its first element's."""
    firsts = {
        x: (*value, None)[0] if isinstance(value, list) else value for x, value in sent.items()
    }
    ranked = sorted(
        (name.startswith(OF_THE_HEADER), rank, name, value)
        for name, true in firsts.items()
        if name in fields and name not in _LEFT_ALONE and isinstance(true, int)
        for rank, value in enumerate(edges(fields[name]))
        if value != true
    )
    return tuple(f"{name}={hex(x) if x >> 16 else x}" for _, _, name, x in ranked)


def oddities(layouts: Layouts, target: str, message: Mapping[str, Any]) -> tuple[str, ...]:
    """For a reply or an event of the command log"""
    header = {OF_THE_HEADER + name: value for name, value in message.get("header", {}).items()}
    fields = _fields(layouts, target)
    trailer = {name: _UNKNOWN for name in fields if name.startswith(_OF_THE_TRAILER)}
    return _ranked(fields, message["fields"] | header | trailer)


def oddities_of_unseen(layouts: Layouts, target: str) -> tuple[str, ...]:
    """For what the log leaves out, so that its true values are not known"""
    if target in REGISTERS:
        return _OF_A_REGISTER
    fields = _fields(layouts, target) if has_fields(target) else {}
    return _ranked(fields, dict.fromkeys(fields, _UNKNOWN))


def is_hostile(layouts: Layouts, case: Case) -> bool:
    """An id or a handle has no range, and real firmware sends the one that it uses."""
    if "=" not in case.how:
        return False
    name, value = case.assignment
    if not is_command(case.target):
        return name != "type"  # any new type of completion may come with new firmware
    field = _fields(layouts, case.target).get(name, {})
    return "min" not in field or not field["min"] <= value <= field["max"]
