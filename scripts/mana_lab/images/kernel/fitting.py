# SPDX-License-Identifier: GPL-2.0-or-later
"""The series of Linux that a user's drivers belong to."""

from collections.abc import Mapping
from pathlib import Path

from ...base.versions import numbers
from . import built, driver, trees
from .source import linux_source

DEBUG_SERIES = ("6.12", "7.3")  # the oldest first

# Fewer than any file differs by between those series, so the newer need not be fetched
_FEW_LINES = 10


def drivers_of(series: str) -> Path:
    """A tree with only the drivers and the RDMA core."""
    return linux_source(series, "drivers", [*driver.DRIVER_PARTS, *driver.CORE_PARTS])


def distance(given: Mapping[str, str], known: Mapping[str, str]) -> int:
    """How many lines of the given files only one side has."""
    return sum(
        len(set(text.splitlines()) ^ set(known.get(name, "").splitlines()))
        for name, text in given.items()
    )


def _most_alike(tree: Path) -> str:
    parts = driver.DRIVER_PARTS + driver.CORE_PARTS
    given, (oldest, *newer) = driver.read_files(tree, parts), DEBUG_SERIES
    distances = {oldest: distance(given, driver.read_files(built.source(oldest), parts))}
    if distances[oldest] > _FEW_LINES:
        for series in newer:
            distances[series] = distance(given, driver.read_files(drivers_of(series), parts))
    return min(distances, key=distances.__getitem__)


def series_of(tree: Path) -> str | None:
    """Nothing for a whole tree whose drivers are sure to build only in its own kernel."""
    if not (version := numbers(trees.version(tree))[:2]):
        return _most_alike(tree)
    fitting = min(version, numbers(DEBUG_SERIES[-1]))
    return next((series for series in DEBUG_SERIES if numbers(series) == fitting), None)
