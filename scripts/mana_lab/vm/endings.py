# SPDX-License-Identifier: GPL-2.0-or-later
"""Who ended a machine. Only the guest's own doing can be held against a driver."""

import re
import signal

from ..base.errors import DriverError, LabError
from .files import Files, end_of

END_OF_SPLAT = re.compile(r"---\[ end trace|(?<!=)={66}(?!=)")

_ON_VIOLATION_STATUS = 3
_AGENT_BROKE = "Attempted to kill init! exitcode=0x00007d00"
_DEATH = re.compile(r"Internal error|Oops|general protection fault|invalid opcode")
_OOPS = re.compile(rf"{_DEATH.pattern}|Unable to handle|kernel BUG|BUG: |skbuff: |usercopy: ")
_TELLING = re.compile(rf"{_OOPS.pattern}|KASAN|fault|Kernel panic|Call [Tt]race|^(?! \? ).*\+0x")
_MOST_OOPS_LINES = 150
_MOST_REPORT_LINES = 50


class LostError(DriverError):
    """The machine is of no more use."""


class CrashError(LostError):
    pass


class ViolationExitError(LostError):
    """The device has on-violation=exit."""


class HangError(LostError):
    pass


def crash_line(console: str) -> str | None:
    """Where the kernel says that it died. Anybody can write to a console while it still lives."""
    before, found, panic = console.rpartition("Kernel panic - not syncing: ")
    if not found:
        return None
    reason = panic.partition("\n")[0].strip().removesuffix(" ]---")
    places = re.findall(r"(?:RIP: 0010:|\bpc : )(.*)", before)
    if places and "Fatal exception" in reason:
        return f"the kernel crashed in {places[-1].strip()}"
    return f"the kernel panicked: {reason}"


def split_at_crash(console: str) -> tuple[str, str]:
    """What came before the last oops, or the panic, and the rest."""
    panic = console.rfind("Kernel panic - not syncing: ")
    recent = "".join(console[:panic].splitlines(keepends=True)[-_MOST_OOPS_LINES:])
    if not (deaths := list(_DEATH.finditer(recent))):
        start = console.rfind("\n", 0, panic) + 1
        return console[:start], console[start:]
    # A checker may have reported the cause, just before.
    ends = [0, *(each.end() for each in END_OF_SPLAT.finditer(recent, 0, deaths[-1].start()))]
    first = _OOPS.search(recent, ends[-1]) or deaths[-1]
    start = panic - len(recent) + recent.rfind("\n", 0, first.start()) + 1
    return console[:start], console[start:panic]


def _crash_report(console: str) -> str:
    lines = split_at_crash(console)[1].splitlines()
    texts = (re.sub(r"^\[ *[\d.]+\] ", "", line) for line in lines)
    return "\n".join([text for text in texts if _TELLING.search(text)][:_MOST_REPORT_LINES])


def crash(files: Files, when: str) -> CrashError | None:
    console = end_of(files.console)
    line = crash_line(console)
    return CrashError(f"{line}\nThat was {when}.\n{_crash_report(console)}") if line else None


def ending(files: Files, status: int, reason: str, when: str) -> LabError:
    """From QEMU's wait status, and the reason in its SHUTDOWN event."""
    console = end_of(files.console)
    kind: type[LabError] = LabError
    if status < 0:
        what = f"QEMU was ended by a signal ({signal.strsignal(-status)})"
    elif status == _ON_VIOLATION_STATUS:
        kind, what = ViolationExitError, "the device ended the machine for a violation"
    elif status or not reason.startswith("guest-"):
        what = f"QEMU ended with status {status} ({reason or 'it gave no reason'})"
    elif _AGENT_BROKE in console:
        what = "the lab's agent in the guest failed"
    elif reason != "guest-shutdown" and (error := crash(files, when)):
        return error
    else:
        kind, what = LostError, f"the guest {'shut down' if 'shutdown' in reason else 'restarted'}"
    return kind("\n".join([f"{what} {when}", *files.last_words()]))
