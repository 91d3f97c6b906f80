# SPDX-License-Identifier: GPL-2.0-or-later
"""The runner: boot, run each test, have it judged, and boot again when the machine is spoilt."""

import contextlib
import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from ..base.errors import LabError, UsageError
from ..guest import health, proof, upstream
from ..guest.guest import Guest, SkipError
from ..guest.health import Kind, Policy, Verdict
from ..guest.inquest import FailedError
from ..suite.definition import Definition, Turn
from ..suite.rigs import USERS
from ..vm.booting import boot
from ..vm.endings import CrashError, HangError, LostError
from ..vm.files import Files
from ..vm.machine import Machine, Pace
from . import unattended, watchdog
from .attempt import Attempt, costs, inquest_for
from .fingerprints import wording

_DEFAULT_POLICY = Policy()


def _run_body(guest: Guest, attempt: Attempt) -> list[LabError]:
    test, errors = attempt.test, []
    unwatched = contextlib.nullcontext(list[LabError]())
    with watchdog.watching(guest.vm, guest.inquest) if test.is_cut_short else unwatched as cuts:
        try:
            for need in test.needs:
                need.check(guest)
            test.body(guest)
        except FailedError:
            pass
        except SkipError as skip:
            attempt.skipped = str(skip)
        except UsageError:
            raise
        except LabError as error:
            errors.append(error)
    return cuts or errors


def _look(guest: Guest, attempt: Attempt) -> None:
    """The guest's answer comes after all that its kernel has logged."""
    attempt.build_ids = proof.build_ids(guest.vm.try_run(proof.BUILD_IDS))
    attempt.state = guest.vm.observe()
    if not attempt.test.is_users:
        proof.check_build_ids(guest.vm.machine.kernel, attempt.build_ids)


def _attempt(guest: Guest, test: Definition, policy: Policy) -> Attempt:
    vm, start = guest.vm, time.monotonic()
    guest.inquest = inquest_for(test, policy, guest.kernel)
    guest.shown, guest.refusal, guest.is_preparing = None, None, False
    attempt = Attempt(test, vm.files, vm.witness, guest.inquest)
    before = costs(vm.witness.state)
    errors = _run_body(guest, attempt)
    attempt.refusal, attempt.has_ended_unprepared = guest.refusal, guest.is_preparing
    if test.turn == Turn.LAST or any(isinstance(error, LostError) for error in errors):
        with contextlib.suppress(LabError):
            vm.observe()
    else:
        try:
            _look(guest, attempt)
        except LabError as error:
            # A test's host side is the first to notice that the machine has gone.
            errors = [error] if vm.qemu.child.poll() is not None else [*errors, error]
    if any(isinstance(error, CrashError | HangError) for error in errors):
        vm.witness.add_console()
    vm.read_reports()
    attempt.judge(vm.witness.take(), errors, guest.kernel, guest.shown)
    if test.injects:
        vm.witness.forget_faults()
    attempt.seconds = round(time.monotonic() - start, 2)
    attempt.costs = {key: now - before.get(key, 0) for key, now in costs(attempt.state).items()}
    return attempt


def _is_spoilt(attempt: Attempt) -> bool:
    if any(finding.kind in (*health.LOSSES, Kind.LAB) for finding in attempt.findings):
        return True
    # What a known bug has damaged would be blamed on the next test.
    if any(each.is_known and upstream.bugs()[each.bug].spoils for each in attempt.findings):
        return True
    # On the lab's own rigs, each test relies on what the one before has left.
    if attempt.test.rig != USERS and (attempt.has_broken_off or attempt.verdict == Verdict.FAIL):
        return True
    return attempt.test.turn == Turn.LAST or attempt.test.spoils(attempt.findings)


def _splats(attempt: Attempt) -> set[str]:
    return {wording(each) for each in attempt.findings if each.kind == Kind.SPLAT}


def _is_blinded(guest: Guest) -> bool:
    """Lockdep gives up at its first report, and at KASAN's. DMA debugging shows only its first."""
    return guest.succeeds(
        "grep -qs 'debug_locks: *0' /proc/lockdep_stats || "
        "grep -qs '^[1-9]' /sys/kernel/debug/dma-api/error_count"
    )


def _scan_is_next(pending: deque[Definition]) -> bool:
    return bool(pending) and pending[0].turn == Turn.LEAK_SCAN


def _one_boot(
    machine: Machine,
    logs: str | Path,
    pending: deque[Definition],
    policy: Policy,
    on_start: Callable[[Files], None],
) -> Iterator[Attempt]:
    with boot(machine, logs, on_start) as vm:
        if machine.given:
            proof.check_files(machine, vm.finish(vm.start(proof.hashing(machine))))
        guest, is_clean, is_used, is_blind = Guest(vm), True, False, False
        splats = set[str]()
        vm.observe()
        while pending:
            attempt = _attempt(guest, pending.popleft(), policy)
            is_clean &= attempt.verdict != Verdict.FAIL
            attempt.has_spoilt = is_spoilt = _is_spoilt(attempt)
            yield attempt
            if not is_spoilt and (new := _splats(attempt) - splats):
                splats |= new
                is_blind |= _is_blinded(guest)
            is_used |= attempt.verdict != Verdict.SKIP
            is_used &= attempt.test.turn != Turn.LEAK_SCAN
            # Such a scan would pass, with nothing to look at.
            if _scan_is_next(pending) and (is_spoilt or not is_used):
                pending.popleft()
            elif is_blind and is_used and not (is_spoilt or _scan_is_next(pending)):
                # What this boot has leaked would be lost with it.
                pending.extendleft([x for x in pending if x.turn == Turn.LEAK_SCAN][:1])
            if is_spoilt or (is_blind and not _scan_is_next(pending)):
                break
    if is_clean:
        vm.files.capture.unlink(missing_ok=True)


def attempts(
    machine: Machine,
    pending: deque[Definition],
    logs_of_boot: Callable[[int], str | Path],
    policy: Policy = _DEFAULT_POLICY,
    on_start: Callable[[Files], None] = lambda _: None,
) -> Iterator[Attempt]:
    """Take tests from pending, which the caller and the tests may change meanwhile."""
    one_boot = unattended.one_boot if machine.pace == Pace.DETERMINISTIC else _one_boot
    for number in itertools.count(1):
        if not pending:
            return
        yield from one_boot(machine, logs_of_boot(number), pending, policy, on_start)
