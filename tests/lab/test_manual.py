# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual names what the device has."""

import re

from mana_lab.paths import CHECKOUT

DEVICE = CHECKOUT / "hw/net/mana"
MANUAL = " ".join((CHECKOUT / "docs/system/devices/mana.rst").read_text().split())


def test_each_rule_is_stated_as_in_the_code():
    source = (DEVICE / "rules.c").read_text()
    rules = re.findall(r'"([\w-]+)", AN?_(ERROR|WARNING),\n((?:\s+".*"\n)+)', source)
    assert len(rules) == source.count("[MANA_RULE_")
    for name, severity, lines in rules:
        invariant = "".join(re.findall(r'"(.*)"', lines))
        assert f"``{name}`` - {severity.lower()} - {invariant}" in MANUAL


def test_each_property_and_fault_action_is_named():
    tables = (DEVICE / "qom.c").read_text() + (DEVICE / "config.c").read_text()
    properties = re.findall(r'^    \{ "([\w-]+)", ', tables, re.MULTILINE)
    actions = re.findall(r'\[MANA_ACTION_\w+\] = "([\w-]+)"', (DEVICE / "fault.c").read_text())
    assert properties
    assert actions
    assert [name for name in properties + actions if f"``{name}``" not in MANUAL] == []
