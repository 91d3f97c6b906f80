# SPDX-License-Identifier: GPL-2.0-or-later
"""Run host programs so that none outlives the lab."""

import contextlib
import functools
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent import futures
from pathlib import Path
from typing import IO, NoReturn

from . import console
from .errors import LabError

Command = Sequence[str | Path]

JOBS = len(os.sched_getaffinity(0))

_GRACE_SECONDS = 10
_WAKING_SECONDS = 1
_GRACE_SECONDS_IN_A_STOP = 2

# All that a program gets of the user's environment. Anything else, such as MAKEFLAGS, CFLAGS,
# KCONFIG_CONFIG or GIT_DIR, would change a result behind the cache's back, or write elsewhere.
_INHERITED = re.compile(
    r"PATH|HOME|USER|LOGNAME|TERM|DISPLAY|TMPDIR|XDG_\w+|LD_LIBRARY_PATH|PKG_CONFIG_PATH"
    r"|MANA_LAB_\w+|QEMU|\w+SAN_OPTIONS|APT_CONFIG|SSL_CERT_\w+|(?i:\w+_proxy)"
    r"|EMAIL|GIT_(AUTHOR|COMMITTER|CONFIG)_\w+"
)

_children: set[subprocess.Popen[bytes]] = set()
_stopping = threading.Event()


def quote(command: Command) -> str:
    return shlex.join(map(str, command))


def tail(text: str, lines: int = 25) -> str:
    """The end of a program's output, of a size that any report can hold."""
    return "\n".join(console.abridged(line, 1000) for line in text.rstrip().splitlines()[-lines:])


def _signal_group(child: subprocess.Popen[bytes], number: int) -> None:
    if child.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, number)


@functools.cache
def _dying_with_us() -> list[str]:
    """The words that cover SIGKILL, which leaves us no chance to clean up."""
    setpriv = ["setpriv", "--pdeathsig", "TERM", "--"]
    # The shell covers a death before that signal is armed.
    words = [*setpriv, "/bin/sh", "-c", f'[ $PPID = {os.getpid()} ] && exec "$@"', "sh"]
    # Or its own failure would be taken for that of each program.
    if subprocess.call(["env", *words, "/bin/sh", "-c", ":"], stderr=subprocess.DEVNULL):
        raise LabError("setpriv is missing or lacks --pdeathsig; install util-linux 2.33 or later")
    return words


def check_for_a_stop() -> None:
    """A thread cannot be sent an exception, so one that waits has to ask."""
    if _stopping.is_set():
        raise KeyboardInterrupt


def _end(child: subprocess.Popen[bytes]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        _signal_group(child, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS_IN_A_STOP if _stopping.is_set() else _GRACE_SECONDS)
    for pipe in filter(None, (child.stdin, child.stdout, child.stderr)):
        with contextlib.suppress(BrokenPipeError):
            pipe.close()


@contextlib.contextmanager
def spawn(
    command: Command,
    *,
    stdin: int | IO[bytes] = subprocess.DEVNULL,
    stdout: int | IO[bytes] | None = None,
    stderr: int | IO[bytes] | None = None,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    pass_fds: Sequence[int] = (),
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program, and end it and its children on leaving the block."""
    check_for_a_stop()
    if not shutil.which(command[0]):
        raise LabError(
            f"cannot run {command[0]}: it is missing or not executable; try mana-lab doctor"
        )
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    child = subprocess.Popen(
        [*_dying_with_us(), *command],
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        cwd=cwd,
        env={**inherited, **(env or {})},
        pass_fds=pass_fds,
        start_new_session=True,
    )
    _children.add(child)
    try:
        check_for_a_stop()  # one since the check above did not know of this child
        yield child
    finally:
        _end(child)
        _children.remove(child)


def capture(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    given: bytes = b"",
) -> subprocess.CompletedProcess[str]:
    """Run a program to its end, whatever its status. os.fsencode() gives its bytes back."""
    pipe = subprocess.PIPE
    with spawn(command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd, env=env) as child:
        stdout, stderr = map(os.fsdecode, child.communicate(given))
    check_for_a_stop()
    return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    given: bytes = b"",
) -> str:
    """Run a program that has to succeed, and return its standard output."""
    result = capture(command, cwd=cwd, env=env, given=given)
    if result.returncode:
        output = "\n".join(filter(None, [tail(result.stdout), tail(result.stderr)]))
        raise LabError(f"{quote(command)} failed with status {result.returncode}:\n{output}")
    return result.stdout


def _stop(number: int = signal.SIGTERM) -> None:
    _stopping.set()
    for child in list(_children):
        _signal_group(child, number)


def together(*jobs: Callable[[], object], at_once: int | None = None) -> None:
    """Run jobs side by side, starting them in order. A failure stops all."""
    pool = futures.ThreadPoolExecutor(at_once or len(jobs))
    started = [pool.submit(job) for job in jobs]
    try:
        for job in futures.as_completed(started):
            job.result()
    except BaseException:
        _stop()
        pool.shutdown(wait=False, cancel_futures=True)
        futures.wait(filter(futures.Future.running, started), _GRACE_SECONDS_IN_A_STOP)
        raise
    pool.shutdown()


class _Interruption(BaseException):
    def __init__(self, number: int) -> None:
        self.status = 128 + number


def _interrupt(number: int, _frame: object) -> NoReturn:
    _stop()
    raise _Interruption(number)


def _status_of(program: str, main: Callable[[], int]) -> int:
    try:
        return main()
    except _Interruption as interruption:
        console.say(f"{program}: interrupted; what was finished is kept")
        return interruption.status
    except (LabError, OSError) as error:
        console.say(f"{program}: {error}")
        return error.status if isinstance(error, LabError) else LabError.status
    except Exception:
        # Python's own status would be 1, which blames the driver.
        traceback.print_exc()
        return LabError.status


def run_main(program: str, main: Callable[[], int]) -> NoReturn:
    """Turn errors into one message and an exit status, and signals into a prompt stop."""
    console.outlast_readers()
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, _interrupt)
    # Any thread may take a signal, but only the main one acts on it, and that may be asleep.
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, _WAKING_SECONDS, _WAKING_SECONDS)
    status = _status_of(program, main)
    signal.setitimer(signal.ITIMER_REAL, 0)
    if _stopping.is_set():
        # Python would wait for each thread, and one may be blocked on a lock or a socket.
        _stop(signal.SIGKILL)
        os._exit(status)
    sys.exit(status)
