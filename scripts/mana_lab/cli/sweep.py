# SPDX-License-Identifier: GPL-2.0-or-later
"""Fail each command of probe, port-up and verbs set-up in turn, and list the damage."""

import argparse
import dataclasses
import json
import re
from collections.abc import Mapping, Sequence

from ..base import versions
from ..base.console import printable, say
from ..base.errors import ExitStatus, UsageError
from ..base.toml_table import suggestion
from ..device import idle
from ..runner import reports, setup
from ..runner.output import Output
from ..suite.families.faults import NEVER_FAILED
from ..sweep import cases
from . import arguments

_FILE, _TABLE, _LOGS = "sweep.json", "sweep.md", "sweep.logs"


def _case(text: str) -> str:
    found = re.fullmatch(r"([\w-]+)(?::(\w+)(?::([1-9]\d*))?)?", text, re.ASCII)
    if not found or found[1].lower() not in cases.PHASES:
        raise argparse.ArgumentTypeError(
            f"write PHASE[:COMMAND[:NTH]], with a phase from {', '.join(cases.PHASES)}"
        )
    return found[1].lower() + text[found.end(1) :].upper()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cases", nargs="*", type=_case, metavar="PHASE[:COMMAND[:NTH]]", help="default: all"
    )
    arguments.add_machine_arguments(parser)


def _check_commands(wanted: Sequence[str], request: setup.Request) -> None:
    for name in [each.split(":")[1] for each in wanted if ":" in each]:
        known = idle.read("state", request.emulators)["commands"]
        if name not in known:
            hint = suggestion(name, [each.lower() for each in known])
            raise UsageError(f"no command is named {name}; {hint}")
        if name.startswith(NEVER_FAILED):
            raise UsageError(f"sweep never fails {name}, as no driver could clean up after that")


def _record(sweep: cases.Sweep, used: Mapping[str, str], done: Sequence[cases.Result]) -> str:
    left = [case for case in sweep.known if case.is_among(sweep.wanted)][len(done) :]
    record = {
        "version": 1,
        "versions": used,
        "build_ids": sweep.build_ids,
        "given": sweep.machine.given,
        "cases": list(map(dataclasses.asdict, done)),
        "not_run": list(map(str, left)),
    }
    return json.dumps(record, indent=2)


def _markdown(used: Mapping[str, str], done: Sequence[cases.Result]) -> str:
    rows = [
        f"| {x.case} | {reports.cell(text)} |" for x in done for text in dict.fromkeys(x.problems)
    ]
    table = "\n".join(["| Case | Finding |", "| --- | --- |", *rows])
    how = reports.how_it_was_tested(versions.in_words(used), arguments.typed_command())
    return "\n\n".join([table, f"{sum(each.fired for each in done)} commands were failed.", *how])


def _show(done: Sequence[cases.Result], used: Mapping[str, str]) -> ExitStatus:
    bad = [each for each in done if each.problems]
    for each in bad:
        lines = [str(each.case), *dict.fromkeys(each.problems), f"Logs: {each.logs}"]
        print(printable("\n  ".join(lines)))
    fired = sum(each.fired for each in done)
    print(printable(f"Versions: {versions.in_words(used)}"))
    print(f"{fired} commands failed, {len(bad)} with findings")
    if bad:
        return ExitStatus.FAILED
    return ExitStatus.PASSED if fired else ExitStatus.COULD_NOT_TEST


def main(options: argparse.Namespace) -> ExitStatus:
    request = arguments.request(options)
    if "faults" in request.properties:
        raise UsageError("sweep makes its own fault plans; leave out --faults")
    # Two queues reach the paths that undo an earlier queue; more only repeat them.
    request = dataclasses.replace(request, properties={"queues": "2", **request.properties})
    output, done = Output(request.output, [_FILE, _TABLE], f"{_LOGS}/boot*"), list[cases.Result]()
    with output.held(_LOGS):
        with output.clearing_after():
            choice = arguments.kernels(options).only_choice()
            setup.prepare(request, [choice])
            _check_commands(options.cases, request)
        kernel = choice.get()
        used = {"Linux": kernel.release, **versions.of_lab(request.emulator(kernel.arch))}
        for note in kernel.notes:
            say(note)
        with setup.machine(request, kernel) as machine:
            wanted = options.cases or list(cases.PHASES)
            sweep = cases.Sweep(machine, wanted, request.output / _LOGS, request.policy)
            for each in sweep.results():
                done.append(each)
                output.write(_FILE, _record(sweep, used, done))
                output.write(_TABLE, _markdown(used, done))
                quiet = "clean" if each.fired else "not reached"
                say(f"    {each.case}: {'FOUND' if each.problems else quiet}")
    status = _show(done, used)
    if absent := sweep.absence(options.cases):
        say(absent)
        return status or ExitStatus.COULD_NOT_TEST
    return status
