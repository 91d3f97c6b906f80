# SPDX-License-Identifier: GPL-2.0-or-later
"""Give a prompt in a guest that has the device."""

import argparse
import contextlib
import os
import select
import socket
import sys
import tempfile
import termios
import tty
from collections.abc import Iterator
from pathlib import Path

from ..console import say
from ..errors import ExitStatus
from ..trial import setup
from ..trial.guest import Guest, crash_line
from ..vm.machine import escape
from ..vm.runner import boot

_END = b"\0\0\xff\0"  # the guest sends this when its shell has ended
# The end of a session hangs up its terminal, which then has to be opened again.
_START = r"""(
    busybox setsid -c sh -i <>/dev/hvc0 >&0 2>&0 || :
    { printf '\0\0\377\0'; sleep 600; } >/dev/hvc0
) &"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    setup.add_arguments(parser)
    parser.add_argument("--qmp", type=Path, metavar="SOCKET", help="where to put a QMP socket")


@contextlib.contextmanager
def _raw(terminal: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if os.isatty(terminal):
            stack.callback(
                termios.tcsetattr, terminal, termios.TCSADRAIN, termios.tcgetattr(terminal)
            )
            tty.setraw(terminal)
        yield


def _relay(console: socket.socket) -> bool:
    """Return whether the shell ended, rather than the machine."""
    keyboard, recent = sys.stdin.fileno(), b""
    # The guest would drop what is typed before its first prompt.
    sources, waiting = [console.fileno()], [keyboard]
    with _raw(keyboard):
        while _END not in recent:
            if keyboard in select.select(sources, [], [])[0]:
                if not (typed := os.read(keyboard, 256)):
                    sources.remove(keyboard)
                console.sendall(typed or b"\nexit\n")
                continue
            if not (shown := console.recv(4096)):
                return False
            sys.stdout.buffer.write(shown.replace(_END, b""))
            sys.stdout.buffer.flush()
            recent = recent[-len(_END) :] + shown
            if b"# " in recent:
                sources, waiting = sources + waiting, []
    return True


def main(options: argparse.Namespace) -> ExitStatus:
    choice, lab = setup.only_choice(options), setup.Setup(options)
    # The path of a Unix socket has to be short, which one in the output directory may not be.
    with tempfile.TemporaryDirectory() as directory, lab.machine(choice.get()) as machine:
        qmp, terminal = options.qmp or Path(directory, "qmp"), Path(directory, "terminal")
        machine = setup.with_qemu_args(
            machine,
            *("-chardev", f"socket,id=user-qmp,server=on,wait=off,path={escape(qmp)}"),
            *("-qmp", "chardev:user-qmp"),
            *("-chardev", f"socket,id=terminal,server=on,wait=off,path={escape(terminal)}"),
            *("-device", "virtio-serial-pci", "-device", "virtconsole,chardev=terminal"),
        )
        with boot(machine, str(lab.logs("shell"))) as vm, socket.socket(socket.AF_UNIX) as console:
            console.connect(str(terminal))
            say(f"Linux {machine.kernel.release}. The logs are in {vm.files.directory}")
            say("To start:       modprobe -a mana ib_uverbs mana_ib; dhcp-lease eth0")
            say(f"To look inside: mana-lab inspect {qmp}")
            vm.run(f"until [ -c /dev/hvc0 ]; do sleep 0.1; done; {_START}")
            if _relay(console):
                Guest(vm).fetch_results()
            problems = [str(each) for each in vm.violations() if each.severity == "error"]
            problems += filter(None, [crash_line(vm.files.console.read_text(errors="replace"))])
    for problem in problems:
        say(problem)
    return ExitStatus.FAILED if problems else ExitStatus.PASSED
