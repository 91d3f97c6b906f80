# SPDX-License-Identifier: GPL-2.0-or-later
"""The lines that ran, as an lcov file and as a page."""

import html
import re
from collections.abc import Iterator, Sequence

from .line_coverage import Reach
from .output import Output
from .results import Trial

FILES = ("coverage.info", "coverage/index.html")

_HEAD = """\
<!DOCTYPE html>
<meta name="generator" content="mana-lab">
<meta charset="utf-8">
<title>Lines of the drivers that ran</title>
<style>
body { font-family: sans-serif } td, th { padding: 0 1em; text-align: left }
pre { tab-size: 8 } .ran { background: #dfd } .missed { background: #fcc }
</style>"""


def _files(reach: Reach) -> list[str]:
    return sorted({line.file for line in reach.ran})


def _of_file(reach: Reach, file: str) -> Reach:
    return Reach({line: ran for line, ran in reach.ran.items() if line.file == file}, reach.sources)


def _record(number: int, file: str, reach: Reach) -> Iterator[str]:
    functions, counts = reach.functions(), reach.counts()
    yield from (f"TN:mana_lab_{number}", f"SF:{file}")
    yield from (f"FN:{first.number},{first.function}" for first in functions)
    yield from (f"FNDA:{ran:d},{first.function}" for first, ran in functions.items())
    yield from (f"FNF:{counts.functions}", f"FNH:{counts.functions_run}")
    yield from (f"DA:{line},{ran:d}" for (_, line), ran in reach.lines().items())
    yield from (f"LF:{counts.lines}", f"LH:{counts.lines_run}", "end_of_record")


def lcov(reaches: Sequence[Reach]) -> str:
    """A count is 1 or 0, since only a block's first run is seen."""
    return "\n".join(
        line
        for number, reach in enumerate(reaches, 1)
        for file in _files(reach)
        for line in _record(number, file, _of_file(reach, file))
    )


def run_in(text: str) -> set[tuple[str, int]]:
    """Each file and line that has run, by what lcov() wrote"""
    records = re.findall(r"^SF:(.*)\n((?:.*\n)*?)end_of_record", text, re.MULTILINE)
    return {(file, int(x)) for file, rest in records for x in re.findall(r"\bDA:(\d+),1", rest)}


def _listing(file: str, reach: Reach) -> Iterator[str]:
    lines = reach.lines()
    texts = dict(enumerate(reach.sources.get(file, "").split("\n"), 1))
    for number in sorted({*texts, *(number for _, number in lines)}):
        mark, kind = {True: ("+", "ran"), False: ("-", "missed"), None: (" ", "")}[
            lines.get((file, number))
        ]
        yield f'<span class="{kind}">{number:6}{mark} {html.escape(texts.get(number, ""))}</span>'


def _part(number: int, title: str, reach: Reach) -> Iterator[str]:
    files = {file: _of_file(reach, file) for file in _files(reach)}
    yield f"<h1>{html.escape(title)}</h1><p>{reach.counts()} ran.</p>"
    yield "<table><tr><th>File<th>Ran<th>Functions that did not"
    for index, (file, own) in enumerate(files.items()):
        missed = " ".join(first.function for first, ran in own.functions().items() if not ran)
        link = f'<a href="#file-{number}-{index}">{html.escape(file)}</a>'
        yield f"<tr><td>{link}<td>{own.counts()}<td>{html.escape(missed)}"
    yield "</table>"
    for index, (file, own) in enumerate(files.items()):
        yield f'<h2 id="file-{number}-{index}">{html.escape(file)}</h2><pre>'
        yield from _listing(file, own)
        yield "</pre>"


def page(reaches: Sequence[tuple[str, Reach]]) -> str:
    parts = (line for number, each in enumerate(reaches) for line in _part(number, *each))
    return "\n".join([_HEAD, *parts])


def write(trials: Sequence[Trial], output: Output) -> None:
    reaches = [(trial.title, trial.reach) for trial in trials if trial.reach]
    texts = (lcov([reach for _, reach in reaches]), page(reaches))
    for name, text in zip(FILES, texts, strict=True):
        output.write(name, text)
