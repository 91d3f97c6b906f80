# SPDX-License-Identifier: GPL-2.0-or-later
"""From a git tree of a series to a kernel with its drivers."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from ..base import cache
from ..base.arch import ARM64, X86_64
from ..images.choice import STOCK, Choice, Matrix, default_kernel
from ..images.kernel import driver, trees
from ..images.kernel.image import Kernel
from ..images.kernel.overlay import Tree
from ..images.kernel.workshop import ReviewWorkshop
from .series import PARTS, Series


class Builds:
    def __init__(self, series: Series, users: Path, scratch: Path, *, is_trusted: bool) -> None:
        self._git, self._users, self._scratch = series.git, users, scratch
        self._patches, self._base = series.patches, series.patches[0].parent
        self._is_trusted = is_trusted
        self._workshops: dict[object, ReviewWorkshop] = {}

    @functools.cache  # noqa: B019 - there is one, for as long as the program runs
    def source(self, tree: str) -> dict[str, str]:
        """With the headers that the series adds anywhere, since the drivers may include them."""
        changed = [x for x in self._git.differing(self._base, tree) if x.startswith("include/")]
        added = {*changed} - self._git.names(self._base, changed).keys()
        return self._git.read(tree, [*PARTS, *sorted(added)])

    @functools.cache  # noqa: B019 - likewise
    def _lineage(self, tree: str) -> str:
        """All of it but the drivers' C, which a build does not run"""
        files = self._git.names(tree)
        code = [name for name in files if name.endswith((".c", ".h"))]
        own = {name for name in code if driver.is_in(name, driver.DRIVER_PARTS)}
        return cache.digest([repr([each for each in files.items() if each[0] not in own])])

    @functools.cached_property
    def _touched(self) -> list[str]:
        differing = (self._git.differing(each.parent, each.tree) for each in self._patches)
        return sorted({name for names in differing for name in names})

    @functools.cached_property
    def _in_place(self) -> str:
        return self._git.files_as_they_are()

    def _changes_in_place(self, tree: str) -> trees.Changes:
        """To the user's files. Each side of a patch has all that the series touches."""
        own = {**dict.fromkeys(self._touched), **self._git.read(tree, self._touched)}
        return {**own, **self._git.changes(self._in_place, tree)}

    def _checked_out(self, tree: str) -> Path:
        for name, text in self.source(tree).items():
            cache.write_if_changed(self._scratch / tree / name, text)
        return self._scratch / tree

    def machines(self, asked: Matrix) -> list[Choice]:
        Tree.at(self._users)  # which refuses one that has no driver
        is_whole = trees.is_source(self._users)
        base = self._checked_out(self._base)
        base.mkdir(exist_ok=True)
        fitting = (
            []
            if asked.names
            else [default_kernel(self._users if is_whole else base, has_config=bool(asked.config))]
        )
        return dataclasses.replace(asked, names=[*asked.names, *fitting], driver=base).choices()

    def kernel(self, machine: Choice, tree: str, label: str) -> Kernel:
        key = (machine.name, machine.arch, machine.page_kib)
        if key not in self._workshops:
            (directory := self._scratch / f"workshop-{len(self._workshops)}").mkdir()
            self._workshops[key] = ReviewWorkshop(
                directory, functools.partial(self._lineage, tree), is_sandboxed=not self._is_trusted
            )
        if machine.is_source_tree and Path(machine.name).resolve() == self._users.resolve():
            own = Tree(self._users, label, self._changes_in_place(tree), self._workshops[key])
        else:
            added = {x: text for x, text in self.source(tree).items() if not driver.is_in(x, PARTS)}
            own = Tree(self._checked_out(tree), label, added, self._workshops[key])
        return dataclasses.replace(machine, driver=own).get()


def with_hyperv(machine: Choice) -> Choice:
    """On x86_64 every kernel of Debian's finds it, and takes no build."""
    if not machine.series or machine.check()[0] == X86_64:
        return machine
    return Choice(STOCK + machine.series, X86_64, driver=machine.driver)


def with_other_pages(machines: Sequence[Choice]) -> list[Choice]:
    """Debian's own kernel has them, and takes no build."""
    first = machines[0]
    if len(machines) > 1 or not first.series or first.page_kib or first.arch:
        return []
    page_kib = 4 if first.is_debug else 16
    return [Choice(STOCK + first.series, ARM64, page_kib, driver=first.driver)]
