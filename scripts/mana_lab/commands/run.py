# SPDX-License-Identifier: GPL-2.0-or-later
"""Test the drivers of one kernel, or of a matrix of kernels."""

import argparse
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from ..console import printable
from ..errors import ExitStatus, UsageError
from ..kernel import trees
from ..kernel.choice import DEFAULT_VERSION, Choice
from ..kernel.stock import SUITES
from ..trial import reports, runner, setup
from ..trial.results import exit_status


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError("write I/N, with I from 1 to N")
    return int(found[1]), int(found[2])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Repeat --kernel, --arch or --page-size to test every combination."
    runner.add_arguments(parser)
    parser.add_argument(
        "--shard", type=_shard, default=(1, 1), metavar="I/N", help="run part I of the matrix"
    )


def shard(choices: Sequence[Choice], index: int, count: int) -> Sequence[Choice]:
    if count > len(choices):
        raise UsageError(f"{len(choices)} machines cannot fill {count} shards; use fewer")
    return choices[index - 1 :: count]


def command_for_large_pages(choice: Choice) -> str:
    path, size = Path(choice.name), "64K"
    if choice.name in SUITES:
        kernel = "7.3" if choice.name == "7.3" else DEFAULT_VERSION
        size = size if choice.driver else "16K"  # which Debian ships, so nothing is built
    elif trees.is_source(path / "source"):
        kernel = str((path / "source").resolve())
    else:
        is_clean = trees.is_source(path) and not (path / ".config").exists()
        kernel = choice.name if is_clean else "CLEAN-SOURCE-TREE"
    driver = ["--driver", choice.driver.label] if choice.driver else []
    return shlex.join(["mana-lab", "run", "--kernel", kernel, *driver, "--page-size", size])


def main(options: argparse.Namespace) -> ExitStatus:
    reports.forget(options.output)
    choices = shard(setup.choices(options), *options.shard)
    trials = runner.try_all(choices, options)
    reports.write(trials, options.output)
    if notice := reports.page_size_notice(trials, command_for_large_pages(choices[0])):
        print(printable(f"{notice}\n"))
    print(reports.terminal(trials))
    return exit_status(trials)
