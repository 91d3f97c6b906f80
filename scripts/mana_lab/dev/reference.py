# SPDX-License-Identifier: GPL-2.0-or-later
"""The tables of the manual that come from the code."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..base import process
from ..base.paths import CHECKOUT
from ..device import idle, rules
from ..guest import upstream
from ..qemu import build

PAGE = CHECKOUT / "docs/system/devices/mana.rst"
SPECIFICATION = CHECKOUT / "docs/specs/mana.rst"
UPSTREAM_BUGS = CHECKOUT / "docs/upstream-bugs.rst"

_HELP_LINE = re.compile(r"^  ([\w-]+)=<\w+>(?: +- (.*?) *(?:\(default: (.*)\))?)?$", re.MULTILINE)
_TABLE = re.compile(r"(\.\. Written by scripts/update-reference: (\w+)\n\n).*\n(?:(?: .*)?\n)*")
_TIMING = "Timing: "


def _help(device: str) -> list[tuple[str, str, str]]:
    text = process.run([build.emulator("x86_64"), "-device", f"{device},help"])
    return sorted(_HELP_LINE.findall(text))


def _list_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [".. list-table::", "   :header-rows: 1", ""]
    for row in [heading, *rows]:
        for index, cell in enumerate(row):
            lead = "     - " if index else "   * - "
            wrapped = textwrap.wrap(
                cell, 80, initial_indent=lead, subsequent_indent=" " * 7, break_on_hyphens=False
            )
            lines += wrapped or [lead.rstrip()]
    return "\n".join(lines) + "\n\n"


def _field_row(field: dict[str, Any]) -> list[str]:
    byte, bit = divmod(field["offset"], 8)
    offset = (
        f"at {field['placed-by']}" if "placed-by" in field else f"{byte}.{bit}" if bit else byte
    )
    width = f"{field['width'] // 8} bytes" if field["type"] == "bytes" else field["width"]
    if count := field.get("count", field.get("counted-by")):
        gap = "" if field["stride"] == field["width"] else f" every {field['stride'] // 8} bytes"
        width = f"{width} x {count}{gap}"
    if "owner" in field:
        values = field["owner"]
    elif field["max"] == (1 << field["width"]) - 1 > 1:
        values = f"{field['min']} or more"
    else:
        values = " to ".join(map(str, sorted({field["min"], field["max"]})))
    return [str(cell) for cell in (field["name"], offset, width, field["since"], values)]


def _layout_table(*kinds: str) -> str:
    lines = [".. csv-table::", "   :header: Message, Field, Offset, Bits, Since, Values", ""]
    for layout in idle.read("layouts"):
        if layout["kind"] not in kinds:
            continue
        code = layout.get("code")
        if layout["kind"] == "reply":
            title = "Its reply"
        elif code is None:
            title = f"``{layout['name']}``"
        else:
            title = f"``{layout['name']}`` ({code if code < 256 else hex(code)})"
        empty = [] if layout["kind"] == "reply" else [[""] * 5]
        for index, row in enumerate(list(map(_field_row, layout["fields"])) or empty):
            lines.append(f"   {'' if index else title},{','.join(row)}")
    return "\n".join(lines) + "\n\n"


def _upstream_bugs() -> Iterable[Sequence[str]]:
    for name, bug in upstream.bugs().items():
        tests = ", ".join(f"``{test}``" for sign in bug.signs for test in sign.tests)
        yield f"``{name}``", ", ".join(map(str, bug.spans)), tests, str(bug)


def _tables() -> dict[str, str]:
    of_any_device = {name for name, _, _ in _help("igb")} - {"mac", "netdev"}
    plain: list[Sequence[str]] = []
    costs: list[Sequence[str]] = []
    for name, meaning, default in _help("mana"):
        if name not in of_any_device:
            text = meaning.removeprefix(_TIMING).removeprefix("on/off: ")
            row = (f"``{name}``", default, text if ": " in text else text[0].upper() + text[1:])
            (costs if meaning.startswith(_TIMING) else plain).append(row)
    stated = [(f"``{each.name}``", each.severity, each.invariant) for each in rules.load().values()]
    return {
        "properties": _list_table(["Property", "Default", "Meaning"], plain),
        "costs": _list_table(["Property", "Default", "Cost"], costs),
        "rules": _list_table(["Rule", "Severity", "Invariant"], stated),
        "upstream": _list_table(["Bug", "Linux", "Tests", "Cause"], _upstream_bugs()),
        "common": _layout_table("common"),
        "commands": _layout_table("request", "reply"),
        "events": _layout_table("event"),
        "wqes": _layout_table("wqe"),
        "cqes": _layout_table("cqe"),
    }


def updated_pages() -> dict[Path, str]:
    tables = _tables()
    return {
        page: _TABLE.sub(lambda found: found[1] + tables[found[2]], page.read_text()).rstrip()
        + "\n"
        for page in (PAGE, SPECIFICATION, UPSTREAM_BUGS)
    }
