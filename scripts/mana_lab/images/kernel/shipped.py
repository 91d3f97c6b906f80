# SPDX-License-Identifier: GPL-2.0-or-later
"""A kernel as it is shipped, with its headers: drivers can be built for it, but no kernel."""

import functools
import shutil
from dataclasses import dataclass
from pathlib import Path

from ...base import cache, debian, process
from ...base.errors import UsageError
from ...base.paths import cache_root
from .. import foreign
from . import archive, compiler, fitting, kbuild
from .headers import Headers
from .image import Kernel

_TOOLS = ("scripts", "tools/objtool")
_NOT_LINKED = ("Makefile", "scripts", "tools", "drivers", "source", "vmlinux", ".config")
_TURNED_OFF = ("CONFIG_DEBUG_INFO_BTF_MODULES=",)  # it needs pahole


def _kconfig_program() -> Path:
    def fetch(root: Path) -> None:
        suite = debian.Suite(debian.stable(), debian.host_architecture())
        suite.unpack([max(suite.package_names("linux-kbuild-"))], root)
        (program := next(root.glob("usr/lib/*/scripts/kconfig/conf"))).rename(root / program.name)
        foreign.make_runnable([root / program.name])

    return cache.entry("kconfig", [str(cache_root()), foreign], fetch) / "conf"


@dataclass(frozen=True)
class ShippedKernel:
    kernel: Kernel
    headers: Headers
    borrows_source: bool = False  # Debian's of that series, for the files that a user leaves out

    def get(self) -> Kernel:
        return self.kernel

    @functools.cached_property
    def _compiler(self) -> compiler.Compiler:
        return compiler.for_kernel(self.headers.settings, self.kernel.arch)

    @functools.cached_property
    def _view(self) -> Path:
        """Links to the headers, which are only read, with tools that the host can run."""
        headers = self.headers
        if not (headers.objects / "Module.symvers").is_file():
            raise UsageError(f"{headers.origin} has no Module.symvers; build its modules first")
        sides = {"objects": headers.objects, "source": headers.source}
        tools = [x for top in sides.values() for name in _TOOLS if (x := headers.part(top, name))]
        if not any((each / "mod/modpost").exists() for each in tools):
            raise UsageError(
                f"{headers.origin} has no scripts/mod/modpost; give --headers a directory with "
                "all the packages of the headers, such as linux-kbuild"
            )

        def make(view: Path) -> None:
            for side, top in sides.items():
                (place := view / side).mkdir()
                for path in top.iterdir():
                    if path.name not in _NOT_LINKED:
                        (place / path.name).symlink_to(path)
                # Make takes the directory that this really lies in for the kernel's.
                shutil.copyfile(top / "Makefile", place / "Makefile")
                for name in _TOOLS:
                    if part := headers.part(top, name):
                        shutil.copytree(part, place / name, ignore=_dangling)
                        foreign.make_runnable((place / name).rglob("*"), self._compiler.suite)
            (view / "objects/.config").symlink_to(headers.config)

        tops = [file for top in sides.values() for file in top.iterdir() if file.exists()]
        files = [file for part in tools for file in part.rglob("*") if file.exists()]
        return cache.entry(
            "headers-view", [cache.stamp([*tops, *files]), str(cache_root()), foreign], make
        )

    def objects(self) -> Path:
        return self._view / "objects"

    def source(self) -> Path:
        if self.borrows_source:
            return fitting.drivers_of(archive.series_of(self.kernel.release))
        return self._view / "source"

    def kconfig_program(self) -> Path:
        """The kernel's own "make bindeb-pkg" leaves it out."""
        own = self.objects() / kbuild.KCONFIG_PROGRAM
        return own if own.exists() else _kconfig_program()

    def recipe(self) -> cache.Recipe | None:
        fixed = self.headers.entries
        return [*fixed, self._view, self._compiler.version] if fixed else None

    def inputs(self) -> list[Path]:
        return [self.headers.objects, self.headers.source]

    def make(self, *arguments: str, through: process.Command = ()) -> str:
        is_split = self.headers.source != self.headers.objects
        top = self._view / ("source" if is_split else "objects")
        options = [*([f"O={self.objects()}"] if is_split else []), *self._compiler.variables]
        return kbuild.make(
            top,
            self.kernel.arch,
            *options,
            *_TURNED_OFF,
            *arguments,
            has_tools=True,
            through=through,
        )


def _dangling(directory: str, names: list[str]) -> list[str]:
    return [name for name in names if not Path(directory, name).exists()]
