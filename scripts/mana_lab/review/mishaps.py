# SPDX-License-Identifier: GPL-2.0-or-later
"""The cases of a sweep that are worth trying around a change."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..sweep.cases import OF_A_REPLY, OF_AN_EVENT, REGISTERS, Case, is_command
from ..sweep.operations import OF_THE_PF, OPERATIONS
from ..sweep.replies import OF_THE_HEADER
from ..sweep.tracer import Point
from .change import Change
from .names import is_case, is_plain_failure, recording_of
from .records import Result, Results

MOST_CASES = 32

_MOST_FAILURES = 26  # of those, while there are other mishaps to try
_MOST_TELLING = 8

_OF_HEADERS = re.compile(r"gdma_resp_hdr|hwc_rx_oob")
_OF_REGISTERS = re.compile(r"mana_gd_r(32|64)")
_OF_EVENTS = re.compile(r"(\w+_)?eqe(_\w+)?|gdma_event")
_OF_COMPLETIONS = re.compile(r"(\w+_)?cqe(_\w+)?|gdma_comp")

_Place = tuple[str, Point]  # with its operation


def operations(change: Change, due: Iterable[str], known: Results) -> list[str]:
    """Those of the cases that are due, and the first to run each function, which may gain one."""
    offered = [x for x in OPERATIONS if change.depends_on_the_pf or not x.startswith(OF_THE_PF)]
    names = list(map(recording_of, offered))
    if change.is_unbounded:
        return names
    wanted = set(map(recording_of, due))
    for function in change.functions:
        wanted.update([name for name in names if function in known[name].functions][:1])
    return [name for name in names if name in wanted]


def _by_call(functions: Collection[str], recorded: Results) -> Iterator[list[_Place]]:
    """The points under each line of these functions, apart for each of their callers.

    A later operation adds those that lie deeper on a way which no earlier one has taken.
    """
    found: dict[object, list[_Place]] = defaultdict(list)
    first_operation: dict[object, str] = {}
    for operation in (x for x in OPERATIONS if recording_of(x) in recorded):
        for point in recorded[recording_of(operation)].points:
            callers = [*(frame.function for frame in point.stack[1:]), ""]
            for frame, caller in zip(point.stack, callers, strict=False):
                place = (frame, caller, point.can_fail, operation.startswith(OF_THE_PF))
                first = first_operation.setdefault((place, point.stack[0]), operation)
                if frame.function in functions and first == operation:
                    found[place, operation].append((operation, point))
    yield from found.values()


def _case(place: _Place, how: str = "") -> Case:
    return Case(place[0], place[1].target, place[1].nth, how)


def _in_turns(lists: Iterable[list[Case]]) -> list[Case]:
    return [case for turn in itertools.zip_longest(*lists) for case in turn if case]


def _odd_replies(functions: Collection[str], groups: Sequence[list[_Place]]) -> list[Case]:
    """The nearer a function is to the sender, the likelier it is to read the reply."""

    def distance(place: _Place) -> int:
        return min(depth for depth, x in enumerate(place[1].stack) if x.function in functions)

    by_command: dict[str, _Place] = {}
    for place in sorted((place for group in groups for place in group), key=distance):
        by_command.setdefault(place[1].target, place)
    return _in_turns(
        [
            _case(place, how)
            for how in place[1].hows
            # Every reply has a header, so only the code that takes them all in is tried with those.
            if "=" in how and not (how.startswith(OF_THE_HEADER) and distance(place))
        ]
        for place in by_command.values()
    )


def _other_mishaps(groups: Sequence[list[_Place]]) -> list[Case]:
    return _in_turns([_case(x[0], how) for how in x[0][1].hows if "=" not in how] for x in groups)


def _is_read(change: Change, case: Case) -> bool:
    """No stack shows who will read an entry or a register, so the changed functions' words tell."""
    if case.how.startswith(OF_THE_HEADER):
        return change.mentions(_OF_HEADERS)
    if is_command(case.target):  # whose reply may have been kept for later
        ending = "_" + case.assignment[0].replace("-", "_")
        return any(f"_{word}".endswith(ending) for word in change.words_of_lines)
    if case.target in REGISTERS:
        return change.mentions(_OF_REGISTERS)
    if case.target.startswith(OF_AN_EVENT):
        return change.mentions(_OF_EVENTS)
    is_a_replys = case.target == OF_A_REPLY and change.mentions(_OF_HEADERS)
    return is_a_replys or change.mentions(_OF_COMPLETIONS)


def _odd_entries(change: Change, recorded: Results) -> list[Case]:
    """Each in the first operation that runs a changed function. The fields take turns."""
    by_field: dict[object, dict[str, Case]] = defaultdict(dict)
    for operation in OPERATIONS:
        if (own := recorded.get(recording_of(operation))) and own.functions & change.functions:
            for point in own.points:
                for how in (each for each in point.hows if "=" in each):
                    # One command's header stands for all, and its first reply for the others.
                    entry = (point.target, is_command(point.target) or point.nth)
                    field = (None if how.startswith(OF_THE_HEADER) else entry, how.split("=")[0])
                    by_field[field].setdefault(how, _case((operation, point), how))
    fields = ([*each.values()] for each in by_field.values())
    return _in_turns(own for own in fields if _is_read(change, own[0]))


def cases(change: Change, recorded: Results) -> list[str]:
    """Each line's first failure, then its last, which leaves more to undo, then other mishaps."""
    own, of_callers = (list(_by_call(x, recorded)) for x in (change.functions, change.callers))
    orderly = (
        [[_case(x) for x in group if x[1].can_fail and _case(x).is_orderly] for group in groups]
        for groups in (own, of_callers)
    )
    ends = (group[end] for groups in orderly for end in (0, -1) for group in groups if group)
    failures = list(dict.fromkeys(ends))
    # A function that sends no command may be handed what its caller was told.
    replies = _odd_replies(change.functions, own) or _odd_replies(change.callers, of_callers)
    others = [case for case in _in_turns([replies, _other_mishaps(own)]) if case not in failures]
    others = list(dict.fromkeys(_in_turns([others, _odd_entries(change, recorded)])))
    ranked = [
        *failures[:_MOST_FAILURES],
        *others[: MOST_CASES - _MOST_FAILURES],
        *failures,
        *others,
    ]
    return list(map(str, dict.fromkeys(ranked)))


def seconds(due: Sequence[str], known: Results) -> float:
    """That the cases will take. Each costs about as much as the quickest recording."""
    times = [
        known[x].seconds for x in map(recording_of, OPERATIONS) if x in known and known[x].points
    ]
    return len(due[:MOST_CASES]) * min(times, default=0)


def are_alike(recorded: Results, others: Results, suspects: Iterable[str]) -> bool:
    """Whether a case's name means the same call on both sides. Handovers vary from run to run."""
    targets = {Case.parse(name).target for name in suspects if is_case(name)}

    def calls(result: Result) -> set[tuple[object, ...]]:
        own = (point for point in result.points if point.can_fail or point.target in targets)
        return {(x.target, x.nth, *(frame.function for frame in x.stack)) for x in own}

    return all(calls(each) == calls(others[x]) for x, each in recorded.items() if x in others)


def telling(change: Change, clean: Results, tried: Results) -> list[str]:
    """A few cases that each took a new way through the change, and so may show what it mends."""
    functions = change.functions | change.callers
    seen, found = {line for each in clean.values() for line in each.lines}, {}
    # A plain failure shows a fix best, since the device's rules still hold after it.
    for name in sorted(filter(is_case, tried), key=lambda x: not is_plain_failure(x)):
        if new := {line for line in tried[name].lines - seen if line.function in functions}:
            found[name] = any((line.file, line.number) in change.lines for line in new)
            seen |= new
    return sorted(found, key=lambda name: not found[name])[:_MOST_TELLING]
