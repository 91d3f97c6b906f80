# SPDX-License-Identifier: GPL-2.0-or-later
"""Rebuild only mana and mana_ib, from changed source, for a kernel that is already built."""

import dataclasses
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .. import cache
from ..console import step
from ..errors import LabError
from ..paths import cache_root
from .built import BuiltKernel
from .image import Kernel, module_directory

MODULE_DIRECTORIES = ("drivers/net/ethernet/microsoft/mana", "drivers/infiniband/hw/mana")
DIRECTORIES = (*MODULE_DIRECTORIES, "include/net/mana")

Source = Mapping[str, str]  # text, by path in a kernel tree


@dataclass(frozen=True)
class Edit:
    file: str
    old: str
    new: str


def _source_files(tree: Path) -> list[Path]:
    return sorted(
        path
        for directory in DIRECTORIES
        for path in (tree / directory).glob("*")
        if path.name == "Makefile" or path.suffixes in ([".c"], [".h"])
    )


def read_source(tree: Path) -> Source:
    return {str(path.relative_to(tree)): path.read_text() for path in _source_files(tree)}


def edited(source: Source, edits: Iterable[Edit]) -> Source:
    result = dict(source)
    for edit in edits:
        if edit.file not in result:
            raise LabError(f"{edit.file} is not a file of the drivers ({', '.join(DIRECTORIES)})")
        if (count := result[edit.file].count(edit.old)) != 1:
            raise LabError(
                f"{edit.file} has {edit.old!r} {count} times, and an edit needs it exactly once"
            )
        result[edit.file] = result[edit.file].replace(edit.old, edit.new)
    return result


def with_driver(base: BuiltKernel, source: Source, label: str) -> Kernel:
    """Return the kernel with its two modules replaced by ones built from source."""
    kernel, objects = base.get(), base.objects()

    def build(tree: Path) -> None:
        # One place for every build against this kernel lets make skip the unchanged files.
        work = cache_root() / f"driver-work-{objects.name}"
        with cache.locked(work), step(f"Building the driver {label} for {base.page_kib}K pages"):
            _synchronise(work, source)
            # Only this variable comes before the kernel's own include path.
            headers = f"NOSTDINC_FLAGS=-nostdinc -I{work}/include"
            base.make(objects, f"M={work}", headers, "modules")
            for module in work.rglob("*.ko"):
                shutil.copy(module, module_directory(tree, kernel.release))

    recipe = [objects.name, *(text for item in sorted(source.items()) for text in item)]
    modules = cache.entry("driver", recipe, build)
    return dataclasses.replace(kernel, module_trees=(*kernel.module_trees, modules))


def _synchronise(work: Path, source: Source) -> None:
    for path in _source_files(work):
        if str(path.relative_to(work)) not in source:
            path.unlink()
    kbuild = "".join(f"obj-m += {directory}/\n" for directory in MODULE_DIRECTORIES)
    for name, text in {**source, "Kbuild": kbuild}.items():
        cache.write_if_changed(work / name, text)
