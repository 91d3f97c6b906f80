# SPDX-License-Identifier: GPL-2.0-or-later
"""Start the boot that needs another device early, beside the first."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..vm.machine import Machine
from .results import Trial

Boot = Callable[[Machine, Path, list[str], Trial], dict[str, str]]


@contextlib.contextmanager
def head_start(run_boot: Boot, machine: Machine, logs: Path, test: str) -> Iterator[Boot]:
    """Stand in for run_boot. The early boot counts only if that very boot is asked for."""
    early, left, wanted = Trial(test), [test], False

    def run_or_collect(
        asked: Machine, asked_logs: Path, pending: list[str], trial: Trial
    ) -> dict[str, str]:
        nonlocal wanted
        if wanted or (asked, asked_logs, pending) != (machine, logs, [test]):
            return run_boot(asked, asked_logs, pending, trial)
        wanted = True
        try:
            return running.result()
        finally:
            pending[:] = left
            trial.add_boots(early)

    try:
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(run_boot, machine, logs, left, early)
            yield run_or_collect
    finally:
        if not wanted:
            shutil.rmtree(logs, ignore_errors=True)
