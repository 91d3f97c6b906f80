# SPDX-License-Identifier: GPL-2.0-or-later
"""The exact versions behind a result."""

import shutil
from pathlib import Path

from . import process
from .paths import CHECKOUT, INSTALLED

STAMP = "VERSION"


def own() -> str:
    """It sorts by the time of the commit, as a Debian version has to."""
    if INSTALLED:
        return (CHECKOUT / STAMP).read_text()
    if not shutil.which("git"):
        return "0"
    describe = ["git", "log", "-1", "--date=format-local:%Y%m%d%H%M", "--format=0~git%cd.%h"]
    return process.capture(describe, cwd=CHECKOUT, env={"TZ": "UTC"}).stdout.strip() or "0"


def qemu(emulator: Path) -> str:
    return process.run([emulator, "--version"]).partition("\n")[0].partition(" version ")[2]


def packages(tree: Path) -> dict[str, str]:
    """Of what Suite.unpack() has put in a tree."""
    return dict(map(str.split, (tree / ".versions").read_text().splitlines()))
