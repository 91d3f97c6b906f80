# SPDX-License-Identifier: GPL-2.0-or-later
"""Show the device in a running or paused VM, or follow a key and an address to the bus."""

import argparse
import contextlib
import json
import socket

from ..console import printable
from ..device import state
from ..errors import ExitStatus, LabError, UsageError
from ..vm.channels import Qmp

_PATIENCE_SECONDS = 30


def number(text: str) -> int:
    return int(text, 0)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("socket", metavar="SOCKET", help="the path of QEMU's QMP socket")
    parser.add_argument("--device", metavar="ID", help="which one, if the VM has several")
    parser.add_argument("--key", type=number, help="an lkey or rkey, such as 0x1203")
    parser.add_argument("--address", type=number, help="an address under that key")
    parser.add_argument("--json", action="store_true", help="print the whole state, as JSON")


def _find(qmp: Qmp, wanted: str | None) -> str:
    paths = {}
    for parent in ("/machine/peripheral", "/machine/peripheral-anon", "/machine/unattached"):
        for child in qmp.execute("qom-list", {"path": parent}):
            if child["type"] == "child<mana>":
                paths[child["name"]] = f"{parent}/{child['name']}"
    if not paths:
        raise UsageError("this VM has no mana device")
    if wanted not in paths and (wanted or len(paths) > 1):
        raise UsageError(f"choose with --device from {', '.join(sorted(paths))}")
    return paths[wanted] if wanted else paths.popitem()[1]


def _read(path: str, device: str | None) -> tuple[str, state.State]:
    try:
        with (
            socket.socket(socket.AF_UNIX) as connection,
            contextlib.closing(Qmp(connection)) as qmp,
        ):
            connection.settimeout(_PATIENCE_SECONDS)
            connection.connect(path)
            qmp.execute("qmp_capabilities", {})
            found = qmp.execute("qom-get", {"path": _find(qmp, device), "property": "state"})
            return qmp.execute("query-status", {})["status"], found
    except (OSError, EOFError, ValueError) as error:
        raise LabError(
            f"no QMP monitor answers at {path} ({error or 'it hung up'}). Start QEMU with "
            "-qmp unix:PATH,server=on,wait=off, and close any other client of that socket."
        ) from None


def main(options: argparse.Namespace) -> ExitStatus:
    if (options.key is None) != (options.address is None):
        raise UsageError("--key and --address go together")
    status, found = _read(options.socket, options.device)
    if options.json:
        print(json.dumps(found, indent=2))
    elif options.key is None:
        print(printable(f"VM: {status}\n{state.describe(found)}"))
    else:
        for step, line in enumerate(state.walk(found, options.key, options.address), 1):
            print(f"{step}. {line}")
    return ExitStatus.PASSED
