# SPDX-License-Identifier: GPL-2.0-or-later
"""Put known bugs back into the driver, and run each beside the fixed driver."""

import argparse
import textwrap
from collections.abc import Sequence

from ..base import host, process, versions
from ..base.arch import ARM64
from ..base.console import printable, say, table
from ..base.errors import ExitStatus, UsageError
from ..base.paths import RUNS
from ..bugs import descriptions, found
from ..bugs.reproduce import Outcome, QtestOutcome, buggy_kernel, fixed_kernel, reproduce, run_qtest
from ..images import debian_programs, rootfs
from ..images.kernel import fitting
from ..qemu import build
from ..runner import fingerprints

_SYMPTOM_WIDTH = 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "bugs", metavar="BUG", nargs="*", help="a name or a .toml file; default: all in tests/bugs"
    )
    parser.add_argument(
        "--page-size",
        type=str.upper,
        choices=descriptions.PAGE_SIZES,
        help="the arm64 guest's page size (default: the largest with which each bug shows)",
    )
    parser.add_argument("--list", action="store_true", help="describe the bugs, and run nothing")
    parser.add_argument(
        "--found",
        action="store_true",
        help="take the bugs that the lab has found: show each on the released driver, and gone "
        "with its fix",
    )


def _found_row(showing: found.Showing) -> list[str]:
    symptom = fingerprints.first_line(showing.symptom) if showing.symptom else "NOT SHOWN"
    return [
        showing.bug.name,
        showing.bug.shown_by,
        textwrap.shorten(symptom, _SYMPTOM_WIDTH, placeholder=" ..."),
        "FAILS" if showing.left else "passes",
    ]


def _main_for_found(options: argparse.Namespace) -> ExitStatus:
    if options.page_size:
        raise UsageError("each bug that was found has its own guest; leave out --page-size")
    chosen = [found.load(name) for name in dict.fromkeys(options.bugs or found.names())]
    if options.list:
        for bug in chosen:
            host_note = " (needs a hostile host)" if bug.needs_a_hostile_host else ""
            posted = f"\nAlready posted: {bug.posted}" if bug.posted else ""
            print(f"{bug.name}{host_note}\n{textwrap.indent(bug.report + posted, '  ')}\n")
        return ExitStatus.PASSED
    _prepare([], None)
    showings = list(map(found.show, chosen))
    heading = ["Bug", "Shown by", "Released driver", "With the fix"]
    print(printable("\n" + table([heading, *map(_found_row, showings)])))
    surprises = [each for each in showings if not each.is_as_described]
    for each in surprises:
        why = fingerprints.first_line(each.left[0]) if each.left else "it did not show"
        print(printable(f"UNEXPECTED: {each.bug.name}: {why}\nThe logs are in {each.logs}"))
    return ExitStatus.FAILED if surprises else ExitStatus.PASSED


def _can_be_had(bug: descriptions.Bug) -> bool:
    if reason := fitting.absence(bug.linux) if bug.triggers else "":
        say(f"{bug.name} is left out: {reason}")
    return not reason


def main(options: argparse.Namespace) -> ExitStatus:
    if options.found:
        return _main_for_found(options)
    chosen = [
        descriptions.load(name) for name in dict.fromkeys(options.bugs or descriptions.names())
    ]
    if options.list:
        print(table([["Bug", "Summary"], *([bug.name, bug.summary] for bug in chosen)]))
        return ExitStatus.PASSED
    page_kib = descriptions.PAGE_SIZES.get(options.page_size)
    chosen = chosen if options.bugs else list(filter(_can_be_had, chosen))
    _prepare(chosen, page_kib)
    qtests = [run_qtest(bug) for bug in chosen if bug.qtest]
    outcomes = reproduce(chosen, page_kib)
    releases = sorted({fixed_kernel(each.bug, each.page_kib).release for each in outcomes})
    lab = versions.in_words(versions.of_lab(build.emulator(ARM64.name)))
    print("Versions:", *(f"Linux {release}," for release in releases), lab)
    return show(outcomes, qtests)


def prepare_guests(chosen: Sequence[descriptions.Bug], page_kib: int | None = None) -> None:
    for bug in (bug for bug in chosen if bug.triggers):
        rootfs.programs(ARM64)
        buggy_kernel(bug, bug.page_kib(page_kib))
        fixed_kernel(bug, bug.page_kib(page_kib))
        if any(trigger.hardware.dpdk for trigger in bug.triggers):
            debian_programs.dpdk(ARM64)


def _prepare(chosen: Sequence[descriptions.Bug], page_kib: int | None) -> None:
    def build_qemu() -> None:
        needs_qtests = any(bug.qtest for bug in chosen)
        build.build(build.emulator(ARM64.name).name, *([build.TESTS] if needs_qtests else []))

    host.install({**host.QEMU_BUILD, **host.GUESTS})
    process.together(build_qemu, lambda: prepare_guests(chosen, page_kib))


def _row(outcome: Outcome) -> list[str]:
    rules = ", ".join(dict.fromkeys(each.rule for each in outcome.buggy.violations))
    symptom = outcome.buggy.symptom(outcome.trigger)
    return [
        outcome.bug.name,
        outcome.trigger.name,
        textwrap.shorten(symptom, _SYMPTOM_WIDTH, placeholder=" ..."),
        rules or "none",
        "passes" if outcome.fixed.clean else "FAILS",
    ]


def _surprise(outcome: Outcome) -> str:
    trigger, fixed = outcome.trigger, outcome.fixed
    if not fixed.clean:
        return f"the fixed driver failed: {[*fixed.violations, fixed.symptom(trigger)][0]}"
    if outcome.buggy.mishap:
        return outcome.buggy.mishap
    if not outcome.should_show:
        return f"the change should be harmless with {outcome.page_kib}K pages"
    signs = {"symptom": trigger.symptom or "none", "log": trigger.log, "crash": trigger.crash}
    due = ", ".join(f"the {name} {sign}" for name, sign in signs.items() if sign)
    return f"due were {due} and the rule {' with '.join(trigger.rules) or 'none'}"


def _section(outcomes: Sequence[Outcome]) -> list[str]:
    first = outcomes[0]
    linux = f" and Linux {first.bug.linux}" if first.bug.linux != descriptions.DEFAULT_LINUX else ""
    heading = ["Bug put back", "Trigger", "Symptom in the guest", "Rule reported", "Fixed driver"]
    reports = [str(each.buggy.violations[0]) for each in outcomes if each.buggy.violations]
    title = f"arm64 guest with {first.page_kib}K pages{linux}:"
    return [title, table([heading, *map(_row, outcomes)]), "\n".join(reports)]


def show(outcomes: Sequence[Outcome], qtests: Sequence[QtestOutcome] = ()) -> ExitStatus:
    by_guest: dict[tuple[str, int], list[Outcome]] = {}
    for outcome in outcomes:
        by_guest.setdefault((outcome.bug.linux, outcome.page_kib), []).append(outcome)
    parts = [part for group in by_guest.values() for part in _section(group)]
    if qtests:
        rows = [
            [each.bug.name, str(each.bug.qtest), "FAILS" if each.failure else "passes"]
            for each in qtests
        ]
        parts.append("Not put back; only the device's side is tested:")
        parts.append(table([["Bug", "qtest", "Device"], *rows]))
    surprises = [
        f"UNEXPECTED: {each.bug.name}, {each.trigger.name}: {_surprise(each)}"
        for each in outcomes
        if not each.as_described
    ]
    if surprises:
        surprises.append(f"The logs are in {RUNS}/bug-*")
    surprises += [f"UNEXPECTED: {each.bug.name}: {each.failure}" for each in qtests if each.failure]
    print(printable("\n" + "\n\n".join(filter(None, [*parts, "\n".join(surprises)]))))
    return ExitStatus.FAILED if surprises else ExitStatus.PASSED
