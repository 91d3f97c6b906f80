# SPDX-License-Identifier: GPL-2.0-or-later
"""A failure that the parent tells the user of, and that a patch passes over in silence."""

import re
from collections.abc import Collection

from ..guest.health import Finding, Kind, Verdict
from ..images.kernel.lines import Line, numbered
from ..sweep.cases import Case
from .change import Change
from .judging import Symptom
from .names import is_case, recording_of
from .records import Results

_DECISION = re.compile(r"\b(if|while|for)\b|\?")
_DEBUGGING = re.compile(r"(dbg|debug)\w*\(")  # of which the compiler may leave nothing


def _adds_handling(change: Change, has_code: Collection[Line]) -> bool:
    """Such as a retry or "if (!err)", with which a failure runs no line of its own."""
    compiled = numbered(has_code)
    return any(
        _DEBUGGING.search(text) or (place in compiled and _DECISION.search(text))
        for place, text in change.added_code.items()
    )


def _callers(name: str, clean: Results) -> list[str]:
    """Of what fails in that case, the innermost first"""
    case, recorded = Case.parse(name), clean.get(recording_of(name))
    points = recorded.points if recorded else ()
    stacks = (x.stack for x in points if (x.target, x.nth) == (case.target, case.nth))
    return [frame.function for frame in next(stacks, ())]


def suspects(
    change: Change, has_code: Collection[Line], parents: Results, results: Results
) -> list[str]:
    """The cases in which the changed functions did all as if nothing had failed"""

    def is_ignored(name: str) -> bool:
        result, callers = results[name], _callers(name, results)
        is_silent = result.verdict == Verdict.PASS and result.refusal == ""
        if not (is_silent and change.functions & {*callers}):
            return False
        own = result.lines - results[recording_of(name)].lines
        is_the_same_call = callers[:1] == _callers(name, parents)[:1]
        return is_the_same_call and not any(line.function in change.functions for line in own)

    found = [name for name in results if is_case(name) and is_ignored(name)]
    return [] if not found or _adds_handling(change, has_code) else found


def is_new(name: str, before: Results, after: Results) -> bool:
    old, new = (each[name].refusal if name in each else None for each in (before, after))
    return bool(old) and new == ""


def entry(name: str) -> tuple[Symptom, list[str]]:
    """With what shows it again"""
    case = Case.parse(name)
    text = f"{case.operation} now reports success, and does nothing else, when {case.target} fails"
    return Symptom(Finding(Kind.CHECK, text), {name: set()}), [recording_of(name), name]
