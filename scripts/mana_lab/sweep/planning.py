# SPDX-License-Identifier: GPL-2.0-or-later
"""Which cases of the recorded operations are worth trying, and in what order."""

import itertools
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from ..images.kernel import driver
from ..images.kernel.lines import Line
from .cases import OF_AN_EVENT, OF_RDMA, Case, Kind, is_command
from .operations import IDLING
from .replies import OF_THE_HEADER
from .tracer import Point

Recorded = Mapping[str, Sequence[Point]]  # by operation

_OF_RDMA = [driver.MODULE_DIRECTORIES["mana_ib"]]
_READING_FRAMES = 6  # three that send a command, the one that reads its reply, and two callers


def every_case(recorded: Recorded) -> dict[Case, Point]:
    return {
        Case(operation, point.target, point.nth, how): point
        for operation, points in recorded.items()
        for point in points
        for how in point.hows
    }


def _within_its_driver(stack: Sequence[Line]) -> Sequence[Line]:
    """No error of the RDMA driver's probe or removal reaches the caller, whichever that is."""
    own = [at for at, frame in enumerate(stack) if driver.is_in(frame.file, _OF_RDMA)]
    return stack[: own[-1] + 1] if own else stack


def _likeness(case: Case, point: Point) -> object:
    """Cases that are alike take the same path through the driver."""
    if case.kind == Kind.REPLY:
        # Each event of a set-up has another meaning, and RDMA's entries are of two kinds.
        is_unique = case.target.startswith(OF_AN_EVENT) or case.target == OF_RDMA
        place = case.nth if is_unique else point.stack[:_READING_FRAMES]
        readers = (case.target, place)
        return case.how, None if case.how.startswith(OF_THE_HEADER) else readers
    if point.stack:
        may_race = case.kind == Kind.EVENT  # with whatever the callers do
        return case.target, case.how, point.stack if may_race else _within_its_driver(point.stack)
    # Without symbols, only a ring's many buffers are known to be alike.
    return (case.operation, case.target) if case.kind == Kind.ALLOCATION else case


def folded(points: Mapping[Case, Point]) -> list[Case]:
    """The first of those that are alike. Of failures also the last, which leaves more to undo."""
    groups = defaultdict(list)
    for case, point in points.items():
        groups[_likeness(case, point)].append(case)
    kept = []
    for first, *others in groups.values():
        later = [x for x in others if x.operation == first.operation and not x.how]
        kept += [first, *later[-1:]]
    return kept


def _most_novel_first(own: Sequence[Case], points: Mapping[Case, Point]) -> list[Case]:
    """A line's first mishap reaches its error path, and any further one mostly repeats that."""
    tried: dict[object, int] = defaultdict(int)
    ranks = {}
    for case in own:
        places = points[case].stack if case.kind != Kind.REPLY else ()
        marks = places or [(case.target, case.how.partition("=")[0])]
        ranks[case] = min(tried[mark] for mark in marks)
        for mark in marks:
            tried[mark] += 1
    return sorted(own, key=ranks.__getitem__)


def in_turns(lists: Iterable[Iterable[Case]]) -> list[Case]:
    return [case for turn in itertools.zip_longest(*lists) for case in turn if case]


def in_order(chosen: Collection[Case], points: Mapping[Case, Point]) -> list[Case]:
    """The kinds take turns, so that a sweep that is cut short has some of each."""
    kinds = ([case for case in chosen if case.kind == kind] for kind in Kind)
    return in_turns(_most_novel_first(own, points) for own in kinds)


def is_in_shard(case: Case, index: int, count: int) -> bool:
    """By its name alone, so that shards agree even if their recordings differ."""
    return zlib.crc32(str(case).encode()) % count == index - 1


def is_meant(case: Case, wanted: str) -> bool:
    """OPERATION and OPERATION:TARGET each mean many cases, and a whole name means one."""
    parts = wanted.lower().split(":")
    own = str(case).lower().split(":")
    return parts == (own if len(parts) > 2 else own[: len(parts)])


def _without_chance(points: Mapping[Case, Point]) -> dict[Case, Point]:
    """What a driver does by the clock falls into any other operation only now and then."""
    idling = [at for x, at in points.items() if x.operation == IDLING and is_command(x.target)]
    senders = {point.stack[-1].function for point in idling if point.stack}
    commands = {point.target for point in idling if point.stack}

    def is_periodic(point: Point) -> bool:
        # One that comes as the recording ends has no stack.
        return point.stack[-1].function in senders if point.stack else point.target in commands

    return {x: at for x, at in points.items() if x.operation == IDLING or not is_periodic(at)}


def choose(points: Mapping[Case, Point], wanted: Sequence[str]) -> list[Case]:
    """Whoever names a target gets each of its cases, alike or not."""
    broad = [each for each in wanted if ":" not in each]
    narrow = [each for each in wanted if ":" in each]
    offered = {x: at for x, at in points.items() if any(is_meant(x, each) for each in broad)}
    named = [x for x in points if any(is_meant(x, each) for each in narrow)]
    return list(dict.fromkeys([*named, *folded(_without_chance(offered))]))
