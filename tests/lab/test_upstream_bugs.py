# SPDX-License-Identifier: GPL-2.0-or-later
"""A bug of released drivers is excused where it is upstream's, and nowhere else."""

import fnmatch
import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mana_lab.base.errors import DriverError, UsageError
from mana_lab.bugs import found as our_finds
from mana_lab.guest import features, health, upstream
from mana_lab.guest.health import Policy, Scene, Verdict
from mana_lab.guest.upstream import Span
from mana_lab.runner import reports
from mana_lab.runner.results import Outcome, Trial
from mana_lab.suite import catalogue
from mana_lab.sweep import operations
from mana_lab.vm.evidence import Evidence, Violation
from mana_lab.vm.machine import Machine

FILE = """\
cause = "It forgets."
fix = "123456789abc"
linux = ["6.1-6.12.9", "7.3-"]

[[sign]]
test = "xdp.*"
step = "with a program"
text = '^2 frames were lost$'
"""
SCENE = Scene("xdp.tx", "with a program")
VERSIONS = st.lists(st.integers(0, 20), min_size=2, max_size=3).map(tuple)


@pytest.fixture
def bug(tmp_path, monkeypatch):
    (tmp_path / "forgetful.toml").write_text(FILE)
    found = upstream.read(tmp_path / "forgetful.toml")
    monkeypatch.setattr(upstream, "bugs", lambda: {found.name: found})
    return found


def findings(text="2 frames were lost", scene=SCENE, **policy):
    policy = Policy(**{"linux": (6, 12, 8), **policy})
    return health.examine(Evidence(), [DriverError(text)], policy, scene)


def dotted(version):
    return ".".join(map(str, version))


@given(VERSIONS, VERSIONS, st.integers(0, 200))
def test_each_end_of_a_span_stands_for_its_point_releases(one, other, point):
    first, last = sorted([one, other])
    assert (*last, point) in Span.parse(f"{dotted(first)}-{dotted(last)}")
    assert (*first, point) in Span.parse(dotted(first))
    assert (*last, point) in Span.parse(f"{dotted(first)}-")
    assert (*last[:-1], last[-1] + 1) not in Span.parse(f"{dotted(first)}-{dotted(last)}")
    assert (first[0] - 1, 99) not in Span.parse(f"{dotted(first)}-")


def test_a_bad_span_is_refused(tmp_path):
    (tmp_path / "a.toml").write_text(FILE.replace('"7.3-"', '"7.x"'))
    with pytest.raises(UsageError, match="linux needs versions"):
        upstream.read(tmp_path / "a.toml")


@pytest.mark.usefixtures("bug")
@pytest.mark.parametrize(
    ("change", "verdict", "name"),
    [
        ({}, Verdict.PASS, "forgetful"),
        ({"linux": (7, 4, 0)}, Verdict.PASS, "forgetful"),
        ({"linux": (6, 12, 10)}, Verdict.FAIL, "forgetful"),
        ({"is_strict": True}, Verdict.FAIL, "forgetful"),
        ({"text": "12 frames were lost"}, Verdict.FAIL, ""),
        ({"scene": Scene("xdp.tx", "with a program, again")}, Verdict.FAIL, ""),
        ({"scene": Scene("frames.send", "with a program")}, Verdict.FAIL, ""),
    ],
)
def test_only_the_fingerprint_on_such_a_version_is_excused(change, verdict, name):
    (finding,) = findings(**change)
    assert (health.verdict([finding]), finding.bug) == (verdict, name)


@pytest.mark.parametrize(
    ("rule", "is_strict", "verdict"),
    [
        ("doorbell-stale", False, Verdict.PASS),
        ("doorbell-stale", True, Verdict.FAIL),
        ("lso-header-layout", False, Verdict.FAIL),
    ],
)
def test_a_warning_fails_if_it_is_fatal_on_hardware_or_the_run_is_strict(rule, is_strict, verdict):
    evidence = Evidence(violations=[Violation(rule, "warning", "words", {})])
    assert health.verdict(health.examine(evidence, (), Policy(is_strict=is_strict))) == verdict


def trial(bug, found):
    tried = Trial("linux", outcomes=[Outcome.of(SCENE.test, found)])
    tried.upstream_bugs = {bug.name: str(bug)} if found else {}
    return tried


def test_every_file_gives_the_cause_and_the_commit(bug):
    tried = [trial(bug, findings())]
    texts = [render(tried) for render in (reports.terminal, reports.junit, reports.ktap)]
    texts += [json.dumps(json.loads(reports.as_json(tried, "")))]
    assert ["It forgets. Backport 123456789abc." in text for text in texts] == [True] * 4


@pytest.mark.parametrize(("had_it", "status"), [(True, 0), (False, 1)])
def test_a_change_that_brings_a_bug_back_is_not_excused(bug, had_it, status):
    old, new = trial(bug, findings() if had_it else []), trial(bug, findings())
    new.disown_bugs_absent_from([old])
    assert new.status() == status


def test_each_bug_names_tests_that_exist():
    assert upstream.bugs()
    signs = [x for each in upstream.bugs().values() for sign in each.signs for x in sign.tests]
    names = {*catalogue.NAMES, *operations.ALL}
    assert [test for test in signs if not fnmatch.filter(names, test.partition(":")[0])] == []


@pytest.mark.parametrize("name", our_finds.names())
def test_each_bug_that_was_found_is_known_to_its_reproducer(name):
    bug = our_finds.load(name)
    assert bug.shown_by in [test.name for test in bug.tests()]
    assert any(x.is_of(test.name) for x in upstream.bugs()[name].signs for test in bug.tests())


def test_each_bug_that_crashes_says_that_it_spoils_the_boot():
    crashing = [x for x in upstream.bugs().values() if any("crashed" in s.text for s in x.signs)]
    assert crashing
    assert [each.name for each in crashing if not each.spoils] == []


@pytest.mark.parametrize(
    ("linux", "order"),
    [
        ((6, 12, 8), "xdp.mtu leaks.ethernet xdp.refused leaks.ethernet"),
        ((7, 3, 1), "xdp.refused xdp.mtu leaks.ethernet"),
    ],
)
def test_a_boot_is_scanned_for_leaks_before_a_known_bug_can_end_it(linux, order):
    machine = Machine(SimpleNamespace(upstream=linux, has=lambda _: True))
    (_, boot), _ = catalogue.plan(catalogue.pick(["xdp.refused,xdp.mtu"]), machine)
    assert [test.name for test in boot] == order.split()


@pytest.mark.parametrize(
    ("feature", "first"), [("RC QPs", (6, 12)), ("counter hc_tc0_rx_pkt_phy", (6, 18))]
)
def test_a_feature_is_expected_from_its_version_on(feature, first):
    versions = [(), (5, 14, 0), (6, 11, 9), (6, 12, 0), (6, 17, 1), (6, 18, 0), (7, 9, 0)]
    assert [x for x in versions if features.is_in(feature, x)] == [x for x in versions if x > first]


def test_a_known_bugs_splats_crowd_no_other_finding_out():
    def splat(text, bug):
        return health.Finding(health.Kind.SPLAT, text, bug=bug, is_known=True)

    many, other = [splat(f"at {line}", "a") for line in range(30)], splat("elsewhere", "b")
    assert health.in_order([*many, other]) == [many[0], other]
    corruption = splat("BUG: KASAN: use-after-free", "a")
    assert health.in_order([*many, corruption]) == [many[0], corruption]
