# SPDX-License-Identifier: GPL-2.0-or-later
"""A compiler for a kernel's headers, whose flags may be those of a newer GCC than the host's."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...base import cache, debian, process
from ...base.arch import Arch
from ...base.console import step
from ...base.debian import Suite
from ...base.errors import LabError
from ...base.paths import cache_root
from .. import foreign, toolchain

_BINUTILS = ("ar", "ld", "nm", "objcopy", "objdump", "readelf", "strip")


@dataclass(frozen=True)
class Compiler:
    variables: tuple[str, ...]  # for make
    version: str
    suite: str = ""  # Debian's, if it was fetched. Its libraries fit the kernel's own tools.


def _variables(prefix: str) -> tuple[str, ...]:
    """Debian's headers override CROSS_COMPILE, so each program is named."""
    return (f"CC={prefix}gcc", *(f"{name.upper()}={prefix}{name}" for name in _BINUTILS))


def _oldest_from(major: int, arch: Arch) -> tuple[Suite, int]:
    pattern = re.compile(rf"gcc-(\d+)-{arch.triplet.replace('_', '-')}")
    for name in (debian.stable(), "sid"):
        suite = Suite(name, debian.host_architecture())
        offered = (pattern.fullmatch(package) for package in suite.package_names("gcc-"))
        if fitting := [int(found[1]) for found in offered if found and int(found[1]) >= major]:
            return suite, min(fitting)
    raise LabError(
        f"these headers need GCC {major}, which neither the host nor Debian has; put such a "
        f"compiler on PATH, as {arch.triplet}-gcc if it is a cross compiler"
    )


def _fetched(major: int, arch: Arch) -> Compiler:
    def fetch(root: Path) -> None:
        suite, found = _oldest_from(major, arch)
        with step(f"Fetching GCC {found} for {arch.debian}, since the host's is older"):
            package = f"gcc-{found}-{arch.triplet.replace('_', '-')}"
            suite.unpack([package], root, dependencies=True)
        programs = [*root.glob(f"usr/bin/{arch.triplet}-*"), *root.glob("usr/libexec/gcc*/*/*/*")]
        for program in programs:
            if own_arch := foreign.arch_of_program(program):
                foreign.wrap(program, own_arch, root)
        (short := root / "short").mkdir()
        for name in (*_BINUTILS, "as"):
            (short / name).symlink_to(f"../usr/bin/{arch.triplet}-{name}")
        gcc = process.quote([root / f"usr/bin/{arch.triplet}-gcc-{found}"])
        path = shlex.quote(f"{short}:{root}/usr/bin")  # where it looks for its assembler
        cache.write_if_changed(short / "gcc", f'#!/bin/sh\nPATH={path}:$PATH exec {gcc} "$@"\n')
        (short / "gcc").chmod(0o755)
        (root / "suite").write_text(suite.name)

    # The scripts have its path in them.
    root = cache.entry(f"gcc-{major}-{arch.debian}", [str(cache_root()), foreign], fetch)
    versions, suite = ((root / name).read_text() for name in (".versions", "suite"))
    return Compiler(_variables(f"{root}/short/"), f"{root}\n{versions}", suite)


def for_kernel(settings: Mapping[str, str], arch: Arch) -> Compiler:
    if "CC_IS_CLANG" in settings:
        return Compiler(("LLVM=1",), process.run(["clang", "--version"]))
    needed = int(settings.get("GCC_VERSION", 0)) // 10000
    if int(process.run([toolchain.gcc(arch), "-dumpversion"]).partition(".")[0]) >= needed:
        return Compiler(_variables(toolchain.prefix(arch)), toolchain.version(arch))
    return _fetched(needed, arch)
