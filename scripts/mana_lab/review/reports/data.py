# SPDX-License-Identifier: GPL-2.0-or-later
"""For programs: JSON, SARIF, JUnit and KTAP."""

import dataclasses
import json
import urllib.parse
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from ...base.console import printable
from ...guest.health import Verdict
from ...runner import reports
from ...runner.reports import one_line
from ..verdicts import Judgement, Review
from . import outline


def as_json(review: Review) -> str:
    patches = [dataclasses.asdict(each) for each in review.patches]
    for each in patches:
        del each["diff"], each["is_the_patchs_error"]
    whole = json.loads(reports.as_json(review.trials, review.command))
    return json.dumps(whole | {"patches": patches, "notes": review.notes}, indent=2)


def _result(rule: str, level: str, text: str, file: str, line: int) -> dict[str, Any]:
    place = {
        "artifactLocation": {"uri": urllib.parse.quote(printable(file) or ".")},
        "region": {"startLine": max(line, 1)},
    }
    # In SARIF's messages, brackets make a link and braces stand for an argument.
    escaped = printable(text).translate(
        {ord(x): y for x, y in zip("\\[]{}", ("\\\\", "\\[", "\\]", "{{", "}}"), strict=True)}
    )
    locations = [{"physicalLocation": place}]
    return {"ruleId": rule, "level": level, "message": {"text": escaped}, "locations": locations}


def _results(patch: Judgement) -> Iterator[dict[str, Any]]:
    if patch.error:
        yield _result("error", "error", f"{patch.commit}: {patch.error}", "", 1)
    for level, remarks in (("error", patch.findings), ("note", patch.unconfirmed)):
        for each in remarks:
            text = f"{patch.commit}: {each.message}\nTo repeat it: {each.repeat}"
            yield _result(each.rule or each.kind, level, text, each.file, each.line)
    for line in patch.lines_not_run:
        text = f"{patch.commit}: no test ran this line"
        yield _result("not-run", "note", text, line.file, line.line)


def sarif(review: Review) -> str:
    results = [result for patch in review.patches for result in _results(patch)]
    rules = [{"id": name} for name in sorted({each["ruleId"] for each in results})]
    run = {"tool": {"driver": {"name": "mana-lab", "rules": rules}}, "results": results}
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=2)


def _described(patch: Judgement) -> str:
    lines = [f"{patch.headline}: {patch.coverage}"]
    for section in outline.sections(patch):
        parts = (x for item in section.items for x in (f"- {item.text}", item.detail, item.command))
        lines += [f"{section.title}:", *filter(None, parts)]
    return printable("\n".join(lines))


def junit(review: Review) -> str:
    counts = {"failures": review.count(Verdict.FAIL), "errors": review.count(Verdict.ERROR)}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="review", tests=str(len(review.patches)))
    suite.attrib |= {name: str(count) for name, count in counts.items()}
    for patch in review.patches:
        names = {"classname": "review", "name": one_line(patch.title), "time": str(patch.seconds)}
        case = ElementTree.SubElement(suite, "testcase", names)
        tag = {Verdict.FAIL: "failure", Verdict.ERROR: "error"}.get(patch.verdict, "system-out")
        (text := ElementTree.SubElement(case, tag)).text = _described(patch)
        if reason := patch.error or "".join(each.message for each in patch.findings[:1]):
            text.set("message", one_line(reason.partition("\n")[0]))
    notes = "\n".join([outline.machines(review), *review.notes])
    ElementTree.SubElement(suite, "system-out").text = printable(notes)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode")


def ktap(review: Review) -> str:
    lines = ["KTAP version 1", f"1..{len(review.patches)}"]
    lines += [f"# {one_line(note)}" for note in (outline.machines(review), *review.notes)]
    for number, patch in enumerate(review.patches, 1):
        lines += [f"# {line}" for line in _described(patch).splitlines()]
        title = one_line(patch.title).replace("#", "_")  # which would start a directive
        directive = " # ERROR" if patch.error else ""
        lines.append(
            f"{'ok' if patch.verdict == Verdict.PASS else 'not ok'} {number} {title}{directive}"
        )
    return "\n".join(lines)
