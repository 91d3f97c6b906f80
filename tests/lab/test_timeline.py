# SPDX-License-Identifier: GPL-2.0-or-later
import json
import re
import subprocess
from xml.etree import ElementTree

import pytest

from mana_lab.paths import CHECKOUT
from mana_lab.timeline import STAGES

# Version 1, which every later release has to open
SAMPLE = """\
{"kind": "timeline", "version": 1, "clock-mhz": 500, "ticks-per-cycle": 256}
{"stage": "doorbell", "flow": 7, "start": 128000, "ticks": 12800}
{"stage": "wire-tx", "flow": 7, "start": 192000, "ticks": 32000}
{"stage": "interrupt", "flow": 7, "start": 243200, "ticks": 12800}
"""


def convert(source, text, output, *options):
    source.write_text(text)
    command = [CHECKOUT / "scripts/mana-lab", "timeline", source, output, *options]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_stages_are_the_devices():
    source = (CHECKOUT / "hw/net/mana/timing.c").read_text()
    assert sorted(re.findall(r'\[MANA_STAGE_\w+\] = "([\w-]+)"', source)) == sorted(STAGES)


@pytest.mark.parametrize("text", [SAMPLE, SAMPLE.replace("\n", "\r\n"), SAMPLE + '{"stage": "k'])
def test_a_trace_has_slices_and_a_flow(tmp_path, text):
    output = tmp_path / "trace.json"
    assert convert(tmp_path / "in", text, output).returncode == 0
    events = json.loads(output.read_text())["traceEvents"]
    slices = [(each["name"], each["ts"], each["dur"]) for each in events if each["ph"] == "X"]
    assert slices == [("doorbell", 1, 0.1), ("wire-tx", 1.5, 0.25), ("interrupt", 1.9, 0.1)]
    assert [(each["ph"], each["ts"]) for each in events if "id" in each] == [("s", 1), ("f", 1.9)]


@pytest.mark.parametrize(("options", "share"), [((), "25.0%"), (("--from-us", "1.5"), "50.0%")])
def test_a_picture_says_how_busy_a_stage_is(tmp_path, options, share):
    output = tmp_path / "picture.svg"
    assert convert(tmp_path / "<a&\x01b>", SAMPLE, output, *options).returncode == 0
    texts = [each.text for each in ElementTree.parse(output).iter() if each.text]
    assert texts[texts.index("wire-tx") + 1] == share
    assert any(text.startswith("<a&") for text in texts)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "timing=on"),
        ("[]\n", "line 1: not a JSON object"),
        (SAMPLE.split("\n", 1)[1], "first line is missing"),
        (SAMPLE.replace('"version": 1', '"version": 2'), "later release"),
        (SAMPLE.replace("wire-tx", "<b>"), "line 3: there is no stage"),
        (SAMPLE.replace("32000", "-1"), "'ticks' must be"),
    ],
)
def test_a_bad_timeline_leaves_the_output_alone(tmp_path, text, message):
    output = tmp_path / "trace.json"
    output.write_text("kept")
    result = convert(tmp_path / "in", text, output)
    assert (result.returncode, output.read_text()) == (2, "kept")
    assert message in result.stderr
