# SPDX-License-Identifier: GPL-2.0-or-later
"""The user's kernel trees: one that is built already, and source that the lab builds."""

import re
from dataclasses import dataclass
from pathlib import Path

from .. import cache, process
from ..arch import ARM64
from ..console import step
from ..errors import LabError, UsageError
from ..paths import cache_root
from . import binary
from .built import FRAGMENT
from .image import Kernel

_IMAGES = ("arch/x86/boot/bzImage", "arch/arm64/boot/Image")
_DRIVER_KCONFIG = "drivers/net/ethernet/microsoft/Kconfig"


def is_source(path: Path) -> bool:
    return all((path / name).is_file() for name in ("Kconfig", "Makefile"))


def _make(directory: Path, *arguments: str) -> None:
    for path in (directory.resolve(), cache_root()):
        if re.search(r"[\s:]", str(path)):
            raise LabError(f"Linux's build refuses the space or colon in {path}; move it")
    process.run(["make", "-s", f"-j{process.JOBS}", "-C", directory, *arguments])


@dataclass(frozen=True)
class BuildDirectory:
    """What "make" or "make O=PATH" left. It is only read."""

    path: Path

    def setting(self, option: str) -> str:
        config = (self.path / ".config").read_text(errors="replace")
        found = re.search(rf"^CONFIG_{option}=(.*)", config, re.MULTILINE)
        return found[1] if found else "n"

    def get(self) -> Kernel:
        image = self.path / _IMAGES[self.setting("ARM64") == "y"]
        if not image.is_file():
            raise LabError(
                f"{self.path} is configured, but has no {image.relative_to(self.path)}; run make "
                'there, or "make mrproper" so that the lab can build it elsewhere'
            )
        # A search would also find modules that an earlier configuration left behind.
        order = self.path / "modules.order"
        names = order.read_text().split() if order.is_file() else []
        paths = [
            self.path / Path(name.removeprefix("kernel/")).with_suffix(".ko") for name in names
        ]
        modules = list(filter(Path.is_file, paths))
        return binary.assemble(image, modules, self.path / "modules.builtin", self.path / ".config")

    def source(self) -> Path:
        return self.path if is_source(self.path) else self.path / "source"

    def objects(self) -> Path:
        """A link whose name changes with each build, as drivers are cached by that name."""
        if self.setting("MICROSOFT_MANA") != "m" or self.setting("MANA_INFINIBAND") == "y":
            raise UsageError(
                f"--driver cannot replace a driver that is built into {self.path}; "
                "set CONFIG_MICROSOFT_MANA=m and CONFIG_MANA_INFINIBAND=m"
            )
        name = f"user-{self.get().image.parent.name}"
        entry = cache.entry("link", [name], lambda entry: (entry / name).symlink_to(self.path))
        return entry / name

    def make(self, objects: Path, *arguments: str) -> None:
        target = ["LLVM=1"] if self.setting("CC_IS_CLANG") == "y" else []
        if self.setting("ARM64") == "y":
            target += ["ARCH=arm64", f"CROSS_COMPILE={ARM64.triplet}-"]
        _make(objects.resolve(), *target, *arguments)


def _kconfig(source: Path) -> str:
    """Offer the driver without Hyper-V, as for the lab's own kernels."""
    entry = source / _DRIVER_KCONFIG
    if not entry.is_file():
        raise LabError(f"{source} has no mana driver: {_DRIVER_KCONFIG} is missing")
    selects = re.findall(r"^\s+select .*\n", entry.read_text(), re.MULTILINE)
    addition = ["\nconfig MICROSOFT_MANA\n\tdef_tristate m\n", *selects]
    return (source / "Kconfig").read_text() + "".join(addition)


def build_source(source: Path, page_kib: int) -> BuildDirectory:
    """Build for arm64 in the cache. Each tree keeps its objects, so make does only what changed."""
    objects = cache_root() / f"user-build-{page_kib}k-{cache.digest([str(source)])}"
    target = ["ARCH=arm64", f"CROSS_COMPILE={ARM64.triplet}-", f"O={objects}"]
    target.append(f"KBUILD_KCONFIG={objects}/Kconfig.lab")
    wanted = objects / "wanted.config"
    with cache.locked(objects), step(f"Building {source} for {page_kib}K pages"):
        cache.write_if_changed(objects / "Kconfig.lab", _kconfig(source))
        cache.write_if_changed(wanted, f"{FRAGMENT.read_text()}CONFIG_ARM64_{page_kib}K_PAGES=y\n")
        _make(source, *target, f"KCONFIG_ALLCONFIG={wanted}", "allnoconfig")
        _make(source, *target, "Image", "modules")
    return BuildDirectory(objects)
