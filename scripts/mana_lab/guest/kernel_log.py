# SPDX-License-Identifier: GPL-2.0-or-later
"""What the kernel's log says of the driver: complaints, and splats with all their lines."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..vm.endings import END_OF_SPLAT
from ..vm.evidence import Record

# A loaded host makes an emulated guest warn of its clocks, so not every warning counts.
_SPLAT = re.compile(
    r"(\w+: )?(WARNING|BUG|Oops|UBSAN|KASAN|DMA-API|ODEBUG|refcount_t)\b[: ]|kernel BUG"
    r"|Internal error|Unable to handle|general protection fault|usercopy: |memcpy: detected"
    r"|INFO: (task .* blocked|trying to register)|list_(add|del) |slab |RTNL: assertion"
    r"|unregister_netdevice: waiting|page_pool_release_retry|ref_tracker: |.*NETDEV WATCHDOG"
    r"|(resource: )?Trying to free nonexistent"
)
_TRACE = re.compile(r"Call [Tt]race")
_OF_A_DEVICE = re.compile(r"[\w-]+ [\da-f]{4}:[\da-f]{2}:|infiniband \w+: ")
# Registers, dumps of memory and rules across the page
_CLUTTER = re.compile(
    r"\s*$|x\d+ ?: |sp : |pstate: |(R[A-Z\d]{2}|[CF]S|CR2|DR\d|PKRU|Code): |Modules linked in"
    r"|Hardware name|Tainted: |[ >][\da-f]{16}: |[-= ^]+$|-+\[ cut here| *</?[A-Z]+>$| \? "
    r"|irq event stamp: |(hard|soft)irqs last "
)
_DRIVER = re.compile(r"(?i)(?<![a-z])(mana|gdma|hwc)(?![a-z])")
_IN_DRIVER = re.compile(r"\bmana_[\w.]+\+0x|(microsoft|hw)/mana/")
_ITS_DEVICES = re.compile(r"(?i:infiniband)|\bib_core\b|\beth\d")
_EXPECTED = re.compile(
    r"loading out-of-tree module taints kernel"
    # The RDMA core says this of 6.12's driver, which never asks the device for the link's speed.
    r"|speed is unknown, defaulting to"
)
_LONGEST_PAUSE_MICROSECONDS = 2_000_000  # between the lines of one splat


@dataclass
class Entry:
    is_splat: bool
    first: Record
    body: list[Record] = field(default_factory=list)

    @property
    def lines(self) -> list[str]:
        return [str(self.first), *(each.text for each in self.body if not is_clutter(each.text))]

    @property
    def is_about_the_driver(self) -> bool:
        """While the kernel boots, only a driver that is built in can be the cause."""
        sign, records = _IN_DRIVER if self.is_splat else _DRIVER, [self.first, *self.body]
        is_others = self.first.is_from_boot and not any(sign.search(x.text) for x in records)
        return not (is_others or _EXPECTED.search(self.first.text))

    def goes_on_with(self, record: Record) -> bool:
        pause = record.microseconds - [self.first, *self.body][-1].microseconds
        if pause > _LONGEST_PAUSE_MICROSECONDS:
            return False
        if _SPLAT.match(record.text):
            # A checker says what is wrong, and then has the kernel warn of that.
            return not self.body and record.text.startswith("WARNING:") and self._is_preamble
        return not _OF_A_DEVICE.match(record.text)

    @property
    def _is_preamble(self) -> bool:
        return bool(re.match(r"DMA-API|ODEBUG|refcount_t|memcpy|list_|RTNL", self.first.text))


def is_clutter(line: str) -> bool:
    return bool(_CLUTTER.match(line)) and not line.startswith("RIP: 0010")


def entries(log: Iterable[Record]) -> list[Entry]:
    found: list[Entry] = []
    splat: Entry | None = None
    for record in log:
        if END_OF_SPLAT.match(record.text):
            splat = None
        elif splat and splat.goes_on_with(record):
            splat.body.append(record)
        elif _SPLAT.match(record.text) or _TRACE.match(record.text):
            found.append(splat := Entry(True, record))
        elif _DRIVER.search(record.text) or _ITS_DEVICES.search(record.text):
            found.append(Entry(False, record))
    return [each for each in found if each.is_about_the_driver]
