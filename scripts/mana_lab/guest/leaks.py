# SPDX-License-Identifier: GPL-2.0-or-later
"""Memory that the drivers leave behind in the kernel when they are unloaded."""

import re
from collections import Counter
from collections.abc import Mapping

from ..images.kernel.image import Kernel
from ..vm.running import Vm
from . import placement, stacks
from .health import LeakError

_KMEMLEAK = "/sys/kernel/debug/kmemleak"
# It takes an object for lost only if that is five seconds old, and has the checksum that an earlier
# scan took. A scan that is interrupted follows no pointer, and so takes every checksum at little
# cost. What an idle task's stack still has of a pointer would only hide a leak.
_SCAN = f"""
    echo stack=off > {_KMEMLEAK}
    sleep 5.1
    trap : USR1; (while sleep 0.01 && kill -USR1 $$; do :; done) &>/dev/null &
    echo scan > {_KMEMLEAK}; trap '' USR1; kill $!; wait $! 2>/dev/null || :
    echo scan > {_KMEMLEAK}
    [ -z "$(head -n 1 {_KMEMLEAK})" ] || echo scan > {_KMEMLEAK}
    head -n 4000 {_KMEMLEAK}; echo clear > {_KMEMLEAK}
"""
# The drivers' own, and what the kernel hands to them
_THEIRS = r"\bmana_|alloc_skb|\[ib_(core|uverbs)\]"
_MOST_LEAKS = 10


def has_kmemleak(vm: Vm) -> bool:
    """It may be built in, but turned off."""
    return vm.try_run(f"[ -e {_KMEMLEAK} ] && echo scan=off > {_KMEMLEAK}").status == 0


def places(vm: Vm) -> dict[str, int]:
    """Where the drivers' code is, which the kernel forgets when they are unloaded."""
    found = placement.sections(vm, vm.machine.kernel.drivers, ".text")
    return {module: address for module, _, address in found}


def _named(frame: str, kernel: Kernel, bases: Mapping[str, int]) -> str:
    if not re.fullmatch(r"0x[\da-f]+", frame):
        return frame
    for module, base in bases.items():
        binary, offset = stacks.binary_of(kernel, module), int(frame, 16) - base
        for each in binary.functions if binary else ():
            if each.section == ".text" and each.address < offset <= each.address + each.size:
                return f"{each.name}+{offset - each.address:#x}/{each.size:#x} [{module}]"
        if not binary and 0 <= offset < len(kernel.modules[module].data):
            return f".text+{offset:#x} [{module}]"
    return frame


def parse(report: str) -> Counter[tuple[int, tuple[str, ...]]]:
    """How many objects were lost of each size, from each stack."""
    found: Counter[tuple[int, tuple[str, ...]]] = Counter()
    for size, stack in re.findall(
        r"^unreferenced object .*\(size (\d+)\):\n(?:  .*\n)*?  backtrace.*\n((?:    .*\n)*)",
        report + "\n",
        re.MULTILINE,
    ):
        found[int(size), tuple(re.findall(r"^ +(?:\[<\w+>\] )?(.*)", stack, re.MULTILINE))] += 1
    return found


def scan(vm: Vm, bases: Mapping[str, int]) -> list[LeakError]:
    errors, modules = [], (re.escape(f"[{name}]") for name in vm.machine.kernel.drivers)
    theirs = re.compile("|".join([_THEIRS, *modules]))
    for (size, frames), count in parse(vm.run(_SCAN, 5 * vm.machine.seconds)).items():
        stack = [_named(frame, vm.machine.kernel, bases) for frame in frames]
        if maker := next(filter(theirs.search, stack), None):
            what = f"{count} x {size} bytes from {maker.partition('+')[0]}() were never freed"
            errors.append(LeakError("\n ".join([what, *stack])))
    return errors[:_MOST_LEAKS]
