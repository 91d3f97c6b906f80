# SPDX-License-Identifier: GPL-2.0-or-later
"""The series of Linux that a user's drivers belong to."""

from collections.abc import Mapping
from pathlib import Path

from ...base.errors import GoneError
from ...base.versions import numbers
from . import archive, built, driver, trees
from .source import linux_source

# Fewer than any file differs by between two series, so the newer need not be fetched
_FEW_LINES = 10


def drivers_of(series: str) -> Path:
    """A tree with only the drivers and the RDMA core."""
    return linux_source(series, "drivers", [*driver.DRIVER_PARTS, *driver.CORE_PARTS])


def absence(series: str) -> str:
    """Why its drivers can no longer be fetched, if they cannot."""
    try:
        drivers_of(series)
    except GoneError as error:
        return str(error)
    return ""


def distance(given: Mapping[str, str], known: Mapping[str, str]) -> int:
    """How many lines of the given files only one side has."""
    return sum(
        len(set(text.splitlines()) ^ set(known.get(name, "").splitlines()))
        for name, text in given.items()
    )


def _most_alike(tree: Path) -> str:
    parts = driver.DRIVER_PARTS + driver.CORE_PARTS
    given, stable = driver.read_files(tree, parts), archive.stable()
    distances = {stable: distance(given, driver.read_files(built.source(stable), parts))}
    if distances[stable] > _FEW_LINES and (latest := archive.latest()) != stable:
        distances[latest] = distance(given, driver.read_files(drivers_of(latest), parts))
    return min(distances, key=distances.__getitem__)


def series_of(tree: Path) -> str | None:
    """Debian's stable or latest. Nothing for a whole tree that is of neither, and no newer."""
    if not (version := numbers(trees.version(tree))[:2]):
        return _most_alike(tree)
    if version <= numbers(stable := archive.stable()):
        return stable if version == numbers(stable) else None
    latest = archive.latest()
    return latest if version >= numbers(latest) else None
