# SPDX-License-Identifier: GPL-2.0-or-later
"""The cases of a sweep that are worth trying around a change."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..sweep.cases import Case
from ..sweep.operations import OF_THE_PF, OPERATIONS
from ..sweep.planning import in_turns
from ..sweep.replies import OF_THE_HEADER
from ..sweep.tracer import Point
from . import stackless
from .change import Change
from .names import is_case, is_plain_failure, recording_of
from .records import Result, Results

MOST_CASES = 32

_MOST_FAILURES = 26  # of those, while there are other mishaps to try
_MOST_TELLING = 8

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
            frames = zip(point.stack, callers, strict=False)
            for frame, caller in (each for each in frames if each[0].function in functions):
                place = (frame, caller, point.can_fail, operation.startswith(OF_THE_PF))
                if first_operation.setdefault((place, point.stack[0]), operation) == operation:
                    found[place, operation].append((operation, point))
    yield from found.values()


def _case(place: _Place, how: str = "") -> Case:
    return Case(place[0], place[1].target, place[1].nth, how)


def _odd_replies(functions: Collection[str], groups: Sequence[list[_Place]]) -> list[Case]:
    """The nearer a function is to the sender, the likelier it is to read the reply."""

    def distance(place: _Place) -> int:
        return min(depth for depth, x in enumerate(place[1].stack) if x.function in functions)

    by_command: dict[str, _Place] = {}
    for place in sorted((place for group in groups for place in group), key=distance):
        by_command.setdefault(place[1].target, place)
    return in_turns(
        [
            _case(place, how)
            for how in place[1].hows
            # Every reply has a header, so only the code that takes them all in is tried with those.
            if "=" in how and not (how.startswith(OF_THE_HEADER) and distance(place))
        ]
        for place in by_command.values()
    )


def _other_mishaps(groups: Sequence[list[_Place]]) -> list[Case]:
    return in_turns([_case(x[0], how) for how in x[0][1].hows if "=" not in how] for x in groups)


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
    others = [case for case in in_turns([replies, _other_mishaps(own)]) if case not in failures]
    others = list(dict.fromkeys(in_turns([others, stackless.cases(change, recorded)])))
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
