# SPDX-License-Identifier: GPL-2.0-or-later
"""The user's kernel trees, which are only read: what has to be built is built in the cache."""

import contextlib
import dataclasses
import functools
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...base import cache, host, process
from ...base.arch import Arch
from ...base.console import step
from ...base.errors import LabError
from . import binary, driver, formats, kbuild
from .image import Kernel
from .modules import Supply
from .workshop import Workshop

Changes = Mapping[str, str | None]  # new text by path; none for a file that is gone

CODE_DIRECTORIES = """
    arch block certs crypto drivers fs include init io_uring ipc kernel lib mm net rust security
    sound virt
""".split()
_COMPILED = (".c", ".S", ".rs")
_CODE_FILE = re.compile(r"[^.].*(?<!\.mod)\.(c|h|S|rs)|Makefile|Kbuild|Kconfig(\.[\w-]+)?")


def is_source(path: Path) -> bool:
    return all((path / name).is_file() for name in ("Kconfig", "Makefile"))


def is_code(name: str) -> bool:
    """Whether a kernel can be built from this file of a tree."""
    return driver.is_in(name, CODE_DIRECTORIES) and bool(_CODE_FILE.fullmatch(Path(name).name))


def code_in(tree: Path) -> Iterator[str]:
    for top in CODE_DIRECTORIES:
        for directory, below, names in os.walk(tree / top):
            below[:] = [name for name in below if name != "generated"]
            place = os.path.relpath(directory, tree)
            yield from (f"{place}/{name}" for name in names if _CODE_FILE.fullmatch(name))


def version_in(makefile: Path) -> str:
    text = makefile.read_text(errors="replace")
    return ".".join(re.findall(r"^(?:VERSION|PATCHLEVEL|SUBLEVEL) = (\d+)", text, re.MULTILINE))


def version(tree: Path) -> str:
    """Such as 6.12.8, or nothing if this is no whole tree."""
    return version_in(tree / "Makefile") if is_source(tree) else ""


def _lost_sources(objects: Path) -> Iterator[Path]:
    """Objects whose source is gone. Make would go on linking them."""
    for record in objects.rglob(".*.o.cmd"):
        named = re.search(rb"^source_\S+ := (.+)$", record.read_bytes(), re.MULTILINE)
        if named and not any(
            (base / os.fsdecode(named[1])).exists() for base in (objects, objects / "source")
        ):
            yield record.with_name(record.name[1:].removesuffix(".cmd"))


@dataclass(frozen=True)
class BuildDirectory:
    """What "make" or "make O=PATH" left."""

    path: Path

    @property
    def settings(self) -> dict[str, str]:
        return kbuild.settings(self.path / ".config")

    @property
    def arch(self) -> Arch:
        return kbuild.machine_of(self.settings)[0]

    @property
    def page_kib(self) -> int:
        return kbuild.machine_of(self.settings)[1]

    @property
    def has_driver_built_in(self) -> bool:
        return "y" in map(self.settings.get, kbuild.KCONFIGS)

    @functools.cached_property
    def supply(self) -> Supply:
        image = self.path / kbuild.image_of(self.arch)
        if not image.is_file():
            raise LabError(f"{self.path} is configured, but has no {image.name}; run make there")
        modules = filter(Path.is_file, driver.modules_built_in(self.path, self.path))
        return Supply.of(formats.read_image(image).release, modules, self.path / "modules.builtin")

    def get(self, origin: str = "", given: Path | None = None) -> Kernel:
        image, config = self.path / kbuild.image_of(self.arch), self.path / ".config"
        kernel = binary.assemble(image, self.supply, config, origin, given)
        vmlinux = next(self.path.glob("vmlinux"), None)
        sources = functools.partial(driver.read_source, self.source())
        return dataclasses.replace(kernel, vmlinux=vmlinux, sources=sources)

    def source(self) -> Path:
        return self.path if is_source(self.path) else self.path / "source"

    def objects(self) -> Path:
        return self.path

    def kconfig_program(self) -> Path:
        return self.path.absolute() / kbuild.KCONFIG_PROGRAM

    def recipe(self) -> None:
        return None

    def inputs(self) -> list[Path]:
        return [self.path.resolve(), self.source().resolve()]

    def make(self, *arguments: str, through: process.Command = ()) -> str:
        compiler = ["LLVM=1"] if "CC_IS_CLANG" in self.settings else []
        return kbuild.make(self.path.resolve(), self.arch, *compiler, *arguments, through=through)


def _kept(name: str, files: Sequence[Path], recipe: cache.Recipe) -> dict[Path, Path]:
    def keep(entry: Path) -> None:
        for path in files:
            shutil.copy(path, entry)

    entry = cache.entry(name, recipe, keep)
    return {path: entry / path.name for path in files}


def out_of_workspace(kernel: Kernel) -> Kernel:
    """The next build there replaces its vmlinux, its configuration and its source."""
    sources, config = kernel.sources(), [*filter(None, [kernel.config])]
    kept = _kept("vmlinux", [*filter(None, [kernel.vmlinux]), *config], [kernel.image, *config])
    return dataclasses.replace(
        kernel,
        sources=lambda: sources,
        vmlinux=kept[kernel.vmlinux] if kernel.vmlinux else None,
        config=kept[kernel.config] if kernel.config else None,
    )


def _with_modules_kept(kernel: Kernel, objects: Path) -> Kernel:
    """A test may load a further one later. A user's own configuration has too many for this."""
    files = kernel.supply.files
    own = sorted(path for paths in files.values() for path in paths if path.is_relative_to(objects))
    kept = _kept("built-modules", own, own)
    files = {name: [kept.get(path, path) for path in paths] for name, paths in files.items()}
    return dataclasses.replace(kernel, supply=dataclasses.replace(kernel.supply, files=files))


def _literal(name: str) -> str:
    """As a pattern of rsync's, where a backslash escapes only beside a wildcard"""
    return re.sub(r"[*?[\\]", r"\\\g<0>", name) if re.search(r"[*?[]", name) else name


def _copy(tree: Path, copy: Path, left_out: Iterable[str], *options: str) -> None:
    """A link that leaves the tree is followed, or the build would write through it."""
    host.install(host.COPYING_TREES)
    dangling = process.run(["find", f"{tree}/", "-xtype", "l", "-printf", "%P\\0"]).split("\0")
    names = filter(None, [".git", "tools/perf", "tools/testing", *dangling, *left_out])
    exactly = ["--recursive", "--links", "--copy-unsafe-links", "--checksum", "--delete"]
    options = (
        *options,
        "--perms",
        "--chmod=u+w",
        *(f"--exclude=/{_literal(name)}" for name in names),
    )
    process.run(["rsync", *exactly, *options, f"{tree}/", copy])


@contextlib.contextmanager
def rebuilt(stale: BuildDirectory, reason: str) -> Iterator[BuildDirectory]:
    """Run make in a copy, with the user's configuration."""
    with cache.workspace("user-copy", [str(stale.path.resolve())]) as work:
        copy = BuildDirectory(work / "tree")
        with step(f"Building a copy of {stale.path}, since {reason}"):
            _copy(stale.path, copy.path, ["source", "build"], "--times")
            driver.forget_objects(copy.path)
            arguments = []
            if not is_source(copy.path):
                (copy.path / "source").unlink(missing_ok=True)
                (copy.path / "source").symlink_to(source := stale.source().resolve())
                arguments = ["-f", str(source / "Makefile")]
            copy.make(*arguments, "olddefconfig")
            modules = ["modules"] if "MODULES" in copy.settings else []
            copy.make(*arguments, kbuild.image_of(copy.arch).name, *modules)
        yield copy


def _sources_of(built: BuildDirectory, changes: Changes) -> driver.Source:
    """The drivers, and each changed file that the configuration has not left out."""
    used = [
        name
        for name in filter(is_code, changes)
        if not name.endswith(_COMPILED) or (built.path / name).with_suffix(".o").exists()
    ]
    source = built.source()
    return {**driver.read_source(source, changes), **driver.read_files(source, used)}


def _warnings(built: BuildDirectory, kernel: Kernel, changes: Changes, workshop: Workshop) -> str:
    """From a build of their own. With other flags, the kernel's would make all of it again."""
    has_core = kernel.is_module("ib_core")
    own = {
        name: text
        for name, text in kernel.sources().items()
        if driver.is_in(name, driver.DRIVER_PARTS) or (has_core and driver.is_core(name))
    }

    def build(entry: Path) -> None:
        checked = driver.with_driver(built, own, "for its warnings", (), workshop)
        cache.replace(entry / "text", checked.warnings)

    texts = repr([sorted(own.items()), sorted(changes.items())])
    recipe: cache.Recipe = [kernel.image, kernel.tree, texts, *workshop.recipe(own)]
    return os.fsdecode((cache.entry("warnings", recipe, build) / "text").read_bytes())


def build_source(
    tree: Path, target: kbuild.Target, changes: Changes, given: Path | None, workshop: Workshop
) -> Kernel:
    """Build a copy, in which only a file whose contents changed has a new time."""
    title = f"Building {tree} for {target.arch.name} with {target.page_kib}K pages"
    with workshop.place_of_kernel(tree, target.recipe()) as (source, objects), step(title):
        _copy(tree, source, changes)
        for name, text in changes.items():
            if text is None:
                (source / name).unlink(missing_ok=True)
            else:
                cache.write_if_changed(source / name, text)
        for orphan in _lost_sources(objects):
            orphan.unlink(missing_ok=True)
        objects.mkdir(exist_ok=True)
        building = functools.partial(workshop.building, objects, objects, [source])
        note = driver.warnings_note(
            target.build(source, objects, building).replace(f"{source}/", "")
        )
        if note:
            driver.forget_objects(objects)  # or the next build would not say them again
        built = BuildDirectory(objects)
        kernel = built.get(f"built from {tree}", given)
        kernel = dataclasses.replace(kernel, sources=functools.partial(_sources_of, built, changes))
        kernel = out_of_workspace(_with_modules_kept(kernel, objects))
        if workshop.is_checking and not built.has_driver_built_in:
            warnings = _warnings(built, kernel, changes, workshop)
            kernel = dataclasses.replace(kernel, warnings=warnings)
        return kernel.noting(note)
