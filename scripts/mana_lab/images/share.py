# SPDX-License-Identifier: GPL-2.0-or-later
"""A copy of the user's --share, for the guest's /share."""

import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..base import process
from ..base.console import say
from ..base.errors import UsageError

# An x86 guest's initramfs has to lie below 2 GiB.
MOST_BYTES = 1536 << 20
MOST_FILES = 200_000

# The initramfs and its files are there at once, and the files may fill only half of the memory.
_MEMORY_PER_BYTE = 3


def footprint(size: int, page_kib: int) -> int:
    """Of a file, in a guest's memory."""
    return size + -size % (page_kib << 10)


def memory_for(trees: Iterable[Path], page_kib: int) -> int:
    """The MiB that a guest needs for these files."""
    sizes = (path.lstat().st_size for tree in trees for path in tree.rglob("*"))
    return _MEMORY_PER_BYTE * (sum(footprint(size, page_kib) for size in sizes) >> 25 << 5)


def _walk(
    directory: Path, is_ours: Callable[[Path], bool]
) -> Iterator[tuple[Path, os.stat_result]]:
    for path in sorted(directory.iterdir()):
        if not is_ours(path):
            yield path, (status := path.lstat())
            if stat.S_ISDIR(status.st_mode):
                yield from _walk(path, is_ours)


def listing(share: Path, is_ours: Callable[[Path], bool], page_kib: int) -> list[Path]:
    """What is to be copied. Too much is refused as soon as it is seen."""
    paths, size = [], 0
    try:
        for path, status in _walk(share, is_ours):
            paths.append(path)
            size += footprint(status.st_size, page_kib)
            if size > MOST_BYTES or len(paths) > MOST_FILES:
                raise UsageError(
                    f"--share {share} holds more than {MOST_FILES:,} files or "
                    f"{MOST_BYTES >> 20} MiB in pages of {page_kib}K, all of which would go into "
                    "the guest's memory; name a smaller folder"
                )
            if stat.S_ISREG(status.st_mode):
                path.open("rb").close()
    except PermissionError as error:
        raise UsageError(f"--share cannot read {error.filename}; mend that, or move it") from None
    return paths


def copy(share: Path, paths: list[Path], target: Path) -> None:
    """Sockets and devices are left out, since they would lead nowhere."""
    target.mkdir()
    for path in paths:
        process.check_for_a_stop()
        place, mode = target / path.relative_to(share), path.lstat().st_mode
        if stat.S_ISDIR(mode):
            place.mkdir()
        elif stat.S_ISFIFO(mode):
            os.mkfifo(place)
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            shutil.copy2(path, place, follow_symlinks=False)
        if stat.S_ISLNK(mode) and not Path(os.path.realpath(path)).is_relative_to(share):
            say(f"{path} is a link that leaves --share, so the guest gets only the link")
