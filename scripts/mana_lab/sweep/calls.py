# SPDX-License-Identifier: GPL-2.0-or-later
"""The places where a driver calls on the kernel for what can fail, or can let a race in."""

import errno
import functools
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from ..base.arch import ARM64, Arch
from ..images.kernel.lines import Binary

# Where a driver waits for the device, which has answered a command when that call returns
WAITING = "wait_for_completion_timeout"


@dataclass(frozen=True)
class Failure:
    result: int
    clears_argument: bool = False  # the pointer to which the first one points


_KINDS = {
    "null": Failure(0),
    "null-to-argument": Failure(0, clears_argument=True),
    "error": Failure(-errno.ENOMEM),
    "all-ones": Failure(-1),
    "no-vector": Failure(-errno.ENOMEM % (1 << 32)),
}


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.split()))


_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
_FAILURES = {_any_of(patterns): _KINDS[kind] for kind, patterns in _TABLE["failures"].items()}
_HANDOVERS = _any_of(_TABLE["handovers"])
_SECTION = re.compile(r"RELOCATION RECORDS FOR \[(\S+)\]")
_CALL = re.compile(r"([\da-f]+) R_(?:AARCH64_(?:CALL|JUMP)26|X86_64_PLT32) +(\w+)")


@dataclass(frozen=True)
class Call:
    section: str
    address: int
    callee: str


def failure_of(callee: str) -> Failure | None:
    return next((value for names, value in _FAILURES.items() if names.fullmatch(callee)), None)


def is_handover(callee: str) -> bool:
    return bool(_HANDOVERS.fullmatch(callee))


def is_known(callee: str) -> bool:
    return is_handover(callee) or failure_of(callee) is not None


def length(arch: Arch) -> int:
    """Of the instruction"""
    return 4 if arch == ARM64 else 5


@functools.cache
def calls_in(binary: Binary) -> list[Call]:
    calls, section = [], ""
    for line in binary.tool("objdump", "--reloc").splitlines():
        if found := _SECTION.match(line):
            section = found[1]
        elif found := _CALL.match(line):
            callee = found[2].removesuffix("_noprof")
            # What is filled in is the instruction's last four bytes.
            address = int(found[1], 16) + 4 - length(binary.arch)
            if callee == WAITING or is_known(callee):
                calls.append(Call(section, address, callee))
    return calls
