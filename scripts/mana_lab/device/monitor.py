# SPDX-License-Identifier: GPL-2.0-or-later
"""The device in somebody's VM, reached through a QMP socket."""

import contextlib
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..base.errors import LabError, UsageError
from ..vm.qmp import Qmp, devices

_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Device:
    qmp: Qmp
    path: str

    def read(self, name: str) -> Any:
        return self.qmp.execute("qom-get", {"path": self.path, "property": name})

    def write(self, name: str, value: object) -> None:
        self.qmp.execute("qom-set", {"path": self.path, "property": name, "value": value})


def _find(qmp: Qmp, wanted: str | None) -> str:
    paths = devices(qmp.execute, "mana")
    if not paths:
        raise UsageError("this VM has no mana device")
    if wanted not in paths and (wanted or len(paths) > 1):
        raise UsageError(f"choose with --device from {', '.join(sorted(paths))}")
    return paths[wanted] if wanted else paths.popitem()[1]


@contextlib.contextmanager
def connect(path: str, wanted: str | None) -> Iterator[Device]:
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_PATIENCE_SECONDS)
            connection.connect(path)
            connection.settimeout(None)
            with contextlib.closing(Qmp(connection, _PATIENCE_SECONDS)) as qmp:
                qmp.execute("qmp_capabilities", {})
                yield Device(qmp, _find(qmp, wanted))
    except (OSError, EOFError) as error:
        raise LabError(
            f"no QMP monitor answers at {path} ({str(error) or 'it hung up'}). Start "
            "QEMU with -qmp unix:PATH,server=on,wait=off, and close any other client of it."
        ) from None
