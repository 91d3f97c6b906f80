# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the device's fuzz targets, and measure which lines they and the tests reach."""

import functools
import json
import re
import secrets
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..base import host, process
from ..base.console import step
from ..base.errors import LabError
from ..base.paths import QEMU_BUILD, QEMU_SOURCE, cache_root
from ..qemu import graft
from ..qemu.programs import CAPACITY_TEST, NETVSC_TEST, QTEST, REPLAY, UNIT_TEST
from . import variants
from .device_layers import DEVICE

MANA_TARGETS = ("registers", "commands", "wqes", "frames", "stream", "faults")
FUNCTIONS = "functions"  # of SR-IOV, which need QEMU's PCI code and so a qtest
NETVSC = "netvsc"
TARGETS = (*MANA_TARGETS, FUNCTIONS, NETVSC)
_INPUT_BYTES = 1500
_EMULATOR = "qemu-system-aarch64"


def _has_libfuzzer() -> bool:
    runtime = shutil.which("clang") and process.run(["clang", "--print-runtime-dir"]).strip()
    return bool(runtime and any(Path(runtime).glob("libclang_rt.fuzzer*.a")))


PACKAGES: host.Packages = {
    "clang": lambda: shutil.which("clang") is not None,
    "libclang-rt-dev": _has_libfuzzer,
    "llvm": lambda: shutil.which("llvm-symbolizer") is not None,
    "valgrind": lambda: shutil.which("valgrind") is not None,
}

COVERAGE_PACKAGES: host.Packages = {"gcovr": lambda: shutil.which("gcovr") is not None}


@dataclass(frozen=True)
class Coverage:
    table: str  # of the device's files, with the lines that were not reached
    page: Path
    reached: int
    total: int


@dataclass(frozen=True)
class Outcome:
    inputs: int
    finding: str  # the end of the fuzzer's output, if it found something
    repeat: str = ""  # the command


def corpus(target: str) -> Path:
    return cache_root() / "corpus" / target


def environment(target: str) -> dict[str, str]:
    return {
        "MANA_FUZZ_TARGET": target,
        "G_SLICE": "always-malloc",  # or GLib would hide leaks and overruns
        # More than one input frees, but little enough to spare the page faults
        "ASAN_OPTIONS": "quarantine_size_mb=32:allocator_release_to_os_interval_ms=-1",
    }


@functools.cache
def _built(program: str) -> Path:
    return variants.build(variants.FUZZING, [program])[0]


def guided_targets() -> tuple[str, ...]:
    """Those of libFuzzer. An older QEMU has no netvsc."""
    return (*MANA_TARGETS, *([NETVSC] if graft.has_hyperv(QEMU_SOURCE) else []))


def built_targets() -> tuple[str, ...]:
    return (*guided_targets(), FUNCTIONS)


def fuzzer(target: str) -> Path:
    if target not in guided_targets():
        raise LabError(f"this QEMU has no {target}; build with QEMU {graft.SERIES}")
    return _built(REPLAY if target in MANA_TARGETS else NETVSC_TEST)


def run(program: Path, target: str, inputs: Path, *options: str) -> Outcome:
    """Start from the files in a directory, and add those that reach something new."""
    inputs.mkdir(parents=True, exist_ok=True)
    fixed = f"-max_len={_INPUT_BYTES} -len_control=0 -timeout=120 -purge_allocator_interval=-1"
    reports = ["-print_final_stats=1", f"-artifact_prefix={inputs}-"]
    result = process.capture(
        [program, inputs, *options, *fixed.split(), *reports], env=environment(target)
    )
    count = re.search(r"number_of_executed_units: (\d+)", result.stderr)
    finding = process.tail(result.stderr, 80) if result.returncode else ""
    repeat = f"MANA_FUZZ_TARGET={target} {program} FILE"
    return Outcome(int(count[1]) if count else 0, finding, repeat)


def _disorder_functions(emulator: Path, seconds: float) -> Outcome:
    """Run the qtests that act at random, each time with a new seed."""
    # QEMU's own files are not instrumented, and so cannot excuse their leaks.
    env = {"QTEST_QEMU_BINARY": str(emulator), "ASAN_OPTIONS": "detect_leaks=0"}
    deadline, runs = time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        seed = f"--seed=R02S{secrets.token_hex(16)}"
        command = [str(QEMU_BUILD / QTEST), "-p", "/aarch64/mana/sriov/disorder", seed]
        result = process.capture(command, env=env)
        runs += len(re.findall(r"^ok ", result.stdout, re.MULTILINE))
        if result.returncode or not runs:
            repeat = " ".join([*map("=".join, env.items()), *command])
            return Outcome(runs, process.tail(result.stdout + result.stderr, 80), repeat)
    return Outcome(runs, "")


def prepared(target: str) -> Callable[[int], Outcome]:
    """Build what fuzzes it. The result does that for a number of seconds."""
    if target == FUNCTIONS:
        (emulator,) = variants.build(variants.SANITIZED, [_EMULATOR])
        return functools.partial(_disorder_functions, emulator)
    program = fuzzer(target)
    return lambda seconds: run(program, target, corpus(target), f"-max_total_time={seconds}")


def coverage() -> Coverage:
    variant = variants.COVERAGE
    unit, capacity, replay, emulator = variants.build(
        variant, [UNIT_TEST, CAPACITY_TEST, REPLAY, _EMULATOR]
    )
    for counts in variant.directory.glob("*.gcda"):
        counts.unlink()
    with step("Running the unit tests and qtests"):
        # It still links ASan, but was compiled without, and so cannot excuse QEMU's own leak.
        process.run([unit], env={"ASAN_OPTIONS": "detect_leaks=0"})
        process.run([capacity])
        process.run([QEMU_BUILD / QTEST], env={"QTEST_QEMU_BINARY": str(emulator)})
    for target in MANA_TARGETS:
        with step(f"Playing the corpus of {target}"):
            process.run([replay, *corpus(target).glob("*")], env=environment(target))
    return _read_counts(variant.directory, DEVICE, QEMU_BUILD)


def _read_counts(objects: Path, sources: Path, compiled_in: Path) -> Coverage:
    page, summary = objects / "html/index.html", objects / "summary.json"
    page.parent.mkdir(exist_ok=True)
    places = [f"--root={sources}", f"--object-directory={compiled_in}"]
    reports = [f"--html-details={page}", f"--json-summary={summary}", "--txt=-"]
    table = process.run(["gcovr", *places, *reports, objects])
    totals = json.loads(summary.read_text())
    return Coverage(table, page, totals["line_covered"], totals["line_total"])
