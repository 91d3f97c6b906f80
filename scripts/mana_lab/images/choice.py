# SPDX-License-Identifier: GPL-2.0-or-later
"""What --kernel, --arch, --page-size, --modules and --driver come to."""

import contextlib
import dataclasses
import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..base.arch import ARM64, X86_64, Arch
from ..base.console import listed
from ..base.errors import LabError, UsageError
from .guests import GUESTS, small_kernel
from .kernel import binary, driver, fitting, kbuild, overlay, staleness, trees
from .kernel.image import Kernel
from .kernel.overlay import Overlay, Tree
from .kernel.own import BuiltKernel
from .kernel.source import SUITES
from .kernel.stock import StockKernel
from .kernel.trees import BuildDirectory

STOCK = "stock:"  # before a version, so that no path can be taken for it
DEFAULT_VERSION = "6.12"
# The size that shows most bugs, for kernels that the lab builds
DEFAULT_PAGE_KIB = 64
DEBUG = "-debug"

_VERSIONS = (*SUITES, *(series + DEBUG for series in fitting.DEBUG_SERIES))


def name_of(path: Path) -> str:
    """As --kernel would have it."""
    return f"./{path}" if str(path) in _VERSIONS else str(path)


def default_kernel(driver_tree: Path | None, *, has_config: bool = False) -> str:
    """A whole tree is its own kernel if no debug kernel fits, or one has to be built anyway."""
    if not driver_tree:
        return STOCK + DEFAULT_VERSION if Path(DEFAULT_VERSION).exists() else DEFAULT_VERSION
    series = None if has_config and _is_source_tree(driver_tree) else fitting.series_of(driver_tree)
    if not series:
        return name_of(driver_tree)
    return STOCK + series + DEBUG if Path(series + DEBUG).exists() else series + DEBUG


def _is_source_tree(path: Path) -> bool:
    return trees.is_source(path) and not (path / ".config").exists()


def _with_driver(base: BuiltKernel | BuildDirectory, laid: Overlay) -> Kernel:
    tree, asked = laid.tree, overlay.configuration(laid, base)
    if asked.selects and isinstance(base, BuiltKernel):
        base = BuiltKernel(base.series, dataclasses.replace(base.target, selects=asked.selects))
    elif asked.selects:
        raise LabError(
            f"the driver selects CONFIG_{asked.selects[0]}, which {base.objects()} lacks; "
            "build that kernel with it, or give a source tree as --kernel"
        )
    kernel = driver.with_driver(base, laid.for_modules, tree.label, asked.options)
    kernel = dataclasses.replace(kernel, tree_version=trees.version(tree.path))
    unset = f"These options are off, as their Kconfig has them: {listed(asked.unset)}."
    return kernel.noting(laid.note, unset if asked.unset else "")


@dataclass(frozen=True)
class Choice:
    name: str  # a stock version or a path, as it was typed
    arch: Arch | None = None
    page_kib: int | None = None
    modules: Path | None = None
    driver: Tree | None = None
    config: kbuild.Config = ()  # for a source tree or a debug kernel

    @property
    def series(self) -> str | None:
        """If it is a stock kernel, or one of the lab's debug kernels."""
        version = self.name.removeprefix(STOCK)
        return version.removesuffix(DEBUG) if version in _VERSIONS else None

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

    def get(self) -> Kernel:
        base = self._base
        if isinstance(base, Kernel):
            return base
        if isinstance(base, kbuild.Target):
            return self._from_source(base)
        if isinstance(base, BuildDirectory):
            return self._from_build(base)
        if isinstance(base, BuiltKernel) and self.driver:
            return _with_driver(base, overlay.lay(self.driver, base.source()))
        kernel = base.get()
        if not self.modules:
            return kernel
        given = binary.assemble(kernel.image, kernel.supply, None, kernel.origin, self.modules)
        return dataclasses.replace(given, vmlinux=kernel.vmlinux)

    @functools.cached_property
    def _base(self) -> Kernel | StockKernel | BuiltKernel | BuildDirectory | kbuild.Target:
        base = self._stock(self.series) if self.series else self._at_path()
        if self.arch not in (None, base.arch) or self.page_kib not in (None, base.page_kib):
            raise UsageError(
                f"{self.name} is built for {base.arch.name} with {base.page_kib}K pages; "
                "leave out --arch and --page-size"
            )
        if self.driver and isinstance(base, Kernel | StockKernel):
            raise UsageError(
                f"--driver cannot build against {self.name}; give --kernel a build directory or "
                "a source tree, or leave it out for a debug kernel"
            )
        if self.driver and isinstance(base, BuildDirectory):
            settings = base.settings
            if settings.get("MICROSOFT_MANA") != "m" or settings.get("MANA_INFINIBAND") == "y":
                raise UsageError(
                    f"--driver cannot replace a driver that is built into {self.name}; "
                    "set CONFIG_MICROSOFT_MANA=m and CONFIG_MANA_INFINIBAND=m"
                )
        return base

    @property
    def _target(self) -> kbuild.Target:
        page_kib = self.page_kib or (4 if self.arch == X86_64 else DEFAULT_PAGE_KIB)
        return kbuild.Target(self.arch or ARM64, page_kib, self.config)

    def _stock(self, series: str) -> StockKernel | BuiltKernel:
        if self.is_debug:
            return BuiltKernel(series, self._target)
        if self.driver and series == DEFAULT_VERSION and self.arch != X86_64:
            return small_kernel(self.page_kib or DEFAULT_PAGE_KIB)
        page_kib = self.page_kib or 4
        arch = self.arch or (X86_64 if page_kib == 4 else ARM64)
        name = f"{series}-x86_64" if arch == X86_64 else f"{series}-arm64-{page_kib}k"
        if name not in GUESTS:
            raise UsageError(
                f"there is no stock {name}; give --kernel a source tree, or choose from "
                f"{', '.join(GUESTS)}"
            )
        return GUESTS[name]

    def _at_path(self) -> Kernel | BuildDirectory | kbuild.Target:
        path = Path(self.name).absolute()
        if (path / ".config").is_file():
            return BuildDirectory(path)
        if self.is_source_tree:
            return self._target
        if packages := binary.packages_at(path):
            return binary.from_packages(packages, self.modules)
        if path.is_file():
            return binary.from_image(path, self.modules)
        raise UsageError(
            f"{path} is not a build directory, a source tree or a directory of .deb or .rpm files"
        )

    def _from_source(self, target: kbuild.Target) -> Kernel:
        path = Path(self.name).resolve()
        if not self.driver or self.driver.path.resolve() == path:
            changes = self.driver.changes if self.driver else {}
            return trees.build_source(path, target, changes, self.modules)
        laid = overlay.lay(self.driver, path)
        kernel = trees.build_source(path, target, laid.changes, None).noting(laid.note)
        return dataclasses.replace(kernel, tree_version=trees.version(self.driver.path))

    def _from_build(self, built: BuildDirectory) -> Kernel:
        laid, reason = overlay.lay(self.driver, built.source()) if self.driver else None, None
        if trees.is_source(built.source()):
            # The drivers' Kconfig is judged against the kernel's, which has to be what was built.
            replaced = laid.changes.keys() - kbuild.KCONFIGS.values() if laid else set()
            reason = next(staleness.reasons(built, replaced), None)
        with trees.rebuilt(built, reason) if reason else contextlib.nullcontext(built) as fresh:
            kernel = _with_driver(fresh, laid) if laid else fresh.get(given=self.modules)
            if not reason:
                return kernel
            kernel = trees.out_of_workspace(kernel)
        note = f"The lab built a copy of {self.name}, since {reason}."
        return dataclasses.replace(kernel, origin=f"built from {built.path}").noting(note)


def _check_name(name: str) -> None:
    if name in _VERSIONS and Path(name).exists():
        raise UsageError(
            f"--kernel {name} could be Debian's Linux {name} or {Path(name).absolute()}; "
            f"say {STOCK}{name} or ./{name}"
        )
    if name.removeprefix(STOCK) not in _VERSIONS and not (name and Path(name).exists()):
        is_version = re.fullmatch(rf"[\d.]+({DEBUG})?", name.removeprefix(STOCK))
        kind = "stock version" if is_version else "file or directory"
        raise UsageError(f"{name!r} is no {kind}; the stock versions are {', '.join(_VERSIONS)}")


@dataclass(frozen=True)
class Matrix:
    names: Sequence[str] = ()
    arches: Sequence[Arch] = ()
    page_kibs: Sequence[int] = ()
    modules: Path | None = None
    driver: Path | None = None
    config: kbuild.Config = ()

    def choices(self) -> list[Choice]:
        """Every combination that can exist. Nothing is built yet."""
        for name in self.names:
            _check_name(name)
        if self.modules and self.driver:
            raise UsageError("--modules and --driver would each supply the driver; give one")
        tree = Tree.at(self.driver) if self.driver else None
        names = self.names or [default_kernel(self.driver, has_config=bool(self.config))]
        any_arch: Sequence[Arch | None] = [*self.arches] if self.arches else [None]
        any_size: Sequence[int | None] = [*self.page_kibs] if self.page_kibs else [None]
        choices = [
            Choice(name, arch, page_kib, self.modules, tree, self.config)
            for name, arch, page_kib in dict.fromkeys(itertools.product(names, any_arch, any_size))
            if arch != X86_64 or page_kib in (None, 4)
        ]
        if not choices:
            raise UsageError("x86_64 has only 4K pages; use --arch arm64")
        built = [each.name for each in choices if not (each.is_source_tree or each.is_debug)]
        if self.config and built:
            raise UsageError(
                f"--config needs a source tree with no .config, or a debug kernel such as "
                f"{DEFAULT_VERSION}{DEBUG}; {built[0]} is neither"
            )
        return choices

    def only_choice(self) -> Choice:
        first, *others = self.choices()
        if others:
            raise UsageError("this command takes one kernel, architecture and page size")
        return first
