# SPDX-License-Identifier: GPL-2.0-or-later
"""Small mistakes of the kinds that fixes undo, each as a patch to a released driver."""

import difflib
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..review import csource

_NOTHING = r"\1do { } while (0);"  # since the statement may be the whole body of an "if"
_CALL = r"(\s+)(?:{})\(.*\);"
_GOTO = re.compile(r"\s+goto (\w+);")
_LABEL = re.compile(r"(?!default)(\w+):")
_GIVING_UP = re.compile(r"\s+(return|goto)\b")
# For each kind: patterns for a whole line, and what takes its place
_REWRITES = {
    "drop-free": [(_CALL.format(r"\w*free\w*|\w+_put|put_\w+|\w*unmap\w*"), _NOTHING)],
    "drop-unlock": [(_CALL.format(r"\w*unlock\w*"), _NOTHING)],
    "change-shift": [
        (r"(.* )<<( \w.*)", r"\1<< 1 <<\2"),
        (r"(.* )>>( \w.*)", r"\1>> 1 >>\2"),
    ],
    "change-bound": [
        (r"(\s+(?:if|for|while) .*?) ([<>])= (.*)", r"\1 \2 \3"),
        (r"(\s+(?:if|for|while) .*?) ([<>]) (.*)", r"\1 \2= \3"),
    ],
}


@dataclass(frozen=True)
class Mutant:
    kind: str
    file: str
    line: int
    function: str
    old: str
    new: str

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.file.rpartition('/')[2]}:{self.line}"

    @property
    def edit(self) -> str:
        return " ".join(f"{self.old} => {self.new}".split())

    def patch(self, source: Mapping[str, str]) -> str:
        old = source[self.file].splitlines(keepends=True)
        new = [*old[: self.line - 1], self.new + "\n", *old[self.line :]]
        return "".join(difflib.unified_diff(old, new, f"a/{self.file}", f"b/{self.file}"))


def _rewritten(lines: Sequence[str], at: int) -> Iterator[tuple[str, str]]:
    """Each kind of mistake that fits this line of a function, with the line as it then is."""
    line = lines[at]
    labels = {found[1]: x for x, each in enumerate(lines) if (found := _LABEL.fullmatch(each))}
    for kind, rewrites in _REWRITES.items():
        for pattern, template in rewrites:
            if found := re.fullmatch(pattern, line):
                yield kind, found.expand(template)
    is_check = line.count("(") == line.count(")") and any(map(_GIVING_UP.match, lines[at : at + 3]))
    if is_check and (found := re.fullmatch(r"(\s+if \()(.*)\)( \{)?", line)):
        yield "drop-check", f"{found[1]}0 && ({found[2]})){found[3] or ''}"
    is_unwinding = any(place < at for place in labels.values())
    if is_unwinding and (found := re.fullmatch(_CALL.format(r"mana_\w+"), line)):
        yield "drop-unwind", found.expand(_NOTHING)
    if found := _GOTO.fullmatch(line):
        later = [name for name, place in labels.items() if place > at]
        for one, other in zip(later, later[1:], strict=False):
            if found[1] in (one, other):
                yield "swap-label", line.replace(found[1], other if found[1] == one else one)


def every_mutant(source: Mapping[str, str]) -> Iterator[Mutant]:
    for file in sorted(name for name in source if name.endswith(".c")):
        code = csource.code(source[file]).split("\n")
        for each in (x for x in csource.definitions(source[file]) if x.kind == "function"):
            lines = [line.rstrip() for line in code[each.first - 1 : each.last]]
            for at in range(len(lines)):
                for kind, new in dict(_rewritten(lines, at)).items():
                    yield Mutant(kind, file, each.first + at, each.name, lines[at], new)


def drawn(source: Mapping[str, str], seed: str, count: int) -> list[Mutant]:
    """The kinds take turns, so that the commonest does not decide the score."""
    by_kind = defaultdict(list)
    for mutant in every_mutant(source):
        by_kind[mutant.kind].append(mutant)
    chance = random.Random(seed)
    turns = {
        x: turn for own in by_kind.values() for turn, x in enumerate(chance.sample(own, len(own)))
    }
    return sorted(turns, key=turns.__getitem__)[:count]
