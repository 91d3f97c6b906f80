# SPDX-License-Identifier: GPL-2.0-or-later
"""A timeline in the Trace Event format, which Perfetto opens."""

import collections
import heapq
import json
from collections.abc import Iterator
from typing import IO

from .reader import STAGES, Timeline, Use

# The device writes a use when its job starts, so lines are out of order, but never by much.
_SORTED_AT_ONCE = 20_000
_MAX_OPEN_FLOWS = 20_000
_MAX_LANES = 100
_ON_A_FLOW = {"doorbell", "command", "wire-rx", "fetch", "wire-tx", "completion", "interrupt"}


def _in_order(timeline: Timeline) -> Iterator[Use]:
    waiting: list[Use] = []
    for use in timeline:
        if len(waiting) < _SORTED_AT_ONCE:
            heapq.heappush(waiting, use)
        else:
            yield heapq.heappushpop(waiting, use)
    yield from sorted(waiting)


def _metadata(kind: str, track: int, **arguments: object) -> str:
    return json.dumps({"ph": "M", "name": kind, "pid": 1, "tid": track, "args": arguments})


def _track(stage: str, track: int) -> Iterator[str]:
    lane = track % _MAX_LANES
    yield _metadata("thread_name", track, name=f"{stage} +{lane}" if lane else stage)
    yield _metadata("thread_sort_index", track, sort_index=track)


def _events(timeline: Timeline) -> Iterator[str]:
    """Slices on one track must not overlap, so a stage gets more tracks when it needs them."""
    tracks = {stage: number * _MAX_LANES for number, stage in enumerate(STAGES, 1)}
    lanes = {stage: [0] for stage in STAGES}  # when each is free
    open_flows: collections.OrderedDict[int, None] = collections.OrderedDict()
    for stage, track in tracks.items():
        yield from _track(stage, track)
    for use in _in_order(timeline):
        # Perfetto counts whole nanoseconds; its own rounding could make neighbours overlap.
        start, end, free = round(use.start), round(use.end), lanes[use.stage]
        lane = next((lane for lane, time in enumerate(free) if time <= start), len(free))
        lane = min(lane, _MAX_LANES - 1)
        if lane == len(free):
            free.append(0)
            yield from _track(use.stage, tracks[use.stage] + lane)
        free[lane] = end
        where = f'"pid": 1, "tid": {tracks[use.stage] + lane}, "ts": {start / 1000}'
        yield (
            f'{{"ph": "X", "name": "{use.stage}", {where}, "dur": {(end - start) / 1000}, '
            f'"args": {{"flow": {use.flow}}}}}'
        )
        if use.flow and use.stage in _ON_A_FLOW and (phase := _phase(use, open_flows)):
            flow = f'"name": "flow", "cat": "mana", "id": {use.flow}, "bp": "e"'
            yield f'{{"ph": "{phase}", {flow}, {where}}}'


def _phase(use: Use, open_flows: collections.OrderedDict[int, None]) -> str:
    """An arrow needs a start, though a flow may begin outside the window or interrupt twice."""
    if use.stage == "interrupt":
        return "f" if open_flows.pop(use.flow, True) is None else ""
    if use.flow in open_flows:
        return "t"
    open_flows[use.flow] = None
    if len(open_flows) > _MAX_OPEN_FLOWS:
        open_flows.popitem(last=False)
    return "s"


def write(timeline: Timeline, output: IO[str]) -> None:
    output.write('{"displayTimeUnit": "ns", "traceEvents": [\n')
    output.write(_metadata("process_name", 0, name="mana"))
    output.writelines(f",\n{event}" for event in _events(timeline))
    output.write("\n]}\n")
