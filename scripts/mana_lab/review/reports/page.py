# SPDX-License-Identifier: GPL-2.0-or-later
"""One page that needs no other file, with each patch's diff coloured by what ran."""

import html
import re
from collections.abc import Iterator

from ...base.console import listed, printable
from ..verdicts import Judgement, Review
from . import outline

_HEAD = """\
<!DOCTYPE html>
<meta name="generator" content="mana-lab">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Review of a series</title>
<style>
body { font: 15px/1.4 sans-serif; max-width: 75em; margin: 1em auto; padding: 0 1em }
table { border-collapse: collapse }
td, th { padding: .2em .8em; text-align: left; border: 1px solid #ccc }
h2 { border-top: 1px solid #ccc; margin-top: 1.5em; padding-top: .8em } h3 { margin-bottom: .2em }
ul { margin-top: 0 } li { overflow-wrap: anywhere }
pre { tab-size: 8; overflow-x: auto; background: #f6f6f6; padding: .5em; font-size: 13px }
pre span { display: block } em { font: italic 12px sans-serif; color: #555; margin-left: 2em }
.pass { color: #06651b } .fail, .error { color: #b00020 } .unsure { color: #8a5a00 }
.ran { background: #d4f5d4 } .missed { background: #ffd2d2 } .removed, .place { color: #666 }
.finding { background: #b00020; color: white; font-family: sans-serif; white-space: normal }
</style>"""
_MOST_DIFF_LINES = 5000


def _text(text: str) -> str:
    return html.escape(printable(text))


def _verdict(patch: Judgement) -> str:
    style = "unsure" if "," in patch.headline else patch.verdict
    return f'<b class="{style}">{patch.headline}</b>'


def _numbered(diff: str) -> Iterator[tuple[str, int, str]]:
    """Each line, with the file and the number that it has after the patch, or that the next has."""
    file, number = "", 0
    for line in diff.split("\n")[:_MOST_DIFF_LINES]:
        if line.startswith("diff --git "):
            file, number = "", 0
        elif not number and line.startswith("+++ b/"):
            file = line.removeprefix("+++ b/").rstrip("\t")
        elif found := re.match(r"@@ \S+ \+(\d+)", line):
            yield "", 0, line
            number = max(int(found[1]), 1)
            continue
        yield file, number, line
        number += bool(number) and line.startswith(("+", " "))


def _diff(patch: Judgement) -> Iterator[str]:
    lines = {(each.file, each.line): each for each in (*patch.lines_run, *patch.lines_not_run)}
    findings = list(patch.findings)
    for file, number, text in _numbered(patch.diff):
        style, remark = "" if number else "place", ""
        if text.startswith("-") and number:
            style = "removed"
        elif own := lines.pop((file, number), None):
            style = "ran" if own.tests else "missed"
            remark = f"ran under {listed(own.tests, 2)}" if own.tests else "did not run"
        beside = f"<em>{_text(remark)}</em>" if remark else ""
        yield f'<span class="{style}">{_text(text)} {beside}</span>'
        for each in [
            x for x in findings if (x.file, x.line) == (file, number) and style != "removed"
        ]:
            findings.remove(each)
            yield f'<span class="finding">{_text(each.message)}</span>'


def _patch(number: int, patch: Judgement) -> Iterator[str]:
    yield f'<h2 id="patch-{number}">{_text(patch.title)}</h2><p>{_verdict(patch)}: {patch.coverage}'
    for section in outline.sections(patch):
        yield f"<h3>{section.title}</h3><ul>"
        for item in section.items:
            blocks = (f"<pre>{_text(each)}</pre>" for each in (item.detail, item.command) if each)
            yield f"<li>{_text(item.text)}{''.join(blocks)}"
        yield "</ul>"
    if patch.diff:
        yield f"<pre>{''.join(_diff(patch))}</pre>"


def page(review: Review) -> str:
    lines = [_HEAD, f"<h1>{outline.totals(review)}</h1>"]
    lines.append("<table><tr><th>Commit<th>Subject<th>Verdict<th>Coverage")
    for number, each in enumerate(review.patches, 1):
        link = f'<a href="#patch-{number}">{_text(each.commit)}</a>'
        lines.append(
            f"<tr><td>{link}<td>{_text(each.subject)}<td>{_verdict(each)}<td>{each.coverage}"
        )
    lines.append("</table>")
    lines += [f"<p>{_text(note)}" for note in (*review.notes, outline.machines(review))]
    lines += [line for each in enumerate(review.patches, 1) for line in _patch(*each)]
    return "\n".join(lines)
