# SPDX-License-Identifier: GPL-2.0-or-later
"""A stock arm64 kernel with Debian's headers for it, to build drivers but no kernel."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from ...base import cache, process
from ...base.arch import ARM64, X86_64
from ...base.console import step
from ...base.debian import Suite
from ...base.errors import LabError
from .. import sysroot, toolchain
from . import fitting, kbuild
from .image import Kernel
from .source import SUITES
from .stock import StockKernel

_BINUTILS = ("ar", "ld", "nm", "objcopy", "objdump", "readelf", "strip")
_TURNED_OFF = (
    "CONFIG_DEBUG_INFO_BTF_MODULES=",  # it needs pahole
    "CONFIG_CC_HAS_MIN_FUNCTION_ALIGNMENT=",  # it needs GCC 14
    "CC_FLAGS_FTRACE=",  # the kernel oopses on patching a function that is not so aligned
)


@dataclass(frozen=True)
class HeadersKernel:
    series: str
    page_kib: int

    def get(self) -> Kernel:
        return StockKernel(self.series, ARM64, self.page_kib).get()

    def source(self) -> Path:
        return fitting.drivers_of(self.series)

    def recipe(self) -> cache.Recipe:
        return [self.objects().parents[2], toolchain.version(ARM64), Path(__file__)]

    def objects(self) -> Path:
        release = self.get().release
        version = release.partition("-")[0]
        libraries = sysroot.tree(X86_64) / "usr/lib" / X86_64.triplet

        def fetch(root: Path) -> None:
            with step(f"Fetching the headers of Linux {release}"):
                headers = [f"linux-headers-{release}", f"linux-headers-{version}-common"]
                try:
                    Suite(SUITES[self.series], ARM64.debian).unpack(headers, root)
                    Suite(SUITES[self.series]).unpack([f"linux-kbuild-{version}"], root)
                except LabError as error:
                    stale = StockKernel(self.series, ARM64, self.page_kib).unpacked()
                    raise LabError(f"{error}\nIf Debian has moved on, delete {stale}") from None
            # This one tool needs a newer C library than the host may have.
            modpost = root / f"usr/lib/linux-kbuild-{version}/scripts/mod/modpost"
            loader: process.Command = [
                libraries / "ld-linux-x86-64.so.2",
                "--library-path",
                libraries,
            ]
            real = shlex.quote(f"{modpost}.real-lsb-64")
            modpost.write_text(f'#!/bin/sh\nexec {process.quote(loader)} {real} "$@"\n')

        root = cache.entry("headers", [release, str(libraries)], fetch)
        return root / f"usr/src/linux-headers-{release}"

    def make(self, *arguments: str) -> str:
        objects = self.objects()
        common = next(objects.parent.glob("*-common"))
        # Debian's headers override CROSS_COMPILE, so each program is named.
        programs = [f"{name.upper()}={toolchain.prefix(ARM64)}{name}" for name in _BINUTILS]
        settings = [
            f"KBUILD_OUTPUT={objects}",
            f"CC={toolchain.gcc(ARM64)}",
            *programs,
            *_TURNED_OFF,
        ]
        return kbuild.make(common, ARM64, *settings, *arguments)
