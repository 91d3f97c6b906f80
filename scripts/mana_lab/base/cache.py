# SPDX-License-Identifier: GPL-2.0-or-later
"""Downloads and builds, shared between checkouts and between concurrent runs."""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType

from . import process
from .console import say
from .errors import LabError
from .paths import READY, cache_root

# A file or a module stands for its contents. A directory has to be an entry, and stands for this
# very making of it, since one that is fetched again may hold newer packages.
Recipe = Iterable[str | Path | ModuleType]

COMPLETE = ".complete"  # it tells makings apart, and its time is that of the last use

_KEYED = re.compile(r"(.+)-[0-9a-f]{12}")
_UNKEYED = ("apt", "ccache")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sha256_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _digest_of(item: str | Path | ModuleType) -> str:
    if isinstance(item, ModuleType):
        return sha256(Path(str(item.__file__)))
    if isinstance(item, Path):
        return sha256(item / COMPLETE if item.is_dir() else item)
    return sha256_of(os.fsencode(item))


def digest(recipe: Recipe) -> str:
    return _digest_of("".join(map(_digest_of, recipe)))[:12]


def stamp(files: Iterable[Path]) -> str:
    """For a recipe, in place of contents that take too long to read. Any write changes it."""
    stats = ((file, file.stat()) for file in files)
    return repr([(str(file), stat.st_size, stat.st_ctime_ns) for file, stat in stats])


def name_of(directory: Path) -> str:
    return _KEYED.sub(r"\1", directory.name)


def _lock_of(directory: Path) -> Path:
    return directory.with_name(f".{directory.name}.lock")


def is_renewable(path: Path) -> bool:
    """Whether the lab made this directory of the cache, and can make it again."""
    is_keyed = _KEYED.fullmatch(path.name) and _lock_of(path).exists()
    return bool(is_keyed or path.name in _UNKEYED) and not path.is_symlink()


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keep other runs and threads away from a directory, which need not exist yet."""
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        lock = _lock_of(directory).open("a")
    except OSError as error:
        raise LabError(
            f"cannot write to {directory.parent}: {error.strerror}; "
            "mend its permissions or, for the cache, point XDG_CACHE_HOME elsewhere"
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"    waiting for another job to finish with {directory.name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def entry(
    name: str, recipe: Recipe, make: Callable[[Path], None], *, resumable: bool = False
) -> Path:
    """Return the directory that make() fills from this recipe, calling it only if need be.

    The module that defines make() is part of the recipe. An entry counts only once it is marked
    complete. What an interrupted make() left behind is thrown away, unless it is resumable.
    """
    if (READY / name).exists():
        return READY / name
    directory = cache_root() / f"{name}-{digest([*recipe, sys.modules[make.__module__]])}"
    complete = directory / COMPLETE
    if complete.exists():
        with contextlib.suppress(OSError):  # a shared cache may be read-only
            os.utime(complete)
        return directory
    with locked(directory):
        if not complete.exists():
            if directory.exists() and not resumable:
                shutil.rmtree(directory)
            directory.mkdir(exist_ok=True)
            make(directory)
            # Or a power cut could keep the mark and lose the contents.
            process.run(["sync", "--file-system", directory])
            replace(complete, uuid.uuid4().hex)
    return directory


@contextlib.contextmanager
def workspace(name: str, recipe: Recipe) -> Iterator[Path]:
    """Hold a directory that is built in again and again, so no result may be left only there."""
    directory = cache_root() / f"{name}-{digest(recipe)}"
    with locked(directory):
        directory.mkdir(exist_ok=True)
        os.utime(directory)
        yield directory


def replace(path: Path, text: str) -> None:
    """Write a file so that nobody ever sees a part of it."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(os.fsencode(text))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_if_changed(path: Path, text: str) -> bool:
    """Leave an up-to-date file's time alone, so that nothing is rebuilt because of it."""
    data = os.fsencode(text)
    if is_changed := not path.exists() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return is_changed
