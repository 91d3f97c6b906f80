# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's kernels, unmodified."""

import dataclasses
import functools
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ...base import cache, process
from ...base.arch import Arch
from ...base.console import step
from ...base.debian import Suite
from ...base.errors import LabError
from . import binary
from .image import Kernel
from .modules import Module
from .source import SUITES

# Most of a package, and nothing that a network driver can need
_LEFT_OUT = """
    usr/share usr/lib/linux-image-* **/modules/*/dtb **/kernel/sound **/kernel/drivers/gpu
    **/kernel/drivers/iio **/kernel/drivers/media **/kernel/drivers/net/wireless
""".split()


def newest_release(packages: list[str], series: str, flavour: str) -> str | None:
    pattern = re.compile(
        rf"linux-(?:image|binary)-({re.escape(series)}\.\d+(?:-\d+|\+deb[\d.]+)-{flavour})"
    )
    releases = [match[1] for name in packages if (match := pattern.fullmatch(name))]
    releases.sort(key=lambda release: [int(number) for number in re.findall(r"\d+", release)])
    return releases[-1] if releases else None


@dataclass(frozen=True)
class StockKernel:
    """The newest package of a series at the time when it is first fetched."""

    series: str
    arch: Arch
    page_kib: int = 4
    more_modules: tuple[str, ...] = ()  # these take the general flavour, not the cloud one

    def get(self) -> Kernel:
        return _assembled(self, self.unpacked())

    def unpacked(self) -> Path:
        name = f"linux-{self.series}-{self._flavour}"
        return cache.entry(name, [SUITES[self.series]], self._fetch)

    @property
    def _flavour(self) -> str:
        if self.page_kib == 16:
            return "arm64-16k"
        return self.arch.debian if self.more_modules else f"cloud-{self.arch.debian}"

    def _fetch(self, directory: Path) -> None:
        with step(f"Fetching Debian's Linux {self.series} ({self._flavour})"):
            suite = Suite(SUITES[self.series], self.arch.debian)
            names = suite.package_names("linux-")
            release = newest_release(names, self.series, self._flavour)
            if not release:
                raise LabError(
                    f"{suite.name} no longer has Linux {self.series} for {self._flavour}; "
                    "update the list of guests"
                )
            split = f"linux-binary-{release}" in names
            parts = ["base", "binary", "modules"] if split else ["image"]
            suite.unpack([f"linux-{part}-{release}" for part in parts], directory)
            process.run(
                ["rm", "-rf", *(path for each in _LEFT_OUT for path in directory.glob(each))]
            )


@functools.cache
def _assembled(stock: StockKernel, unpacked: Path) -> Kernel:
    image, supply = binary.installed_in(unpacked, unpacked)
    supply = dataclasses.replace(supply, more=stock.more_modules)
    package = " ".join((unpacked / ".versions").read_text().split()[-2:])
    return binary.assemble(image, supply, origin=f"Debian's {package}")


def with_debug_information(kernel: Kernel, module: str) -> Path | None:
    """A driver as Debian's -dbg package has it, if the kernel is one of Debian's that has one."""
    suite_name = SUITES.get(".".join(kernel.release.split(".")[:2]))
    if not suite_name or module not in kernel.modules:
        return None
    suite, package = Suite(suite_name, kernel.arch.debian), f"linux-image-{kernel.release}-dbg"

    def fetch(directory: Path) -> None:
        if package not in suite.package_names(package):
            return
        with step(f"Fetching {package}"), tempfile.TemporaryDirectory(dir=directory) as whole:
            suite.unpack([package], Path(whole))
            for path in Path(whole).rglob("mana*.ko"):
                path.rename(directory / path.name)

    path = cache.entry("debug-modules", [package], fetch) / f"{module}.ko"
    build_id = Module(path, path.read_bytes()).build_id if path.exists() else None
    return path if build_id == kernel.modules[module].build_id else None
