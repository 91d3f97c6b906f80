# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's source of Linux."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ...base import cache, process
from ...base.console import step
from . import archive


def linux_source(series: str, name: str, parts: Sequence[str] = ()) -> Path:
    """The tree, or only some parts of it, in a cache entry of this name, which is its parent."""
    package = f"linux-source-{series}"

    def fetch(directory: Path) -> None:
        suite = archive.suite_of(package, f"the source of Linux {series}")
        with step(f"Fetching the {name.removeprefix('linux-')} of Linux {series}"):
            suite.unpack([package], directory)
            # One graphics driver's register headers are a third of the tree.
            tar = ["tar", "--no-same-owner", "--exclude=*/drivers/gpu/drm/amd/include"]
            tar += ["-I", "xz -T0", "-xf", f"usr/src/{package}.tar.xz"]
            process.run([*tar, *(f"{package}/{part}" for part in parts)], cwd=directory)
            shutil.rmtree(directory / "usr")

    return cache.entry(f"{name}-{series}", parts, fetch) / package
