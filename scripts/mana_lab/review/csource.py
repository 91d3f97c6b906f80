# SPDX-License-Identifier: GPL-2.0-or-later
"""The definitions in C that has the kernel's style, in which only their own braces start a line."""

import functools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

_NOT_CODE = re.compile(
    r"""/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')""", re.DOTALL
)
_DEFINITION = re.compile(
    r"^#[ \t]*define[ \t]+(?P<macro>\w+)(?:.*\\\n)*.*"
    r"|^(?=\w)(?:[^\n(;{}]*?[ *\n])?(?P<function>\w+)\([^;{}#]*\)\s*\{(?s:.*?)^\}"
    r"|^(?=\w)[^\n(;{}=]*?\b(?P<table>\w+)(?:\[[^\n]*\])?(?: __\w+)*\s*=\s*\{(?s:.*?)^\}"
    r"|^(?:typedef )?(?:struct|union|enum)(?: (?P<type>\w+))?\s*\{(?s:.*?)^\}",
    re.MULTILINE,
)
_WORD = re.compile(r"[A-Za-z_]\w*")


@dataclass(frozen=True)
class Definition:
    kind: str  # macro, function, table or type
    name: str
    first: int
    last: int
    words: frozenset[str]


def words_in(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text))


@functools.lru_cache(maxsize=256)
def code(text: str) -> str:
    """Without its comments, and with each line where it was."""
    return _NOT_CODE.sub(lambda found: found[1] or "\n" * found[0].count("\n") or " ", text)


@functools.lru_cache(maxsize=256)
def definitions(text: str) -> list[Definition]:
    found, line, at, text = [], 1, 0, code(text)
    for each in _DEFINITION.finditer(text):
        line, at = line + text.count("\n", at, each.start()), each.start()
        kind = each.lastgroup or "type"
        last = line + each[0].count("\n")
        found.append(Definition(kind, each[kind] or "", line, last, words_in(each[0])))
    return found


def around(text: str, line: int) -> Definition | None:
    return next((each for each in definitions(text) if each.first <= line <= each.last), None)


def all_in(source: Mapping[str, str]) -> list[Definition]:
    files = (text for name, text in source.items() if name.endswith((".c", ".h")))
    return [each for text in files for each in definitions(text)]


def users(source: Mapping[str, str], names: Collection[str]) -> set[str]:
    """The other functions that name any of these, by themselves or through macros and tables."""
    known, wanted = all_in(source), set(names)
    while (
        more := {
            each.name for each in known if each.kind in ("macro", "table") and each.words & wanted
        }
        - wanted
    ):
        wanted |= more
    return {x.name for x in known if x.kind == "function" and (x.words - {x.name}) & wanted}


def used(source: Mapping[str, str], functions: Collection[str]) -> set[str]:
    """The words of these functions, and those of the macros that they stand for."""
    known = all_in(source)
    words = set(functions).union(*(each.words for each in known if each.name in functions))
    macros = [each for each in known if each.kind == "macro"]
    while more := {x for each in macros if each.name in words for x in each.words} - words:
        words |= more
    return words


def callers(source: Mapping[str, str], functions: Collection[str]) -> set[str]:
    known = (each for each in all_in(source) if each.kind == "function")
    return {each.name for each in known if (each.words - {each.name}) & {*functions}}
