# SPDX-License-Identifier: GPL-2.0-or-later
"""A failure that the parent tells the user of, and that a patch passes over in silence."""

from ..guest.health import Finding, Kind, Verdict
from ..sweep.cases import Case
from .change import Change
from .judging import Symptom
from .names import is_case, recording_of
from .records import Result, Results


def _is_ignored(change: Change, result: Result, clean: Result) -> bool:
    """Whoever goes on after a failure on purpose has a line for that, if only to log it."""
    case = Case.parse(result.name)
    stacks = (x.stack for x in clean.points if (x.target, x.nth) == (case.target, case.nth))
    is_under_change = any(frame.function in change.functions for x in stacks for frame in x)
    is_handled = any(line.function in change.functions for line in result.lines - clean.lines)
    return result.error == "" and is_under_change and not is_handled


def suspects(change: Change, clean: Results, tried: Results) -> list[str]:
    """The cases in which the changed functions did all as if nothing had failed"""
    own = (name for name in tried if is_case(name) and recording_of(name) in clean)
    passed = (name for name in own if tried[name].verdict == Verdict.PASS)
    return [name for name in passed if _is_ignored(change, tried[name], clean[recording_of(name)])]


def is_new(name: str, before: Results, after: Results) -> bool:
    old, new = (each[name].error if name in each else None for each in (before, after))
    return bool(old) and new == ""


def symptom(name: str) -> Symptom:
    case = Case.parse(name)
    text = f"{case.operation} now reports success, and does nothing else, when {case.target} fails"
    return Symptom(Finding(Kind.CHECK, text), {name: set()})
