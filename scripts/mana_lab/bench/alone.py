# SPDX-License-Identifier: GPL-2.0-or-later
"""The device's core on the unit tests' fake host, with no QEMU and no guest."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .. import process
from ..errors import LabError
from ..paths import QEMU_BUILD
from ..qemu.programs import BENCH


@dataclass(frozen=True)
class Cost:
    ns: int  # of CPU time
    device_bytes: int


def _command(load: str, count: int, *, timing: bool) -> process.Command:
    return [QEMU_BUILD / BENCH, load, str(count), "on" if timing else "off"]


def cost(load: str, count: int, *, timing: bool = False) -> Cost:
    result = json.loads(process.run(_command(load, count, timing=timing)))
    return Cost(result["ns"], result["device-bytes"])


def instructions(load: str, count: int, *, timing: bool = False) -> int:
    """Unlike a time, this is the same in every run."""
    with tempfile.TemporaryDirectory() as directory:
        counts = Path(directory, "counts")
        callgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={counts}"]
        process.run(
            [*callgrind, "--toggle-collect=measured*", *_command(load, count, timing=timing)]
        )
        total = re.search(r"^summary: ([1-9]\d*)$", counts.read_text(), re.MULTILINE)
    if not total:
        raise LabError("callgrind counted nothing; the benchmark must keep its symbols")
    return int(total[1])
