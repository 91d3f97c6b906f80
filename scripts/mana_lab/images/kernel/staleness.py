# SPDX-License-Identifier: GPL-2.0-or-later
"""Whether a kernel was built from its source as that is now. Make cannot say without writing."""

import functools
import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from ...base.errors import LabError
from . import driver, kbuild, trees
from .trees import BuildDirectory

# Kbuild records each object's inputs, one to a line.
_INPUT = re.compile(rb"^(?:source_\S+ := | +(\$\(wildcard )?)([^\s)\\]+)", re.MULTILINE)


def _written(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except (FileNotFoundError, NotADirectoryError):
        return 0


def _linked(build: BuildDirectory, product: Path) -> list[Path]:
    """The objects of a module or of the image, by the list that its link was given."""
    listing = product.with_suffix(".mod") if product.suffix == ".ko" else build.path / "vmlinux.a"
    names = re.findall(rb"[\w/.+-]+\.o\b", listing.read_bytes()) if listing.is_file() else []
    return [build.path / os.fsdecode(name) for name in names]


def _in_objects(
    build: BuildDirectory,
    product: Path,
    written: Callable[[bytes], int],
    replaced: tuple[bytes, ...],
) -> Iterator[str]:
    """A make that was given one target leaves the others behind."""
    for each in _linked(build, product):
        record, compiled = each.with_name(f".{each.name}.cmd"), _written(each)
        if compiled > _written(product):
            yield f"{each.name} is newer than {product.name}"
        for is_optional, name in _INPUT.findall(record.read_bytes()) if record.is_file() else ():
            is_stale = written(name) > compiled or not (written(name) or is_optional)
            if is_stale and not name.endswith(replaced):
                yield f"{os.fsdecode(name)} has changed since {each.name} was built"


def _in_drivers(build: BuildDirectory, image: Path, replaced: Collection[str]) -> Iterator[str]:
    """By the time of any change, since a file can be put there with an old date."""
    source = build.source()
    for name, part in driver.MODULE_DIRECTORIES.items():
        module = build.path / part / f"{name}.ko"
        product = module if module.exists() else image
        for file in driver.files_in(source, [part, *driver.HEADERS[name]]):
            relative = str(file.relative_to(source))
            is_newer = file.stat().st_ctime_ns > product.stat().st_ctime_ns
            if is_newer and trees.is_code(relative) and relative not in replaced:
                yield f"{relative} has changed since {product.name} was built"


def reasons(build: BuildDirectory, replaced: Collection[str]) -> Iterator[str]:
    """The files that --driver replaces do not count."""
    image, built = build.path / kbuild.image_of(build.arch), driver.modules_built_in(build.path)
    lists = [build.path / "modules.order"] if "m" in build.settings.values() else []
    if missing := [each for each in (image, *lists, *built) if not each.exists()]:
        yield f"it has no {missing[0].name}"
        return
    yield from _in_drivers(build, image, replaced)

    source, newest = build.source(), max(map(_written, [image, *built]))
    if _written(build.path / ".config") > newest:
        yield ".config is newer than the build"
    for name in ["Makefile", *trees.code_in(source)]:
        if _written(source / name) > newest and name not in replaced:
            yield f"{name} is newer than the build"

    written = functools.cache(lambda name: _written(build.path / os.fsdecode(name)))
    try:
        loaded = [module.origin for module in build.supply.chosen.values()]
    except LabError:
        yield "its modules do not fit its image"
        return
    for product in (*loaded, image):
        yield from _in_objects(build, product, written, tuple(map(os.fsencode, replaced)))
