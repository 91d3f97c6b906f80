# SPDX-License-Identifier: GPL-2.0-or-later
"""How a patch is set against its parent, and how that is written."""

import dataclasses
import json
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mana_lab.guest.health import Finding, Kind, Verdict
from mana_lab.images.kernel.lines import Line
from mana_lab.review import change, exercise
from mana_lab.review.lookout import Lookout
from mana_lab.review.names import BEHAVIOUR, recording_of
from mana_lab.review.records import Result
from mana_lab.review.reports import files
from mana_lab.review.scope import Scope
from mana_lab.review.trying import Pair
from mana_lab.review.verdicts import ChangedLine, Judgement, Remark, Review
from mana_lab.runner.output import Output, is_ours
from mana_lab.suite import catalogue
from mana_lab.sweep.operations import OPERATIONS
from mana_lab.sweep.tracer import Point

SPLAT = Finding(
    Kind.SPLAT, "the kernel logged [ 1.5] WARNING: CPU: 0 PID: 7 at f+0x10/0x20 (a.c:1)"
)
MOVED = Finding(
    Kind.SPLAT, "the kernel logged [ 9.2] WARNING: CPU: 1 PID: 88 at f+0x1c/0x40 (a.c:9)"
)
OTHER = Finding(Kind.SPLAT, "the kernel logged [ 1.7] WARNING: CPU: 0 PID: 7 at g+0x10/0x20")
CRASH, LEAK = Finding(Kind.CRASH, "crashed in elsewhere"), Finding(Kind.LEAK, "lost")
CORRUPTION = Finding(Kind.SPLAT, "the kernel logged [ 2.0] BUG: KASAN: use-after-free in h")
KNOWN = Finding(Kind.CHECK, "too large", bug="unbounded", is_known=True)
WARNING = Finding(Kind.RULE_WARNING, "late", rule="overdue", severity="warning")
FLAKY = [Finding(Kind.CHECK, word) for word in "one two three four five six seven".split()]
SKIP = "skip"


@pytest.mark.parametrize(
    ("name", "finding", "stops"),
    [
        ("rings", SPLAT, True),
        ("rings", KNOWN, False),
        ("mtu:FENCE_RQ:1", SPLAT, True),
        ("mtu:FENCE_RQ:1", KNOWN, False),
        ("mtu:FENCE_RQ:1:drop", CRASH, False),
        ("mtu:FENCE_RQ:2", CRASH, False),
        ("cases.leaks.phases-1", LEAK, True),
        ("cases.leaks.phases-1-disorderly", LEAK, False),
    ],
)
def test_a_run_stops_only_for_what_is_likely_to_be_new(name, finding, stops):
    parents = {"mtu": Result("mtu", Verdict.PASS, findings=(KNOWN,))}
    lookout = Lookout(parents, "patch", ["mtu:FENCE_RQ:2"], may_stop=True)
    lookout.see({name: Result(name, Verdict.FAIL, findings=(finding,))})
    assert lookout.enough.is_set() == stops


class MadeUpBench:
    """Its test has these findings in its first run, and those in each later one."""

    may_share = False

    def __init__(self, first, later=None):
        self._findings, self.records = [first, first if later is None else later], self

    def read(self, _key):
        return None

    def write(self, _key, _results):
        pass

    def run(self, names, *_, is_again=False, **_options):
        found = self._findings[is_again]
        is_failure = found != SKIP and not all(each.is_harmless for each in found)
        verdict = Verdict.SKIP if found == SKIP else Verdict.FAIL if is_failure else Verdict.PASS
        mtu = Result("mtu", verdict, findings=() if found == SKIP else tuple(found))
        return {x: mtu if x == "mtu" else Result(x, Verdict.PASS) for x in names}


@pytest.mark.parametrize(
    ("parent", "child", "outcome"),
    [
        ([[]], [[SPLAT]], {"new"}),
        ([[]], [[KNOWN]], {"new"}),
        ([[]], [[WARNING]], {"new"}),
        ([[]], [SKIP], {"new"}),
        ([SKIP], [SKIP], set()),
        ([[KNOWN]], [[KNOWN]], set()),
        ([[SPLAT]], [[MOVED]], set()),
        ([[SPLAT]], [[]], {"gone"}),
        ([[]], [[SPLAT], []], {"unconfirmed"}),
        ([[], [SPLAT]], [[SPLAT]], set()),
        ([[SPLAT], []], [[]], set()),
        ([[SPLAT]], [[KNOWN]], {"gone", "uncovered"}),
        ([[KNOWN]], [[SPLAT]], {"new"}),
        ([[]], [[*FLAKY, KNOWN], [KNOWN]], {"new", "unconfirmed"}),
        ([[SPLAT], []], [[KNOWN]], {"new"}),
    ],
)
def test_a_patch_answers_only_for_what_its_parent_lacks(parent, child, outcome):
    scope = Scope(catalogue.pick(["mtu"]), is_narrowed=True)
    found = Pair(MadeUpBench(*parent), MadeUpBench(*child), scope, change.between({}, {}), "x").run(
        []
    )
    kinds = ("new", "gone", "uncovered", "unconfirmed")
    assert {kind for kind in kinds if getattr(found, kind)} == outcome


SOURCE = "int f(void)\n{\n\tif (a())\n\t\treturn -1;\n\treturn 0;\n}\n"
LINES = [Line("a.c", number, "f") for number in (3, 4, 5)]
BOTH = ["frames.send", "xdp.pass"]  # the parent's results do not say what these reach
SCAN = "leaks.ethernet"
CASES = [f"probe:kmalloc:{nth}" for nth in (1, 2, 3)]


class ScriptedBench(MadeUpBench):
    """All run the first of LINES, and one the second too. It keeps the names that it has run."""

    flaky = ()
    refusal = None

    def __init__(self, findings, failing="", caller="g"):
        super().__init__(findings)
        self.names, self._failing, self._caller = set(), failing, caller

    def scans(self, names):
        return [SCAN] if {*names} & {*BOTH} else []

    def lines_with_code(self):
        return set(LINES)

    def _result(self, name):
        found = self._findings[0].get(name, ())
        stacks = ((Line("a.c", nth, "f"), Line("a.c", 1, self._caller)) for nth in (1, 2, 3))
        points = [Point("kmalloc", nth, stack) for nth, stack in enumerate(stacks, 1)]
        return Result(
            name,
            Verdict.FAIL if found else Verdict.PASS,
            seconds=9 if name == "mtu" else 1,
            findings=found,
            lines=frozenset(LINES[: 1 + (name == self._failing)]),
            points=points if name == "probe:" else (),
            has_spoilt=not all(each.is_harmless for each in found),
            refusal=self.refusal if name == CASES[0] else None,
        )

    def run(self, names, _title, lookout=None, *, is_again=False, **_options):
        results = {}
        for name in [*sorted(names, key=lambda x: (x != "probe", x)), *self.scans(names)]:
            if lookout and lookout.enough.is_set():
                break
            self.names.add(name)
            results[name] = result = self._result(name)
            if is_again and name in self.flaky:
                results[name] = Result(name, Verdict.PASS)
            if lookout:
                lookout.see({name: result})
        return results


def tried(parent, child, tests=("mtu",), edit=("-1", "-2"), earlier=(), **scope):
    altered = change.between({"a.c": SOURCE}, {"a.c": SOURCE.replace(*edit)})
    return Pair(parent, child, Scope(catalogue.pick(tests), **scope), altered, "x").run(earlier)


def test_the_parent_gets_only_the_cases_that_can_tell_something():
    parent = ScriptedBench({CASES[0]: [SPLAT], CASES[1]: [KNOWN]})
    found = tried(parent, ScriptedBench({CASES[0]: [SPLAT]}, failing=CASES[1]))
    assert parent.names & {*CASES} == {*CASES[:2]}
    assert (found.new, [x.finding for x, _ in found.gone]) == ([], [KNOWN])
    assert found.tests_left_out == ["mtu"]


@pytest.mark.parametrize(
    ("childs", "new"),
    [([CORRUPTION], [CORRUPTION]), ([SPLAT, OTHER], [OTHER]), ([OTHER], [])],
)
def test_a_parents_warning_hides_only_one_that_has_taken_its_place(childs, new):
    found = tried(ScriptedBench({CASES[0]: [SPLAT]}), ScriptedBench({CASES[0]: childs}))
    assert [x.finding for x, _ in found.new] == new


@pytest.mark.parametrize(("parents", "new"), [([], [KNOWN]), ([CRASH], [])])
def test_a_known_bug_is_new_in_a_case_that_the_parent_comes_through(parents, new):
    parent = ScriptedBench({CASES[0]: [KNOWN], CASES[1]: parents})
    found = tried(parent, ScriptedBench({CASES[0]: [KNOWN], CASES[1]: [KNOWN]}))
    assert [x.finding for x, _ in found.new] == new


def test_a_crash_that_replaces_another_in_one_case_is_new_in_the_next():
    new = Finding(Kind.CRASH, "crashed in further")
    found = tried(ScriptedBench({CASES[0]: [CRASH]}), ScriptedBench(dict.fromkeys(CASES, (new,))))
    assert [(x.finding, names) for x, names in found.new] == [(new, [CASES[1]])]


def test_a_leak_that_a_crash_of_the_parents_has_hidden_fails_no_fix():
    found = tried(ScriptedBench({CASES[0]: [CRASH]}), ScriptedBench({CASES[0]: [LEAK]}))
    assert ([x.finding for x, _ in found.uncovered], found.new) == ([LEAK], [])


@pytest.mark.parametrize(
    ("parents", "handled", "edit", "is_new"),
    [
        ("no", "", ("return -1", ""), True),
        ("", "", ("return -1", ""), False),
        ("no", CASES[0], ("return -1", "warn()"), False),
        ("no", "", ("return -1", "dev_dbg()"), False),
        ("no", "", ("if (a())", "while (a())"), False),
    ],
)
def test_a_failure_may_be_passed_over_only_by_design(parents, handled, edit, is_new):
    parent, child = ScriptedBench({}), ScriptedBench({}, failing=handled)
    parent.refusal, child.refusal = parents, ""
    found = tried(parent, child, edit=edit)
    assert [names for _, names in found.new] == [["probe:", CASES[0]]] * is_new


def test_a_later_patch_may_report_that_failure_again():
    parent, child = ScriptedBench({}), ScriptedBench({})
    parent.refusal, child.refusal = "", "no"
    assert [names[-1] for _, names in tried(parent, child, earlier=CASES[:1]).gone] == CASES[:1]


def test_a_parents_leak_excuses_no_other():
    other, parent = Finding(Kind.LEAK, "more"), ScriptedBench({SCAN: [LEAK]})
    found = tried(parent, ScriptedBench({SCAN: [LEAK, other]}), BOTH, is_thorough=True)
    assert [x.finding for x, _ in found.new] == [other]


def test_a_finding_whose_case_has_another_name_on_the_parent_is_not_new():
    found = tried(
        ScriptedBench({CASES[2]: [SPLAT]}), ScriptedBench({CASES[0]: [SPLAT]}, caller="h")
    )
    assert found.new == []


@pytest.mark.parametrize(("function", "verdict"), [("f", "new"), ("further", "uncovered")])
def test_a_case_that_fails_on_both_sides_is_the_patchs_if_it_fails_in_the_change(function, verdict):
    old, new = (Finding(Kind.CRASH, f"crashed in {name}+0x8") for name in ("elsewhere", function))
    found = tried(ScriptedBench({CASES[0]: [old]}), ScriptedBench({CASES[0]: [new]}))
    assert {symptom.finding for symptom, _ in getattr(found, verdict)} == {new}


def test_a_case_that_fails_on_both_sides_is_the_patchs_if_the_user_is_no_longer_told():
    old = Finding(Kind.CHECK, "probe still fails when nothing else does: I/O error")
    new = Finding(Kind.CHECK, "probe reported success, but the port carries no traffic")
    for sides, verdict in (((old, new), "new"), ((new, old), "uncovered")):
        found = tried(*(ScriptedBench({CASES[0]: [each]}) for each in sides))
        assert {symptom.finding for symptom, _ in getattr(found, verdict)} == {sides[1]}


@pytest.mark.parametrize(
    ("after", "is_unseen"),
    [
        (SOURCE.replace("\tif (a())\n\t\treturn -1;\n", ""), True),
        (SOURCE.replace("-1", "-2"), False),
        (SOURCE + "struct s {\n\tint more;\n};\n", False),
    ],
)
def test_only_a_step_that_is_taken_out_calls_for_more_failures(after, is_unseen):
    altered = change.between({"a.c": SOURCE}, {"a.c": after})
    assert exercise.has_unseen(altered, LINES) == is_unseen


def test_the_spared_tests_run_while_a_changed_line_has_not():
    found = tried(ScriptedBench({}), ScriptedBench({"mtu": [SPLAT]}, failing="mtu"))
    assert ([x.tests for x, _ in found.new], found.tests_left_out) == ([["mtu"]], [])


def tried_with_both(child, **scope):
    parent = ScriptedBench({})
    known = parent.run(["probe", *map(recording_of, OPERATIONS), BEHAVIOUR], "")
    parent.read = lambda _: known
    return tried(parent, child, BOTH, **scope)


def test_a_review_ends_at_the_first_finding_unless_it_is_thorough():
    for is_thorough, due in ((False, BOTH[:1]), (True, BOTH)):
        child = ScriptedBench({BOTH[0]: [SPLAT], BOTH[1]: [KNOWN]})
        found = tried_with_both(child, is_thorough=is_thorough)
        assert [name for symptom, _ in found.new for name in symptom.tests] == due
        assert (child.names & {*BOTH}, found.has_stopped) == ({*due}, not is_thorough)


def test_a_symptom_that_does_not_repeat_hides_no_later_finding():
    child = ScriptedBench({BOTH[0]: [SPLAT], BOTH[1]: [KNOWN]})
    child.flaky = BOTH[:1]
    found = tried_with_both(child)
    assert [x.finding for x, _ in found.new] == [KNOWN]
    assert {x.finding for x, _ in found.unconfirmed} == {SPLAT}


def test_a_symptom_that_does_not_repeat_costs_no_scan_for_leaks():
    child = ScriptedBench({BOTH[1]: [SPLAT], SCAN: [LEAK]})
    child.flaky = BOTH[1:]
    ((symptom, witnesses),) = tried_with_both(child).new
    assert (symptom.finding.text, len(witnesses)) == ("lost", 1)


def test_a_renamed_function_keeps_its_tests_and_its_failures():
    altered = change.between({"a.c": SOURCE}, {"a.c": SOURCE.replace("int f", "int other")})
    child, kept = ScriptedBench({}), {}
    child.write = lambda _, results: kept.update(results)
    altered = dataclasses.replace(altered, is_cosmetic=True)
    Pair(ScriptedBench({}), child, Scope(catalogue.pick(["mtu"])), altered, "x").run([])
    assert not child.names & {*CASES, "mtu"}
    assert kept["mtu"].functions == {kept["probe:"].points[0].stack[0].function} == {"other"}


HOSTILE = "<script>a</script> | [b](c) ``` # SKIP \x1b[2J\udce9 {0} @all"


@pytest.fixture
def written(tmp_path):
    detail = f"first\n{HOSTILE} at /home/user/linux/a.c\n" + "word " * 40
    remark = Remark(
        HOSTILE, "splat", "a b.c", 3, "mana-lab review --driver /home/user/linux", detail
    )
    diff = f"diff --git a/a b.c b/a b.c\n+++ b/a b.c\t\n@@ -2,1 +2,2 @@\n-old\n+new\n+{HOSTILE}\n"
    lines = {
        "lines_run": [ChangedLine("a b.c", 2, ["mtu"])],
        "lines_not_run": [ChangedLine("a b.c", 3)],
    }
    patches = [
        Judgement("1" * 12, HOSTILE, Verdict.FAIL, "", findings=[remark], diff=diff, **lines),
        Judgement("2" * 12, "ran", Verdict.PASS, "", lines_run=lines["lines_run"]),
        Judgement("3" * 12, "idle", Verdict.PASS, "", lines_not_run=lines["lines_not_run"]),
        Judgement("4" * 12, "broken", error="It does not build:\n/var/tmp/x/a.c:1: error"),
    ]
    review = Review("mana-lab review", patches, ["Linux 6.12, aarch64, 64K pages"])
    files.write(review, Output(tmp_path, files.NAMES, ""), [Path("/home/user/linux")])
    assert all(is_ours(tmp_path / name) for name in files.NAMES)
    return {name: (tmp_path / name).read_text() for name in files.NAMES}


def test_json_has_the_promised_fields(written):
    first = json.loads(written["results.json"])["patches"][0]
    assert (first["commit"], first["subject"], first["verdict"]) == ("1" * 12, HOSTILE, "fail")
    assert {"message", "file", "line", "repeat"} <= first["findings"][0].keys()
    assert [(x["file"], x["line"]) for x in first["lines_run"] + first["lines_not_run"]] == [
        ("a b.c", 2),
        ("a b.c", 3),
    ]


def test_text_stays_text(written):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(
        (tag, dict(attributes).get("class"))
    )
    parser.feed(written["results.html"])
    assert "script" not in dict(tags)
    assert [x for tag, x in tags if tag == "span"][-5:-1] == ["removed", "ran", "missed", "finding"]
    assert len(ElementTree.fromstring(written["results.xml"]).findall(".//testcase")) == 4
    (_, finding, *_) = [None, *json.loads(written["results.sarif"])["runs"][0]["results"]]
    assert finding["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20b.c"
    verdicts = [x for x in written["results.ktap"].splitlines() if not x.startswith("#")][2:]
    assert [line.count("#") for line in verdicts] == [0, 0, 0, 1]
    rows = [x.replace("\\|", "") for x in written["results.md"].splitlines() if x.startswith("|")]
    assert [row.count("|") for row in rows] == [7] * 6
    assert not any("\x1b" in text for text in written.values())


def test_what_is_sent_to_others_has_no_local_path_and_mail_is_narrow(written):
    for name in ("results.md", "results.mail.txt", "results.html", "results.sarif"):
        assert "/home" not in written[name]
        assert "/var" not in written[name]
    assert max(map(len, written["results.mail.txt"].splitlines())) <= 72


def test_a_patch_that_was_not_exercised_looks_different(written):
    for name in set(files.NAMES) - {"results.json", "results.sarif"}:
        assert "NOT EXERCISED" in written[name]
