# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest's files: Debian's user space, the programs in tests/guest, and modules."""

import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from . import cache, process
from .arch import Arch
from .console import step
from .debian import Suite
from .errors import LabError
from .kernel.image import Kernel
from .paths import GUEST_FILES

SUITE = "trixie"
PACKAGES = ("busybox", "ethtool", "iproute2", "ibverbs-utils", "libibverbs-dev", "libc6-dev")

# Links are made on the host, which cannot run a foreign BusyBox to ask it for its applets.
APPLETS = """
    ash awk basename cat chmod cmp cp cut date dd dirname dmesg du echo env false find free grep
    head hexdump insmod kill killall ln ls lsmod mkdir mkfifo modprobe mount mv nc nproc od pidof
    ping ping6 poweroff printf ps readlink reboot rm rmmod sed seq sh sha256sum sleep sort stat
    sync sysctl tail tar taskset tee test timeout touch tr true udhcpc umount uname uniq wc xargs
""".split()

# Needed to compile against, or not at all; unpacking them would slow each boot.
_LEFT_OUT = ("usr/include", "usr/share", "usr/lib/linux", "usr/lib/*/gconv", "usr/lib/*/*.a")

C_FLAGS = ("-std=gnu11", "-D_GNU_SOURCE", "-O2", "-Wall", "-Werror")


def sysroot(arch: Arch) -> Path:
    def unpack(directory: Path) -> None:
        with step(f"Fetching Debian's user space for {arch.debian}"):
            Suite(SUITE, arch.debian).unpack(PACKAGES, directory, dependencies=True)
            for name in ("bin", "sbin", "lib", "lib64"):
                (directory / "usr" / name).mkdir(exist_ok=True)
                (directory / name).symlink_to(f"usr/{name}")
            for name in ("dev", "proc", "sys", "tmp", "run"):
                (directory / name).mkdir(exist_ok=True)
            for applet in APPLETS:
                link = directory / "usr/bin" / applet
                if not link.exists():
                    link.symlink_to("busybox")

    return cache.entry(f"sysroot-{arch.debian}", [SUITE, *PACKAGES, *APPLETS], unpack)


def include_flags(arch: Arch) -> list[str]:
    """Use the guest's C library, never the one that came with the cross compiler."""
    builtin = process.run([f"{arch.triplet}-gcc", "-print-file-name=include"]).strip()
    include = sysroot(arch) / "usr/include"
    paths = (builtin, include / arch.triplet, include)
    return ["-nostdinc", *(f"-isystem{path}" for path in paths)]


def programs(arch: Arch) -> Path:
    """A tree with each C program and script of tests/guest in usr/local/bin, less its suffix."""
    root = sysroot(arch)
    sources = sorted(path for path in GUEST_FILES.iterdir() if path.suffix in (".c", ".h", ".sh"))

    def build(tree: Path) -> None:
        target = tree / "usr/local/bin"
        target.mkdir(parents=True)
        libraries = root / "usr/lib" / arch.triplet
        compiler = [f"{arch.triplet}-gcc", *C_FLAGS, *include_flags(arch), f"--sysroot={root}"]
        link = [f"-B{libraries}", f"-Wl,-rpath-link={libraries}", "-Wl,--as-needed", "-libverbs"]
        for source in sources:
            program = target / source.stem
            if source.suffix == ".c":
                process.run([*compiler, source, "-o", program, *link])
            elif source.suffix == ".sh":
                shutil.copyfile(source, program)
                program.chmod(0o755)
        (target / "init").rename(tree / "init")

    recipe: cache.Recipe = [root.name, *C_FLAGS, *(path.name for path in sources), *sources]
    return cache.entry(f"programs-{arch.debian}", recipe, build)


def write_initramfs(kernel: Kernel, target: Path, trees: Iterable[Path] = ()) -> None:
    """Linux unpacks one archive after another, and a later file replaces an earlier one."""
    with target.open("wb") as output:
        _append_archive(sysroot(kernel.arch), output, _LEFT_OUT)
        for tree in (programs(kernel.arch), *kernel.module_trees, *trees):
            _append_archive(tree, output)


def _walk(directory: Path, left_out: set[Path]) -> Iterator[Path]:
    for path in sorted(set(directory.iterdir()) - left_out):
        yield path
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path, left_out)


def _append_archive(tree: Path, output: IO[bytes], left_out: Iterable[str] = ()) -> None:
    paths = _walk(tree, {path for pattern in left_out for path in tree.glob(pattern)})
    names = b"".join(bytes(path.relative_to(tree)) + b"\0" for path in paths)
    command = ["cpio", "--create", "--format=newc", "--null", "--owner=0:0", "--reproducible"]
    with process.spawn(
        [*command, "--quiet"], stdin=subprocess.PIPE, stdout=output, cwd=tree
    ) as cpio:
        cpio.communicate(names)
    if cpio.returncode:
        raise LabError(f"cpio could not pack {tree}; is the disk full?")
