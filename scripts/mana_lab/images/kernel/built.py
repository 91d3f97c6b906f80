# SPDX-License-Identifier: GPL-2.0-or-later
"""Kernels built from Debian's unmodified source, for any page size."""

import dataclasses
from pathlib import Path

from ...base import cache
from ...base.console import step
from . import kbuild
from .source import linux_source

# A library that drivers take up, and that a patch should not need a new kernel for
_LIBRARIES = ("DIMLIB",)


def source(series: str) -> Path:
    return linux_source(series, "linux-source")


def _version(series: str, target: kbuild.Target) -> str:
    return f"{series}-debug" if target.is_debug else series


def name(series: str, target: kbuild.Target) -> str:
    return f"linux-{_version(series, target)}-{target.arch.debian}-{target.page_kib}k-built"


def objects(series: str, wanted: kbuild.Target) -> Path:
    """The finished build directory, which is an entry of the cache."""
    target = dataclasses.replace(wanted, selects=(*_LIBRARIES, *wanted.selects))

    def build(directory: Path) -> None:
        title = f"Building Linux {_version(series, target)} for {target.page_kib}K pages"
        with step(f"{title} (several minutes)"):
            target.build(source(series), directory)

    recipe: cache.Recipe = [source(series).parent, *target.recipe()]
    return cache.entry(name(series, target), recipe, build, resumable=True)
