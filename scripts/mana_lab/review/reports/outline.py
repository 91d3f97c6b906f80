# SPDX-License-Identifier: GPL-2.0-or-later
"""What is said of a patch, in one order and one wording for every form of report."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...base.console import listed
from ...guest.health import Verdict
from ...runner.reports import tested_on
from ..verdicts import ChangedLine, Judgement, Remark, Review

_MOST_ITEMS = 30


@dataclass(frozen=True)
class Item:
    text: str
    detail: str = ""  # whose lines have to stay as they are
    command: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[Item]


def _item(remark: Remark, *, is_whole: bool = True) -> Item:
    place = f"{remark.place}: " if remark.place and is_whole else ""
    seen = f" (in {listed(remark.tests, 3)}; {remark.machine})" if remark.tests else ""
    detail = remark.detail.partition("\n")[2] if is_whole else ""
    return Item(f"{place}{remark.message}{seen}", detail, remark.repeat if is_whole else "")


def _spans(lines: Sequence[ChangedLine]) -> Iterator[tuple[str, ChangedLine]]:
    for _, alike in itertools.groupby(lines, lambda each: (each.file, each.hint, each.tests[:1])):
        first, *rest = alike
        yield f"{first.file}:{listed([each.line for each in (first, *rest)], 12)}", first


def sections(patch: Judgement) -> list[Section]:
    first, _, rest = patch.error.partition("\n")
    ran = [f"{place}, under {listed(x.tests, 3)}" for place, x in _spans(patch.lines_run)]
    unrun = [
        place + (f"; it would take {x.hint}" if x.hint else "")
        for place, x in _spans(patch.lines_not_run)
    ]
    tried = f"Tests run: {len(patch.tests)}. Failures injected: {len(patch.cases)}."
    left = f"Left out: {listed(patch.left_out, 12)}."
    notes = [*patch.notes, *([] if patch.error else [tried]), *([left] if patch.left_out else [])]
    all_of_them = {
        "Error": [Item(first, rest)] if first else [],
        "New findings": list(map(_item, patch.findings)),
        "Findings that are gone": [_item(each, is_whole=False) for each in patch.gone],
        "Seen once, and did not repeat": list(map(_item, patch.unconfirmed)),
        "In tests that the parent fails too": list(map(_item, patch.uncovered)),
        "Changed lines that did not run": list(map(Item, unrun)),
        "Changed lines that ran": list(map(Item, ran)),
        "What the device sees differently": [
            Item(f"{each.what}: {each.before} -> {each.after}") for each in patch.behaviour
        ],
        "Notes": list(map(Item, notes)),
    }
    return [Section(title, _bounded(items)) for title, items in all_of_them.items() if items]


def _bounded(items: list[Item]) -> list[Item]:
    more = [Item(f"{len(items) - _MOST_ITEMS} more, which results.json has")]
    return items if len(items) <= _MOST_ITEMS else items[:_MOST_ITEMS] + more


def machines(review: Review) -> str:
    kernels = "; ".join(review.machines) or "no kernel"
    return f"{tested_on(review.software)}, with {kernels}."


def totals(review: Review) -> str:
    passed, failed, errors = (review.count(x) for x in (Verdict.PASS, Verdict.FAIL, Verdict.ERROR))
    return f"{passed} passed, {failed} failed, {errors} could not be tested"
