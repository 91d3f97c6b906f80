# SPDX-License-Identifier: GPL-2.0-or-later
"""See, or fail, each call of a driver's that can fail, with breakpoints in an unchanged kernel."""

import contextlib
import json
import struct
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ..base.arch import ARM64, Arch
from ..guest import placement
from ..guest.placement import Placed
from ..images.kernel.lines import Line
from ..vm import gdb
from ..vm.running import Vm
from . import calls

MOST_CALLS = 100  # of each function. A ring's buffers take thousands, all alike.

_POLL_SECONDS = 0.02
_STACK_BYTES = 4096
_MOST_FRAMES = 40
_X86_CALL = 0xE8


@dataclass(frozen=True)
class _Registers:
    """By gdb's numbers"""

    result: int
    argument: int
    stack: int
    counter: int
    frame: int = 0
    link: int = 0


def _registers(arch: Arch) -> _Registers:
    return _Registers(0, 0, 31, 32, 29, 30) if arch == ARM64 else _Registers(0, 5, 7, 16)


@dataclass(frozen=True)
class Point:
    """One call of a kernel's function, or one command to the device."""

    target: str
    nth: int
    stack: tuple[Line, ...]  # in the drivers, the innermost first
    hows: tuple[str, ...] = ("",)  # what can go wrong there, as a case says it


class _Stop:
    """A CPU at a breakpoint."""

    def __init__(self, stub: gdb.Stub, arch: Arch) -> None:
        self._stub, self._arch, self._numbers = stub, arch, _registers(arch)
        self.address = stub.register(self._numbers.counter)

    def returns(self) -> list[int]:
        """With no frame pointers, any word on the stack may be one."""
        stub = self._stub
        if self._arch != ARM64:
            data = stub.read(stub.register(self._numbers.stack), _STACK_BYTES)
            return [word for (word,) in struct.iter_unpack("<Q", data[: len(data) & ~7])]
        found, frame = list[int](), stub.register(self._numbers.frame)
        while len(found) < _MOST_FRAMES and len(record := stub.read(frame, 16)) == 16:
            frame, back = struct.unpack("<QQ", record)
            found.append(back)
        return found

    def skip_call(self, failure: calls.Failure) -> None:
        stub, numbers = self._stub, self._numbers
        if failure.clears_argument:
            stub.write(stub.register(numbers.argument), bytes(8))
        code, back = stub.read(self.address, 4), self.address + calls.length(self._arch)
        # A function's last call may be a jump, which returns to that function's caller.
        if self._arch == ARM64 and not code[3] & 0x80:
            back = stub.register(numbers.link)
        elif self._arch != ARM64 and code[0] != _X86_CALL:
            top = stub.register(numbers.stack)
            back = int.from_bytes(stub.read(top, 8), "little")
            stub.set_register(numbers.stack, top + 8)
        stub.set_register(numbers.result, failure.result)
        stub.set_register(numbers.counter, back)


# It gets the callee, and returns whether it wants to see that one's later calls.
_Handler = Callable[[_Stop, str], bool]


def _serve(
    stub: gdb.Stub, arch: Arch, places: dict[int, str], handler: _Handler, end: threading.Event
) -> None:
    for address in places:
        stub.set_breakpoint(address)
    stub.resume()
    while not end.is_set():
        if not (cpu := stub.stopped_cpu(_POLL_SECONDS)):
            continue
        stop = _Stop(stub, arch)
        if (callee := places.get(stop.address)) and not handler(stop, callee):
            for address in [address for address, each in places.items() if each == callee]:
                stub.set_breakpoint(address, is_on=False)
                del places[address]
        elif callee:
            stub.step(cpu)
        stub.resume()
    stub.interrupt()


@contextlib.contextmanager
def _watching(vm: Vm, places: dict[int, str], handler: _Handler) -> Iterator[None]:
    end, arch = threading.Event(), vm.machine.kernel.arch
    with gdb.attached(vm) as stub, ThreadPoolExecutor(1) as pool:
        serving = pool.submit(_serve, stub, arch, places, handler, end)
        try:
            yield
        finally:
            end.set()
        serving.result()  # which raises what the thread has met


def _sites(code: Sequence[Placed]) -> dict[int, str]:
    return {
        each.start + call.address: call.callee
        for each in code
        for call in calls.calls_in(each.binary)
        if call.section == each.section
    }


def _decoded(code: Sequence[Placed], seen: Sequence[tuple[str, int, list[int]]]) -> list[Point]:
    lines: dict[int, list[Line]] = {}
    for each in code:
        own = {at - each.start for _, _, stack in seen for at in stack if at in each}
        lines |= {each.start + at: x for at, x in each.binary.lines(each.section, own).items()}
    return [
        Point(target, nth, tuple(x for at in stack for x in lines.get(at, ()) if x.is_drivers))
        for target, nth, stack in seen
    ]


@contextlib.contextmanager
def recording(vm: Vm) -> Iterator[list[Point]]:
    """Yield a list that has the block's points once it has ended. It needs a command log."""
    code, arch = placement.code_of_drivers(vm), vm.machine.kernel.arch
    places = {
        address + (calls.length(arch) if callee == calls.WAITING else 0): callee
        for address, callee in _sites(code).items()
    }
    seen, counts, points = list[tuple[str, int, list[int]]](), Counter[str](), list[Point]()

    def note(stop: _Stop, callee: str) -> bool:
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
        with _watching(vm, places, note):
            yield points
    points += _decoded(code, seen)


@contextlib.contextmanager
def failing(vm: Vm, target: str, nth: int) -> Iterator[Counter[str]]:
    """That call is not made, and returns its error. Yield the count of calls so far."""
    places = {at: x for at, x in _sites(placement.code_of_drivers(vm)).items() if x == target}
    counts = Counter[str]()

    def fail_in_turn(stop: _Stop, callee: str) -> bool:
        counts[callee] += 1
        if counts[callee] == nth and (failure := calls.failure_of(callee)):
            stop.skip_call(failure)
        return counts[callee] < nth

    with _watching(vm, places, fail_in_turn):
        yield counts
