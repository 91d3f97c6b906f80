# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line of mana-lab."""

import argparse

from . import process
from .commands import (
    bench,
    check,
    compare,
    demo,
    explain,
    fuzz,
    inject,
    inspect,
    repro,
    run,
    shell,
    sweep,
    timeline,
)

COMMANDS = {
    "demo": demo,
    "check": check,
    "run": run,
    "shell": shell,
    "compare": compare,
    "repro": repro,
    "sweep": sweep,
    "inject": inject,
    "inspect": inspect,
    "explain": explain,
    "timeline": timeline,
    "bench": bench,
    "fuzz": fuzz,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="mana-lab",
        description="Run Linux's MANA drivers on an emulated adapter.",
        epilog="Exit status: 0 passed, 1 a test failed, 2 wrong usage, 125 could not test.",
    )
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        summary = command.__doc__
        command.add_arguments(subparsers.add_parser(name, help=summary, description=summary))
    options = parser.parse_args()
    return int(COMMANDS[options.command].main(options))


if __name__ == "__main__":
    process.run_main("mana-lab", main)
