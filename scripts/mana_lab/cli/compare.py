# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the same tests before and after a change, and print a table for a pull request."""

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from ..base.errors import ExitStatus, UsageError
from ..images import choice, revert
from ..images.kernel import overlay, trees
from ..runner import output, reports, setup, trials
from ..runner.results import Trial, exit_status
from . import arguments

Column = tuple[str, choice.Choice]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sides",
        nargs="*",
        metavar="OLD NEW",
        help="two kernels; or, with --kernel, two trees whose drivers are built for it",
    )
    parser.add_argument(
        "--revert",
        nargs="+",
        action="extend",
        metavar="COMMIT",
        help="compare the git tree in --driver (default: here) with itself less each commit",
    )
    arguments.add_test_arguments(parser)


def _side(name: str, kernels: choice.Matrix) -> choice.Choice:
    path = Path(name)
    is_kernel = trees.is_source(path) or (path / ".config").exists()
    if kernels.names or (overlay.has_driver(path) and not is_kernel):
        return dataclasses.replace(kernels, driver=path).only_choice()
    return dataclasses.replace(kernels, names=[name]).only_choice()


def _reverts(commits: Sequence[str], kernels: choice.Matrix) -> list[Column]:
    tree = kernels.driver or Path()
    own_kernel = [choice.name_of(tree)] if trees.is_source(tree) else []
    tip = dataclasses.replace(kernels, driver=tree, names=kernels.names or own_kernel).only_choice()
    assert tip.driver
    columns = []
    for commit in commits:
        reverted = revert.without(tip.driver, commit)
        heading = "Without" + reverted.label.removeprefix(f"{tree} without")
        columns.append((heading, dataclasses.replace(tip, driver=reverted)))
    return [*columns, ("Tip", tip)]


def _columns(options: argparse.Namespace) -> list[Column]:
    """The last is the one that should pass."""
    kernels = arguments.kernels(options, options.sides)
    if options.revert and not options.sides:
        return _reverts(options.revert, kernels)
    if options.revert or options.driver or len(options.sides) != 2:
        raise UsageError("write compare OLD NEW, or compare [--driver DIR] --revert COMMIT...")
    old, new = options.sides
    return [(f"Before: {old}", _side(old, kernels)), (f"After: {new}", _side(new, kernels))]


def main(options: argparse.Namespace) -> ExitStatus:
    request = arguments.request(options)
    tests = arguments.tests(options, request)
    results = output.Output(request.output, (*reports.FILES, reports.TABLE), reports.LOGS)
    with results.held():
        with results.clearing_after():
            headings, choices = zip(*_columns(options), strict=True)
            setup.prepare(request, choices)

        def save(sides: Sequence[Trial]) -> None:
            reports.write(sides, results, arguments.typed_command(), headings)

        sides = trials.try_all(choices, tests, request, save, baselines=len(choices) - 1)
    print(reports.for_pasting(headings, sides, arguments.typed_command()))
    return exit_status(sides)
