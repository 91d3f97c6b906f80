# SPDX-License-Identifier: GPL-2.0-or-later
"""The warnings of a build: the compiler's, sparse's, kernel-doc's and modpost's."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

# sparse calls some of its remarks errors, and fails no build for them.
_PLACED = re.compile(r"^([^\s:]+):(\d+)(:\d+)?: (?:warning|error): (.*)", re.M)
_OF_KERNEL_DOC = re.compile(r"^Warning: ([^\s:]+):(\d+)() (.*)", re.M)
_OF_MODPOST = re.compile(r"^WARNING: (modpost: .*)", re.M)


@dataclass(frozen=True, order=True)
class Diagnostic:
    file: str
    line: int
    message: str
    column: str = ""  # with its colon

    @property
    def kind(self) -> str:
        """What stays the same when code moves or is renamed."""
        return re.sub(r"'[^']*'|\[addressable\] .*|\d+", "", self.message)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}{self.column}: warning: {self.message}"


def parse(output: str) -> list[Diagnostic]:
    """A header's are said again for each file that includes it."""
    placed = (*_PLACED.findall(output), *_OF_KERNEL_DOC.findall(output))
    found = {
        Diagnostic(file.removeprefix("./"), int(line), text, at) for file, line, at, text in placed
    }
    return sorted(found | {Diagnostic("", 0, text) for text in _OF_MODPOST.findall(output)})


def after(earlier: str, output: str, changed: Collection[str]) -> str:
    """All that stand after a build which compiled only some files again."""
    kept = (each for each in parse(earlier) if each.file and each.file not in changed)
    lines = (x if x.file else f"WARNING: {x.message}" for x in sorted({*kept, *parse(output)}))
    return "".join(f"{line}\n" for line in lines)


def added(
    before: Sequence[Diagnostic], now: Sequence[Diagnostic], lines: Collection[tuple[str, int]]
) -> list[Diagnostic]:
    """Of each kind, as many as it has grown by. Those on the changed lines are the likeliest."""
    growth = Counter(each.kind for each in now) - Counter(each.kind for each in before)
    likeliest = sorted(now, key=lambda each: (each.file, each.line) not in lines)
    return [
        x
        for kind, count in growth.items()
        for x in [y for y in likeliest if y.kind == kind][:count]
    ]
