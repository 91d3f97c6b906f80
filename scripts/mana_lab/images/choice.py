# SPDX-License-Identifier: GPL-2.0-or-later
"""What --kernel, --arch, --page-size, --modules, --driver and --headers come to."""

import contextlib
import dataclasses
import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..base import versions
from ..base.arch import ARM64, X86_64, Arch
from ..base.console import listed
from ..base.errors import BuildError, UsageError
from . import guests
from .kernel import (
    archive,
    binary,
    driver,
    fitting,
    headers,
    kbuild,
    overlay,
    packages,
    staleness,
    trees,
)
from .kernel.image import Kernel
from .kernel.overlay import Overlay, Tree
from .kernel.own import BuiltKernel
from .kernel.shipped import ShippedKernel
from .kernel.stock import StockKernel
from .kernel.trees import BuildDirectory

STOCK = "stock:"  # before a version, so that no path can be taken for it
# The size that shows most bugs, for kernels that the lab builds
DEFAULT_PAGE_KIB = 64
DEBUG = "-debug"

_VERSION = re.compile(rf"({archive.SERIES}|{archive.STABLE}|{archive.LATEST})({DEBUG})?", re.ASCII)


def name_of(path: Path) -> str:
    """As --kernel would have it."""
    return f"./{path}" if _VERSION.fullmatch(str(path)) else str(path)


def _name_of_version(version: str) -> str:
    return STOCK + version if Path(version).exists() else version


def default_kernel(driver_tree: Path | None, *, has_config: bool = False) -> str:
    """A whole tree is its own kernel if no debug kernel fits, or one has to be built anyway."""
    if not driver_tree:
        return _name_of_version(archive.stable())
    series = None if has_config and _is_source_tree(driver_tree) else fitting.series_of(driver_tree)
    return _name_of_version(series + DEBUG) if series else name_of(driver_tree)


def _is_source_tree(path: Path) -> bool:
    is_unbuilt = not ((path / ".config").exists() or headers.is_directory_of(path))
    return trees.is_source(path) and is_unbuilt


def _has_built_in(base: Kernel | BuildDirectory) -> bool:
    return base.supply.has_driver_built_in if isinstance(base, Kernel) else base.has_driver_built_in


def _staleness(built: BuildDirectory, laid: Overlay | None) -> str | None:
    """Why it has to be built again"""
    if not trees.is_source(built.source()):
        return None
    # The drivers' Kconfig is judged against the kernel's, which has to be what was built.
    replaced = laid.changes.keys() - kbuild.KCONFIGS.values() if laid else set()
    return next(staleness.reasons(built, replaced), None)


def _with_driver(base: BuiltKernel | BuildDirectory | ShippedKernel, laid: Overlay) -> Kernel:
    tree, asked = laid.tree, overlay.configuration(laid, base)
    if asked.selects and isinstance(base, BuiltKernel):
        base = BuiltKernel(base.series, dataclasses.replace(base.target, selects=asked.selects))
    elif asked.selects:
        raise BuildError(
            f"the driver selects CONFIG_{asked.selects[0]}, which Linux {base.get().release} "
            "lacks; build that kernel with it, or give a source tree as --kernel"
        )
    kernel = driver.with_driver(base, laid.for_modules, tree.label, asked.options, tree.workshop)
    kernel = dataclasses.replace(kernel, tree_version=trees.version(tree.path))
    unset = f"These options are off, as their Kconfig has them: {listed(asked.unset)}."
    return kernel.noting(laid.note, unset if asked.unset else "")


def _with_driver_from_headers(kernel: Kernel, found: headers.Headers, tree: Tree) -> Kernel:
    whole = tree.whole_drivers()
    wanted = [name for name in driver.MODULE_DIRECTORIES if kernel.has(name)]
    borrows = headers.is_debians(kernel.release) and not {*whole} >= {*wanted}
    if whole and borrows and fitting.absence(archive.series_of(kernel.release)):
        borrows = False  # the kernel's own module stays, as with any other distribution's
    if not (whole or borrows):
        raise UsageError(
            f"{tree.label} has no Makefile of a driver, and the lab has no source for Linux "
            f"{kernel.release}; give all of {driver.MODULE_DIRECTORIES['mana']}"
        )
    base = ShippedKernel(kernel, found, borrows)
    built = _with_driver(base, overlay.lay(tree, base.source(), found.source))
    notes = [f"The drivers were built against {found.origin}."]
    if borrows:
        package = versions.last_package(base.source().parent)
        notes.append(f"The files that {tree.label} lacks are those of Debian's {package}.")
    return built.noting(*notes)


@dataclass(frozen=True)
class Choice:
    name: str  # a stock version or a path, as it was typed
    arch: Arch | None = None
    page_kib: int | None = None
    modules: Path | None = None
    driver: Tree | None = None
    config: kbuild.Config = ()  # for a source tree or a debug kernel
    given_headers: Path | None = None

    @property
    def series(self) -> str | None:
        """Or stable or latest, if it is a stock kernel or one of the lab's debug kernels."""
        found = _VERSION.fullmatch(self.name.removeprefix(STOCK))
        return found[1] if found else None

    @property
    def is_debug(self) -> bool:
        return bool(self.series) and self.name.endswith(DEBUG)

    @property
    def is_source_tree(self) -> bool:
        return not self.series and _is_source_tree(Path(self.name))

    @property
    def label(self) -> str:
        return f"{self.name} with {self.driver.label}" if self.driver else self.name

    def check(self) -> tuple[Arch, int]:
        """Refuse what can be with no download or build. Return the architecture and page size."""
        if self.modules:
            binary.given_modules(self.modules, "")
        return self._base.arch, self._base.page_kib

    def fetch(self) -> None:
        """A series that is gone is then known before anything is built."""
        if isinstance(base := self._base, StockKernel):
            base.unpacked()
        elif isinstance(base, BuiltKernel):
            base.source()

    def whole_build(self) -> str:
        """Why a whole kernel will be built, if one will."""
        if isinstance(base := self._base, kbuild.Target):
            return f"{self.name} is a source tree, of which only the first build is slow"
        if isinstance(base, BuildDirectory) and not (self.driver and self.given_headers):
            reason = _staleness(base, self._laid_over(base))
            return f"{self.name} is out of date, since {reason}" if reason else ""
        is_due = isinstance(base, BuiltKernel) and not base.was_built()
        return f"{self.name} is built once, and then kept" if is_due else ""

    def get(self) -> Kernel:
        return binary.with_a_driver(self._get())

    def _get(self) -> Kernel:
        base, tree = self._base, self.driver
        if isinstance(base, kbuild.Target):
            return self._from_source(base)
        if tree and (self.given_headers or isinstance(base, Kernel | StockKernel)):
            return self._from_headers(base, tree)
        if isinstance(base, Kernel):
            return base
        if isinstance(base, BuildDirectory):
            return self._from_build(base)
        if isinstance(base, BuiltKernel) and tree:
            return _with_driver(base, overlay.lay(tree, base.source()))
        kernel = base.get()
        if not self.modules:
            return kernel
        given = binary.assemble(kernel.image, kernel.supply, None, kernel.origin, self.modules)
        return dataclasses.replace(given, vmlinux=kernel.vmlinux)

    @functools.cached_property
    def _base(self) -> Kernel | StockKernel | BuiltKernel | BuildDirectory | kbuild.Target:
        base = self._stock(archive.resolved(self.series)) if self.series else self._at_path()
        if self.arch not in (None, base.arch) or self.page_kib not in (None, base.page_kib):
            raise UsageError(
                f"{self.name} is built for {base.arch.name} with {base.page_kib}K pages; "
                "leave out --arch and --page-size"
            )
        if self.given_headers and isinstance(base, BuiltKernel | kbuild.Target):
            raise UsageError(f"the lab builds {self.name} and its headers; leave out --headers")
        if self.driver and isinstance(base, Kernel | BuildDirectory) and _has_built_in(base):
            raise UsageError(
                f"--driver cannot replace a driver that is built into {self.name}; "
                "set CONFIG_MICROSOFT_MANA=m and CONFIG_MANA_INFINIBAND=m"
            )
        if self.driver and isinstance(base, Kernel):
            self._headers_for(base)
        return base

    @property
    def _target(self) -> kbuild.Target:
        page_kib = self.page_kib or (4 if self.arch == X86_64 else DEFAULT_PAGE_KIB)
        return kbuild.Target(self.arch or ARM64, page_kib, self.config)

    def _stock(self, series: str) -> StockKernel | BuiltKernel:
        if self.is_debug:
            return BuiltKernel(series, self._target)
        page_kib = self.page_kib or 4
        stock = guests.stock(series, self.arch or (X86_64 if page_kib == 4 else ARM64), page_kib)
        if isinstance(stock, StockKernel) and self.driver and not self.given_headers:
            return dataclasses.replace(stock, has_headers=True)
        return stock

    def _at_path(self) -> Kernel | BuildDirectory | kbuild.Target:
        path = Path(self.name).absolute()
        has_image = any((path / kbuild.image_of(arch)).exists() for arch in (X86_64, ARM64))
        files = packages.at(path)
        if (headers.is_directory_of(path) and not has_image) or (
            packages.of_headers_at(path) and all(map(packages.is_of_headers, files))
        ):
            raise UsageError(
                f"{path} has a kernel's headers, and no kernel; give it as --headers, with that "
                "kernel's image or packages as --kernel"
            )
        if (path / ".config").is_file():
            return BuildDirectory(path)
        if self.is_source_tree:
            return self._target
        if files:
            return binary.from_packages(files, self.modules)
        if path.is_file():
            return binary.from_image(path, self.modules)
        raise UsageError(
            f"{path} is not a build directory, a source tree or a directory of .deb or .rpm files"
        )

    def _headers_for(self, kernel: Kernel) -> headers.Headers:
        if self.given_headers:
            return headers.given_for(kernel, self.given_headers)
        return headers.brought_by(kernel, None if self.series else Path(self.name).absolute())

    def _from_headers(
        self, base: Kernel | StockKernel | BuiltKernel | BuildDirectory, tree: Tree
    ) -> Kernel:
        kernel = base if isinstance(base, Kernel) else base.get()
        return _with_driver_from_headers(kernel, self._headers_for(kernel), tree)

    def _from_source(self, target: kbuild.Target) -> Kernel:
        path = Path(self.name).resolve()
        if not self.driver or self.driver.path.resolve() == path:
            own = self.driver or Tree(path, self.name)
            return trees.build_source(path, target, own.changes, self.modules, own.workshop)
        laid = overlay.lay(self.driver, path)
        kernel = trees.build_source(path, target, laid.changes, None, self.driver.workshop).noting(
            laid.note
        )
        return dataclasses.replace(kernel, tree_version=trees.version(self.driver.path))

    def _laid_over(self, built: BuildDirectory) -> Overlay | None:
        return overlay.lay(self.driver, built.source()) if self.driver else None

    def _from_build(self, built: BuildDirectory) -> Kernel:
        laid = self._laid_over(built)
        reason = _staleness(built, laid)
        with trees.rebuilt(built, reason) if reason else contextlib.nullcontext(built) as fresh:
            kernel = _with_driver(fresh, laid) if laid else fresh.get(given=self.modules)
            if not reason:
                return kernel
            kernel = trees.out_of_workspace(kernel)
        note = f"The lab built a copy of {self.name}, since {reason}."
        return dataclasses.replace(kernel, origin=f"built from {built.path}").noting(note)


def is_built(name: str) -> bool:
    """Whether it is a user's own kernel, which has its architecture already."""
    path = Path(name)
    has_source = trees.is_source(path) or overlay.has_driver(path)
    return not Choice(name).series and ((path / ".config").exists() or not has_source)


def _check_name(name: str) -> None:
    if _VERSION.fullmatch(name) and Path(name).exists():
        raise UsageError(
            f"--kernel {name} could be Debian's Linux {name} or {Path(name).absolute()}; "
            f"say {STOCK}{name} or ./{name}"
        )
    series = Choice(name).series
    is_named = series in (archive.STABLE, archive.LATEST)
    if is_named or (archive.has_existed(series) if series else name and Path(name).exists()):
        return
    is_version = re.fullmatch(rf"[\d.]+({DEBUG})?", name.removeprefix(STOCK))
    raise UsageError(
        f"{name!r} is no {'stock version' if is_version else 'file or directory'}; the stock "
        f"versions are {archive.STABLE}, {archive.LATEST}, and Debian's series such as 6.12"
    )


@dataclass(frozen=True)
class Matrix:
    names: Sequence[str] = ()
    arches: Sequence[Arch] = ()
    page_kibs: Sequence[int] = ()
    modules: Path | None = None
    driver: Path | None = None
    config: kbuild.Config = ()
    given_headers: Path | None = None

    def choices(self) -> list[Choice]:
        """Every combination that can exist. Nothing is built yet."""
        for name in self.names:
            _check_name(name)
        if self.modules and self.driver:
            raise UsageError("--modules and --driver would each supply the driver; give one")
        if self.given_headers and not (self.driver and self.names):
            raise UsageError("--headers is for building --driver for a --kernel; give those too")
        tree = Tree.at(self.driver) if self.driver else None
        names = self.names or [default_kernel(self.driver, has_config=bool(self.config))]
        any_arch: Sequence[Arch | None] = [*self.arches] if self.arches else [None]
        any_size: Sequence[int | None] = [*self.page_kibs] if self.page_kibs else [None]
        choices = [
            Choice(name, arch, page_kib, self.modules, tree, self.config, self.given_headers)
            for name, arch, page_kib in dict.fromkeys(itertools.product(names, any_arch, any_size))
            if arch != X86_64 or page_kib in (None, 4)
        ]
        if not choices:
            raise UsageError("x86_64 has only 4K pages; use --arch arm64")
        built = [each.name for each in choices if not (each.is_source_tree or each.is_debug)]
        if self.config and built:
            raise UsageError(
                f"--config needs a source tree with no .config, or a debug kernel such as "
                f"{archive.STABLE}{DEBUG}; {built[0]} is neither"
            )
        return choices

    def only_choice(self) -> Choice:
        first, *others = self.choices()
        if others:
            raise UsageError("this command takes one kernel, architecture and page size")
        return first
