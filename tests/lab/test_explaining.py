# SPDX-License-Identifier: GPL-2.0-or-later
"""What "explain" and "inspect" know of the device."""

import re
import struct
import tomllib

import pytest

from mana_lab.device import requests, rules, state
from mana_lab.errors import DriverError

MR = {"id": 5, "key": 0x503, "type": "virtual", "pd": 2, "rights": 3, "region": 7}
STATE = {
    "mrs": [{**MR, "address": 0x7000FFF0, "length": 0x20}],
    "regions": [
        {"id": 7, "page-type": 4, "page-count": 2, "offset": 0xFFF0, "pages": [0x90000, 0x30000]}
    ],
}


def test_every_rule_is_explained_and_no_other():
    known = rules.load()
    assert len(known) == rules.SOURCE.read_text().count("[MANA_RULE_")
    assert list(known) == list(tomllib.loads(rules.NOTES.read_text()))
    assert all(rule.invariant and rule.evidence and rule.look for rule in known.values())


def test_requests_are_decoded():
    sources = "".join(path.read_text() for path in rules.SOURCE.parent.glob("cmd_*.c"))
    assert set(requests.LAYOUTS) <= set(re.findall(r"MANA_COMMAND\((\w+)", sources))
    body = struct.pack("<IIQ", 2, 99, 0xAB)
    assert requests.decode("DESTROY_WQ_OBJ", body) == "type=2 handle=0xab"


@pytest.mark.parametrize(("address", "bus"), [(0x7000FFFF, 0x9FFFF), (0x70010000, 0x30000)])
def test_the_walk_crosses_pages(address, bus):
    assert list(state.walk(STATE, 0x503, address))[-1] == f"Bus address {bus:#x}"


@pytest.mark.parametrize(
    ("key", "address", "rule"),
    [
        (0x504, 0x7000FFF0, "key-unknown"),
        (0x503, 0x7000FFEF, "key-range"),
        (0x503, 0x70010010, "key-range"),
    ],
)
def test_the_walk_stops_where_the_device_would(key, address, rule):
    with pytest.raises(DriverError, match=rule):
        list(state.walk(STATE, key, address))
