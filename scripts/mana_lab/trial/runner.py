# SPDX-License-Identifier: GPL-2.0-or-later
"""Run tests on kernels, and judge each test by what the guest, its kernel and the device say."""

import argparse
import contextlib
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..console import say, step
from ..errors import DriverError, LabError, UsageError
from ..kernel.choice import Choice
from ..vm.files import Files
from ..vm.machine import Machine, escape
from ..vm.runner import boot
from . import catalogue, setup
from .guest import Guest, SkipError, crash_line
from .results import Outcome, Trial, Verdict

_CAPTURED_BYTES = 256
_MAX_PROBLEMS = 10


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a number from 1 up")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    setup.add_arguments(parser)
    add = parser.add_argument_group("the tests").add_argument
    names = ", ".join(catalogue.TESTS)
    add("--test", action="append", default=[], metavar="NAME,...", help=f"run only these: {names}")
    add("--script", type=setup.file, metavar="FILE", help="run this in the guest, as the test")
    add("--jobs", type=positive, default=1, metavar="N", help="how many machines run at once")


def _cause(error: DriverError) -> str:
    """Put the last words of a failed command on the first line."""
    first, *rest = str(error).partition("\nThe logs are in ")[0].strip().splitlines()
    return "\n".join(
        [f"{first} {rest[-1]}", *rest[:-1]] if rest and first.endswith(":") else [first, *rest]
    )


def judge(guest: Guest, name: str, test: catalogue.Test) -> tuple[Outcome, bool]:
    """Also return whether the machine is still of use."""
    start, problems, skipped = time.monotonic(), [], ""
    try:
        test(guest)
    except SkipError as skip:
        skipped = str(skip)
    except DriverError as error:
        problems.append(_cause(error))
    alive = not any(problem.startswith("the machine ") for problem in problems)
    try:
        faults = "faults" in guest.vm.machine.adapters[0].properties
        warnings = guest.new_kernel_warnings(faults=faults) if alive else []
        problems += [f"the kernel logged {line}" for line in warnings]
    except DriverError as error:
        problems.append(_cause(error))
        alive = False
    if crash := crash_line(guest.vm.files.console.read_text(errors="replace")):
        problems.insert(0, crash)
    violations = guest.new_violations()
    errors = [each for each in violations if each.severity == "error"]
    problems[:0] = [str(each) for each in {each.rule: each for each in reversed(errors)}.values()][
        ::-1
    ]
    outcome = Outcome(
        name,
        Verdict.FAIL if problems else Verdict.SKIP if skipped else Verdict.PASS,
        "\n".join(list(dict.fromkeys(problems))[:_MAX_PROBLEMS]) or skipped,
        sorted({each.rule for each in errors}),
        sorted({each.rule for each in violations if each.severity != "error"}),
        round(time.monotonic() - start, 2),
    )
    return outcome, alive


def _finish(guest: Guest, trial: Trial) -> None:
    state = guest.vm.state()
    trial.coverage.add(state)
    trial.notes += [
        f"Entry {index} of the fault plan ({fault['action']}) never fired."
        for index, fault in enumerate(state["faults"])
        if not fault["fired"]
    ]
    guest.fetch_results()


def _one_boot(machine: Machine, logs: Path, pending: list[str], trial: Trial) -> None:
    """Take tests from pending until none is left or the machine dies."""
    capture, failures = logs / "wire.pcap", trial.count(Verdict.FAIL)
    dump = f"filter-dump,id=dump,netdev=mana0.0,maxlen={_CAPTURED_BYTES},file={escape(capture)}"
    trial.logs.append(str(logs))
    with boot(setup.with_qemu_args(machine, "-object", dump), str(logs)) as vm:
        trial.qemu_commands.append(vm.files.qemu_log.read_text(errors="replace").partition("\n")[0])
        trial.accelerator = "KVM" if vm.qmp("query-kvm")["enabled"] else "TCG"
        guest, alive = Guest(vm), True
        while pending and alive:
            name = pending.pop(0)
            outcome, alive = judge(guest, name, catalogue.TESTS[name])
            trial.outcomes.append(outcome)
            say(f"    {logs.stem}: {name}: {outcome.verdict}")
            if name == "probe" and outcome.verdict == Verdict.FAIL:
                trial.outcomes += [Outcome(each, Verdict.SKIP, "probe failed") for each in pending]
                pending.clear()
        if alive:
            _finish(guest, trial)
    if trial.count(Verdict.FAIL) == failures:
        capture.unlink(missing_ok=True)


def _outcome_of_error(error: LabError, trial: Trial) -> Outcome:
    """A driver that is built in can crash before the guest is up, which is still its failure."""
    console = ""
    with contextlib.suppress(IndexError, OSError):
        console = Files(Path(trial.logs[-1])).console.read_text(errors="replace")
    crash = crash_line(console)
    if crash and " mana_" in console:
        return Outcome("boot", Verdict.FAIL, f"{crash}\n{error}")
    return Outcome(
        "set-up", Verdict.FAIL if isinstance(error, DriverError) else Verdict.ERROR, str(error)
    )


def try_all(choices: Sequence[Choice], options: argparse.Namespace) -> list[Trial]:
    tests = catalogue.pick(options.test, has_script=bool(options.script))
    lab = setup.Setup(options)

    def try_one(number: int, choice: Choice) -> Trial:
        trial, pending = Trial(choice.label), list(tests)
        try:
            kernel = choice.get()
            trial = Trial(choice.label, kernel.release, kernel.arch.name, kernel.page_kib)
            with lab.machine(kernel, options.script) as machine, step(f"Testing {trial.title}"):
                while pending:
                    again = f"-boot{len(trial.logs) + 1}" if trial.logs else ""
                    name = f"{number}-{kernel.release}-{kernel.page_kib}k{again}"
                    _one_boot(machine, lab.logs(name), pending, trial)
        except UsageError:
            raise
        except LabError as error:
            trial.outcomes.append(_outcome_of_error(error, trial))
        return trial

    with ThreadPoolExecutor(options.jobs) as pool:
        return list(pool.map(try_one, range(1, len(choices) + 1), choices))
