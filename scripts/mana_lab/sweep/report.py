# SPDX-License-Identifier: GPL-2.0-or-later
"""What a sweep has found, by cause, and the files that say so."""

import dataclasses
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..base import versions
from ..base.console import listed
from ..base.errors import UsageError
from ..guest import health, upstream
from ..guest.health import Finding
from ..runner import fingerprints, reports
from ..runner.watchdog import is_cut
from .cases import Case, Kind
from .results import Result

FILE, TABLE, LINES = "sweep.json", "sweep.md", "sweep.info"


@dataclass
class Cause:
    finding: Finding  # the most telling of its first case
    cases: list[Case] = field(default_factory=list)
    needs_a_hostile_host: bool = True
    logs: str = ""

    @property
    def place(self) -> str:
        return f"{self.finding.file}:{self.finding.line}" if self.finding.file else ""


def _problems(findings: Sequence[Finding]) -> list[str]:
    return [
        ("the kernel is lost: " if each.kind in health.LOSSES else "")
        + each.text.partition("\n")[0]
        for each in findings
        if each.is_known or not each.is_harmless
    ]


@dataclass
class Report:
    setup: str  # a digest of all that the results depend on
    used: Mapping[str, str]  # the versions
    command: str
    is_hostile: Callable[[Case], bool]
    repeating: Callable[[Case], str]
    planned: Sequence[Case] = ()
    results: dict[Case, Result] = field(default_factory=dict)
    build_ids: dict[str, str] = field(default_factory=dict)
    given: dict[str, str] = field(default_factory=dict)

    def causes(self) -> list[Cause]:
        """One mistake has many symptoms, so each case counts for its most telling one."""
        causes: dict[str, Cause] = {}
        hostile_last = sorted(self.results.values(), key=lambda x: self.is_hostile(x.case))
        for result in hostile_last:
            for finding in [each for each in result.failures if not is_cut(each)][:1]:
                mark = finding.bug or fingerprints.wording(finding)
                cause = causes.setdefault(mark, Cause(finding, logs=result.logs))
                cause.cases.append(result.case)
                cause.needs_a_hostile_host &= self.is_hostile(result.case)
        return list(causes.values())

    def known_bugs(self) -> dict[str, list[Case]]:
        known: dict[str, list[Case]] = {}
        for result in self.results.values():
            for name in {each.bug for each in result.findings if each.is_known}:
                known.setdefault(name, []).append(result.case)
        return dict(sorted(known.items()))

    @property
    def not_run(self) -> list[Case]:
        return [case for case in self.planned if case not in self.results]

    @property
    def unfinished(self) -> list[Case]:
        return [x for x in self.planned if x not in self.results or self.results[x].is_open]

    def totals(self) -> str:
        fired = Counter(each.case.kind for each in self.results.values() if each.fired)
        kinds = ", ".join(f"{fired[kind]} {kind}" for kind in Kind if fired[kind])
        bad = sum(bool(each.failures) for each in self.results.values())
        rest = {
            "not cleared of leaks": sum(each.is_open for each in self.results.values()),
            "not run": len(self.not_run),
        }
        left = "".join(f"; {count} {what}" for what, count in rest.items() if count)
        return f"{fired.total()} cases tried{kinds and f' ({kinds})'}, {bad} with findings{left}"

    def _row(self, result: Result) -> dict[str, Any]:
        case = result.case
        return {
            "case": {"phase": case.operation, "command": case.target, "nth": case.nth},
            "name": str(case),
            "kind": case.kind,
            "hostile": self.is_hostile(case),
            "fired": result.fired,
            "open": result.is_open,
            "problems": _problems(result.findings),
            "findings": [_brief(each) for each in result.findings],
            "logs": result.logs,
        }

    def as_json(self) -> str:
        causes = [
            {
                "message": fingerprints.sentence(each.finding),
                "file": each.finding.file,
                "line": each.finding.line,
                "repeat": self.repeating(each.cases[0]),
                "detail": each.finding.text,
                "hostile": each.needs_a_hostile_host,
                "cases": list(map(str, each.cases)),
            }
            for each in self.causes()
        ]
        record = {
            "version": 1,
            "versions": self.used,
            "setup": self.setup,
            "build_ids": self.build_ids,
            "given": self.given,
            "findings": causes,
            "known": {name: list(map(str, cases)) for name, cases in self.known_bugs().items()},
            "cases": list(map(self._row, self.results.values())),
            "not_run": list(map(str, self.not_run)),
        }
        return json.dumps(record, indent=2)

    def resume(self, text: str) -> None:
        """Take over the results of an earlier as_json(), less those that may be known by now."""
        record = json.loads(text)
        if record.get("setup") != self.setup:
            raise UsageError(
                f"{FILE} is of another kernel, driver, device or policy; leave out --resume"
            )
        for row in record["cases"]:
            findings = [Finding(**x | {"kind": health.Kind(x["kind"])}) for x in row["findings"]]
            case = Case.parse(row["name"])
            result = Result(case, row["fired"], findings, row["logs"], row.get("open", False))
            unnamed = (each for each in result.failures if not each.bug)
            if not any(upstream.behind(str(case), each.step, each.text) for each in unnamed):
                self.results[case] = result

    def _known_lines(self) -> list[tuple[str, str]]:
        return [
            (listed(list(map(str, cases)), 3), f"Known bug {name}: {upstream.bugs()[name]}")
            for name, cases in self.known_bugs().items()
        ]

    def as_markdown(self) -> str:
        lines = [
            (
                listed(list(map(str, each.cases)), 3),
                ": ".join(filter(None, [each.place, fingerprints.sentence(each.finding)])),
            )
            for each in self.causes()
        ]
        rows = [
            f"| {reports.cell(x)} | {reports.cell(y)} |" for x, y in lines + self._known_lines()
        ]
        table = "\n".join(["| Case | Finding |", "| --- | --- |", *rows])
        how = reports.how_it_was_tested(versions.in_words(self.used), self.command)
        return "\n\n".join([table, f"{self.totals()}.", *how])

    def as_text(self) -> str:
        parts = [f"{text}\n  In {cases}" for cases, text in self._known_lines()]
        for each in self.causes():
            lines = [
                fingerprints.sentence(each.finding),
                each.place,
                f"In {listed(list(map(str, each.cases)), 3)}",
                f"Repeat: {self.repeating(each.cases[0])}",
                f"Logs: {each.logs}",
            ]
            parts.append("\n  ".join(filter(None, lines)))
        return "\n\n".join([*parts, f"Versions: {versions.in_words(self.used)}\n{self.totals()}"])


def _brief(finding: Finding) -> dict[str, Any]:
    """A known bug's stack may be in thousands of cases."""
    text = finding.text if finding.is_failure else finding.text.partition("\n")[0]
    return dataclasses.asdict(finding) | {"text": text}
