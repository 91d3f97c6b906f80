# SPDX-License-Identifier: GPL-2.0-or-later
"""Fail each command and allocation, spoil each reply, raise events, and list the damage."""

import argparse
import contextlib
import dataclasses
import functools
import itertools
import math
import re
import sys
import time
from collections.abc import Mapping, Sequence

from ..base import cache, versions
from ..base.console import listed, printable, say
from ..base.errors import ExitStatus, LabError, UsageError
from ..base.toml_table import suggestion
from ..device import idle
from ..guest import stacks
from ..guest.health import Verdict
from ..images.kernel.image import Kernel
from ..runner import line_reports, setup
from ..runner.output import Output
from ..runner.results import Trial
from ..suite import catalogue
from ..sweep import calls, planning, replies, scenes
from ..sweep.campaign import Campaign
from ..sweep.cases import Case, Kind
from ..sweep.operations import ALL, OPERATIONS, TESTS
from ..sweep.report import FILE, LINES, TABLE, Report
from ..sweep.results import Result
from ..sweep.tracer import Point
from . import arguments, run

_LOGS = "sweep.logs"
_NOT_REPEATED = ["kind", "minutes", "shard", "output", "jobs", "test", "tier"]
_SAVING_SECONDS = 5
_NO_LINES = (
    "No allocation can be failed in drivers that have no debug information; give their source as "
    "--driver, or use a debug kernel."
)


def _case(text: str) -> str:
    found = re.fullmatch(r"([\w.-]+)(:[\w-]+(:[1-9]\d*(:[\w.=-]+)?)?)?", text, re.ASCII)
    if not found or found[1].lower() not in ALL:
        raise argparse.ArgumentTypeError(
            f"write PHASE[:TARGET[:NTH[:HOW]]], with a phase from {', '.join(OPERATIONS)}, or with "
            "a test that --test takes"
        )
    return text


def _kinds(text: str) -> list[Kind]:
    try:
        return [Kind(each.strip().lower()) for each in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(Kind)}") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cases", nargs="*", type=_case, metavar="PHASE[:TARGET[:NTH[:HOW]]]", help="default: all")
    add(
        "--kind",
        action="extend",
        type=_kinds,
        metavar="KIND,...",
        help=f"what goes wrong: {', '.join(Kind)} (default: all)",
    )
    add("--minutes", type=arguments.positive, metavar="N", help="try cases for N minutes")
    add("--shard", type=run.shard_of, default=(1, 1), metavar="I/N", help="try part I of the cases")
    add("--resume", action="store_true", help="go on with the sweep that is in --output")
    add("--coverage", action="store_true", help=f"write the lines that ran to {LINES}")
    arguments.add_test_arguments(parser)


def _tests(options: argparse.Namespace, request: setup.Request) -> list[str]:
    """Those that the options choose, less the ones that cannot be swept."""
    if options.script:
        raise UsageError("sweep cannot fail the steps of a script; use run --script with --faults")
    if not options.test and not options.tier:
        return []
    chosen = catalogue.pick(options.test, options.tier, under_netvsc=request.has_netvsc)
    picked = [test.name for test in chosen]
    named = {*catalogue.patterns(options.test)}
    usable = [name for name in picked if name in TESTS or name in named & OPERATIONS.keys()]
    if refused := sorted(named & {*picked} - {*usable}) or ([] if usable else options.test):
        raise UsageError(
            f"{listed(refused)} cannot be swept; choose tests that have a peer and inject no "
            "faults of their own, such as xdp.tx"
        )
    return usable


def _phases(options: argparse.Namespace, request: setup.Request) -> list[str]:
    if request.has_netvsc:
        scenes.check_under_netvsc(options.cases)
    return [*options.cases, *_tests(options, request)] or list(OPERATIONS)


def _check_targets(wanted: Sequence[str], request: setup.Request) -> None:
    for name in [each.split(":")[1].lower() for each in wanted if ":" in each]:
        known = [
            *(target for operation in OPERATIONS.values() for target in operation.unseen),
            *map(str.lower, idle.read("state", request.emulators)["commands"]),
            *map(str.lower, replies.targets(idle.read("layouts", request.emulators))),
        ]
        if name not in known and not calls.is_known(name):
            raise UsageError(f"no command is named {name.upper()}; {suggestion(name, known)}")


def _has_lines(kernel: Kernel) -> bool:
    return any(stacks.binary_of(kernel, name) for name in kernel.drivers)


def _repeating(wanted: Sequence[str], case: Case) -> str:
    typed = [word for word in sys.argv[1:] if word not in (*wanted, "--resume", "--coverage")]
    return arguments.repeating(typed, _NOT_REPEATED, [str(case)])


def _report(options: argparse.Namespace, request: setup.Request, kernel: Kernel) -> Report:
    emulator = request.emulator(kernel.arch)
    asked = repr(dataclasses.replace(request, jobs=None))
    return Report(
        cache.digest([asked, emulator.resolve(), kernel.image, kernel.tree]),
        {"Linux": kernel.release, **versions.of_lab(emulator)},
        arguments.typed_command(),
        functools.partial(replies.is_hostile, idle.read("layouts", request.emulators)),
        functools.partial(_repeating, options.cases),
    )


def _plan(options: argparse.Namespace, points: Mapping[Case, Point]) -> list[Case]:
    chosen = [
        case
        for case in planning.choose(points, options.phases)
        if case.kind in (options.kind or Kind) and planning.is_in_shard(case, *options.shard)
    ]
    return planning.in_order(chosen, points)


def _absence(options: argparse.Namespace, points: Mapping[Case, Point], recorded: Trial) -> str:
    """What to say if the driver lacks some of the cases that the user has named."""
    offered = {case for case in points if case.kind in (options.kind or Kind)}
    absent = [x for x in options.cases if not any(planning.is_meant(case, x) for case in offered)]
    if not absent:
        return ""
    reasons = {each.reason for each in recorded.outcomes if each.verdict != Verdict.PASS}
    known = listed([str(case) for case in planning.folded(points) if case in offered], 12)
    why = listed(sorted(reasons)) if reasons else f"it has {known or 'none'}"
    return f"This driver has no case {listed(absent)}: {why}"


class _Saver:
    """The files grow with each case, so they are not written after every one."""

    def __init__(self, output: Output, report: Report) -> None:
        self._output, self._report, self._saved = output, report, time.monotonic()

    def save_lines(self, campaign: Campaign) -> None:
        path = self._output.directory / LINES
        reach = campaign.reach(line_reports.run_in(path.read_text()) if path.exists() else ())
        self._output.write(LINES, line_reports.lcov([reach]))
        say(f"{reach.counts()} of the drivers ran.")

    def save(self) -> None:
        self._output.write(FILE, self._report.as_json())
        self._output.write(TABLE, self._report.as_markdown())
        self._saved = time.monotonic()

    def add(self, result: Result) -> None:
        report = self._report
        is_news = result.case not in report.results or (result.failures and not result.is_open)
        report.results[result.case] = result
        if is_news:
            quiet = "clean" if result.fired else "not reached"
            word = "FOUND" if result.failures else quiet
            say(f"    {len(report.results)}/{len(report.planned)} {result.case}: {word}")
        if time.monotonic() > self._saved + _SAVING_SECONDS:
            self.save()


def _sweep(
    options: argparse.Namespace, campaign: Campaign, report: Report, saver: _Saver
) -> tuple[Trial, str]:
    """Return what became of the phases with no fault, and which named cases they lack."""
    operations = [each.partition(":")[0].lower() for each in options.phases]
    recorded, trial = campaign.record(operations)
    report.build_ids, report.given = trial.build_ids, trial.given
    points = planning.every_case(recorded)
    report.planned = _plan(options, points)
    try:
        campaign.try_all(report.unfinished, saver.add, report.results.values())
    finally:
        saver.save()
        if options.coverage:
            saver.save_lines(campaign)
    return trial, _absence(options, points, trial)


def _say_what_was_left_out(recorded: Trial) -> bool:
    """Return whether a phase was, because the driver fails it."""
    for each in (x for x in recorded.outcomes if x.verdict != Verdict.PASS):
        verb = "fails even with no fault" if each.verdict == Verdict.FAIL else "was left out"
        print(printable(f"The phase {each.name.rstrip(':')} {verb}: {each.reason}"))
    return bool(recorded.count(Verdict.FAIL))


def main(options: argparse.Namespace) -> ExitStatus:
    request = arguments.request(options)
    options.phases = _phases(options, request)
    if "faults" in request.properties:
        raise UsageError("sweep makes its own fault plans; leave out --faults")
    output = Output(request.output, [FILE, TABLE, LINES], f"{_LOGS}/*")
    if options.resume and not (request.output / FILE).exists():
        raise UsageError(f"there is no {request.output / FILE} to go on with; leave out --resume")
    with output.held(_LOGS):
        with contextlib.nullcontext() if options.resume else output.clearing_after():
            choice = arguments.kernels(options).only_choice()
            setup.prepare(request, [choice])
            _check_targets(options.cases, request)
        kernel = choice.get()
        if not kernel.is_module("mana"):
            raise LabError("sweep reloads the driver, so it needs CONFIG_MICROSOFT_MANA=m")
        if Kind.ALLOCATION in (options.kind or ()) and not _has_lines(kernel):
            raise LabError(_NO_LINES)
        report = _report(options, request, kernel)
        if options.resume:
            report.resume((request.output / FILE).read_text())
        folders = (request.output / _LOGS / f"part-{x}" for x in itertools.count(1))
        logs = next(each for each in folders if not each.exists())
        seconds = 60 * (options.minutes or math.inf)
        campaign = Campaign(kernel, dataclasses.replace(request, output=logs), seconds)
        trial, absence = _sweep(options, campaign, report, _Saver(output, report))
    for note in kernel.notes:
        say(note)
    if Kind.ALLOCATION in (options.kind or Kind) and not _has_lines(kernel):
        say(_NO_LINES)
    is_broken = _say_what_was_left_out(trial)
    print(printable(report.as_text()))
    if absence:
        say(absence)
    if is_broken or any(options.strict or not x.needs_a_hostile_host for x in report.causes()):
        return ExitStatus.FAILED
    has_tried = any(each.fired for each in report.results.values())
    return ExitStatus.PASSED if has_tried and not absence else ExitStatus.COULD_NOT_TEST
