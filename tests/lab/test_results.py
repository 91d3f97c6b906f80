# SPDX-License-Identifier: GPL-2.0-or-later
"""Choosing tests, and reporting on them."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mana_lab.base.errors import UsageError
from mana_lab.base.paths import CHECKOUT
from mana_lab.cli import run
from mana_lab.guest.health import Finding, Kind, Verdict
from mana_lab.images.choice import Choice
from mana_lab.images.script import Script
from mana_lab.runner import reports
from mana_lab.runner.results import Coverage, Fault, Outcome, Trial, exit_status
from mana_lab.suite import catalogue
from mana_lab.suite.definition import Tier

HOSTILE = "a|b <i>&\x1b[2J\0 `c`\nok 9 forged"
RULE = Finding(Kind.RULE, HOSTILE, "dma-fault")


def trial(*verdicts, page_kib=64, baseline=False):
    outcomes = [
        Outcome(
            f"t{number}", Verdict(verdict), HOSTILE, [RULE.rule] * fails, findings=[RULE] * fails
        )
        for number, verdict in enumerate(verdicts)
        for fails in [verdict == "fail"]
    ]
    return Trial("my # SKIP\nkernel", baseline, outcomes, "6.12", "aarch64", page_kib)


MIXED = [trial("pass", "fail", "skip", "error"), trial("pass")]


def test_junit():
    first, second = ElementTree.fromstring(reports.junit(MIXED))
    tags = [[child.tag for child in case] for case in first.iter("testcase")]
    assert tags == [[], ["failure"], ["skipped"], ["error"]]
    assert (first.get("failures"), second.get("failures")) == ("1", "0")
    assert "<i>&" in first.find("*/failure").text


def test_ktap():
    lines = [line.split() for line in reports.ktap(MIXED).splitlines()]
    results = [" ".join(line[:3]) for line in lines if line[0] in ("ok", "not")]
    assert results == [
        "ok 1 t0",
        "not ok 2",
        "ok 3 t2",
        "not ok 4",
        "not ok 1",
        "ok 1 t0",
        "ok 2 my",
    ]
    assert reports.ktap(MIXED).count("# SKIP") == 1


def test_json_and_the_terminal():
    assert json.loads(reports.as_json(MIXED, ""))["machines"][0]["outcomes"][1]["detail"] == HOSTILE
    text = reports.terminal(MIXED)
    assert "\x1b" not in text
    assert "mana-lab explain dma-fault" in text
    assert text.endswith("2 passed, 1 failed, 1 skipped, 1 could not be tested")


def test_markdown():
    rows = reports.markdown(["a|b", "new"], MIXED).splitlines()
    assert {row.replace("\\|", "").count("|") for row in rows} == {4}
    assert rows[5].startswith(r"| t1 | **FAIL**: a\|b \<i\>")
    assert rows[-2] == "| Rules reported | `dma-fault` | none |"


def test_small_pages_are_pointed_out_only_beside_the_same_passes():
    small, large, failed = trial("pass"), trial("pass"), trial("fail")
    for each, size in ((small, 4096), (large, 1 << 21), (failed, 4096)):
        rows = [{"page-size": size, "created": 3}, {"page-size": 1 << 30, "created": 0}]
        each.coverage = Coverage.of({"commands": {}, "regions-by-page-type": rows})
    assert reports.markdown("ab", [small, large]).endswith("| 4K: 3 | 2M: 3 |")
    (notice,) = reports.small_page_notices("abc", [small, large, failed])
    assert notice.startswith("**a** uses no page size above 4K, where the same tests reach 2M")


@pytest.mark.parametrize(
    ("verdicts", "status"),
    [("pass skip", 0), ("error fail", 1), ("pass error", 125), ("skip", 125)],
)
def test_exit_status(verdicts, status):
    assert exit_status([trial(*verdicts.split())]) == status


@pytest.mark.parametrize(
    ("old", "new", "status"), [("fail", "pass", 0), ("pass", "fail", 1), ("error", "pass", 125)]
)
def test_compare_judges_the_new_side(old, new, status):
    assert exit_status([trial(old, baseline=True), trial(new)]) == status


def test_no_file_shows_a_failure_where_the_status_shows_none():
    sides = [trial("fail", baseline=True), trial("pass")]
    assert not ElementTree.fromstring(reports.junit(sides)).findall(".//failure")
    assert "not ok" not in reports.ktap(sides)
    assert "ok 1 t0 # XFAIL" in reports.ktap(sides)


def test_every_file_names_a_fault_that_took_no_effect():
    tried = trial("pass", "pass")
    tried.faults = [Fault("fail", fired=True), Fault("throttle", skipped="nobody listens")]
    tried.conclude({})
    assert tried.status() == 0
    texts = [render([tried]) for render in (reports.terminal, reports.junit, reports.ktap)]
    texts += [reports.as_json([tried], ""), *reports.markdown_notes(["side"], [tried])]
    assert ["(throttle) never fired" in text and "nobody" in text for text in texts] == [True] * 5
    tried.faults[0].fired = False
    tried.conclude({})
    assert tried.status() == 125


@pytest.mark.parametrize(("tests", "status"), [(["t2"], 125), (["t1", "t2"], 0), ([], 125)])
def test_a_run_that_skipped_all_users_of_an_option_could_not_test(tests, status):
    tried = trial("pass", "pass", "skip")
    tried.conclude({"--dpdk": tests})
    assert tried.status() == status


def test_a_long_reason_is_cut_to_what_any_reader_takes():
    outcome = Outcome.of("script", [Finding(Kind.CHECK, "start " + "x" * 10_000_000 + " end")])
    assert len(reports.junit([Trial("k", outcomes=[outcome])])) < 50_000
    assert (outcome.reason[:5], outcome.reason[-3:]) == ("start", "end")


def test_only_a_4k_run_gets_the_notice():
    remedy = run.command_for_large_pages(Choice("7.3"))
    small = trial("pass", page_kib=4)
    assert reports.page_size_notice([small], remedy).endswith("--kernel 7.3 --page-size 16K")
    assert not reports.page_size_notice([small, trial("pass")], remedy)


def test_coverage_adds_up_boots():
    coverage = Coverage()
    for version in (1, 3):
        commands = {"USED": {"versions": [version]}, "IDLE": {"versions": []}}
        sizes = [{"page-size": 4096, "created": 2}, {"page-size": 1 << 31, "created": 0}]
        coverage.merge(Coverage.of({"commands": commands, "regions-by-page-type": sizes}))
    assert str(coverage) == (
        "1 of 2 commands, past version 1: USED v1/3; page types 4K. Not used: IDLE; page types 2G."
    )


def test_picking_tests():
    def names(*arguments, **options):
        return [test.name for test in catalogue.pick(*arguments, **options)]

    assert names(["RC, mtu"]) == ["probe", "mtu", "rc"]
    assert names(["r[ce]*"]) == ["probe", "regions", "rc", "reload"]
    assert names(["xdp.t?"]) == ["probe", "xdp.tx", "leaks.ethernet"]
    assert names([], None, Script(Path(), b":")) == ["probe", "script"]
    released = "probe traffic mtu rings verbs regions blocks doorbells rc reload no-large-pages"
    assert names([], Tier.SMOKE) == released.split()
    assert set(names([], Tier.SMOKE)) < set(names([])) < set(names([], Tier.FULL))
    assert set(catalogue.NAMES) - set(names([], Tier.FULL)) == {"script"}
    assert names(["*"]) == names([], Tier.FULL)
    assert "dpdk.send" in set(names([], with_dpdk=True)) - set(names([]))
    with pytest.raises(UsageError, match="did you mean 'traffic'"):
        names(["trafic"])


def test_shards_cover_the_matrix_once():
    assert [run.shard("abcde", index, 2) for index in (1, 2)] == ["ace", "bd"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --kernel 6.13", "stock versions are stable,"),
        ("run --arch x86_64 --page-size 64k", "only 4K"),
        ("run --shard 0/2", "from 1 to N"),
        ("run --shard 1/2", "cannot fill 2 shards"),
        ("run --driver .", "has no driver"),
        ("run --property queues", "NAME=VALUE"),
        ("run --config KASAN", "needs a source tree"),
        ("run --property on-violation=pause", "with shell"),
        ("inspect socket --key 0xffff9e3f0010 --address 0x103", "wrong way round"),
        ("compare 6.12", "OLD NEW"),
        ("shell --kernel 6.12 --kernel 7.3", "takes one kernel"),
        ("sweep --test faults.send", "cannot be swept"),
        ("sweep --kind slow", "choose from command"),
        ("sweep unload", "with a phase from"),
        ("sweep probe:LIST_DEVICES:x", "PHASE[:TARGET[:NTH[:HOW]]]"),
        ("run --share . --share ..", "not both . and .."),
        ("run --property queues=1 --property queues=2", "both 1 and 2"),
        ("run --allow-log (", "no regular expression"),
        ("run --allow-log x|", "would allow every line"),
        ("run --kernel 6.12 --kernel nosuch", "'nosuch' is no file"),
        ("run --kernel 6.12 --kernel /dev/null", "/dev/null is not a build directory"),
        ("run --replay=. --kernel=7.3", "give --replay alone"),
        ("run --modules .", "holds no module"),
        ("run --page-size 16K --script /bin/true", "not built for aarch64"),
        ("run --test tcp.*", "no test is named 'tcp.*'"),
        ("run --test pyverbs --tier smoke", "pyverbs is not in the tier smoke"),
        ("run --test xdp.*,rc --tier smoke", "is not in the tier smoke"),
        ("run --tier quick", "smoke, standard or full"),
        ("run --dpdk .", "DPDK"),
        ("run --ports 8", "from 1 to 7"),
        ("run --package=--yes", "name of a Debian package"),
        ("run --cpus 2 --deterministic", "leave out --cpus"),
        ("shell --qmp /dev/null", "would replace /dev/null"),
        ("explain region-page-typo", "did you mean 'region-page-type'"),
        ("inspect socket --key 1", "go together"),
    ],
)
def test_wrong_usage(command, message, tmp_path):
    output = ["--output", "out"] * command.startswith(("run", "compare"))
    words = [CHECKOUT / "scripts/mana-lab", *command.split(), *output]
    result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert message in result.stderr
