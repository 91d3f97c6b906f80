# SPDX-License-Identifier: GPL-2.0-or-later
"""How long a user waits for the lab's commands, and for what."""

import os
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from ...base import cache, process
from ...base.console import HEARTBEAT_SECONDS, step
from ...base.errors import LabError
from ...base.paths import CHECKOUT
from ...images.kernel import archive, driver, fitting
from .results import OURS, Measure, Plan

_WHOLE, _START = "in all", "Starting"
_LEAST_SHARE = 0.03  # of the whole, for a step to be listed
_EDITED = f"{driver.MODULE_DIRECTORIES['mana']}/mana_en.c"


def seconds_by_step(lines: Sequence[tuple[float, str]], end: float) -> dict[str, float]:
    """A long step says when it is done. A short one is taken to last until the next, at most."""
    starts = [(at, text.removeprefix("==> ")) for at, text in lines if text.startswith("==> ")]
    done = {
        found[1]: at for at, text in lines if (found := re.fullmatch(r" +(.*): done in .*", text))
    }
    spent: dict[str, float] = defaultdict(float, {_WHOLE: end})
    nexts = [*(at for at, _ in starts), end]
    for (at, title), following in zip([(0.0, _START), *starts], nexts, strict=True):
        spent[re.split(r" \(| /", title)[0]] += (
            done.get(title, min(following, at + HEARTBEAT_SECONDS)) - at
        )
    return spent


def _timed(command: process.Command, env: Mapping[str, str] | None) -> dict[str, float]:
    start, pipe = time.monotonic(), subprocess.PIPE
    with process.spawn(command, stdout=pipe, stderr=subprocess.STDOUT, env=env) as lab:
        assert lab.stdout
        lines = [(time.monotonic() - start, os.fsdecode(line).rstrip()) for line in lab.stdout]
        if lab.wait():
            output = process.tail("\n".join(text for _, text in lines))
            raise LabError(f"{process.quote(command)} failed:\n{output}")
    return seconds_by_step(lines, time.monotonic() - start)


def _measures(load: str, rounds: int, once: Callable[[], dict[str, float]]) -> Iterator[Measure]:
    with step(load):
        runs = [once() for _ in range(rounds)]
    for title in runs[0]:
        samples = [each.get(title, 0) for each in runs]
        if sum(samples) >= _LEAST_SHARE * sum(each[_WHOLE] for each in runs):
            name = load if title == _WHOLE else f"- {title}"
            yield Measure(name, "s", {OURS: samples}, lower_is_better=True)


def measure(plan: Plan) -> Iterator[Measure]:
    with tempfile.TemporaryDirectory() as directory:
        tree = Path(directory, "linux")
        for name, text in driver.read_source(fitting.drivers_of(archive.stable())).items():
            cache.write_if_changed(tree / name, text)

        def run(*options: str | Path) -> dict[str, float]:
            lab = CHECKOUT / "scripts/mana-lab"
            return _timed([lab, "run", "--output", Path(directory, "out"), *options], None)

        def after_an_edit() -> dict[str, float]:
            with (tree / _EDITED).open("a") as file:
                file.write(f'MODULE_INFO(edit, "{time.time()}");\n')
            return run("--kernel", archive.STABLE, "--driver", tree, "--test", "probe")

        loads = {
            "run --tier smoke": lambda: run("--tier", "smoke"),
            "run --driver --test probe, after an edit": after_an_edit,
        }
        for load, once in loads.items():
            once()  # to warm the cache
            yield from _measures(load, plan.rounds, once)


def measure_cold(command: str) -> Iterator[Measure]:
    """Once, in a clone of the last commit and with an empty cache."""

    def once() -> dict[str, float]:
        with tempfile.TemporaryDirectory() as directory:
            process.run(["git", "clone", CHECKOUT, clone := Path(directory, "clone")])
            return _timed([clone / "scripts/mana-lab", command], {"XDG_CACHE_HOME": directory})

    return _measures(f"{command}, from an empty cache", 1, once)
