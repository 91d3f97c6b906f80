# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's source of Linux."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...base import cache, process
from ...base.console import step
from ...base.errors import LabError
from . import archive

_ONLY_ABSENT = re.compile(r"(tar: .*: Not found in archive\n)+tar: Exiting .*\n")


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
            result = process.capture([*tar, *(f"{package}/{x}" for x in parts)], cwd=directory)
            # An old series lacks some parts.
            if result.returncode and not _ONLY_ABSENT.fullmatch(result.stderr):
                raise LabError(f"{package} could not be unpacked:\n{process.tail(result.stderr)}")
            shutil.rmtree(directory / "usr")

    return cache.entry(f"{name}-{series}", parts, fetch) / package
