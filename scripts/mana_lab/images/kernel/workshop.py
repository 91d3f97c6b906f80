# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the user's code is built, and what its build may touch."""

import contextlib
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from ...base import cache, debian, process, sandbox
from ...base.console import step
from ...base.paths import READY, cache_root
from .. import foreign

_OBJECTS = "objects.tar.zst"
_INSIDE = Path("/mana-lab-workshop")  # it must hide no tree or cache that the build reads
_PROGRAM = re.compile(r"(.*/)?(Makefile|Kbuild|Kconfig)[^/]*")


class Workshop:
    """For the user's own code: a directory of the cache, with the user's rights."""

    is_checking = False

    def arguments(self) -> list[str]:
        """For make"""
        return []

    def recipe(self, _source: Mapping[str, str]) -> list[str]:
        return []

    def place(self, name: str, recipe: cache.Recipe) -> contextlib.AbstractContextManager[Path]:
        return cache.workspace(name, recipe)

    @contextlib.contextmanager
    def place_of_kernel(self, tree: Path, recipe: cache.Recipe) -> Iterator[tuple[Path, Path]]:
        """Yield where its source goes, and its objects."""
        with cache.workspace("user-source", [str(tree)]) as work:
            yield work / "source", work / f"objects-{cache.digest(recipe)}"

    def seen(self, work: Path) -> Path:
        """By a build of the drivers"""
        return work

    @contextlib.contextmanager
    def building(
        self, _work: Path, _seen: Path, _inputs: Iterable[Path]
    ) -> Iterator[process.Command]:
        """Yield the words that go before a command of the build."""
        yield []

    def keep(self, work: Path, entry: Path) -> None:
        """What a later build can start from"""

    def follow(self, recipe: cache.Recipe, entry: Path) -> None:
        """Start the next build from what that entry has kept."""


def _sparse() -> Path:
    """Only the newest understands the newest kernels."""

    def fetch(root: Path) -> None:
        with step("Fetching sparse"):
            debian.Suite("sid", debian.host_architecture()).unpack(["sparse"], root)
        foreign.make_runnable([root / "usr/bin/sparse"], "sid")

    return cache.entry("sparse", [str(cache_root()), foreign], fetch) / "usr/bin/sparse"


def _pack(work: Path, keeper: Path, *options: str) -> None:
    draft = keeper / f".{_OBJECTS}"
    process.run(["tar", "--format=posix", *options, "-I", "zstd -1", "-cf", draft, "-C", work, "."])
    draft.replace(keeper / _OBJECTS)


def _start_from(keeper: Path, work: Path) -> None:
    """With what it has kept, if anything, and with nothing else."""
    if work.exists():
        sandbox.defuse(work, work)  # a review that was killed has not
        shutil.rmtree(work)
    work.mkdir()
    if (keeper / _OBJECTS).exists():
        process.run(["tar", "-xf", keeper / _OBJECTS, "-C", work])


class ReviewWorkshop(Workshop):
    """For a stranger's patches: a directory of its own, a sandbox, and every warning."""

    is_checking = True

    def __init__(self, directory: Path, lineage: Callable[[], str], *, is_sandboxed: bool) -> None:
        """The lineage stands for all that can run in its first build of a whole kernel."""
        self._directory, self._lineage, self._is_sandboxed = directory, lineage, is_sandboxed
        self._place_of_kernel: Path | None = None
        self._seeds: dict[str, Path] = {}
        self._programs: set[str] = set()

    def arguments(self) -> list[str]:
        return ["W=1", "C=1", f"CHECK={_sparse()}"]

    def recipe(self, source: Mapping[str, str]) -> list[str]:
        """Another patch's Makefile may have tampered with the objects that this build reuses."""
        own = cache.digest(
            text for name, text in sorted(source.items()) if _PROGRAM.fullmatch(name)
        )
        self._programs.add(own)
        return [f"sandboxed={self._is_sandboxed}", *self.arguments(), *sorted(self._programs)]

    @contextlib.contextmanager
    def place(self, name: str, recipe: cache.Recipe) -> Iterator[Path]:
        work = self._directory / f"{name}-{(key := cache.digest(recipe))}"
        if seed := self._seeds.get(key):
            _start_from(seed, work)
        work.mkdir(exist_ok=True)
        yield work

    @contextlib.contextmanager
    def place_of_kernel(self, tree: Path, recipe: cache.Recipe) -> Iterator[tuple[Path, Path]]:
        """Make needs the same paths each time, but no object stays there after its build.

        Other reviews of that lineage start from the first build, which is the parent's.
        """
        place = [str(tree), f"sandboxed={self._is_sandboxed}"]
        with cache.workspace("reviewed-source", place) as work:
            is_first, self._place_of_kernel = not self._place_of_kernel, work
            key = cache.digest([*place, *recipe, self._lineage()])
            shared = cache.workspace("parent-objects", [key])
            with (
                shared if is_first else contextlib.nullcontext(self._directory) as seed,
                self._objects_from(seed, work, key if is_first else "") as objects,
            ):
                yield work / "source", objects

    @contextlib.contextmanager
    def _objects_from(self, seed: Path, work: Path, key: str) -> Iterator[Path]:
        """An interrupt leaves no time to pack them, so a build with a key can be taken up again."""
        objects, unfinished = work / "objects", work / "unfinished"
        if key and unfinished.exists() and unfinished.read_text() == key:
            sandbox.defuse(objects, work)
        else:
            unfinished.unlink(missing_ok=True)
            _start_from(seed, objects)
            unfinished.write_text(key)
        try:
            yield objects
        finally:
            _pack(objects, seed)
            if seed != self._directory:
                shutil.copyfile(seed / _OBJECTS, self._directory / _OBJECTS)
            unfinished.unlink()
            shutil.rmtree(objects)

    def seen(self, work: Path) -> Path:
        """Make builds all again in another directory."""
        return _INSIDE if self._is_sandboxed else work

    @contextlib.contextmanager
    def building(self, work: Path, seen: Path, inputs: Iterable[Path]) -> Iterator[process.Command]:
        try:
            readable = [cache_root(), READY, *inputs]
            yield sandbox.command(readable, work, seen) if self._is_sandboxed else []
        finally:
            is_kernel = work.parent == self._place_of_kernel
            sandbox.defuse(work, work.parent if is_kernel else self._directory)

    def keep(self, work: Path, entry: Path) -> None:
        _pack(work, entry, "--exclude=*.ko")

    def follow(self, recipe: cache.Recipe, entry: Path) -> None:
        self._seeds[cache.digest(recipe)] = entry
