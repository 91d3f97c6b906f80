# SPDX-License-Identifier: GPL-2.0-or-later
"""Which of a change's lines ran, and what would reach the others."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from ..images.kernel.lines import Line, numbered
from . import csource
from .change import Change, Hunk
from .names import is_test
from .records import Results
from .verdicts import ChangedLine

_LINES_OF_CONTEXT = 4
_HINTS = {
    r"\bis_pf\b|_pf_": "the PF; try --property mode=pf",
    r"\b(err|ret|rc|status)\b|IS_ERR|if \(!|\n\w+:": "a failure that the review did not inject",
    r"\bcase \w+:|default:": "an event, a reply or an argument that no test brings",
}


def _hint(change: Change, file: str, line: int, functions: Collection[str], ran: set[str]) -> str:
    if unrun := sorted({*functions} - ran):
        return f"a test that calls {unrun[0]}(); try --tier full"
    lines = csource.code(change.after.get(file, "")).split("\n")
    context = "\n".join(["", *lines[max(line - _LINES_OF_CONTEXT, 0) : line]])
    return next((hint for sign, hint in _HINTS.items() if re.search(sign, context)), "")


def _places(hunk: Hunk, has_code: Collection[tuple[str, int]]) -> Iterator[tuple[int, bool]]:
    """With whether each has code. A hunk that has none, as one that only deletes, is one line."""
    own = [line for line in hunk.added if (hunk.file, line) in has_code]
    yield from [(line, True) for line in own] or [(hunk.added.start, False)]


def has_unseen(change: Change, has_code: Collection[Line]) -> bool:
    """Whether it takes a step out of a function, which counts as run on any path through that."""
    with_code = numbered(has_code)

    def is_unseen(hunk: Hunk) -> bool:
        owner = csource.around(change.before.get(hunk.file, ""), hunk.removed.start)
        is_step = bool(hunk.removed and owner and owner.kind == "function")
        return is_step and not any(has_own_code for _, has_own_code in _places(hunk, with_code))

    return any(is_unseen(hunk) for hunk in change.hunks if hunk.is_code)


def of(change: Change, has_code: Collection[Line], results: Results) -> list[ChangedLine]:
    results = dict(sorted(results.items(), key=lambda each: not is_test(each[0])))
    by_line: dict[tuple[str, int], list[str]] = defaultdict(list)
    for name, result in results.items():
        for place in numbered(result.lines) & change.lines:
            by_line[place].append(name)
    with_code = numbered(has_code)
    ran, found = {x for result in results.values() for x in result.functions}, {}
    for hunk in (each for each in change.hunks if each.is_code):
        users = [x for x, each in results.items() if each.functions & (hunk.functions or ran)]
        for line, has_own_code in _places(hunk, with_code):
            tests = by_line[hunk.file, line] if has_own_code else users
            owner = csource.around(change.after.get(hunk.file, ""), line)
            functions = [owner.name] if owner and owner.kind == "function" else hunk.functions
            hint = "" if tests else _hint(change, hunk.file, line, functions, ran)
            found[hunk.file, line] = ChangedLine(hunk.file, line, tests, hint)
    return list(found.values())
