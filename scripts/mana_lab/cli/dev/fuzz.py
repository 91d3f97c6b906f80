# SPDX-License-Identifier: GPL-2.0-or-later
"""Fuzz the device itself, or measure which of its lines the tests reach."""

import argparse
from concurrent.futures import ThreadPoolExecutor

from ...base import host, process
from ...base.console import say
from ...base.errors import ExitStatus, UsageError
from ...dev import fuzzing
from ...qemu import build

_LEAST_COVERAGE = 0.9


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "targets", nargs="*", metavar="TARGET", help=f"default: {' '.join(fuzzing.TARGETS)}"
    )
    parser.add_argument("--minutes", type=int, default=1, help="for each target (default: 1)")
    parser.add_argument(
        "--coverage",
        action="store_true",
        help="do not fuzz; list the lines that neither the tests nor the saved inputs reach",
    )


def main(options: argparse.Namespace) -> ExitStatus:
    if unknown := set(options.targets) - set(fuzzing.TARGETS):
        raise UsageError(f"there is no target {min(unknown)!r}; use {', '.join(fuzzing.TARGETS)}")
    if options.minutes < 1:
        raise UsageError("--minutes must be 1 or more")
    host.install({**host.QEMU_BUILD, **fuzzing.PACKAGES})
    build.build(build.EMULATORS, build.TESTS)
    if options.coverage:
        return _print_coverage()
    fuzzers = {x: fuzzing.prepared(x) for x in options.targets or fuzzing.built_targets()}

    def fuzz(target: str) -> bool:
        outcome = fuzzers[target](60 * options.minutes)
        print(f"{target}: {outcome.inputs} inputs, {'a' if outcome.finding else 'no'} finding")
        if outcome.finding:
            say(f"{outcome.finding}\nTo repeat it: {outcome.repeat}")
        return not outcome.finding

    with ThreadPoolExecutor(process.JOBS) as pool:
        clean = list(pool.map(fuzz, fuzzers))
    return ExitStatus.PASSED if all(clean) else ExitStatus.FAILED


def _print_coverage() -> ExitStatus:
    host.install(fuzzing.COVERAGE_PACKAGES)
    found = fuzzing.coverage()
    share = found.reached / found.total
    print(f"{found.table}{found.reached} of {found.total} lines reached ({share:.1%})")
    print(f"The marked source is in {found.page}")
    return ExitStatus.PASSED if share >= _LEAST_COVERAGE else ExitStatus.FAILED
