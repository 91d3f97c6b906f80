# SPDX-License-Identifier: GPL-2.0-or-later
"""The series of Linux that Debian has now, and where it keeps each."""

import datetime
import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ...base import cache, debian
from ...base.console import say
from ...base.debian import Suite
from ...base.errors import GoneError, LabError
from ...base.paths import cache_root
from ...base.versions import numbers

STABLE, LATEST = "stable", "latest"
SERIES = r"\d+\.\d+"
REVISION = r"\.\d+(?:-\d+|\+deb[\d.+]+)"  # what follows that in a release, before its flavour

_OLDEST_SUITE = "bookworm"
_OF_RELEASES = ("6.1", "6.12")
_FIRST_BACKPORT, _NEWEST_TRIED = (6, 16), (7, 3)
_today = datetime.date.today


def releases(packages: list[str], series: str, flavour: str) -> list[str]:
    """Those that have an image, the oldest first. The series may be a pattern."""
    pattern = re.compile(rf"linux-(?:image|binary)-({series}{REVISION}-{flavour})")
    found = {match[1] for name in packages if (match := pattern.fullmatch(name))}
    return sorted(found, key=lambda release: [int(each) for each in re.findall(r"\d+", release)])


def series_of(release: str) -> str:
    return ".".join(map(str, numbers(release)[:2]))


def _newest_in(suites: list[Suite]) -> str:
    names = [name for suite in suites for name in suite.package_names("linux-")]
    if not (found := releases(names, SERIES, "cloud-amd64")):
        raise LabError(f"{debian.mirror()} has no kernel; name another in {debian.MIRROR_VARIABLE}")
    return series_of(found[-1])


def stable_entry() -> Path:
    return debian.remembered("stable-series", lambda: _newest_in([Suite(debian.stable())]))


def stable() -> str:
    return debian.answer(stable_entry())


@functools.cache
def latest() -> str:
    """The archive is asked once a day. With no network, its last answer stands."""
    name, today = f"{LATEST}-series", str(_today())
    try:
        return debian.answer(debian.remembered(name, lambda: _newest_in([*debian.suites()]), today))
    except LabError:
        if not (marks := [*cache_root().glob(f"{name}-*/{cache.COMPLETE}")]):
            raise
        last = debian.answer(max(marks, key=lambda mark: mark.stat().st_mtime).parent)
        say(f"Debian's archive does not answer, so {LATEST} stays {last}.")
        return last


def resolved(version: str) -> str:
    return stable() if version == STABLE else latest() if version == LATEST else version


def has_existed(series: str) -> bool:
    """As far as can be told, since the archive keeps no list of what it has withdrawn."""
    if (wanted := numbers(series)) < _FIRST_BACKPORT:
        return series in _OF_RELEASES
    return wanted <= _NEWEST_TRIED or wanted <= numbers(latest())


def _suites(arch: str) -> Iterator[Suite]:
    yield from debian.suites(arch)
    yield Suite(_OLDEST_SUITE, arch)


def find(what: str, is_there: Callable[[list[str]], object], arch: str = "amd64") -> Suite:
    """The first whose packages for Linux satisfy is_there()."""
    for suite in _suites(arch):
        if is_there(suite.package_names("linux-")):
            return suite
    raise GoneError(
        f"{GoneError.SIGN} {what}; choose the series {LATEST} ({latest()}) or {STABLE} "
        f"({stable()}), or bring your own kernel"
    )


def suite_of(package: str, what: str, arch: str = "amd64") -> Suite:
    return find(what, lambda names: package in names, arch)
