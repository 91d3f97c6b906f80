# SPDX-License-Identifier: GPL-2.0-or-later
"""Which lines of the drivers ran.

QEMU logs each block of code as it translates it, which it does just before it first runs it. So
this works on an unchanged kernel, costs nothing while it runs, and outlasts a panic.
"""

import dataclasses
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..base import cache
from ..base.console import step
from ..base.errors import LabError
from ..base.paths import GUEST_FILES
from ..guest import stacks
from ..images.kernel import stock
from ..images.kernel.image import Kernel
from ..images.kernel.lines import Binary, Line
from ..images.kernel.modules import DRIVERS
from ..vm.files import Files
from ..vm.machine import Machine

_ADDED = ("_sub_", "__pfx_", "__cfi_")  # by KASAN, and as padding before each function
_BLOCK = re.compile(r"^0x([\da-f]+): *\n((?:OBJD-T: [\da-f]+\n)+)", re.MULTILINE)
_PLACES = re.compile(r"mana-lab: sections of (\w+):(.*)")
_SECTION = re.compile(r"Disassembly of section (\S+):")
_INSTRUCTION = re.compile(r" *([\da-f]+):\t((?:[\da-f]+ )+)")
_RELOCATION = re.compile(r"\t+[\da-f]+: R_")


@dataclass(frozen=True)
class LineCounts:
    functions: int
    functions_run: int
    lines: int
    lines_run: int

    def __str__(self) -> str:
        return (
            f"{self.functions_run} of {self.functions} functions "
            f"({self.functions_run / self.functions:.1%}) and {self.lines_run} of {self.lines} "
            f"lines ({self.lines_run / self.lines:.1%})"
        )


@dataclass(frozen=True)
class Reach:
    """Of each line that has code, whether any of that code ran."""

    ran: dict[Line, bool]
    sources: dict[str, str]  # the text of the files, where it is at hand

    def lines(self) -> dict[tuple[str, int], bool]:
        found: dict[tuple[str, int], bool] = defaultdict(bool)
        for line, has_run in sorted(self.ran.items()):
            found[line.file, line.number] |= has_run
        return found

    def functions(self) -> dict[Line, bool]:
        """Each by its first line."""
        firsts: dict[tuple[str, str], Line] = {}
        found: dict[Line, bool] = defaultdict(bool)
        for line, has_run in sorted(self.ran.items()):
            found[firsts.setdefault((line.file, line.function), line)] |= has_run
        return found

    def counts(self) -> LineCounts:
        functions, lines = self.functions().values(), self.lines().values()
        return LineCounts(len(functions), sum(functions), len(lines), sum(lines))


@dataclass
class Section:
    # By address. The bytes of one that the loader fills in are not known.
    instructions: dict[int, tuple[int, bytes | None]] = field(default_factory=dict)
    ran: set[int] = field(default_factory=set)

    def mark(self, start: int, code: bytes) -> None:
        """Other code may have been at its place, and the kernel patches some of its own."""
        addresses, agreement, at = [], 0, start
        while at < start + len(code):
            if at not in self.instructions:
                return
            size, known = self.instructions[at]
            if known:
                agreement += 1 if code[at - start : at - start + size] == known else -1
            addresses.append(at)
            at += size
        if agreement >= 0:
            self.ran.update(addresses)


def sections_in(disassembly: str) -> dict[str, Section]:
    sections: dict[str, Section] = defaultdict(Section)
    instructions, address = Section().instructions, 0
    for line in disassembly.splitlines():
        if found := _INSTRUCTION.match(line):
            # objdump shows bytes, or else little-endian words.
            code = b"".join(bytes.fromhex(word)[::-1] for word in found[2].split())
            instructions[address := int(found[1], 16)] = (len(code), code)
        elif _RELOCATION.match(line):
            instructions[address] = (instructions[address][0], None)
        elif found := _SECTION.match(line):
            instructions = sections[found[1]].instructions
    return dict(sections)


def _disassembled(binary: Binary) -> dict[str, Section]:
    options = ["--disassemble", "--insn-width=16"]
    if binary.is_module:
        return sections_in(binary.tool("objdump", *options, "--reloc"))
    parts = []
    for section in (".text", ".init.text"):
        starts = {each.address: each for each in binary.functions if each.section == section}
        placed = binary.lines(section, starts)
        own = [starts[at] for at, lines in placed.items() if lines and lines[-1].is_drivers]
        for each in own:
            span = (f"--start-address={each.address}", f"--stop-address={each.address + each.size}")
            parts.append(binary.tool("objdump", *options, *span))
    return sections_in("".join(parts))


def blocks_in(log: str) -> Iterator[tuple[int, bytes]]:
    for address, dump in set(_BLOCK.findall(log)):
        yield int(address, 16), bytes.fromhex(dump.replace("OBJD-T: ", ""))


def _places(console: str) -> set[tuple[str, str, int]]:
    return {
        (module, section, int(address, 16))
        for module, listing in _PLACES.findall(console)
        for section, address in re.findall(r"(\S+):0x([\da-f]+)", listing)
    }


def drivers_own(ran: Mapping[Line, bool]) -> dict[Line, bool]:
    """An inlined helper's edge can get the line of its caller."""
    balance = Counter[str]()
    for line in ran:
        balance[line.function] += 1 if line.is_drivers else -1
    return {
        line: has_run
        for line, has_run in ran.items()
        if line.is_drivers and balance[line.function] > 0 and not line.function.startswith(_ADDED)
    }


def _wrappers() -> Path:
    script = GUEST_FILES / "load-and-tell.sh"

    def make(tree: Path) -> None:
        (directory := tree / "usr/local/bin").mkdir(parents=True)
        for name in ("modprobe", "insmod"):
            (directory / name).symlink_to(script.stem)

    return cache.entry("coverage-wrappers", [], make)


class Stretches:
    """Of each boot's log of blocks, which test it is from."""

    def __init__(self) -> None:
        self.ends: dict[Files, list[tuple[str, int]]] = defaultdict(list)

    def end(self, test: str, files: Files) -> None:
        self.ends[files].append((test, files.blocks.stat().st_size))


class Meter:
    def __init__(self, kernel: Kernel) -> None:
        """Refuse a kernel that cannot be measured before any test is run."""
        self._kernel = kernel
        self._binaries = {
            name if name in kernel.modules else None: self._binary(name)
            for name in (*kernel.drivers, *filter(kernel.supply.is_built_in, DRIVERS))
        }

    def _binary(self, name: str) -> Binary:
        kernel = self._kernel
        if binary := stacks.binary_of(kernel, name if name in kernel.modules else None):
            return binary
        if path := stock.with_debug_information(kernel, name):
            return Binary(path, kernel.arch)
        raise LabError(
            f"{name} of Linux {kernel.release} has no tables of lines, which --coverage needs; "
            "build it with CONFIG_DEBUG_INFO, do not strip it, or use --driver"
        )

    def watching(self, machine: Machine) -> Machine:
        return dataclasses.replace(
            machine,
            logs_blocks=True,
            trees=[*machine.trees, _wrappers()],
            kernel_args=["nokaslr", *machine.kernel_args],
        )

    @functools.cached_property
    def _code(self) -> dict[tuple[str | None, str], Section]:
        return {
            (module, name): section
            for module, binary in self._binaries.items()
            for name, section in _disassembled(binary).items()
        }

    @functools.cached_property
    def _lines(self) -> dict[tuple[str | None, str], dict[int, list[Line]]]:
        return {
            (module, name): self._binaries[module].lines(name, section.instructions)
            for (module, name), section in self._code.items()
        }

    @functools.cached_property
    def lines_with_code(self) -> set[Line]:
        lines = (x for section in self._lines.values() for each in section.values() for x in each)
        return set(drivers_own(dict.fromkeys(lines, False)))

    def _ran(self, loaded: Iterable[tuple[str, str, int]], log: bytes) -> set[Line]:
        blocks, ran = list(blocks_in(log.decode(errors="replace"))), set[Line]()
        places: Iterable[tuple[str | None, str, int]] = [
            *loaded,
            *((None, name, 0) for module, name in self._code if module is None),
        ]
        for module, name, base in places:
            if known := self._code.get((module, name)):
                section = Section(known.instructions)
                for address, block in blocks:
                    if address - base in section.instructions:
                        section.mark(address - base, block)
                ran.update(x for at in section.ran for x in self._lines[module, name][at])
        return ran & self.lines_with_code

    def read_each(self, stretches: Stretches) -> dict[str, set[Line]]:
        """By the test that ran them."""
        ran: dict[str, set[Line]] = defaultdict(set)
        for files, ends in stretches.ends.items():
            loaded = _places(files.console.read_text(errors="replace"))
            with files.blocks.open("rb") as log:
                for name, end in ends:
                    ran[name] |= self._ran(loaded, log.read(end - log.tell()))
            files.blocks.unlink()
        return ran

    def read_together(self, boots: Sequence[Files]) -> set[Line]:
        stretches = Stretches()
        for files in (each for each in boots if each.blocks.exists()):
            stretches.end("", files)
        return self.read_each(stretches)[""]

    def read(self, boots: Sequence[Files]) -> Reach:
        with step("Finding the lines that ran"):
            ran = self.read_together(boots)
        if not ran:
            raise LabError(
                "no line of the drivers was seen to run; --coverage needs their debug information, "
                "the console, and a QEMU that was built without Capstone"
            )
        return Reach({x: x in ran for x in self.lines_with_code}, dict(self._kernel.sources()))
