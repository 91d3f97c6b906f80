# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU's monitor."""

import contextlib
import json
import queue
import socket
import threading
from collections.abc import Callable
from typing import Any

from ..base.errors import LabError

# Only a guard against hangs; nothing that works comes near it.
PATIENCE_SECONDS = 300
_MOST_LINE_BYTES = 64 << 20


class Qmp:
    """Raises EOFError or OSError when QEMU has gone, and TimeoutError when it hangs."""

    def __init__(self, connection: socket.socket, seconds: float = PATIENCE_SECONDS) -> None:
        self._connection, self._seconds = connection, seconds
        self._turn = threading.Lock()
        self._answers = queue.SimpleQueue[dict[str, Any] | None]()  # None at the end
        self._shutdown_reason = ""
        # A debugger's stops fill the socket with events, and QEMU ends without sending the rest.
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        self._listener.join()
        self._connection.close()

    def _listen(self) -> None:
        with contextlib.suppress(OSError, ValueError), self._connection.makefile("rb") as reader:
            while (line := reader.readline(_MOST_LINE_BYTES)).endswith(b"\n"):
                match json.loads(line):
                    case {"event": "SHUTDOWN", "data": {"reason": reason}}:
                        self._shutdown_reason = reason
                    case {"return": _} | {"error": _} as answer:
                        self._answers.put(answer)
        self._answers.put(None)

    def _next_answer(self) -> dict[str, Any]:
        try:
            answer = self._answers.get(timeout=self._seconds)
        except queue.Empty:
            self.close()  # or a late answer would be taken for the next command's
            raise TimeoutError("it gave no answer") from None
        if answer is None:
            self._answers.put(None)
            raise EOFError
        return answer

    def execute(self, command: str, arguments: dict[str, Any]) -> Any:
        with self._turn:
            request = {"execute": command, "arguments": arguments}
            self._connection.sendall(json.dumps(request).encode())
            answer = self._next_answer()
        if "error" in answer:
            raise LabError(f"QEMU refused {command}: {answer['error']['desc']}")
        return answer["return"]

    def shutdown_reason(self) -> str:
        """Only for when QEMU has gone. Empty if it gave none."""
        self._listener.join(self._seconds)
        return self._shutdown_reason


def devices(execute: Callable[[str, dict[str, Any]], Any], kind: str) -> dict[str, str]:
    """Their paths, by name."""
    return {
        child["name"]: f"{parent}/{child['name']}"
        for parent in ("/machine/peripheral", "/machine/peripheral-anon", "/machine/unattached")
        for child in execute("qom-list", {"path": parent})
        if child["type"] == f"child<{kind}>"
    }
