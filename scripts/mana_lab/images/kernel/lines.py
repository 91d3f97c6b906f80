# SPDX-License-Identifier: GPL-2.0-or-later
"""From places in a kernel's code to lines of its source, by its debug information."""

import functools
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...base import process
from ...base.arch import Arch
from .. import toolchain
from .driver import DRIVER_PARTS, is_in

_FUNCTION = re.compile(r"^([0-9a-f]+) .{6}F (\S+)\t([0-9a-f]+) (?:\.\w+ )?(\S+)$", re.MULTILINE)
_FRAME = re.compile(r"^(.*)\n(.*):(\d+)(?: \(discriminator \d+\))?$", re.MULTILINE)
_IN_DRIVER = re.compile(rf"(?:^|/)((?:{'|'.join(map(re.escape, DRIVER_PARTS))})(?:/.*)?)$")


@dataclass(frozen=True, order=True)
class Line:
    file: str  # the drivers' are relative to their tree
    number: int
    function: str

    @property
    def is_drivers(self) -> bool:
        return is_in(self.file, DRIVER_PARTS)

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


@dataclass(frozen=True)
class Function:
    name: str
    section: str
    address: int  # in a module, from the start of its section
    size: int


def _tidied(path: str) -> str:
    found = _IN_DRIVER.search(path := os.path.normpath(path))
    return found[1] if found else path


def numbered(lines: Iterable[Line]) -> set[tuple[str, int]]:
    """Each by its file and number alone"""
    return {(line.file, line.number) for line in lines}


@dataclass(frozen=True)
class Binary:
    """A module, or vmlinux."""

    path: Path
    arch: Arch

    def tool(self, name: str, *arguments: str, given: bytes = b"") -> str:
        command: process.Command = [toolchain.prefix(self.arch) + name, *arguments, self.path]
        return process.run(command, given=given)

    @functools.cached_property
    def functions(self) -> list[Function]:
        return [
            Function(name, section, int(address, 16), int(size, 16))
            for address, section, size, name in _FUNCTION.findall(self.tool("objdump", "--syms"))
        ]

    @functools.cached_property
    def is_module(self) -> bool:
        return self.path.suffix == ".ko"

    @functools.cached_property
    def contents(self) -> str:
        """All of a module that decides what it does. Its notes have a hash of its source."""
        listing = self.tool("objdump", "--section-headers", "--wide")
        sizes = dict(re.findall(r"^ *\d+ (?!\.note)(\S+) +(\w+) .*ALLOC", listing, re.MULTILINE))
        sections = (f"--section={name}" for name in sizes)
        dump = self.tool("objdump", "--full-contents", "--reloc", *sections)
        return repr([sizes, dump.replace(str(self.path), ""), self.tool("nm", "--extern-only")])

    def lines(self, section: str, addresses: Iterable[int]) -> dict[int, list[Line]]:
        """For each, the innermost first of the functions that were inlined there."""
        options = ["--addresses", "--functions", "--inlines"]
        options += ["--section", section] if self.is_module else []
        given = "".join(f"{each:x}\n" for each in addresses).encode()
        answers = self.tool("addr2line", *options, "--exe", given=given)
        _, *parts = re.split(r"^0x([0-9a-f]+)\n", answers, flags=re.MULTILINE)
        return {
            int(address, 16): [
                Line(_tidied(file), int(number), function)
                for function, file, number in _FRAME.findall(frames)
                if int(number)
            ]
            for address, frames in zip(parts[::2], parts[1::2], strict=True)
        }
