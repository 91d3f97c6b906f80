# SPDX-License-Identifier: GPL-2.0-or-later
"""Linux's own tests of network drivers, and its list of commands, from Debian's source."""

import re
import shutil
from pathlib import Path

from ..base import cache, process
from ..base.arch import Arch
from . import sysroot, toolchain
from .kernel.source import linux_source

SERIES = "7.3"
TESTS = "tools/testing/selftests"
_HEADERS = {
    "include/net/mana/gdma.h": "gdma_request_type",
    "include/net/mana/mana.h": "mana_command_code",
    "drivers/infiniband/hw/mana/mana_ib.h": "mana_ib_command_code",
}
_PARTS = (
    *_HEADERS,
    *("Documentation/netlink", "tools/net/ynl/pyynl"),
    *(f"{TESTS}/{part}" for part in ("drivers/net", "net/lib", "kselftest.h")),
)
_PROGRAMS = ("net/lib/csum",)


def source() -> Path:
    """The few parts of Linux that are needed here."""
    return linux_source(SERIES, "selftests", _PARTS)


def command_codes() -> dict[str, int]:
    """Every command that the drivers can send, by its name in their headers."""
    codes: dict[str, int] = {}
    for header, name in _HEADERS.items():
        body = (source() / header).read_text().split(f"enum {name} {{")[1].partition("}")[0]
        codes |= {key: int(code, 0) for key, code in re.findall(r"(\w+)\s*=\s*(\w+)", body)}
    return codes


def tree(arch: Arch) -> Path:
    """The tests in /linux, with their programs built."""
    root = sysroot.tree(arch)

    def build(directory: Path) -> None:
        shutil.copytree(source(), directory / "linux", ignore_dangling_symlinks=True)
        compiler = [toolchain.gcc(arch), "-O2", "-D_GNU_SOURCE=", *sysroot.include_flags(arch)]
        compiler += [f"--sysroot={root}", f"-B{root}/usr/lib/{arch.triplet}", "-I."]
        for program in _PROGRAMS:
            process.run([*compiler, f"{program}.c", "-o", program], cwd=directory / "linux" / TESTS)

    recipe = [source().parent.name, root.name, *_PROGRAMS]
    return cache.entry(f"selftests-{SERIES}-{arch.debian}", recipe, build)
