# SPDX-License-Identifier: GPL-2.0-or-later
"""The user's own DPDK driver, built against Debian's DPDK and put in place of Debian's driver."""

import shutil
from pathlib import Path

from ..base import cache, process
from ..base.arch import Arch
from ..base.console import step
from ..base.debian import Suite
from ..base.errors import LabError, UsageError
from . import debian_programs, sysroot, toolchain

_DRIVER = "drivers/net/mana"
_ABI = "ABI_VERSION"
# Debian leaves out the headers that only drivers use.
_INTERNALS = ("lib/ethdev", "lib/eal/include", "drivers/bus/pci")
_LIBRARY = "librte_net_mana.so"
# As DPDK's build has them for a driver
_FLAGS = (
    *("-O2", "-g", "-std=c11", "-Wall", "-shared", "-fPIC", "-D_GNU_SOURCE"),
    *("-include", "rte_config.h", "-DALLOW_EXPERIMENTAL_API", "-DALLOW_INTERNAL_API"),
    *("-DRTE_LOG_DEFAULT_LOGTYPE=pmd.net.mana", "-Wno-address-of-packed-member"),
)
_CPU = {"x86_64": "-march=corei7", "aarch64": "-march=armv8-a+crc"}


def _headers(arch: Arch) -> Path:
    def fetch(directory: Path) -> None:
        with step(f"Fetching DPDK's headers for {arch.debian}"):
            Suite(sysroot.SUITE, arch.debian).unpack(["libdpdk-dev", "libbsd-dev"], directory)

    return cache.entry(f"dpdk-headers-{arch.debian}", [debian_programs.dpdk(arch)], fetch)


def sources(tree: Path) -> list[Path]:
    for part in (_DRIVER, *_INTERNALS, _ABI):
        if not (tree / part).exists():
            raise UsageError(f"--dpdk {tree} has no {part}; name the top of a whole tree of DPDK")
    headers = (file for part in _INTERNALS for file in (tree / part).glob("*.h"))
    return sorted([*(tree / _DRIVER).glob("*.[ch]"), *headers])


def _check_abi(tree: Path, debians: str) -> None:
    """With another release's internal headers, it would build and then misread structures."""
    if (own := (tree / _ABI).read_text(encoding="utf-8-sig").strip()) != debians:
        raise LabError(
            f"{tree} has DPDK's ABI {own}, and Debian's libraries have {debians}; put your "
            f"{_DRIVER} into a checkout whose {_ABI} is {debians}"
        )


def _built(tree: Path, arch: Arch, debians: Path) -> Path:
    files, root, headers = sources(tree), sysroot.tree(arch), _headers(arch) / "usr/include"
    libraries = [
        root / "usr/lib" / arch.triplet,
        debian_programs.dpdk(arch) / "usr/lib" / arch.triplet,
    ]

    def build(directory: Path) -> None:
        places = [
            headers / "dpdk",
            headers / arch.triplet / "dpdk",
            headers,
            headers / arch.triplet,
        ]
        command: process.Command = [
            *(toolchain.gcc(arch), *_FLAGS, _CPU[arch.name], *sysroot.include_flags(arch)),
            *(f"--sysroot={root}", f"-B{libraries[0]}", *(f"-isystem{each}" for each in places)),
            *(f"-idirafter{tree / part}" for part in _INTERNALS),
            *(file for file in files if file.suffix == ".c"),
            *(f"-L{each}" for each in libraries),
            *(
                f"-l:{name}"
                for name in debian_programs.needed_by(debians)
                if name.startswith("lib")
            ),
            *(f"-Wl,-soname,{debians.name.rpartition('.')[0]}", "-o", directory / _LIBRARY),
        ]
        with step(f"Building DPDK's driver from {tree}"):
            result = process.capture(command)
        if result.returncode:
            why = process.tail(result.stderr)
            raise LabError(f"the driver in {tree} does not build against Debian's DPDK:\n{why}")

    recipe: cache.Recipe = [_headers(arch), *files, *(file.name for file in files)]
    return cache.entry("dpdk-driver", recipe, build) / _LIBRARY


def install(tree: Path, arch: Arch, guest: Path) -> None:
    """Over the file that Debian's links lead to."""
    dpdk = debian_programs.dpdk(arch)
    debians = next(path for path in dpdk.rglob(f"{_LIBRARY}*") if not path.is_symlink())
    _check_abi(tree, debians.name.removeprefix(f"{_LIBRARY}."))
    target = guest / debians.relative_to(dpdk)
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(_built(tree, arch, debians), target)
