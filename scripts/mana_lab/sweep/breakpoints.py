# SPDX-License-Identifier: GPL-2.0-or-later
"""Stop a guest's CPUs at chosen calls, and change what they do next."""

import contextlib
import struct
import threading
import time
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ..base.arch import ARM64, Arch
from ..vm import gdb
from ..vm.qmp import PATIENCE_SECONDS
from ..vm.running import Vm
from . import calls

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


class Stop:
    """A CPU at a breakpoint."""

    def __init__(self, stub: gdb.Stub, arch: Arch, places: dict[int, str]) -> None:
        self._stub, self._arch, self._numbers, self._places = stub, arch, _registers(arch), places
        self.address = stub.register(self._numbers.counter)

    @property
    def stack(self) -> int:
        return self._stub.register(self._numbers.stack)

    @property
    def result(self) -> int:
        return self._stub.register(self._numbers.result)

    @result.setter
    def result(self, value: int) -> None:
        self._stub.set_register(self._numbers.result, value)

    def returns(self) -> list[int]:
        """With no frame pointers, any word on the stack may be one."""
        stub = self._stub
        if self._arch != ARM64:
            data = stub.read(self.stack, _STACK_BYTES)
            return [word for (word,) in struct.iter_unpack("<Q", data[: len(data) & ~7])]
        found, frame = list[int](), stub.register(self._numbers.frame)
        while len(found) < _MOST_FRAMES and len(record := stub.read(frame, 16)) == 16:
            frame, back = struct.unpack("<QQ", record)
            found.append(back)
        return found

    def _is_a_jump(self) -> bool:
        """A function's last call may be one, which returns to that function's caller."""
        code = self._stub.read(self.address, 4)
        return not code[3] & 0x80 if self._arch == ARM64 else code[0] != _X86_CALL

    def _after_call(self) -> int:
        if not self._is_a_jump():
            return self.address + calls.length(self._arch)
        if self._arch == ARM64:
            return self._stub.register(self._numbers.link)
        return int.from_bytes(self._stub.read(self.stack, 8), "little")

    def watch_return(self, name: str) -> None:
        """Of the call that it is about to make"""
        self._stub.set_breakpoint(address := self._after_call())
        self._places[address] = name

    def skip_call(self, failure: calls.Failure) -> None:
        stub, numbers, back = self._stub, self._numbers, self._after_call()
        if failure.clears_argument:
            stub.write(stub.register(numbers.argument), bytes(8))
        if self._arch != ARM64 and self._is_a_jump():
            stub.set_register(numbers.stack, self.stack + 8)
        self.result = failure.result
        stub.set_register(numbers.counter, back)

    def insert_call(self, function: int, argument: int) -> None:
        """It returns to here. Just after another call, only that one's result is lost."""
        stub, numbers = self._stub, self._numbers
        if self._arch == ARM64:
            stub.set_register(numbers.link, self.address)
        else:
            stub.write(top := self.stack - 8, self.address.to_bytes(8, "little"))
            stub.set_register(numbers.stack, top)
        stub.set_register(numbers.argument, argument)
        stub.set_register(numbers.counter, function)


# It gets the name of the place, and returns whether it wants to stop at those of that name again.
Handler = Callable[[Stop, str], bool]


def _serve(
    stub: gdb.Stub,
    arch: Arch,
    places: dict[int, str],
    handler: Handler,
    is_over: Callable[[], bool],
) -> None:
    for address in places:
        stub.set_breakpoint(address)
    stub.resume()
    while not is_over():
        if not (cpu := stub.stopped_cpu(_POLL_SECONDS)):
            continue
        stop = Stop(stub, arch, places)
        if (name := places.get(stop.address)) and not handler(stop, name):
            for address in [address for address, each in places.items() if each == name]:
                stub.set_breakpoint(address, is_on=False)
                del places[address]
        elif name:
            stub.step(cpu)
        stub.resume()
    stub.interrupt()


@contextlib.contextmanager
def watching(vm: Vm, places: dict[int, str], handler: Handler, owed: Sized = ()) -> Iterator[None]:
    """For the length of the block, and then while the handler still owes a CPU something."""
    end, arch, deadline = threading.Event(), vm.machine.kernel.arch, 0.0

    def is_over() -> bool:
        return end.is_set() and (not len(owed) or time.monotonic() > deadline)

    with gdb.attached(vm) as stub, ThreadPoolExecutor(1) as pool:
        serving = pool.submit(_serve, stub, arch, places, handler, is_over)
        try:
            yield
        finally:
            deadline = time.monotonic() + PATIENCE_SECONDS
            end.set()
            # The thread has left the guest stopped, so the block has only met a timeout.
            if (error := serving.exception()) and not isinstance(error, EOFError | OSError):
                raise error
        serving.result()
