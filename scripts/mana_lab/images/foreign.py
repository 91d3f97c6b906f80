# SPDX-License-Identifier: GPL-2.0-or-later
"""Run programs of a newer release of Linux than the host's, or of another architecture.

Each is replaced by a script that starts it through Debian's loader, so no namespace is needed.
"""

import platform
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from ..base import cache, debian, process
from ..base.arch import ARM64, X86_64, Arch, arch_of_elf
from ..base.console import step
from ..base.debian import Suite

# What the programs in a kernel's headers are linked with
_LIBRARIES = ("libdw1", "libelf1", "libssl3", "libstdc++6", "libxxhash0")
_LOADERS = {X86_64: "ld-linux-x86-64.so.2", ARM64: "ld-linux-aarch64.so.1"}


def arch_of_program(path: Path) -> Arch | None:
    """Nothing for a script, an object file, a library or a link."""
    if path.is_symlink() or not path.is_file() or re.search(r"\.(k?o|so)(\.|$)", path.name):
        return None
    with path.open("rb") as file:
        head = file.read(64)
    return arch_of_elf(head) if head.startswith(b"\x7fELF") else None


def _libraries(suite: Suite) -> Path:
    def fetch(root: Path) -> None:
        with step(f"Fetching the libraries of {suite.name} for {suite.arch}"):
            suite.unpack(_LIBRARIES, root, dependencies=True)

    return cache.entry(f"libraries-{suite.name}-{suite.arch}", [], fetch)


def _emulator(arch: Arch) -> Path:
    name = f"qemu-{arch.name}"

    def fetch(root: Path) -> None:
        with step(f"Fetching {name}, to run programs of that architecture"):
            Suite(debian.stable(), debian.host_architecture()).unpack(["qemu-user"], root)
            (root / "usr/bin" / name).rename(root / name)
            shutil.rmtree(root / "usr")

    return cache.entry(name, [], fetch) / name


def wrap(program: Path, arch: Arch, root: Path) -> None:
    """Have it use the libraries under root. It keeps its name, by which it may find others."""
    real = program.rename(program.with_name(f".{program.name}.elf"))
    libraries = root / "usr/lib" / arch.triplet
    emulator = [] if platform.machine() == arch.name else [_emulator(arch)]
    start = process.quote([*emulator, libraries / _LOADERS[arch], "--library-path", libraries])
    command = f'{start} --argv0 "$0" {process.quote([real])}'
    cache.write_if_changed(program, f'#!/bin/sh\nexec {command} "$@"\n')
    program.chmod(0o755)


def _runs_here(program: Path, arch: Arch) -> bool:
    if platform.machine() != arch.name:
        return False
    result = process.capture(["ldd", program])
    return "not found" not in result.stdout + result.stderr


def make_runnable(files: Iterable[Path], suite: str = "") -> None:
    """Those that the host cannot run get the libraries of that suite, or else of stable."""
    for file in list(files):
        if (arch := arch_of_program(file)) and not _runs_here(file, arch):
            wrap(file, arch, _libraries(Suite(suite or debian.stable(), arch.debian)))
