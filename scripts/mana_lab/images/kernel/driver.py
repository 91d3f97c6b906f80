# SPDX-License-Identifier: GPL-2.0-or-later
"""Rebuild only the drivers' modules, from changed source, for a kernel that is already built."""

import dataclasses
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ...base import cache, process
from ...base.console import step
from ...base.errors import BuildError, LabError, UsageError
from . import diagnostics, kbuild
from .image import Kernel
from .modules import Supply
from .workshop import Workshop

MODULE_DIRECTORIES = {
    "mana": "drivers/net/ethernet/microsoft/mana",
    "mana_ib": "drivers/infiniband/hw/mana",
}
HEADERS = {
    "mana": ["include/net/mana"],
    "mana_ib": ["include/net/mana", "include/uapi/rdma/mana-abi.h"],
}
DRIVER_PARTS = (*MODULE_DIRECTORIES.values(), *HEADERS["mana_ib"])
RDMA_CORE = "drivers/infiniband/core"
# These take several times as long to build, so they are left out unless they are changed.
CORE_PARTS = (RDMA_CORE, "include/rdma", "include/uapi/rdma")

AS_MODULES = tuple((option, "m") for option in kbuild.KCONFIGS)

_USERS = Workshop()
_WARNINGS = "warnings"

Source = Mapping[str, str]  # text, by path in a kernel tree

_PRODUCT = re.compile(r"\..*|.*(\.(o|ko|a|mod|mod\.c|order|symvers|orig|rej|patch|[gx]z|zst)|~)")


class Base(Protocol):
    """A kernel that modules can be built against."""

    def get(self) -> Kernel: ...
    def source(self) -> Path: ...
    def objects(self) -> Path: ...
    def kconfig_program(self) -> Path: ...
    def make(self, *arguments: str, through: process.Command = ()) -> str: ...

    def inputs(self) -> list[Path]:
        """What a build reads outside the cache."""

    def recipe(self) -> cache.Recipe | None:
        """Nothing, if its headers can change with no sign of it."""


@dataclass(frozen=True)
class Edit:
    file: str
    old: str
    new: str
    function: str | None = None  # the only one to look in


def is_in(name: str, parts: Iterable[str]) -> bool:
    return any(name == part or name.startswith(f"{part}/") for part in parts)


def is_core(name: str) -> bool:
    return is_in(name, CORE_PARTS) and not is_in(name, DRIVER_PARTS)


def is_whole(part: str, names: Iterable[str]) -> bool:
    return bool({f"{part}/Makefile", f"{part}/Kbuild"} & {*names})


def files_in(tree: Path, parts: Iterable[str]) -> list[Path]:
    """All but what a build or an editor left there."""
    found = [tree / part for part in parts]
    for top in list(found):
        for directory, below, names in os.walk(top, followlinks=True):
            below[:] = [name for name in below if not name.startswith(".")]
            found += [Path(directory, name) for name in names if not _PRODUCT.fullmatch(name)]
    return sorted(filter(Path.is_file, found))


def read_files(tree: Path, parts: Iterable[str]) -> dict[str, str]:
    files = files_in(tree, parts)
    return {str(file.relative_to(tree)): os.fsdecode(file.read_bytes()) for file in files}


def read_source(tree: Path, to_change: Iterable[str] = ()) -> Source:
    return read_files(tree, DRIVER_PARTS + (CORE_PARTS if any(map(is_core, to_change)) else ()))


def _span(text: str, edit: Edit) -> tuple[int, int]:
    if not edit.function:
        return 0, len(text)
    # In the kernel's style, only a function's own braces start a line.
    head = rf"^(\w[^\n(]*[ *])?{re.escape(edit.function)}\([^;{{]*^{{"
    if not (found := re.search(head + r".*?^}", text, re.MULTILINE | re.DOTALL)):
        raise LabError(f"{edit.file} defines no function {edit.function}")
    return found.span()


def edited(source: Source, edits: Iterable[Edit]) -> Source:
    result = dict(source)
    for edit in edits:
        if edit.file not in result:
            places = ", ".join(DRIVER_PARTS + CORE_PARTS)
            raise LabError(f"{edit.file} is not a file of the drivers ({places})")
        text = result[edit.file]
        start, end = _span(text, edit)
        if (count := text.count(edit.old, start, end)) != 1:
            place = f"{edit.function} in {edit.file}" if edit.function else edit.file
            raise LabError(
                f"{place} has {edit.old!r} {count} times, and an edit needs it exactly once"
            )
        result[edit.file] = text[:start] + text[start:].replace(edit.old, edit.new, 1)
    return result


def modules_built_in(directory: Path, seen: Path | None = None) -> list[Path]:
    """What the last build says that it made. A search would find older modules too."""
    order = directory / "modules.order"
    names = os.fsdecode(order.read_bytes()).splitlines() if order.is_file() else []
    # Until 5.3, each name began with "kernel/".
    is_prefixed = all(name.startswith("kernel/") for name in names)
    names = [name.removeprefix("kernel/") if is_prefixed else name for name in names]
    if seen:  # its build is not trusted to name files elsewhere
        names = [os.path.normpath(f"/{name.removeprefix(f'{seen}/')}")[1:] for name in names]
    return [(directory / name).with_suffix(".ko") for name in names]


def forget_objects(directory: Path) -> None:
    """Have the next build compile the drivers again."""
    for part in MODULE_DIRECTORIES.values():
        for file in (directory / part).rglob("*.o"):
            file.unlink()


def warnings_note(warnings: str) -> str:
    """Those that name a place in the code, and modpost's; others are about the host's programs."""
    lines = [line for line in warnings.splitlines() if re.search(r": warning:|^WARNING:", line)]
    return "\n".join(["The build gave warnings:", *lines[:20]]) if lines else ""


def _compiled_at(file: Path) -> int:
    product = file.with_suffix(".o")
    return product.stat().st_mtime_ns if product.exists() else 0


def _directories(kernel: Kernel, source: Source) -> dict[str, str]:
    """A kernel may get a driver that it was configured without, if it has what that needs."""
    wanted = MODULE_DIRECTORIES | ({"ib_core": RDMA_CORE} if any(map(is_core, source)) else {})
    return {
        name: part
        for name, part in wanted.items()
        if is_whole(part, source) and (name != "mana_ib" or kernel.has("ib_uverbs"))
    }


def _build(
    base: Base, workshop: Workshop, work: Path, directories: Iterable[str], options: kbuild.Config
) -> str:
    cache.write_if_changed(work / "Kbuild", "".join(f"obj-m += {each}/\n" for each in directories))
    seen = workshop.seen(work)
    # Only this variable comes before the kernel's own include path.
    headers = f"NOSTDINC_FLAGS=-nostdinc -I{seen}/include -I{seen}/include/uapi"
    # Line numbers for gdb. Those and warnings have paths as in a kernel tree.
    flags = [
        "-g",
        f"-fdebug-prefix-map={seen}=.",
        f"-fmacro-prefix-map={seen}/=",
        *(["-Wno-error"] if workshop.is_checking else []),
    ]
    for name, value in options:
        suffix, number = ("_MODULE" if value == "m" else ""), "1" if value in ("y", "m") else value
        flags.append(f"-DCONFIG_{name}{suffix}='{number}'")
    variables = [f"CONFIG_{name}={value}" for name, value in (*AS_MODULES, *options)]
    arguments = [
        f"M={seen}",
        headers,
        f"KCFLAGS={' '.join(flags)}",
        *variables,
        *workshop.arguments(),
    ]
    try:
        with workshop.building(work, seen, base.inputs()) as through:
            return base.make(*arguments, "modules", through=through).replace(f"{seen}/", "")
    except BuildError as error:
        raise BuildError(error.cause.replace(f"{seen}/", "")) from None


def with_driver(
    base: Base, source: Source, label: str, options: kbuild.Config = (), workshop: Workshop = _USERS
) -> Kernel:
    """Return the kernel with its modules replaced by ones built from source."""
    kernel = base.get()
    directories = _directories(kernel, source)
    if any(map(is_core, source)) and "ib_core" not in directories:
        raise UsageError(
            f"{label} changes the RDMA core, of which the lab has no source for this kernel; give "
            f"all of {RDMA_CORE}"
        )
    if any(map(is_core, source)) and "ib_core" not in kernel.modules:
        raise BuildError(
            f"the RDMA core of {label} differs from the kernel's, which is no module and cannot "
            "be replaced; set CONFIG_INFINIBAND=m, or give a whole tree as --kernel"
        )

    # Make skips the unchanged files. It would not notice one that comes or goes.
    place = [str(base.objects()), *(base.recipe() or ()), *sorted(source)]

    def build(entry: Path) -> None:
        with (
            workshop.place("driver-work", place) as work,
            step(f"Building the driver {label} for {kernel.page_kib}K pages"),
        ):
            changed = [x for x, text in source.items() if cache.write_if_changed(work / x, text)]
            # A build says nothing of the files that it skips.
            earlier = os.fsdecode(b"".join(each.read_bytes() for each in work.glob(_WARNINGS)))
            start = max((_compiled_at(work / name) for name in source), default=0)
            try:
                output = _build(base, workshop, work, directories.values(), options)
            except LabError:
                forget_objects(work)  # or their warnings would be lost
                raise
            changed += [x for x in source if _compiled_at(work / x) > start]
            for directory in (work, entry):
                cache.replace(directory / _WARNINGS, diagnostics.after(earlier, output, changed))
            for module in modules_built_in(work, workshop.seen(work)):
                shutil.copy(module, entry)
            workshop.keep(work, entry)

    texts = [text for item in sorted(source.items()) for text in item]
    recipe = [*(base.recipe() or [uuid.uuid4().hex]), repr([options, directories]), kbuild, *texts]
    entry = cache.entry("driver", [*recipe, *workshop.recipe(source)], build)
    workshop.follow(place, entry)
    built = Supply.of(kernel.release, entry.glob("*.ko"))
    for name, part in directories.items():
        if not built.roles.get(name, name in built.files):
            raise BuildError(
                f"the Makefile in {part} made no module that does the job of {name}.ko"
            )
    warnings = os.fsdecode((entry / _WARNINGS).read_bytes())
    kernel = dataclasses.replace(
        kernel.with_modules(built), sources=lambda: source, warnings=warnings
    )
    kept = [name for name in MODULE_DIRECTORIES if name not in directories and kernel.has(name)]
    notes = [f"{name} is the kernel's own, since {label} lacks it." for name in kept]
    if not kernel.has("mana_ib") and is_whole(MODULE_DIRECTORIES["mana_ib"], source):
        notes.append("mana_ib was not built, since the kernel has no ib_uverbs.")
    return kernel.noting(*notes, "" if workshop.is_checking else warnings_note(warnings))
