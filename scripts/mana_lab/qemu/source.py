# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU's source, and what its build and its machines need, from Debian."""

import os
import shutil
from pathlib import Path

from ..base import cache, debian, process
from ..base.console import step
from ..base.debian import Suite
from ..base.errors import GoneError
from ..base.versions import numbers
from . import graft

# Debian's tarball has no firmware, and these patches stop the build looking for it.
_PATCHES = ("skip-install-dtb.patch", "skip-unpack-edk2-blobs.patch")

# By the package's directory: what the q35 and pc machines, their displays and their NICs load.
_FIRMWARE = {
    "usr/share/seabios": ("bios*.bin", "vgabios-*.bin"),
    "usr/share/qemu": ("kvmvapic.bin", "linuxboot_dma.bin", "pvh.bin", "efi-*.rom"),
}


def suites() -> list[str]:
    """Those that have QEMU, the one with the newest first."""

    def ask() -> str:
        offered = (each for each in debian.suites() if each.package_names("qemu-system-data"))
        versions = {each.name: each.field("qemu-system-data", "Version") for each in offered}
        if not versions:
            raise GoneError(f"{GoneError.SIGN} QEMU; give a tree to ./configure --qemu-src")
        order = {name: numbers(text.rpartition(":")[2]) for name, text in versions.items()}
        return " ".join(sorted(order, key=order.__getitem__, reverse=True))

    return debian.answer(debian.remembered("qemu-suites", ask)).split()


def tree(suite: str) -> Path:
    def make(directory: Path) -> None:
        with step(f"Fetching the source of QEMU from {suite}"):
            Suite(suite).download_source("qemu", directory)
            source = directory / "source"
            source.mkdir()
            for pattern, strip in (("*.orig.tar.*z", 1), ("*.debian.tar.*", 0)):
                tarball = next(directory.glob(pattern))
                process.run(
                    ["tar", "-xf", tarball, "--no-same-owner", f"--strip-components={strip}"],
                    cwd=source,
                )
                tarball.unlink()
            for patch in (source / "debian/patches" / name for name in _PATCHES):
                if patch.exists():
                    process.run(["patch", "-p1", "-i", patch], cwd=source)

    return (
        cache.entry("qemu-source", [suite, os.environ.get(debian.MIRROR_VARIABLE, "")], make)
        / "source"
    )


def tree_of_series() -> Path:
    """That for which the device is written, and its patches are exported."""
    newest = tree(suites()[0])
    if not graft.is_known(newest) or graft.nearest_series(newest) != graft.SERIES:
        raise GoneError(f"{GoneError.SIGN} QEMU {graft.SERIES}; give such a tree to --qemu-src")
    return newest


def python_tools(suite: str) -> Path:
    """A directory for PYTHONPATH with the build tools that are too old in Debian 12."""

    def make(directory: Path) -> None:
        with step("Fetching QEMU's build tools"):
            Suite(debian.stable()).unpack(["meson", "python3-pycotap"], directory)
            # Only a QEMU that needs it comes with it.
            if names := Suite(suite).package_names("python3-qemu-qmp"):
                Suite(suite).unpack(names, directory)

    return cache.entry("qemu-tools", [suite], make) / "usr/lib/python3/dist-packages"


def firmware(suite: str) -> Path:
    def make(directory: Path) -> None:
        with step("Fetching firmware"):
            Suite(debian.stable()).unpack(["seabios", "ipxe-qemu"], directory)
            Suite(suite).unpack(["qemu-system-data"], directory)
            (directory / "firmware").mkdir()
            for origin, patterns in _FIRMWARE.items():
                for path in (path for each in patterns for path in (directory / origin).glob(each)):
                    shutil.copy(path, directory / "firmware")
            shutil.rmtree(directory / "usr")

    return cache.entry("qemu-firmware", [suite], make) / "firmware"
