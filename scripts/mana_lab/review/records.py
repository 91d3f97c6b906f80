# SPDX-License-Identifier: GPL-2.0-or-later
"""What became of tests on one build of the drivers, kept in the cache by all that it depends on."""

import dataclasses
import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..base import cache
from ..base.paths import BUGS
from ..guest.health import Finding, Kind, Verdict
from ..images import rootfs
from ..images.kernel.lines import Line
from ..sweep.tracer import Point
from ..vm.files import Files
from ..vm.machine import Machine

_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Result:
    """Of a test, of a recorded operation or of a case."""

    name: str
    verdict: Verdict
    reason: str = ""
    seconds: float = 0
    findings: tuple[Finding, ...] = ()
    lines: frozenset[Line] = frozenset()  # that ran
    points: tuple[Point, ...] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    has_spoilt: bool = False  # its machine
    refusal: str | None = None  # what the user was told, if it is a case whose failure has struck

    @functools.cached_property
    def functions(self) -> set[str]:
        return {line.function for line in self.lines}

    def renaming(self, functions: Mapping[str, str]) -> "Result":
        def anew(line: Line) -> Line:
            return Line(line.file, line.number, functions.get(line.function, line.function))

        points = (dataclasses.replace(x, stack=tuple(map(anew, x.stack))) for x in self.points)
        return dataclasses.replace(self, lines=frozenset(map(anew, self.lines)), points=(*points,))


Results = dict[str, Result]


def _plain(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(value)
    if isinstance(value, Line):
        return [value.file, value.number, value.function]
    assert dataclasses.is_dataclass(value)
    return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}


def _point(data: dict[str, Any]) -> Point:
    stack = tuple(Line(*frame) for frame in data["stack"])
    return Point(data["target"], data["nth"], stack, tuple(data["hows"]))


def _result(data: dict[str, Any]) -> Result:
    return Result(
        data["name"],
        Verdict(data["verdict"]),
        data["reason"],
        data["seconds"],
        tuple(Finding(**each | {"kind": Kind(each["kind"])}) for each in data["findings"]),
        frozenset(Line(*each) for each in data["lines"]),
        tuple(map(_point, data["points"])),
        data["facts"],
        data["has_spoilt"],
        data["refusal"],
    )


@functools.cache
def _lab() -> str:
    files = [*_PACKAGE.rglob("*.py"), *_PACKAGE.rglob("*.toml"), *BUGS.glob("upstream/*")]
    return cache.digest(sorted(files))


class Records:
    def __init__(self, machine: Machine, more: str) -> None:
        kernel = machine.kernel
        recipe: cache.Recipe = [
            *(_lab(), more, machine.program.resolve(), kernel.tree, rootfs.programs(kernel.arch)),
            *machine.command(Files(Path("logs")), 0, 0),
            repr([machine.given, machine.seconds, kernel.upstream]),
            *(tree for tree in machine.trees if (tree / cache.COMPLETE).exists()),
        ]
        self._key = cache.digest(recipe)

    def read(self, name: str) -> Results | None:
        with cache.workspace("review", [self._key]) as directory:
            path = directory / cache.digest([name])
            rows = json.loads(path.read_bytes()) if path.exists() else None
        return None if rows is None else {row["name"]: _result(row) for row in rows}

    def write(self, name: str, results: Results) -> None:
        with cache.workspace("review", [self._key]) as directory:
            text = json.dumps(list(results.values()), default=_plain)
            cache.replace(directory / cache.digest([name]), text)
