# SPDX-License-Identifier: GPL-2.0-or-later
"""Known driver bugs, as the files in tests/bugs describe them."""

import difflib
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import UsageError
from .kernel.driver import Edit
from .paths import BUGS

PAGE_SIZES = {"4K": 4, "16K": 16, "64K": 64}


@dataclass(frozen=True)
class Trigger:
    name: str
    run: str  # a guest command, which a correct driver passes
    symptom: str | None  # a pattern in the output of the failed command; None if it still passes
    rule: str | None  # the error that the device reports; None if all that it sees is legal


@dataclass(frozen=True)
class Bug:
    name: str
    summary: str
    fix: str
    page_kibs: tuple[int, ...]  # with any other page size the change must be harmless
    edits: tuple[Edit, ...]
    triggers: tuple[Trigger, ...]


def _suggestion(word: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"


class _Table:
    """Strict access to a TOML table, with errors that say where."""

    def __init__(self, data: object, place: str, keys: Sequence[str]) -> None:
        self._place = place
        if not isinstance(data, dict):
            raise self.error("must be a table")
        self._data: dict[str, Any] = data
        for key in data:
            if key not in keys:
                raise self.error(f"unknown key {key!r}; {_suggestion(key, keys)}")

    def error(self, problem: str) -> UsageError:
        return UsageError(f"{self._place}: {problem}")

    def text(self, key: str, *, may_be_empty: bool = False) -> str:
        value = self._data.get(key)
        if not isinstance(value, str) or not (value or may_be_empty):
            raise self.error(f'needs {key} = "..."{"" if may_be_empty else ", not empty"}')
        return value

    def optional_text(self, key: str) -> str | None:
        return self.text(key) if key in self._data else None

    def items(self, key: str) -> list[object]:
        value = self._data.get(key)
        if not isinstance(value, list) or not value:
            raise self.error(f"needs {key}, as a list of at least one item")
        return value

    def tables(self, key: str, keys: Sequence[str]) -> list["_Table"]:
        numbered = enumerate(self.items(key), 1)
        return [_Table(item, f"{self._place}, {key} {number}", keys) for number, item in numbered]


def _trigger(table: _Table) -> Trigger:
    symptom, rule = table.optional_text("symptom"), table.optional_text("rule")
    if not (symptom or rule):
        raise table.error("needs a symptom or a rule, or the bug could never be seen")
    try:
        re.compile(symptom or "")
    except re.error as error:
        raise table.error(f"symptom is not a regular expression: {error}") from None
    return Trigger(table.text("name"), table.text("run"), symptom, rule)


def _page_kib(table: _Table, size: object) -> int:
    if not isinstance(size, str) or size.upper() not in PAGE_SIZES:
        raise table.error(f"page-sizes has {size!r}; choose from {', '.join(PAGE_SIZES)}")
    return PAGE_SIZES[size.upper()]


def read(path: Path) -> Bug:
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}") from None
    top = _Table(data, str(path), ["summary", "fix", "page-sizes", "edit", "trigger"])
    return Bug(
        name=path.stem,
        summary=top.text("summary"),
        fix=top.text("fix"),
        page_kibs=tuple(_page_kib(top, size) for size in top.items("page-sizes")),
        edits=tuple(
            Edit(table.text("file"), table.text("old"), table.text("new", may_be_empty=True))
            for table in top.tables("edit", ["file", "old", "new"])
        ),
        triggers=tuple(map(_trigger, top.tables("trigger", ["name", "run", "symptom", "rule"]))),
    )


def names() -> list[str]:
    return sorted(path.stem for path in BUGS.glob("*.toml"))


def load(name: str) -> Bug:
    if name not in names():
        raise UsageError(f"no known bug is named {name!r}; {_suggestion(name, names())}")
    return read(BUGS / f"{name}.toml")
