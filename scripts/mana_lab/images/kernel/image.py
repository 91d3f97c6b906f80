# SPDX-License-Identifier: GPL-2.0-or-later
"""A kernel that is ready to boot, wherever it came from."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...base.arch import Arch
from ...base.versions import numbers
from .modules import Module, Supply, directory_in, install

MOST_MODULE_BYTES = 256 << 20


@dataclass(frozen=True)
class Kernel:
    """Its paths are named by their contents, so no later build changes it."""

    arch: Arch
    page_kib: int
    release: str
    image: Path
    tree: Path  # its modules, to lay over the guest's root
    modules: Mapping[str, Module] = field(compare=False, repr=False)
    supply: Supply = field(compare=False, repr=False)
    build_ids: tuple[str, ...] = ()  # all that the image holds; none if they cannot be read
    origin: str = field(default="", compare=False)
    notes: tuple[str, ...] = field(default=(), compare=False)  # for the results
    vmlinux: Path | None = field(default=None, compare=False)
    config: Path | None = field(default=None, compare=False)
    warnings: str = field(default="", compare=False, repr=False)  # of the drivers' build
    tree_version: str = ""  # that of the tree from which the drivers come, if it is another
    # The drivers' files, by their paths in a tree, if they are at hand
    sources: Callable[[], Mapping[str, str]] = field(default=dict, compare=False, repr=False)

    @property
    def upstream(self) -> tuple[int, ...]:
        """The version of Linux whose drivers these are, but for the user's changes."""
        return numbers(self.tree_version or self.release)

    @property
    def has_kasan(self) -> bool:
        return any(b"__asan_" in module.data for module in self.modules.values())

    def module_file(self, name: str) -> Path | None:
        """The host's copy of what the guest loads."""
        file = directory_in(self.tree, self.release) / f"{name}.ko"
        return file if name in self.modules else None

    @property
    def drivers(self) -> list[str]:
        """The modules of mana and mana_ib, whatever they are named and however they are split."""
        return self.supply.drivers

    def is_module(self, name: str) -> bool:
        return bool(self.supply.roles.get(name, name in self.modules))

    def has(self, name: str) -> bool:
        return self.is_module(name) or self.supply.is_built_in(name)

    def with_modules(self, others: Supply) -> "Kernel":
        supply = self.supply.overlaid(others)
        chosen = supply.chosen
        tree = install(supply, chosen)
        return dataclasses.replace(self, tree=tree, modules=chosen, supply=supply)

    def also_loading(self, names: Sequence[str]) -> "Kernel":
        supply = dataclasses.replace(self.supply, more=(*self.supply.more, *names))
        return dataclasses.replace(self, supply=supply).with_modules(Supply(self.release, {}))

    def with_all_modules(self) -> "Kernel":
        """For the user's own commands. The lab's need only a few, and boot sooner with those."""
        files = self.supply.files
        others = [files[name][0] for name in sorted(files.keys() - self.modules.keys())]
        if sum(file.stat().st_size for file in others) > MOST_MODULE_BYTES:
            return self.noting(
                f"The kernel has over {MOST_MODULE_BYTES >> 20} MiB of modules, so the guest got "
                "only those that the drivers need. Strip them, or bring one with --share."
            )
        return dataclasses.replace(self, tree=install(self.supply, self.modules, others))

    def noting(self, *notes: str) -> "Kernel":
        return dataclasses.replace(self, notes=(*self.notes, *filter(None, notes)))
