# SPDX-License-Identifier: GPL-2.0-or-later
"""Wait for something in the guest's time, which a slow host does not use up."""

from collections.abc import Callable, Iterator

from ..vm.running import Vm

PATIENCE_SECONDS = 60

_FIRST_PAUSE_SECONDS = 0.01


def _pauses(seconds: float) -> Iterator[float]:
    pause, waited = _FIRST_PAUSE_SECONDS, 0.0
    while waited < seconds:
        yield pause
        pause, waited = min(4 * pause, seconds / 8), waited + pause


def until(command: str, seconds: float = PATIENCE_SECONDS) -> str:
    """A command that repeats this one until it succeeds, or fails after that long."""
    pauses = " ".join(f"{each:g}" for each in _pauses(seconds))
    return f"(for pause in {pauses} 0; do {command} && exit; sleep $pause; done; false)"


def within(vm: Vm, condition: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> bool:
    """Whether it comes true in that much of the guest's time."""
    for pause in _pauses(seconds):
        if condition():
            return True
        vm.run(f"sleep {pause}")
    return bool(condition())


def wait(vm: Vm, condition: Callable[[], object], what: str) -> None:
    vm.expect(within(vm, condition), f"waited in vain for {what}")
