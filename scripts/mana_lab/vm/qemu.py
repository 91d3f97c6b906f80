# SPDX-License-Identifier: GPL-2.0-or-later
"""One process of QEMU, with its monitor and the socket of the guest's agent."""

import contextlib
import os
import re
import socket
import subprocess
from typing import Any

from ..base import process
from ..base.errors import LabError
from ..base.paths import SCRATCH_PREFIX
from .endings import ending
from .files import Files
from .machine import Machine
from .qmp import PATIENCE_SECONDS, Qmp

_OUR_SOCKET = re.compile(rf"^socket,(id=[\w-]+),(fd=\d+|.*,path=.*/{SCRATCH_PREFIX}.*)$")


def repeatable(command: list[str]) -> str:
    """Without the sockets, which exist only while the lab runs it."""
    return process.quote([_OUR_SOCKET.sub(r"null,\1", word) for word in command])


class Qemu:
    def __init__(
        self, machine: Machine, files: Files, *, is_first: bool = True, is_incoming: bool = False
    ) -> None:
        """Start it, and wait for nothing. Whoever listens to the agent closes that socket."""
        self._files = files
        with contextlib.ExitStack() as stack:
            our_qmp, their_qmp = socket.socketpair()
            self.agent_socket, their_agent = socket.socketpair()
            self.monitor = stack.enter_context(contextlib.closing(Qmp(our_qmp)))
            # With QEMU the only holder of its ends, its death reads as the end of the stream.
            with their_qmp, their_agent, files.qemu_log.open("ab", buffering=0) as log:
                fds = (their_qmp.fileno(), their_agent.fileno())
                command = machine.command(files, *fds)
                if is_first:
                    log.truncate(0)
                log.write(os.fsencode(f"{repeatable(command)}\n"))
                command += ["-incoming", "defer"] if is_incoming else []
                self.child = stack.enter_context(
                    process.spawn(command, stdout=log, stderr=subprocess.STDOUT, pass_fds=fds)
                )
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()

    def ending(self, when: str) -> LabError:
        """For when one of its sockets has closed."""
        process.check_for_a_stop()
        status = self.child.wait(PATIENCE_SECONDS)
        error = ending(self._files, status, self.monitor.shutdown_reason(), when)
        return error.with_logs(self._files.directory)

    def qmp(self, command: str, arguments: dict[str, Any] | None = None) -> Any:
        try:
            return self.monitor.execute(command, arguments or {})
        except TimeoutError:
            silence = LabError(f"QEMU gave no answer to {command} for {PATIENCE_SECONDS} s")
            raise silence.with_logs(self._files.directory) from None
        except (EOFError, OSError):
            starting = command == "qmp_capabilities"
            raise self.ending("while starting" if starting else f"before {command}") from None
