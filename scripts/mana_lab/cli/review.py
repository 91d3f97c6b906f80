# SPDX-License-Identifier: GPL-2.0-or-later
"""Judge each patch of a series: whether its lines ran, what it altered, and what it broke."""

import argparse
import dataclasses
import functools
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..base import sandbox
from ..base.errors import ExitStatus, UsageError
from ..base.paths import SCRATCH_PREFIX
from ..images.choice import Choice
from ..review import series
from ..review.builds import Builds
from ..review.names import BEHAVIOUR, LOADS, is_test
from ..review.reports import files, text
from ..review.reviewer import LOGS, Job, Reviewer
from ..review.scope import Scope
from ..review.series import Series
from ..review.verdicts import Judgement, Review
from ..runner import output, setup
from ..suite import catalogue
from ..suite.definition import Tier
from ..sweep.scenes import case_named, check_under_netvsc
from . import arguments, run

# Of the full tier, those that are short enough and reach what no other test does
_BEYOND_THE_STANDARD = [
    "faults.registers",
    *(f"firmware.{name}" for name in ("oldest", "newest", "two-sets", "host-mode", "vfs")),
]
_NOT_REPEATED = "test tier case patch shard output kernel arch page-size jobs".split()


def _percent(given: str) -> float:
    digits = given.removesuffix("%")
    if not digits.replace(".", "", 1).isdecimal() or float(digits) > 100:
        raise argparse.ArgumentTypeError("give a number from 0 to 100")
    return float(digits)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "series",
        nargs="*",
        metavar="RANGE | FILE",
        help="a git range or commit of --driver (default: here), or patch files or an mbox "
        "(default: the uncommitted changes)",
    )
    add("--trust", action="store_true", help="build the patches with no sandbox")
    add(
        "--min-coverage",
        type=_percent,
        default=0,
        metavar="PERCENT",
        help="fail a patch when less of its change ran",
    )
    add("--patch", type=arguments.positive, metavar="N", help="judge only the Nth patch")
    add("--shard", type=run.shard_of, metavar="I/N", help="judge part I of the patches")
    add(
        "--case",
        action="append",
        default=[],
        metavar="CASE",
        help="inject only this failure, as a finding names it",
    )
    arguments.add_test_arguments(parser)


def _scope(options: argparse.Namespace, request: setup.Request) -> Scope:
    words = [x.strip() for each in options.case for x in each.split(",")]
    named = [case_named(word) for word in words if word not in LOADS]
    cases = [*map(str, named), *(word for word in words if word in LOADS)]
    if request.has_netvsc:
        check_under_netvsc(name for name in cases if name != BEHAVIOUR)
    if options.test or options.script or cases:
        only_cases = not (options.test or options.script)
        tests = (
            catalogue.pick([catalogue.FIRST]) if only_cases else arguments.tests(options, request)
        )
        return Scope(tests, cases, is_narrowed=True, is_thorough=True)
    names = [test.name for test in arguments.tests(options, request)]
    is_as_asked = options.tier == Tier.SMOKE or request.has_netvsc
    more = [] if is_as_asked else _BEYOND_THE_STANDARD
    return Scope(catalogue.pick(names + more), is_thorough=bool(options.tier))


def _numbers(options: argparse.Namespace, length: int) -> range:
    if options.patch and options.patch > length:
        raise UsageError(f"the series has {length} patches, so --patch cannot be {options.patch}")
    if options.patch:
        return range(options.patch, options.patch + 1)
    # Neighbours stay together, since each is the next one's parent. A shard may have none.
    index, count = options.shard or (1, 1)
    return range(length * (index - 1) // count + 1, length * index // count + 1)


def _repeating(
    typed: Sequence[str], offset: int, number: int, machine: Choice, names: Sequence[str]
) -> str:
    words = ["--patch", str(offset + number), "--kernel", machine.name]
    words += ["--arch", machine.arch.debian] if machine.arch else []
    words += ["--page-size", f"{machine.page_kib}K"] if machine.page_kib else []
    for option, is_its in (("--test", True), ("--case", False)):
        own = [name for name in names if is_test(name) == is_its]
        words += [option, ",".join(own)] if own else []
    return arguments.repeating(typed, _NOT_REPEATED, words)


def _job(options: argparse.Namespace, request: setup.Request, scratch: Path) -> Job:
    if options.modules:
        raise UsageError("review builds the drivers itself; leave out --modules")
    tree, scope = options.driver or Path(), _scope(options, request)
    (scratch / "git").mkdir()
    whole = series.read(tree, options.series, scratch / "git")
    numbers = _numbers(options, len(whole.patches))
    chosen = Series(whole.git, [whole.patches[number - 1] for number in numbers], whole.notes)
    if not options.trust:
        sandbox.require(scratch)
    builds = Builds(whole, tree, scratch, is_trusted=options.trust)
    machines = builds.machines(arguments.kernels(options))
    setup.prepare(request, machines)
    repeater = functools.partial(_repeating, sys.argv[1:], numbers.start - 1)
    parents = {x.tree: x.parent for x in reversed(whole.patches) if x.tree != x.parent}
    return Job(chosen, builds, machines, request, scope, repeater, parents, options.min_coverage)


def main(options: argparse.Namespace) -> ExitStatus:
    request = dataclasses.replace(arguments.request(options), has_coverage=True)
    results = output.Output(request.output, files.NAMES, f"{LOGS}/*/*.logs")
    with results.held(), tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX) as scratch:
        with results.clearing_after():
            job = _job(options, request, Path(scratch))
        patches = [Judgement(each.commit, each.subject) for each in job.series.patches]
        review = Review(arguments.typed_command(), patches, notes=job.series.notes)
        local = [options.driver or Path(), Path(), Path(scratch), Path.home()]
        reviewer = Reviewer(job, review)
        for number in range(1, len(patches) + 1):
            files.write(review, results, local)
            reviewer.judge(number)
        files.write(review, results, local)
    print(text.terminal(review))
    return review.status()
