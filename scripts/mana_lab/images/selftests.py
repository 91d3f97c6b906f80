# SPDX-License-Identifier: GPL-2.0-or-later
"""Linux's own tests of network drivers, and its list of commands, from Debian's source."""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from ..base import cache, host, process
from ..base.arch import Arch
from ..base.console import step
from ..base.debian import Suite
from . import sysroot, toolchain
from .kernel import archive
from .kernel.source import linux_source

SERIES = "7.3"
TESTS = "tools/testing/selftests"
_HEADERS = {
    "include/net/mana/gdma.h": "gdma_request_type",
    "include/net/mana/mana.h": "mana_command_code",
    "drivers/infiniband/hw/mana/mana_ib.h": "mana_ib_command_code",
}
_YNL = "tools/net/ynl"
_PARTS = (
    *_HEADERS,
    "MAINTAINERS",  # by which the generator of netlink clients finds the top
    *("Documentation/netlink", f"{_YNL}/pyynl", f"{_YNL}/lib"),
    *(f"{TESTS}/{part}" for part in ("drivers/net", "net/lib", "kselftest.h")),
)
# With what else each is linked from
_PROGRAMS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["net/lib/csum", "net/lib/gro", "net/lib/xdp_helper"], ()),
    **dict.fromkeys(["drivers/net/napi_id_helper", "drivers/net/so_txtime"], ()),
    "drivers/net/hw/toeplitz": ("ethtool-user.c", f"../../../{_YNL}/lib/ynl.c"),
}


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


def _generate_ethtool_client(linux: Path) -> None:
    generator: process.Command = [sys.executable, linux / _YNL / "pyynl/ynl_gen_c.py"]
    options = ["--mode=user", f"--spec={linux}/Documentation/netlink/specs/ethtool.yaml"]
    options += ["--user-header=linux/ethtool_netlink.h", "--exclude-op=stats-get"]
    for kind, name in (("--header", "ethtool-user.h"), ("--source", "ethtool-user.c")):
        process.run([*generator, *options, kind, "-o", name], cwd=linux / TESTS)


def _compile(linux: Path, arch: Arch, headers: Path) -> None:
    root, tests = sysroot.tree(arch), linux / TESTS
    newest = [f"-isystem{headers}/usr/include/{below}" for below in (arch.triplet, "")]
    compiler = [toolchain.gcc(arch), "-O2", "-D_GNU_SOURCE=", *newest, *sysroot.include_flags(arch)]
    compiler += [f"--sysroot={root}", f"-B{root}/usr/lib/{arch.triplet}"]
    for program, others in _PROGRAMS.items():
        inputs = ["-I.", f"-I{linux / _YNL}/lib", f"{program}.c", *others]
        process.run([*compiler, *inputs, "-o", program], cwd=tests)
    bpf = ["clang", "-O2", "-g", "--target=bpf", *newest, f"--sysroot={root}"]
    for each in tests.glob("net/lib/*.bpf.c"):
        system = f"-idirafter{root}/usr/include/{arch.triplet}"
        process.run([*bpf, system, "-c", each, "-o", each.with_suffix(".o")])


def tree(arch: Arch) -> Path:
    """The tests in /linux, with their programs built."""

    def build(directory: Path) -> None:
        host.install(host.SELFTESTS)
        with step("Building Linux's selftests"), tempfile.TemporaryDirectory() as headers:
            newest = archive.suite_of(f"linux-source-{SERIES}", f"the source of Linux {SERIES}")
            Suite(newest.name, arch.debian).unpack(["linux-libc-dev"], Path(headers))
            Suite(sysroot.SUITE, arch.debian).unpack(["libbpf-dev"], Path(headers))
            shutil.copytree(source(), linux := directory / "linux", ignore_dangling_symlinks=True)
            # They ask for JSON that the stable release's cannot give.
            Suite("sid", arch.debian).unpack(["ethtool"], Path(headers))
            (linux / "bin").mkdir()
            shutil.copy(Path(headers, "usr/sbin/ethtool"), linux / "bin")
            _generate_ethtool_client(linux)
            _compile(linux, arch, Path(headers))

    recipe: cache.Recipe = [source().parent, sysroot.tree(arch), Path(__file__)]
    return cache.entry(f"selftests-{SERIES}-{arch.debian}", recipe, build)
