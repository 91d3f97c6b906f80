# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs on the cycle model: at the host's pace, deterministic, over many seeds, or recorded."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

from ..base.console import say
from ..base.errors import ExitStatus, UsageError
from ..vm.machine import Pace, is_off
from ..vm.timing import PRESETS
from .results import Trial, exit_status
from .setup import Request

SEEDS = 1 << 32
# At the default clock, a guest runs as many instructions meanwhile: several interrupts' worth.
_JITTER_CYCLES = 20_000


def _has_several_cpus(request: Request) -> bool:
    return request.cpus not in (None, 1)


@dataclass(frozen=True)
class Timing:
    preset: str | None = None
    is_deterministic: bool = False
    first_seed: int | None = None
    seed_count: int | None = None
    is_recorded: bool = False

    @property
    def seeds(self) -> range:
        """Empty for a run without jitter."""
        if self.first_seed is None and not self.seed_count:
            return range(0)
        first = 1 if self.first_seed is None else self.first_seed
        return range(first, min(first + (self.seed_count or 1), SEEDS))

    def _pace(self, request: Request) -> Pace:
        if not (self.is_deterministic or self.seeds):
            return Pace.RECORD if self.is_recorded else Pace.HOST
        if self.is_recorded:
            raise UsageError("a seeded or deterministic run is not recorded; leave out --record")
        # CPUs that took turns would hide the races between them.
        is_parallel = _has_several_cpus(request) and not self.is_deterministic
        return Pace.HOST if is_parallel else Pace.DETERMINISTIC

    def applied_to(self, request: Request) -> Request:
        pace = self._pace(request)
        if pace == Pace.HOST and not (self.preset or self.seeds):
            return request
        if pace != Pace.HOST and _has_several_cpus(request):
            raise UsageError("only a guest with one CPU repeats exactly; leave out --cpus")
        jitter = {"jitter-cycles": str(_JITTER_CYCLES)} if self.seeds else {}
        properties = {**PRESETS[self.preset or "default"], **jitter, **request.properties}
        is_timed = not is_off(properties["timing"])
        if self.seeds and "jitter-seed" in properties:
            raise UsageError("--seed and --seeds set jitter-seed; leave out that --property")
        if self.seeds and (properties["jitter-cycles"] == "0" or not is_timed):
            raise UsageError(
                "without timing and jitter, all seeds are alike; leave out that --property"
            )
        return dataclasses.replace(request, properties=properties, pace=pace, has_timeline=is_timed)

    def search(
        self,
        request: Request,
        try_all: Callable[[Request], list[Trial]],
        command_for: Callable[[int], str],
    ) -> list[Trial]:
        """Try each seed until one fails, and return the trials of the last."""
        if not self.seeds:
            return try_all(request)
        for seed in self.seeds:
            say(f"==> Seed {seed}")
            properties = {**request.properties, "jitter-seed": str(seed)}
            trials = try_all(dataclasses.replace(request, properties=properties))
            if exit_status(trials) != ExitStatus.PASSED:
                break
        first, is_exact = self.seeds[0], request.pace == Pace.DETERMINISTIC
        for trial in trials:
            if trial.status() == ExitStatus.FAILED:
                again = "To repeat it" if is_exact else "With several CPUs, it may not repeat"
                trial.notes.append(f"Seed {seed} failed. {again}:\n  {command_for(seed)}")
            elif trial.status() == ExitStatus.PASSED:
                tried = f"Seeds {first} to {seed}" if seed != first else f"Seed {seed}"
                rest = (
                    " For races between CPUs, add --cpus 2."
                    if is_exact and not self.is_deterministic
                    else ""
                )
                trial.notes.append(f"{tried} passed.{rest}")
        return trials
