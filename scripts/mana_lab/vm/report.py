# SPDX-License-Identifier: GPL-2.0-or-later
"""The device's report of a driver's violations."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Violation:
    rule: str
    severity: str
    message: str
    fields: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"


def read_violations(report: Path) -> list[Violation]:
    # What follows the last newline is a line that QEMU is still writing.
    return parse_violations(report.read_bytes().split(b"\n")[:-1])


def parse_violations(lines: Iterable[bytes]) -> list[Violation]:
    records = map(json.loads, lines)
    return [
        Violation(record.pop("rule"), record.pop("severity"), record.pop("message"), record)
        for record in records
        if "rule" in record
    ]
