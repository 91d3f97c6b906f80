# SPDX-License-Identifier: GPL-2.0-or-later
"""Test the drivers of one kernel, or of a matrix of kernels."""

import argparse
import functools
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from ..base.console import printable, say, step
from ..base.errors import ExitStatus, LabError, UsageError
from ..images.choice import Choice
from ..images.kernel import archive, trees
from ..runner import line_reports, output, reports, setup, timed, trials
from ..runner.results import Trial, exit_status
from ..suite import catalogue
from ..vm import recording
from ..vm.timing import PRESETS
from . import arguments

_ONLY_4K = ("6.1",)


def shard_of(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError("write I/N, with I from 1 to N")
    return int(found[1]), int(found[2])


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= timed.SEEDS:
        raise argparse.ArgumentTypeError(f"give a number from 0 to {timed.SEEDS - 1}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Repeat --kernel, --arch or --page-size to test every combination."
    arguments.add_test_arguments(parser)
    parser.add_argument(
        "--shard", type=shard_of, default=(1, 1), metavar="I/N", help="run part I of the matrix"
    )
    parser.add_argument("--list", action="store_true", help="only list the tests")
    parser.add_argument(
        "--coverage", action="store_true", help="write coverage.info and coverage/index.html too"
    )
    add = parser.add_argument_group("time").add_argument
    add("--timing", choices=PRESETS, help="use the cycle model, and write a timeline")
    add("--deterministic", action="store_true", help="repeat cycle for cycle")
    add(
        "--seed",
        type=_seed,
        metavar="SEED",
        help="with this seed's jitter; deterministic on one CPU",
    )
    add("--seeds", type=arguments.positive, metavar="N", help="try N seeds, until one fails")
    add("--record", action="store_true", help="keep what it takes to replay the run")
    add("--replay", type=arguments.directory, metavar="LOGS", help="only replay this recording")


def timing_of(options: argparse.Namespace) -> timed.Timing:
    return timed.Timing(
        options.timing, options.deterministic, options.seed, options.seeds, options.record
    )


def command_for_seed(typed: Sequence[str], seed: int) -> str:
    """The user's own command, with this seed in place of the search."""
    return arguments.repeating(typed, ["seed", "seeds"], ["--seed", str(seed)])


def shard(choices: Sequence[Choice], index: int, count: int) -> Sequence[Choice]:
    if count > len(choices):
        raise UsageError(f"{len(choices)} machines cannot fill {count} shards; use fewer")
    return choices[index - 1 :: count]


def command_for_large_pages(choice: Choice) -> str:
    path, size = Path(choice.name), "64K"
    if choice.series:
        has_16k = choice.series not in _ONLY_4K
        kernel = choice.name if choice.is_debug or has_16k else archive.STABLE
        size = size if choice.is_debug else "16K"  # which Debian ships, so nothing is built
    elif trees.is_source(path / "source"):
        kernel = str((path / "source").resolve())
    else:
        is_clean = trees.is_source(path) and not (path / ".config").exists()
        kernel = choice.name if is_clean else "CLEAN-SOURCE-TREE"
    driver = ["--driver", choice.driver.label] if choice.driver else []
    return shlex.join(["mana-lab", "run", "--kernel", kernel, *driver, "--page-size", size])


def replay(logs: Path) -> ExitStatus:
    with step(f"Replaying {logs}"):
        same, different = recording.replay(logs)
    if different:
        raise LabError(
            f"the replay went another way: {', '.join(different)} in {logs} and in its replay "
            "directory differ. Did --qemu-args add a device whose input QEMU cannot record?"
        )
    print(f"The replay matches the recording in {', '.join(same)}.")
    return ExitStatus.PASSED


def coverage_files(request: setup.Request) -> Sequence[str]:
    """Those of an earlier run are cleared too, unless they are somebody else's."""
    paths = (request.output / name for name in line_reports.FILES)
    return [
        name
        for name, path in zip(line_reports.FILES, paths, strict=True)
        if request.has_coverage or output.is_ours(path)
    ]


def table_file(request: setup.Request) -> str:
    """A comparison's or a review's has taken long to make, so a run does not replace it."""
    path = request.output / reports.TABLE
    if not path.exists() or (output.is_ours(path) and b"\n    mana-lab run" in path.read_bytes()):
        return reports.TABLE
    say(f"{path} is not from a run, so it stays, and this run's table is {reports.TABLE_BESIDE}.")
    return reports.TABLE_BESIDE


def main(options: argparse.Namespace) -> ExitStatus:
    if options.replay:
        add_arguments(plain := argparse.ArgumentParser())
        alone = vars(plain.parse_args([f"--replay={options.replay}"]))
        if any(getattr(options, name) != value for name, value in alone.items()):
            raise UsageError("a recording has its own machine and tests; give --replay alone")
        return replay(options.replay)
    if options.list:
        print(
            catalogue.listing(options.test, options.tier, under_netvsc=options.topology == "azure")
        )
        return ExitStatus.PASSED
    timing = timing_of(options)
    request = timing.applied_to(arguments.request(options))
    tests = arguments.tests(options, request)
    results = output.Output(
        request.output,
        (*reports.FILES, table_file(request), *coverage_files(request)),
        reports.LOGS,
    )
    with results.held():
        with results.clearing_after():
            choices = shard(arguments.kernels(options).choices(), *options.shard)
            setup.prepare(request, choices)
        save = functools.partial(reports.write, output=results, command=arguments.typed_command())

        def try_all(request: setup.Request) -> list[Trial]:
            results.clear()
            return trials.try_all(choices, tests, request, save)

        tried = timing.search(request, try_all, functools.partial(command_for_seed, sys.argv[1:]))
        save(tried)
        if request.has_coverage:
            line_reports.write(tried, results)
    if notice := reports.page_size_notice(tried, command_for_large_pages(choices[0])):
        print(printable(f"{notice}\n"))
    print(reports.terminal(tried))
    return exit_status(tried)
