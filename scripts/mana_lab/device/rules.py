# SPDX-License-Identifier: GPL-2.0-or-later
"""Each rule as the device states it, with the notes in rules.toml."""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path

from . import idle

_NOTES = Path(__file__).with_name("rules.toml")


@dataclass(frozen=True)
class Rule:
    name: str
    evidence: str
    look: str
    # Only the device can say these two.
    severity: str = "unknown"
    invariant: str = "Not known until QEMU is built."


def names() -> list[str]:
    """Unlike load(), this starts no QEMU."""
    return list(tomllib.loads(_NOTES.read_text()))


@functools.cache
def fatal() -> frozenset[str]:
    """The warnings of what is reported to be fatal on hardware"""
    notes = tomllib.loads(_NOTES.read_text())
    return frozenset(name for name in notes if notes[name].get("fatal"))


def load() -> dict[str, Rule]:
    """In a checkout that has not been built, a rule has only its notes."""
    stated = idle.read("state")["rules"] if idle.is_built() else {}
    return {
        name: Rule(name, notes["evidence"], notes["look"], *_statement(stated.get(name)))
        for name, notes in tomllib.loads(_NOTES.read_text()).items()
    }


def _statement(row: dict[str, str] | None) -> tuple[str, ...]:
    return (row["severity"], row["invariant"]) if row else ()
