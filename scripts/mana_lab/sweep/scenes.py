# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests for the runner that record an operation, or try one case of it."""

import contextlib
import dataclasses
import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..base import process
from ..base.errors import UsageError
from ..base.toml_table import suggestion
from ..device import idle, rules
from ..guest import health, holdings
from ..guest.guest import Guest, SkipError
from ..guest.health import Scene
from ..guest.holdings import AUXILIARY
from ..suite import net, plugging, programs, rigs
from ..suite.definition import Definition
from . import calls, replies, tracer
from .cases import (
    AGAIN,
    PAUSE,
    TAKING_AWAY,
    TAKING_SECONDS,
    TWICE,
    UNBIND,
    Case,
    Kind,
    event_target,
    is_command,
    mishaps,
)
from .operations import ALL, Operation
from .tracer import Point

RECORDED = ":"  # after an operation's name, in that of its run with no mishap
DISORDERLY = "-disorderly"  # after the name of a machine for such cases

_ANY_COMPLAINT = (".",)
_LOADING = "[ -d /sys/module/mana_ib ] || modprobe -a ib_uverbs mana_ib"
_RECOVERING = f"sleep {plugging.RECOVERY_SECONDS}"
# The first CPU takes the channel's interrupt, and so runs what an event starts.
_AWAY_FROM_EVENTS = "taskset -pc $(($(nproc) - 1)) $$ >/dev/null; "
_FALSE_SUCCESS = "reported success"
_UNSUPPORTED = "not supported"
_SABOTAGED = Scene(is_sabotaged=True)
_CASES_FOR_A_MACHINE = 4  # fewer do not pay for its start and its scan for leaks


def case_named(text: str) -> Case:
    if (case := Case.parse(text)).operation not in ALL:
        hint = suggestion(case.operation, list(ALL))
        raise UsageError(f"{text!r} is no case, as no operation has that name; {hint}")
    return case


def check_under_netvsc(names: Iterable[str]) -> None:
    """Of operations, or of their cases"""
    operations = (name.partition(":")[0].lower() for name in names)
    if bare := [name for name in operations if not ALL[name].rig.works_under_netvsc]:
        raise rigs.refusal_of_netvsc(bare[0])


def _layouts(guest: Guest) -> replies.Layouts:
    return list(idle.read("layouts", guest.vm.machine.program.parent))


def _unbind(cabling: net.Net, first: str, last: str = "", *, is_orderly: bool = True) -> str:
    """Return a listing of what is left. Those commands go with it, which saves round trips."""
    vm, synthetic = cabling.vm, cabling.first.synthetic
    # netvsc may leave its XDP program with the port.
    detaching = [programs.detaching(synthetic)] if synthetic else []
    commands = [first, *detaching, plugging.unbinding(cabling), holdings.SETTLING, holdings.LISTING]
    # A driver waits minutes for a send whose completion was spoilt.
    seconds = 2 * holdings.SETTLING_SECONDS + vm.machine.seconds * (1 if is_orderly else 5)
    return vm.run("\n".join([*commands, last]), seconds)


def _expect_nothing_left(
    guest: Guest, cabling: net.Net, held: set[str], numbering: str, *, is_orderly: bool
) -> None:
    listing = _unbind(cabling, holdings.SETTLING + numbering, is_orderly=is_orderly)
    left = holdings.listed(listing)
    guest.inquest.errors += holdings.errors(left - held)
    if is_orderly:
        health.expect_no_leftovers(guest.vm)
    else:
        guest.vm.run(plugging.resetting(cabling))
    if holdings.UNNUMBERED in listing:  # or the next case would be blamed for an id
        later = _unbind(cabling, f"({plugging.binding(cabling)}) || :{numbering}")
        guest.inquest.errors += holdings.errors(holdings.listed(later) - left - held)


@contextlib.contextmanager
def _scene(
    operation: Operation, guest: Guest, label: str = "", *, is_orderly: bool = True
) -> Iterator[str]:
    """Yield the command. Afterwards, the driver must leave nothing behind."""
    vm, cabling = guest.vm, net.of(guest, is_connected=False)
    has_rdma = operation.has_rdma and not vm.machine.why_no_verbs
    probing = f"[ ! -d {AUXILIARY} ] || echo {has_rdma:d} > {AUXILIARY}/drivers_autoprobe"
    # In this order, since the modprobe that counts lines ends by binding every device.
    held = holdings.listed(_unbind(cabling, _LOADING if has_rdma else "", probing))
    if synthetic := cabling.first.synthetic:  # or it would bring the port up at a time of its own
        vm.run(f"ip link set {synthetic} down")
    operation.prepare(guest, cabling)
    for need in operation.needs:
        need.check(guest)
    try:
        with guest.step(label, () if is_orderly else rules.names(), _ANY_COMPLAINT):
            yield operation.command(guest, cabling)
            numbering = "" if operation.test else holdings.numbering(guest.kernel)
            _expect_nothing_left(guest, cabling, held, numbering, is_orderly=is_orderly)
    finally:
        cabling.is_connected = False


@dataclasses.dataclass(frozen=True)
class _Ending:
    has_struck: bool  # the operation got as far as its mishap
    error: str  # that the user got


def _error_of(guest: Guest, command: str) -> str:
    result = guest.vm.try_run(command)
    return (process.tail(result.output, 1).strip() or "no message") if result.status else ""


def _carry_out(
    operation: Operation, guest: Guest, command: str, scene: Scene, case: Case | None = None
) -> _Ending:
    """With a case that the device brings about by itself"""
    vm, error, more = guest.vm, "", case.plan if case else []
    plan = [*operation.plan, *more]
    with guest.faults(*plan) if plan else contextlib.nullcontext():
        if operation.test:
            with guest.inquest.step(vm, scene), contextlib.suppress(SkipError):
                operation.test.body(guest)
        else:
            error = _error_of(guest, command)
        if operation.plan or (case and case.how == TWICE):  # which the recovery meets
            vm.run(_RECOVERING)
        counted = vm.state()["faults"][len(operation.plan) :] if more else []
        is_due = (x["fired"] >= due.get("count", 1) for x, due in zip(counted, more, strict=True))
        return _Ending(all(is_due), error)


def _points(
    operation: Operation, guest: Guest, seen: Sequence[Point], messages: Sequence[Mapping[str, Any]]
) -> Iterator[Point]:
    """The device's log has every command. The debugger has stacks, if the drivers have lines."""
    layouts = _layouts(guest)
    flags = guest.earlier("request", "VERIFY_VF_DRIVER_VERSION")[-1]["fields"]["flags"][0]
    stacks, counts = {(x.target, x.nth): x.stack for x in seen}, Counter[str]()
    for reply in (each for each in messages if each["kind"] == "reply"):
        counts[name := reply["name"]] += 1
        hows = [how for how in mishaps(name, flags) if operation.suits(how)]
        stack = stacks.get((name, counts[name]), ())
        yield Point(name, counts[name], stack, (*hows, *replies.oddities(layouts, name, reply)))
    for event in (each for each in messages if each["kind"] == "event" and each["fields"]):
        counts[name := event_target(event["name"])] += 1
        yield Point(name, counts[name], (), replies.oddities(layouts, name, event))
    for call in (each for each in seen if not is_command(each.target)):
        yield dataclasses.replace(call, hows=mishaps(call.target, flags))
    for name in operation.unseen:
        counts[name] += 1
        hows = [*mishaps(name, flags), *replies.oddities_of_unseen(layouts, name)]
        yield Point(name, counts[name], (), (*hows,))


def recording(operation: Operation, points: list[Point], machine: int = 0) -> Definition:
    """A test that runs it with no mishap, and adds its points to that list."""

    def body(guest: Guest) -> None:
        with _scene(operation, guest) as command:
            with guest.messages() as messages, tracer.recording(guest.vm) as seen:
                error = _carry_out(operation, guest, command, Scene()).error
            points[:] = [] if error else _points(operation, guest, seen, messages)
            if error and _UNSUPPORTED not in error:
                guest.note(f"{operation.name} fails with no fault: {error}")
        if error:
            raise SkipError(error)

    name = f"{operation.rig.name}-{machine}" if machine else operation.rig.name
    rig = dataclasses.replace(operation.rig, name=name)
    return Definition(operation.name + RECORDED, body, rig, injects=True)


def _stepping_in(case: Case, guest: Guest) -> contextlib.AbstractContextManager[Counter[str]]:
    if case.kind == Kind.ALLOCATION:
        return tracer.failing(guest.vm, case.target, case.nth)

    def announce() -> None:
        if case.plan:
            guest.vm.set_faults(case.plan)

    return tracer.pausing(guest, case.target, case.nth, case.pause_us, announce)


def _strike(case: Case, guest: Guest, command: str) -> _Ending:
    operation = ALL[case.operation]
    if calls.is_known(case.target):
        with _stepping_in(case, guest) as counts:
            pinned = _AWAY_FROM_EVENTS + command if case.plan else command
            ending = _carry_out(operation, guest, pinned, _SABOTAGED)
        if case.plan:
            guest.vm.set_faults([])
        return _Ending(counts[case.target] >= case.nth, ending.error)
    if case.how in TAKING_AWAY:
        cabling = net.of(guest, is_connected=False)
        taking = (plugging.unbinding if case.how == UNBIND else plugging.removing)(cabling)
        command = f"(sleep {TAKING_SECONDS}; {taking}) & ({command}) || :; wait"
        command += "" if case.how == UNBIND else f"; {plugging.RESCANNING}"
    return _carry_out(operation, guest, command, _SABOTAGED, case)


def _is_silent(guest: Guest) -> bool:
    return bool(_error_of(guest, net.reaching_peer(net.of(guest, is_connected=False).first)))


def _afterwards(operation: Operation, guest: Guest, command: str, error: str) -> str:
    """What is wrong once a failure has passed. A success has to be one, and a retry to work."""
    name = operation.name
    if error and (lasting := _error_of(guest, f"{_RECOVERING}; {command}")):
        return f"{name} still fails when nothing else does: {lasting}"
    if not error:
        guest.vm.run(_RECOVERING)
    if operation.leaves_port_up and _is_silent(guest):
        how = "succeeded when it was tried again" if error else _FALSE_SUCCESS
        return f"{name} {how}, but the port carries no traffic"
    if not error and (lasting := _error_of(guest, command)):
        return f"{name} {_FALSE_SUCCESS}, but fails the next time: {lasting}"
    return ""


def _harm_of_a_pause(operation: Operation, guest: Guest, error: str) -> str:
    if error or operation.test or not operation.leaves_port_up:
        return error
    return "the port carries no traffic" if _is_silent(guest) else ""


def is_false_success(finding: health.Finding) -> bool:
    return finding.text.partition(" ")[2].startswith(_FALSE_SUCCESS)


def _try(case: Case, guest: Guest) -> None:
    operation, has_struck = ALL[case.operation], True
    is_hostile = replies.is_hostile(_layouts(guest), case)
    label = f"with {case.how}, {replies.HOSTILE}" if is_hostile else ""
    guest.is_preparing = True
    with _scene(operation, guest, label, is_orderly=case.is_orderly) as command:
        guest.is_preparing = False
        ending = _strike(case, guest, command)
        has_struck = ending.has_struck
        if has_struck and case.is_a_passing_failure:
            guest.refusal = ending.error
        if case.how == PAUSE and (harm := _harm_of_a_pause(operation, guest, ending.error)):
            guest.note(f"{operation.name} fails if a CPU is held up: {harm}")
        if operation.sets_up and has_struck and not ending.error and case.kind != Kind.EVENT:
            port = net.of(guest, is_connected=False).first
            guest.vm.try_run(f"{net.shrinking(port)}ip link set {port.upper} up")
        has_to_work = operation.can_be_retried and case.target not in operation.asks_once
        if has_to_work and has_struck and case.is_a_passing_failure:
            if problem := _afterwards(operation, guest, command, ending.error):
                guest.note(problem)
        else:  # damage often shows only in what comes next
            is_repeated = operation.can_be_retried or case.how == AGAIN
            guest.vm.try_run(f"{_RECOVERING}; {command}" if is_repeated else _RECOVERING)
    if not has_struck:
        raise SkipError(f"{case.operation} does not reach that")


def _definition(case: Case, machine: int) -> Definition:
    operation = ALL[case.operation]
    # The device reports a rule only so often, so cases that may break any have their own machine.
    name = f"{operation.rig.name}-{machine}{'' if case.is_orderly else DISORDERLY}"
    return Definition(
        str(case),
        functools.partial(_try, case),
        dataclasses.replace(operation.rig, name=name),
        injects=True,
        # A test that has gone wrong has not put back what it changed.
        spoils=lambda _: bool(operation.test),
    )


def on_one_machine(cases: Sequence[Case]) -> list[Definition]:
    return [_definition(case, 1) for case in cases]


def spread(cases: Sequence[Case]) -> list[Definition]:
    """Over as many machines as the host has cores for."""
    orderly, others = ([x for x in cases if x.is_orderly == wanted] for wanted in (True, False))
    tests = []
    for own in (orderly, others):
        most = round(process.JOBS * len(own) / max(len(cases), 1))
        machines = max(min(most, len(own) // _CASES_FOR_A_MACHINE), 1)
        for number in range(machines):
            tests += [_definition(case, number + 1) for case in own[number::machines]]
    return tests
