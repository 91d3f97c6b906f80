# SPDX-License-Identifier: GPL-2.0-or-later
"""When two findings are the same one."""

import math
import re

from ..base.console import abridged
from ..guest.health import Finding

_TIME = re.compile(r"\[ *(\d+\.\d+)\] ")
_INLINED = re.compile(r"[\w.]+(\+0x\w+/0x\w+ .*, in (\w+)\(\) at [^,]*\))$")
_CHANGING = re.compile(r", CPU#\d+: .*| \(.*\)|\+0x\w+/0x\w+|\b(0x)?[\da-f]*\d[\da-f]*\b|\beth\d")


def first_line(finding: Finding) -> str:
    return _TIME.sub("", finding.text.partition("\n")[0])


def time_of(finding: Finding) -> float:
    """By the kernel's clock. What is not from its log counts as the last."""
    found = _TIME.search(finding.text.partition("\n")[0])
    return float(found[1]) if found else math.inf


def sentence(finding: Finding) -> str:
    return abridged(": ".join(filter(None, [finding.step, first_line(finding)])), 300)


def wording(finding: Finding) -> str:
    """What stays the same when lines move or code is inlined, and whichever task has met it."""
    return _CHANGING.sub("", _INLINED.sub(r"\2\1", first_line(finding)))


def fingerprint(finding: Finding) -> str:
    return finding.bug or finding.rule or wording(finding)
