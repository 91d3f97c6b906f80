# SPDX-License-Identifier: GPL-2.0-or-later
from xml.etree import ElementTree

from mana_lab.dev.bench import lab, results

RATE = results.Measure("<rate>", "Mb/s", {"mana": [9, 30, 31], "peer": [10, 20, 90]})
TIME = results.Measure("time", "us", {"mana": [1], "peer": [4]}, lower_is_better=True)


def test_each_round_starts_with_another_contender():
    order = []
    contenders = {name: lambda name=name: order.append(name) or len(order) for name in "abc"}
    measure = results.in_turns("load", "unit", contenders, results.Plan(rounds=3, seconds=1))
    assert "".join(order) == "abcbcacab"
    assert measure.samples["a"] == [1, 6, 8]


def test_ratios_are_of_medians_and_say_which_is_better():
    rows = [line.split() for line in results.table([RATE, TIME]).splitlines()]
    assert rows[3] == ["peer", "20", "10", "-", "90", "1.50x"]
    assert rows[5] == ["peer", "4", "4.00x"]


def test_bars_are_as_long_as_their_medians():
    chart = ElementTree.fromstring(results.chart([RATE]))
    ours, theirs = (float(bar.get("width")) for bar in chart.findall("{*}rect")[1:])
    assert round(ours / theirs, 2) == 1.5
    assert chart.find("{*}text").text.startswith("<rate> (Mb/s; higher")


def test_a_step_lasts_until_it_says_so_or_else_until_the_next():
    lines = [(1, "==> Building"), (2, "==> Fetching (a)"), (5, "==> Fetching (b)")]
    lines += [(7, "==> Booting"), (40, "    Building: done in 0:39")]
    spent = {"in all": 50, "Starting": 1, "Building": 39, "Fetching": 5, "Booting": 30}
    assert lab.seconds_by_step(lines, 50) == spent
