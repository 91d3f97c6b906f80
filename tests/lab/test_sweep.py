# SPDX-License-Identifier: GPL-2.0-or-later
"""Which cases a sweep tries, and what it makes of their findings."""

import json
from collections import Counter
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mana_lab.base.errors import DriverError, UsageError
from mana_lab.guest import health
from mana_lab.guest.health import Finding, Scene
from mana_lab.images.kernel.lines import Line
from mana_lab.review import bench
from mana_lab.runner import output, trials
from mana_lab.runner.attempt import Attempt
from mana_lab.runner.results import Outcome, Trial
from mana_lab.runner.setup import Request
from mana_lab.suite.definition import Turn
from mana_lab.suite.rigs import Rig
from mana_lab.sweep import campaign, cases, planning, replies, scenes
from mana_lab.sweep.cases import Case, Kind
from mana_lab.sweep.report import Report
from mana_lab.sweep.results import Result
from mana_lab.sweep.tracer import Point
from mana_lab.vm.evidence import Evidence
from mana_lab.vm.files import Files

PORTS = {"name": "ports", "width": 16, "min": 1, "max": 256}
LAYOUTS = [
    {"kind": "reply", "name": "QUERY", "fields": [PORTS, {"name": "handle", "width": 64}]},
    {"kind": "common", "name": "REPLY_HEADER", "fields": [{"name": "id", "width": 16}]},
]
LEAK = Finding(health.Kind.LEAK, "64 bytes were never freed")


@pytest.mark.parametrize(
    ("name", "kind", "is_orderly", "plan"),
    [
        ("mtu:FENCE_RQ:2", Kind.COMMAND, True, [{"action": "fail"}]),
        ("mtu:FENCE_RQ:2:twice", Kind.COMMAND, True, [{"action": "fail", "count": 2}]),
        ("mtu:FENCE_RQ:2:drop", Kind.COMMAND, False, [{"action": "drop"}]),
        ("mtu:DESTROY_PD:2", Kind.COMMAND, False, [{"action": "fail"}]),
        ("resume:hwc-establish:2", Kind.COMMAND, True, [{"action": "fail"}]),
        ("mtu:kmemdup:2", Kind.ALLOCATION, True, []),
        ("mtu:rx-completion:2:throttle", Kind.EVENT, True, [{"action": "throttle"}]),
        ("mtu:smc-offset:2:value=0", Kind.REPLY, False, [{"action": "spoil", "value": "0x0"}]),
        (
            "mtu:rx-completion:2:vlan-id=0",
            Kind.REPLY,
            False,
            [{"action": "set-field", "field": "vlan-id", "value": "0x0"}],
        ),
        (
            "mtu:QUERY:2:header.id=65535",
            Kind.REPLY,
            False,
            [{"action": "set-field", "field": "header.id", "value": "0xffff"}],
        ),
    ],
)
def test_a_name_says_all_of_a_case(name, kind, is_orderly, plan):
    case = scenes.case_named(name)
    assert (str(case), case.kind, case.is_orderly) == (name, kind, is_orderly)
    triggers = ("command", "register", "point", "nth")
    assert [{x: y for x, y in each.items() if x not in triggers} for each in case.plan] == plan
    assert all(each["nth"] == 2 and case.target in each.values() for each in case.plan)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("mtu:FENCE_RQ", "OPERATION:TARGET:NTH"),
        ("mtu:FENCE_RQ:1:slow", "one of twice"),
        ("mtu:FENCE_RQ:1:a=07", "FIELD=VALUE"),
        ("mtu:kmemdup:1:drop", "copy one"),
        ("mtu:kmemdup:1:pause", "copy one"),
        ("mtu:complete:1", "one of pause"),
        ("mtu:printk:1", "copy one"),
        ("mut:FENCE_RQ:1", "did you mean 'mtu'"),
    ],
)
def test_a_wrong_name_is_refused(name, words):
    with pytest.raises(UsageError, match=words):
        scenes.case_named(name)


@given(st.text("aA1:=.-x0", max_size=16))
def test_a_name_that_is_taken_has_a_plan(text):
    try:
        case = Case.parse(f"mtu:A:1{text}")
    except UsageError:
        return
    assert case.plan
    assert Case.parse(str(case)) == case


@given(st.integers(1, 64), st.data())
def test_the_edges_of_a_field_fit_it(width, data):
    ones = (1 << width) - 1
    low, high = sorted(data.draw(st.integers(0, ones)) for _ in range(2))
    edges = replies.edges({"width": width, "min": low, "max": high})
    assert sorted(edges) == sorted({0, ones, low, high, max(low - 1, 0), min(high + 1, ones)})


def test_an_index_first_gets_the_size_of_its_table():
    assert replies.edges({"width": 8, "below": 40}) == [40, 255, 0]


def test_a_reply_gets_each_edge_but_its_true_value():
    reply = {"name": "QUERY", "fields": {"ports": 1, "handle": 0}, "header": {"id": 0, "size": 9}}
    hows = replies.oddities(LAYOUTS, "QUERY", reply)
    assert " ".join(hows) == (
        "handle=0xffffffffffffffff ports=65535 ports=0 ports=257 ports=256 header.id=65535"
    )
    real = [how for how in hows if not replies.is_hostile(LAYOUTS, Case("mtu", "QUERY", 1, how))]
    assert real == ["ports=256"]


def test_an_event_and_the_start_of_an_array_get_odd_values():
    layouts = [{"kind": "event", "name": "INIT_DATA", "fields": [PORTS]}, *LAYOUTS]
    hows = replies.oddities(layouts, "event-init-data", {"fields": {"ports": [0, 256]}})
    assert hows == ("ports=65535", "ports=257", "ports=256", "ports=1")
    (fault,) = scenes.case_named(f"probe:event-init-data:3:{hows[0]}").plan
    assert (fault["event"], fault["nth"], fault["field"]) == ("INIT_DATA", 3, "ports")


def test_only_events_that_the_driver_offers_to_handle_are_raised():
    assert "throttle" in cases.mishaps("FENCE_RQ", 1 << 32)
    assert "reset-request" not in cases.mishaps("FENCE_RQ", 1 << 32)


def test_a_call_that_hands_over_gets_a_pause_and_each_event():
    assert cases.mishaps("complete", 1 << 6) == ("pause", "link-down")
    assert cases.mishaps("register_netdev", 0) == ("", "pause")
    named = [scenes.case_named(f"probe:complete:2:{how}") for how in ("pause", "link-down")]
    assert [(x.kind, x.plan) for x in named] == [
        (Kind.EVENT, []),
        (Kind.EVENT, [{"action": "link-down"}]),
    ]
    assert len({Case("probe", "complete", nth, "pause").pause_us for nth in range(1, 9)}) > 1


def test_an_entry_gets_odd_values_in_its_trailer_but_for_its_owner():
    fields = [{"name": "wq", "width": 4}, {"name": "owner", "width": 3}]
    layouts = [
        {"kind": "common", "name": "CQE_TRAILER", "fields": fields},
        {"kind": "cqe", "name": "DATAGRAM_SENT", "fields": [{"name": "error", "width": 2}]},
    ]
    hows = replies.oddities_of_unseen(layouts, "rdma-completion")
    assert hows == ("error=3", "trailer.wq=15", "error=0", "trailer.wq=0")


def point(nth, line, hows=("", "drop")):
    return Point("FENCE_RQ", nth, (Line("a.c", 1, "send"), Line("a.c", line, "ask")), hows)


POINTS = planning.every_case(
    {"mtu": [point(1, 5), point(2, 5), point(3, 5), point(4, 9)], "rings": [point(1, 5)]}
)


def chosen(*wanted):
    return [str(case).replace("FENCE_RQ:", "") for case in planning.choose(POINTS, wanted)]


def test_cases_with_one_stack_are_folded_unless_they_are_named():
    assert chosen("mtu", "rings") == ["mtu:1", "mtu:3", "mtu:1:drop", "mtu:4", "mtu:4:drop"]
    assert chosen("rings") == ["rings:1", "rings:1:drop"]
    assert len(chosen("mtu:fence_rq")) == 8
    assert chosen("mtu:FENCE_RQ:2") == ["mtu:2"]


def test_the_rdma_drivers_probe_is_folded_whoever_has_caused_it():
    inner = (Line("a.c", 1, "send"), Line("drivers/infiniband/hw/mana/device.c", 2, "probe"))
    recorded = {x: [Point("A", 1, (*inner, Line("a.c", 3, x)))] for x in ("probe", "resume")}
    assert planning.folded(planning.every_case(recorded)) == [Case("probe", "A", 1)]


def test_periodic_work_has_its_cases_in_one_operation():
    periodic = Point("FENCE_RQ", 1, (Line("a.c", 1, "send"), Line("a.c", 20, "work")))
    points = planning.every_case(
        {"mtu": [periodic, point(2, 9, ("",)), Point("FENCE_RQ", 3, ())], "statistics": [periodic]}
    )
    planned = planning.choose(points, ["mtu", "statistics"])
    assert list(map(str, planned)) == ["mtu:FENCE_RQ:2", "statistics:FENCE_RQ:1"]


def test_a_new_line_goes_before_a_repeat():
    ordered = planning.in_order(planning.choose(POINTS, ["mtu"]), POINTS)
    assert [str(case) for case in ordered[:2]] == ["mtu:FENCE_RQ:1", "mtu:FENCE_RQ:4"]


@given(st.integers(1, 9))
def test_each_case_is_in_one_shard(count):
    for case in POINTS:
        assert sum(planning.is_in_shard(case, x + 1, count) for x in range(count)) == 1


def test_a_sabotaged_test_is_judged_only_by_the_checkers():
    errors = [DriverError("no answer"), health.LeakError("64 bytes")]
    found = health.examine(Evidence(), errors, scene=Scene(is_sabotaged=True))
    assert [each.kind for each in found] == [health.Kind.LEAK]


@pytest.mark.parametrize(("failing", "is_preparing"), [("_scene", True), ("_strike", False)])
def test_a_case_tells_whether_it_has_failed_before_its_mishap(monkeypatch, failing, is_preparing):
    monkeypatch.setattr(scenes, "_layouts", lambda _: LAYOUTS)
    monkeypatch.setattr(scenes, "_scene", MagicMock())
    monkeypatch.setattr(scenes, failing, MagicMock(side_effect=DriverError("no port")))
    (test,), guest = scenes.on_one_machine([Case("mtu", "QUERY", 1)]), MagicMock()
    with pytest.raises(DriverError):
        test.body(guest)
    assert guest.is_preparing is is_preparing


LEAKING, CRASHING, WEDGING = "mtu:FENCE_RQ:1", "mtu:FENCE_RQ:3", "mtu:FENCE_RQ:7"
PLANNED = [Case("mtu", "FENCE_RQ", nth) for nth in range(1, 50)]


@pytest.fixture
def fragile_machines(monkeypatch, tmp_path):
    """They leak in one case, are lost in another, and are of no use after a skipped third."""
    skips = {WEDGING: "half of its mishap has struck"}

    def try_kernel(title, number, _kernel, tests, _request, _meter, note, _is_wanted):
        boots, has_leaked, is_wedged, trial = Counter(), set(), set(), Trial(title)
        for test in tests:
            boot, findings = f"{number}-{test.rig.name}-{boots[test.rig]}", []
            if test.turn == Turn.LEAK_SCAN:
                findings = [LEAK] if boot in has_leaked else []
            elif boot in is_wedged:
                findings = [Finding(health.Kind.CHECK, "no port")]
            else:
                has_leaked |= {boot} if test.name == LEAKING else set()
                is_wedged |= {boot} if test.name == WEDGING else set()
                findings = [Finding(health.Kind.CRASH, "oops")] if test.name == CRASHING else []
            boots[test.rig] += bool(findings)
            why = skips.get(test.name, "")
            trial.outcomes.append(outcome := Outcome.of(test.name, findings, why))
            own = {"findings": findings, "verdict": outcome.verdict, "skipped": why, "seconds": 0}
            own |= {"has_spoilt": bool(findings), "refusal": None}
            own |= {"has_ended_unprepared": boot in is_wedged and test.name != WEDGING}
            note(SimpleNamespace(test=test, files=Files(tmp_path / boot), **own))
        return trial

    monkeypatch.setattr(trials, "try_kernel", try_kernel)
    return skips


@pytest.mark.usefixtures("fragile_machines")
def test_damage_is_traced_to_its_case_even_past_a_crash(tmp_path):
    engine = campaign.Campaign(SimpleNamespace(upstream=(7, 3)), Request(tmp_path), float("inf"))
    results = {}
    engine.try_all(PLANNED, lambda result: results.update({result.case: result}))
    assert sorted(results, key=PLANNED.index) == PLANNED
    found = {str(case): each.findings[0].kind for case, each in results.items() if each.findings}
    assert found == {LEAKING: "leak", CRASHING: "crash", WEDGING: "check"}
    assert not any(each.is_open for each in results.values())


@pytest.mark.usefixtures("fragile_machines")
def test_a_leak_is_reported_even_with_no_time_to_trace_it(tmp_path):
    engine = campaign.Campaign(SimpleNamespace(upstream=(7, 3)), Request(tmp_path), -1)
    results = {}
    engine.try_all(PLANNED[:2], lambda result: results.update({result.case: result.findings}))
    assert results == {case: [LEAK] for case in PLANNED[:2]}


def resumed(stopped, planned, seconds, directory):
    (made := report()).resume(stopped.as_json())
    made.planned = planned
    engine = campaign.Campaign(SimpleNamespace(upstream=(7, 3)), Request(directory), seconds)
    engine.try_all(
        made.unfinished, lambda x: made.results.update({x.case: x}), made.results.values()
    )
    return made


def leaking(made):
    return [str(each.case) for each in made.results.values() if LEAK in each.findings]


@pytest.mark.usefixtures("fragile_machines")
@pytest.mark.parametrize("planned", [PLANNED[:2], PLANNED[:4]], ids=["untraced", "hidden"])
def test_a_resumed_sweep_finishes_tracing_a_leak(tmp_path, planned):
    made = resumed(report(), planned, -1, tmp_path)
    assert made.totals().endswith("; 2 not cleared of leaks")
    made = resumed(made, planned, float("inf"), tmp_path)
    assert (leaking(made), made.unfinished) == ([LEAKING], [])


@pytest.mark.usefixtures("fragile_machines")
def test_a_sweep_that_is_resumed_for_a_moment_goes_on_halving(tmp_path):
    made = resumed(resumed(report(), PLANNED[:2], -1, tmp_path), PLANNED[:2], -1, tmp_path)
    assert not made.results[Case.parse(LEAKING)].is_open


@pytest.mark.parametrize("planned", [PLANNED[:2], PLANNED[3:5]], ids=["skipped", "not-planned"])
def test_only_a_scan_clears_a_suspect(fragile_machines, tmp_path, planned):
    made = resumed(report(), PLANNED[:2], -1, tmp_path)
    fragile_machines[LEAKING] = "it is not reached this time"
    assert LEAKING in leaking(resumed(made, planned, float("inf"), tmp_path))


def test_when_the_time_is_up_only_the_scan_for_leaks_follows(monkeypatch, tmp_path):
    ran = []

    def attempts(_machine, pending, *_):
        while pending:
            ran.append((test := pending.popleft()).name)
            yield Attempt(test, Files(tmp_path), MagicMock(), MagicMock(notes=[]), seconds=61)

    def try_kernel(run, _number, _kernel, tests, _meter):
        run._run_rig(MagicMock(), "1", tests)

    monkeypatch.setattr(trials.loop, "attempts", attempts)
    monkeypatch.setattr(trials._Run, "try_kernel", try_kernel)
    monkeypatch.setattr(Rig, "machine", lambda *_: None)
    engine = campaign.Campaign(SimpleNamespace(upstream=(7, 3)), Request(tmp_path), 60)
    engine.try_all(PLANNED[:9], lambda _: None)
    assert [name.partition(".")[0] for name in ran] == [str(PLANNED[0]), "leaks"]


@pytest.mark.usefixtures("fragile_machines")
def test_a_review_finds_a_leak_even_past_a_crash(monkeypatch, tmp_path):
    for name in ("line_coverage", "placement", "setup"):
        monkeypatch.setattr(bench, name, MagicMock())
    monkeypatch.setattr(bench, "Records", lambda *_: MagicMock(read=lambda _: None))
    own = bench.Bench(SimpleNamespace(upstream=(7, 3)), Request(tmp_path), [])
    results = own.run([str(case) for case in PLANNED[:4]], "patch", is_again=True)
    assert {x.kind for each in results.values() for x in each.findings} == {"leak", "crash"}


def report(setup="same"):
    return Report(setup, {"Linux": "7.3"}, "mana-lab sweep", lambda x: "=" in x.how, str)


@pytest.fixture
def done():
    made = report()
    texts = {"": "oops in f+0x10/0x20", "a=1": "oops in f+0x14/0x20", "a=2": "oops | in <g>"}
    for how, text in texts.items():
        case = Case("mtu", "QUERY", 1, how)
        made.results[case] = Result(case, True, [Finding(health.Kind.CRASH, text)], "logs")
    made.planned = [*made.results, Case("mtu", "QUERY", 2)]
    return made


def test_findings_are_grouped_and_say_if_they_need_a_hostile_host(done):
    record = json.loads(done.as_json())
    assert [(len(x["cases"]), x["hostile"]) for x in record["findings"]] == [(2, False), (1, True)]
    assert record["cases"][0]["case"] == {"phase": "mtu", "command": "QUERY", "nth": 1}
    assert record["not_run"] == ["mtu:QUERY:2"]
    assert r"oops \| in \<g\>" in done.as_markdown()


def test_a_warning_is_one_cause_whichever_task_has_met_it_and_wherever_it_is_inlined():
    made = report()
    places = [
        "f+0x1/0x2 [mana], CPU#0: kworker/0:1/10 (a.c:1)",
        "f+0x1/0x2 [mana], CPU#1: sh/117 (a.c:1)",
        "poll+0x1/0x2 [mana], CPU#1: sh/117 (a.c:9, in g() at a.c:5, in f() at a.c:1)",
        "poll+0x3/0x4 [mana], CPU#1: sh/117 (a.c:9, in g() at a.c:6)",
    ]
    for nth, place in enumerate(places, 1):
        finding = Finding(health.Kind.SPLAT, f"WARNING: at {place}")
        case = Case("mtu", "QUERY", nth)
        made.results[case] = Result(case, True, [finding], "logs")
    assert [len(each.cases) for each in made.causes()] == [3, 1]


@pytest.mark.parametrize(
    ("known", "other", "causes"),
    [
        ("[ 2.0] BUG: KASAN: use-after-free", LEAK, 0),
        ("[ 2.0] BUG: KASAN: use-after-free", Finding(health.Kind.SPLAT, "[ 10.0] WARNING"), 0),
        ("[ 2.0] BUG: KASAN: use-after-free", Finding(health.Kind.SPLAT, "[ 1.5] WARNING"), 1),
        ("[ 2.0] BUG kmalloc-8 (Not tainted): Object corrupt", LEAK, 0),
        ("[ 2.0] WARNING", LEAK, 1),
    ],
)
def test_a_known_corruption_accounts_only_for_what_comes_after_it(known, other, causes):
    made, case = report(), Case("mtu", "QUERY", 1)
    findings = [Finding(health.Kind.SPLAT, known, bug="old", is_known=True), other]
    made.results[case] = Result(case, True, findings, "logs")
    assert len(made.causes()) == causes


def test_a_resumed_sweep_tries_again_what_a_known_bug_now_accounts_for(done):
    case = Case.parse("probe:doorbell-page-size:1:value=0")
    crash = Finding(health.Kind.CRASH, "the kernel crashed in mana_gd_ring_doorbell+0x4/0x8")
    done.results[case] = Result(case, True, [crash], "logs")
    (again := report()).resume(done.as_json())
    assert done.results.keys() - again.results.keys() == {case}


def test_a_sweep_resumes_only_on_what_it_began_on(done, tmp_path):
    (again := report()).resume(done.as_json())
    assert again.results == done.results
    with pytest.raises(UsageError, match="another kernel"):
        report("other").resume(done.as_json())
    for name, text in (("sweep.json", done.as_json()), ("sweep.md", done.as_markdown())):
        (tmp_path / name).write_text(text + "\n")
        assert output.is_ours(tmp_path / name)
