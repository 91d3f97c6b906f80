# SPDX-License-Identifier: GPL-2.0-or-later
"""For a terminal, for a mailing list, and for a pull request."""

import textwrap
from collections.abc import Iterator

from ...base.console import abridged, printable, table
from ...runner.reports import cell, one_line
from ..verdicts import Judgement, Review
from . import outline

MAIL_COLUMNS = 72

_SUBJECT_WIDTH = 60


def _wrapped(text: str, width: int, first: str = "", rest: str = "") -> list[str]:
    options = {"initial_indent": first, "subsequent_indent": rest or first}
    return textwrap.wrap(one_line(text), width, break_on_hyphens=False, **options)  # type: ignore[arg-type]


def _command(command: str, width: int) -> list[str]:
    """A shell joins the lines again."""
    *lines, last = _wrapped(command, width - 2, "      ", "        ")
    return [*(f"{line} \\" for line in lines), last]


def _patch(patch: Judgement, width: int) -> Iterator[str]:
    yield from _wrapped(patch.title, width, "", "  ")
    yield f"  {patch.headline}: {patch.coverage}"
    for section in outline.sections(patch):
        yield f"  {section.title}:"
        for item in section.items:
            yield from _wrapped(item.text, width, "  - ", "    ")
            for line in printable(item.detail).splitlines():
                yield from _wrapped(line, width, "      ", "        ")
            yield from _command(item.command, width) if item.command else ()
    yield ""


def _plain(review: Review, width: int) -> list[str]:
    lines = [line for patch in review.patches for line in _patch(patch, width)]
    for paragraph in (*review.notes, outline.machines(review)):
        lines += [*_wrapped(paragraph, width), ""]
    return lines


def terminal(review: Review) -> str:
    rows = [
        [each.commit, abridged(each.subject, _SUBJECT_WIDTH), each.headline, each.coverage]
        for each in review.patches
    ]
    summary = table([["Commit", "Subject", "Verdict", "Coverage"], *rows])
    return "\n".join([*_plain(review, 10_000), summary, "", outline.totals(review)])


def mail(review: Review) -> str:
    return "\n".join([*_plain(review, MAIL_COLUMNS), outline.totals(review)])


def _block(text: str) -> list[str]:
    """Indented, it has no end that its own text could bring about."""
    return ["", *(f"      {line}" for line in printable(text).splitlines()), ""] if text else []


def _first(patch: Judgement, which: str) -> str:
    messages = [each.message for each in getattr(patch, which)]
    return "<br>".join(cell(abridged(each, 130)) for each in messages[:3]) or "none"


def markdown(review: Review) -> str:
    rows = [["Commit", "Subject", "Verdict", "Coverage", "New", "Gone"], ["---"] * 6]
    for each in review.patches:
        verdict = each.headline if each.headline == "pass" else f"**{each.headline}**"
        findings = (_first(each, "findings"), _first(each, "gone"))
        rows.append([each.commit, cell(each.subject), verdict, each.coverage, *findings])
    lines = [*(f"| {' | '.join(row)} |" for row in rows), ""]
    lines += [line for note in review.notes for line in (cell(note), "")]
    for patch in review.patches:
        lines += [f"### {cell(patch.title)}", ""]
        for section in outline.sections(patch):
            lines += [f"**{section.title}**", ""]
            for item in section.items:
                lines += [f"- {cell(item.text)}", *_block(item.detail), *_block(item.command)]
            lines.append("")
    return "\n".join([*lines, cell(outline.machines(review)), "", outline.totals(review)])
