# SPDX-License-Identifier: GPL-2.0-or-later
"""Put known bugs back into the driver, and run each beside the fixed driver."""

import argparse
from collections.abc import Sequence

from .. import bugs, guests, host, process, rootfs
from ..console import printable, table
from ..errors import ExitStatus
from ..qemu import build
from ..reproduce import Outcome, buggy_kernel, reproduce


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bugs", metavar="BUG", nargs="*", help="default: all in tests/bugs")
    parser.add_argument(
        "--page-size",
        type=str.upper,
        choices=bugs.PAGE_SIZES,
        default="64K",
        help="the arm64 guest's page size (default: %(default)s)",
    )


def main(options: argparse.Namespace) -> ExitStatus:
    chosen = [bugs.load(name) for name in options.bugs or bugs.names()]
    page_kib = bugs.PAGE_SIZES[options.page_size]
    prepare(chosen, page_kib)
    return show(reproduce(chosen, page_kib))


def prepare(chosen: Sequence[bugs.Bug], page_kib: int) -> None:
    def prepare_guest() -> None:
        rootfs.programs(guests.bug_kernel(page_kib).arch)
        for bug in chosen:
            buggy_kernel(bug, page_kib)

    host.install({**host.QEMU_BUILD, **host.GUESTS})
    process.together(build.build, prepare_guest)


def _row(outcome: Outcome) -> list[str]:
    rules = ", ".join(dict.fromkeys(error.rule for error in outcome.buggy.errors))
    return [
        outcome.bug.name,
        outcome.trigger.name,
        outcome.buggy.symptom,
        rules or "none",
        "passes" if outcome.fixed.clean else "FAILS",
    ]


def _surprise(outcome: Outcome) -> str:
    if not outcome.fixed.clean:
        return f"the fixed driver failed: {[*outcome.fixed.errors, outcome.fixed.symptom][0]}"
    if not outcome.should_show:
        return f"the change should be harmless with {outcome.page_kib}K pages"
    trigger = outcome.trigger
    return f"due were the symptom {trigger.symptom or 'none'} and the rule {trigger.rule or 'none'}"


def show(outcomes: Sequence[Outcome]) -> ExitStatus:
    heading = ["Bug put back", "Trigger", "Symptom in the guest", "Rule reported", "Fixed driver"]
    lines = [f"\narm64 guest with {outcomes[0].page_kib}K pages:\n"]
    lines += [table([heading, *map(_row, outcomes)]), ""]
    lines += [str(outcome.buggy.errors[0]) for outcome in outcomes if outcome.buggy.errors]
    surprises = [outcome for outcome in outcomes if not outcome.as_described]
    lines += [
        f"UNEXPECTED: {each.bug.name}, {each.trigger.name}: {_surprise(each)}" for each in surprises
    ]
    print(printable("\n".join(lines).rstrip()))
    return ExitStatus.FAILED if surprises else ExitStatus.PASSED
