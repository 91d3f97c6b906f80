# SPDX-License-Identifier: GPL-2.0-or-later
"""See, fail or pause after a driver's calls of the kernel, which is not changed for that."""

import contextlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ..guest import placement
from ..guest.guest import Guest
from ..guest.placement import Placed
from ..images.kernel.lines import Line
from ..vm.running import Vm
from . import calls
from .breakpoints import Stop, watching

MOST_CALLS = 100  # of each function. A ring's buffers take thousands, all alike.

_MOST_PAUSES = 4
# Those further out may be of a task that an interrupt has happened to meet.
_FRAMES_OF_A_HANDOVER = 3
_RETURN = "the call's return"


@dataclass(frozen=True)
class Point:
    """One call of a kernel's function, or one command to the device."""

    target: str
    nth: int
    stack: tuple[Line, ...]  # in the drivers, the innermost first
    hows: tuple[str, ...] = ("",)  # what can go wrong there, as a case says it

    @property
    def can_fail(self) -> bool:
        return "" in self.hows


def _sites(code: Sequence[Placed]) -> dict[int, str]:
    return {
        each.start + call.address: call.callee
        for each in code
        for call in calls.calls_in(each.binary)
        if call.section == each.section
    }


def _sites_of(vm: Vm, target: str) -> dict[int, str]:
    return {at: x for at, x in _sites(placement.code_of_drivers(vm)).items() if x == target}


def _decoded(code: Sequence[Placed], seen: Sequence[tuple[str, int, list[int]]]) -> list[Point]:
    lines: dict[int, list[Line]] = {}
    for each in code:
        own = {at - each.start for _, _, stack in seen for at in stack if at in each}
        lines |= {each.start + at: x for at, x in each.binary.lines(each.section, own).items()}
    points = []
    for target, nth, stack in seen:
        frames = tuple(x for at in stack for x in lines.get(at, ()) if x.is_drivers)
        is_cut = calls.is_handover(target) and not calls.failure_of(target)
        points.append(Point(target, nth, frames[:_FRAMES_OF_A_HANDOVER] if is_cut else frames))
    return points


@contextlib.contextmanager
def recording(vm: Vm) -> Iterator[list[Point]]:
    """Yield a list that has the block's points once it has ended. It needs a command log."""
    code, arch = placement.code_of_drivers(vm), vm.machine.kernel.arch
    places = {
        address + (calls.length(arch) if callee == calls.WAITING else 0): callee
        for address, callee in _sites(code).items()
    }
    seen, counts, points = list[tuple[str, int, list[int]]](), Counter[str](), list[Point]()

    def note(stop: Stop, callee: str) -> bool:
        # The device serves a command after its sender has gone to sleep, so it is asked afterwards.
        logged = map(json.loads, log.readlines()) if callee == calls.WAITING else ()
        requests = [each["name"] for each in logged if each["kind"] == "request"]
        counts.update(targets := requests if callee == calls.WAITING else [callee])
        if targets:
            here = stop.address - (callee == calls.WAITING)
            seen.append(
                (targets[-1], counts[targets[-1]], [here, *(x - 1 for x in stop.returns())])
            )
        return callee == calls.WAITING or counts[callee] < MOST_CALLS

    with vm.files.command_log.open("rb") as log:
        log.seek(0, 2)
        with watching(vm, places, note):
            yield points
    points += _decoded(code, seen)


@contextlib.contextmanager
def failing(vm: Vm, target: str, nth: int) -> Iterator[Counter[str]]:
    """That call is not made, and returns its error. Yield the count of calls so far."""
    counts = Counter[str]()

    def fail_in_turn(stop: Stop, callee: str) -> bool:
        counts[callee] += 1
        if counts[callee] == nth and (failure := calls.failure_of(callee)):
            stop.skip_call(failure)
        return counts[callee] < nth

    with watching(vm, _sites_of(vm, target), fail_in_turn):
        yield counts


@contextlib.contextmanager
def pausing(
    guest: Guest, target: str, nth: int, microseconds: int, at_first: Callable[[], None]
) -> Iterator[Counter[str]]:
    """The CPU spins after that call, and the next few from its place, as if a host had taken it.

    Yield the count of calls so far.
    """
    counts, results = Counter[str](), dict[int, int]()  # of the calls, by their stacks
    delay = guest.address_of("__udelay")

    def pause_in_turn(stop: Stop, name: str) -> bool:
        if name == target:
            counts[name] += 1
            if counts[name] == nth:
                stop.watch_return(_RETURN)
            return counts[name] < nth
        if stop.stack in results:
            stop.result = results.pop(stop.stack)
        elif counts[name] < _MOST_PAUSES:
            counts[name] += 1
            if counts[name] == 1:
                at_first()
            results[stop.stack] = stop.result
            stop.insert_call(delay, microseconds)
        return counts[name] < _MOST_PAUSES or bool(results)

    with watching(guest.vm, _sites_of(guest.vm, target), pause_in_turn, results):
        yield counts
