# SPDX-License-Identifier: GPL-2.0-or-later
"""Turn the device's timeline into a trace or a picture, in memory that does not grow with it."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from xml.sax.saxutils import escape

from .errors import UsageError

VERSION = 1
MAX_LINE = 4096

# In the order that work passes through them.
STAGES = (
    *("doorbell", "command", "wire-rx", "receive", "fetch", "key", "walk", "read-tags"),
    *("pcie-read", "segment", "wire-tx", "pcie-write", "completion", "interrupt"),
)
_FLOW_STARTS = ("doorbell", "wire-rx")

_COLUMNS, _LEFT, _TOP, _ROW = 900, 100, 30, 22


@dataclass(frozen=True)
class Use:
    stage: str
    flow: int
    start: float  # in nanoseconds of guest time
    end: float


@dataclass(frozen=True)
class Timeline:
    path: Path
    start: float = 0
    end: float = math.inf

    def __iter__(self) -> Iterator[Use]:
        tick_ns = None
        for place, line in self._lines():
            if line.get("kind") == "timeline":
                tick_ns = _tick_ns(line, place)
            elif "stage" in line:
                if tick_ns is None:
                    raise UsageError(f"{place}: the timeline's first line is missing")
                use = _use(line, tick_ns, place)
                if use.end >= self.start and use.start <= self.end:
                    yield use

    def _lines(self) -> Iterator[tuple[str, dict[str, Any]]]:
        try:
            with self.path.open("rb") as file:
                for number, text in enumerate(iter(lambda: file.readline(MAX_LINE), b""), 1):
                    place = f"{self.path}, line {number}"
                    # A running device may be in the middle of its last line.
                    is_unfinished = not text.endswith(b"\n") and len(text) < MAX_LINE
                    if line := _decode(text, place, may_be_cut=is_unfinished):
                        yield place, line
        except OSError as error:
            raise UsageError(f"cannot read {self.path}: {error.strerror}") from None


def _decode(text: bytes, place: str, *, may_be_cut: bool) -> dict[str, Any]:
    try:
        line = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError):
        line = {} if may_be_cut else None
    if not isinstance(line, dict):
        raise UsageError(f"{place}: not a JSON object; give the file of the timeline chardev")
    return line


def _number(line: dict[str, Any], key: str, place: str, least: int = 0) -> int:
    value = line.get(key)
    if not isinstance(value, int) or not least <= value < 2**64:
        raise UsageError(f"{place}: {key!r} must be a whole number of at least {least}")
    return value


def _tick_ns(header: dict[str, Any], place: str) -> float:
    if _number(header, "version", place) > VERSION:
        raise UsageError(f"{place}: this timeline is from a later release; use its mana-lab")
    ticks = _number(header, "clock-mhz", place, 1) * _number(header, "ticks-per-cycle", place, 1)
    return 1000 / ticks


def _use(line: dict[str, Any], tick_ns: float, place: str) -> Use:
    if line["stage"] not in STAGES:
        raise UsageError(f"{place}: there is no stage {line['stage']!r}")
    flow, start, ticks = (_number(line, key, place) for key in ("flow", "start", "ticks"))
    return Use(line["stage"], flow, start * tick_ns, (start + ticks) * tick_ns)


def extent(timeline: Timeline) -> tuple[float, float]:
    """Also checks every line, so that a bad one is found before anything is written."""
    start, end = math.inf, -math.inf
    for use in timeline:
        start, end = min(start, use.start), max(end, use.end)
    if start > end:
        raise UsageError(
            f"{timeline.path} has no stage in that time; does the device have timing=on?"
        )
    return max(start, timeline.start), min(end, timeline.end)


def _trace_events(timeline: Timeline) -> Iterator[dict[str, object]]:
    for track, stage in enumerate(STAGES, 1):
        yield {"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": stage}}
    for use in timeline:
        where = {"pid": 1, "tid": STAGES.index(use.stage) + 1, "ts": use.start / 1000}
        length = (use.end - use.start) / 1000
        yield {"ph": "X", "name": use.stage, "dur": length, "args": {"flow": use.flow}, **where}
        if use.flow and use.stage in (*_FLOW_STARTS, "fetch", "completion", "interrupt"):
            phase = "s" if use.stage in _FLOW_STARTS else "f" if use.stage == "interrupt" else "t"
            yield {"ph": phase, "name": "flow", "cat": "mana", "id": use.flow, "bp": "e", **where}


def write_trace(timeline: Timeline, output: IO[str]) -> None:
    """The Trace Event format, which Perfetto opens."""
    output.write('{"displayTimeUnit": "ns", "traceEvents": [\n')
    output.writelines(
        f"{',' if index else ''}{json.dumps(event)}\n"
        for index, event in enumerate(_trace_events(timeline))
    )
    output.write("]}\n")


def _occupancy(timeline: Timeline, start: float, width: float) -> dict[str, list[float]]:
    rows = {stage: [0.0] * _COLUMNS for stage in STAGES}
    for use in timeline:
        first, last = ((time - start) / width for time in (use.start, use.end))
        for column in range(max(int(first), 0), min(int(last) + 1, _COLUMNS)):
            rows[use.stage][column] += min(last, column + 1) - max(first, column)
    return rows


def write_picture(timeline: Timeline, span: tuple[float, float], output: IO[str]) -> None:
    """An SVG with a row for each stage, darker where the stage is busier."""
    start, length = span[0], max(span[1] - span[0], 1)
    bottom = _TOP + _ROW * len(STAGES)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_LEFT + _COLUMNS + 60}" '
        f'height="{bottom + 30}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{_LEFT}" y="18">{escape(ascii(timeline.path.name)[1:-1])}: how busy each '
        f"stage is, from {start / 1000:.3f} &#181;s of guest time</text>",
    ]
    for row, (stage, busy) in enumerate(_occupancy(timeline, start, length / _COLUMNS).items()):
        y = _TOP + row * _ROW
        parts += [
            f'<text x="{_LEFT - 8}" y="{y + 14}" text-anchor="end">{stage}</text>',
            f'<rect x="{_LEFT}" y="{y}" width="{_COLUMNS}" height="{_ROW - 3}" fill="#f2f2f2"/>',
            f'<text x="{_LEFT + _COLUMNS + 8}" y="{y + 14}">{sum(busy) / _COLUMNS:.1%}</text>',
            *(
                f'<rect x="{_LEFT + column}" y="{y}" width="1" height="{_ROW - 3}" '
                f'fill="#0b5394" opacity="{0.3 + 0.7 * min(share, 1):.2f}"/>'
                for column, share in enumerate(busy)
                if share
            ),
        ]
    parts += [
        f'<text x="{_LEFT + _COLUMNS * step // 6}" y="{bottom + 14}" text-anchor="middle">'
        f"+{length * step / 6000:.4g} &#181;s</text>"
        for step in range(7)
    ]
    output.write("\n".join([*parts, "</svg>\n"]))
