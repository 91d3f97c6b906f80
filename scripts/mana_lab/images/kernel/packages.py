# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian and RPM packages of kernels, of their modules and of their headers."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from ...base import cache, host, process
from ...base.console import step
from ...base.errors import UsageError

# Only the words before the version say what kind of package it is.
_RPM_WORDS = r"([a-z][^-]*-|\d+k-)+"
_OF_HEADERS = re.compile(rf"linux-([\w.]+-)*(headers|kbuild)[-_].*|{_RPM_WORDS}devel-.*\.rpm")
_UNNEEDED = re.compile(
    r"linux-(libc-dev|source|tools|doc|perf)[-_].*|.*-dbg(sym)?_.*\.deb"
    rf"|{_RPM_WORDS}(debuginfo|debugsource|headers)-.*\.rpm|.*\.src\.rpm"
)


def _all_at(path: Path) -> list[Path]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [file for file in files if file.suffix.lower() in (".deb", ".rpm")]


def is_of_headers(package: Path) -> bool:
    return bool(_OF_HEADERS.fullmatch(package.name))


def at(path: Path) -> list[Path]:
    """That package, or those in that directory that can hold a kernel or modules."""
    return [
        file
        for file in _all_at(path)
        if file == path or not (_UNNEEDED.fullmatch(file.name) or is_of_headers(file))
    ]


def of_headers_at(path: Path) -> list[Path]:
    return [file for file in _all_at(path) if file == path or is_of_headers(file)]


def named_in(depends: str) -> list[str]:
    return re.findall(r"(?:^|, )(linux-[\w.+~-]+)", depends)


def with_parts(
    given: Sequence[Path], is_wanted: Callable[[Path], bool]
) -> tuple[list[Path], list[str]]:
    """Add the packages of Linux beside these that they depend on, and name those that are not."""
    files, missing = list(given), []
    for deb in (each for each in files if each.suffix.lower() == ".deb"):
        for part in named_in(process.capture(["dpkg-deb", "--field", deb, "Depends"]).stdout):
            beside = sorted(filter(is_wanted, deb.parent.glob(f"{part}_*.deb")))
            files += [each for each in beside if each not in files]
            missing += [] if beside else [part]
    return files, missing


def _extract(package: Path, target: Path) -> None:
    if package.suffix.lower() == ".rpm":
        host.install(host.READING_RPMS)
        kind, result = "an RPM", process.capture(["bsdtar", "-xof", package, "-C", target])
    else:
        kind, result = "a Debian", process.capture(["dpkg-deb", "--extract", package, target])
    if result.returncode:
        cause = process.tail(result.stderr, 1)
        raise UsageError(f"{package} is not {kind} package that can be read: {cause}")
    process.run(["chmod", "-R", "u+rwX", target])


class _Root:
    """Links are made last, so that no file is written through one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._owners: dict[Path, Path] = {}
        self._links: dict[Path, Path] = {}

    def add(self, package: Path) -> None:
        (unpacked := self._path / ".unpacked").mkdir()
        _extract(package, unpacked)
        for directory, below, names in os.walk(unpacked):
            if Path(directory) == unpacked / "usr" and "share" in below:
                below.remove("share")
            for file in (Path(directory, name) for name in (*below, *names)):
                target = self._path / file.relative_to(unpacked)
                if file.is_symlink():
                    self._links[target] = file.readlink()
                elif file.is_file():
                    self._move(package, file, target)
        shutil.rmtree(unpacked)

    def _move(self, package: Path, file: Path, target: Path) -> None:
        """Different files of one name are of two revisions, and either may be meant."""
        if target in self._owners and cache.sha256(target) != cache.sha256(file):
            raise UsageError(
                f"both {self._owners[target]} and {package} hold "
                f"/{target.relative_to(self._path)}, and they differ; name a directory with the "
                "packages of one revision"
            )
        self._owners[target] = package
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)

    def link(self) -> None:
        """Each leads where it would if this were the root directory."""
        for link, text in self._links.items():
            inside = os.path.normpath(Path("/", link.parent.relative_to(self._path), text))
            is_through_a_link = any(parent in self._links for parent in link.parents)
            if not (is_through_a_link or os.path.lexists(link)):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(os.path.relpath(self._path / inside.lstrip("/"), link.parent))


def unpacked(packages: Sequence[Path]) -> Path:
    def unpack(directory: Path) -> None:
        host.install(host.BOOTING)
        root = _Root(directory)
        with step(f"Unpacking {', '.join(package.name for package in packages)}"):
            for package in packages:
                root.add(package)
            root.link()

    return cache.entry("user-packages", packages, unpack)
