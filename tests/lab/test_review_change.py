# SPDX-License-Identifier: GPL-2.0-or-later
"""What a change touches, which of its lines ran, and what is chosen to reach them."""

import dataclasses
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mana_lab.guest.health import Verdict
from mana_lab.images.kernel import diagnostics
from mana_lab.images.kernel.lines import Line
from mana_lab.review import behaviour, change, choosing, compiled, csource, exercise, mishaps
from mana_lab.review.records import Result
from mana_lab.suite import catalogue
from mana_lab.suite.definition import Definition, Turn
from mana_lab.suite.rigs import Rig
from mana_lab.sweep.operations import OPERATIONS
from mana_lab.sweep.tracer import Point

TEXT = """\
#include <linux/pci.h>
#define SHIFT 12
#define SIZE \\
	(1 << SHIFT)
struct request {
	u32 length;
	u32 reserved;
};

static void undo(struct port *p)
{
	free(p->ring); /* } */
	p->ring = NULL;
}

static int
make(struct port *p)
{
	struct request r = { .length = SIZE };

	if (send(&r)) {
		undo(p);
		return -1;
	}
	return 0;
}

static int show(void)
{
	return print("// {");
}

static const struct ops table = {
	.show = show,
};
"""


def changed(old, new):
    assert TEXT.count(old) == 1
    return change.between({"a.c": TEXT}, {"a.c": TEXT.replace(old, new)})


def test_a_function_depends_on_the_page_size_through_its_macros():
    text = TEXT.replace("SHIFT 12", "SHIFT PAGE_SHIFT")
    for old, is_so in (("-1", True), ("NULL", False)):
        altered = change.between({"a.c": text}, {"a.c": text.replace(old, "2")})
        assert altered.depends_on_page_size == is_so


def test_each_kind_of_definition_is_found():
    assert [(x.kind, x.name, x.first, x.last) for x in csource.definitions(TEXT)] == [
        ("macro", "SHIFT", 2, 2),
        ("macro", "SIZE", 3, 4),
        ("type", "request", 5, 8),
        ("function", "undo", 10, 14),
        ("function", "make", 16, 26),
        ("function", "show", 28, 31),
        ("table", "table", 33, 35),
    ]


@given(st.text("/*\"'\\\n{}(); a#"))
def test_any_text_keeps_its_lines(text):
    assert csource.code(text).count("\n") == text.count("\n")
    assert all(1 <= x.first <= x.last <= text.count("\n") + 1 for x in csource.definitions(text))


@pytest.mark.parametrize(
    ("old", "new", "functions", "is_unbounded"),
    [
        ("/* } */", "/* other */", "", False),
        ("linux/pci.h", "linux/io.h", "", False),
        ("\tp->ring = NULL;\n", "", "undo", False),
        ("\tp->ring = NULL;\n", "/*\n\tp->ring = NULL;\n*/\n", "undo", False),
        ("SHIFT 12", "SHIFT 16", "make", False),
        ("\tu32 reserved;\n", "", "make", False),
        ("\t.show = show,\n", "", "show", False),
        ("\t.show = show,\n", "\t.show = show,\n\t.depth = 3,\n", "", True),
        ("static int show", "static int added(void)\n{\n}\nstatic int show", "added", True),
    ],
)
def test_the_functions_that_a_change_affects(old, new, functions, is_unbounded):
    altered = changed(old, new)
    assert (altered.functions, altered.is_unbounded) == ({*functions.split()}, is_unbounded)


def test_an_enumerator_affects_the_users_of_those_that_it_renumbers():
    text = "enum kind {\n\tFIRST,\n\tLAST,\n};\nint f(void)\n{\n\treturn LAST;\n}\n"
    assert change.between(
        {"a.c": text}, {"a.c": text.replace("FIRST,", "FIRST,\nNEW,")}
    ).functions == {"f"}


def test_a_renamed_entry_point_is_bounded_but_another_in_its_place_is_not():
    renamed = TEXT.replace("int show", "int tell").replace("= show", "= tell")
    assert not change.between({"a.c": TEXT}, {"a.c": renamed}).is_unbounded
    assert change.between({"a.c": TEXT}, {"a.c": renamed.replace("print", "reset")}).is_unbounded


def ran(name, *lines, points=()):
    own = frozenset(Line("a.c", number, function) for number, function in lines)
    return {name: Result(name, Verdict.PASS, lines=own, points=points)}


def test_a_line_counts_by_itself_and_a_deletion_by_its_function():
    text = TEXT.replace("\tp->ring = NULL;\n", "").replace("-1", "-2").replace("0;", "1; // a")
    altered = change.between({"a.c": TEXT}, {"a.c": text})
    has_code = [Line("a.c", number, "") for number in (12, 22, 24)]
    lines = exercise.of(altered, has_code, ran("one", (24, "make")) | ran("two", (12, "undo")))
    assert [(each.line, each.tests) for each in lines] == [(13, ["two"]), (22, []), (24, ["one"])]
    assert "calls undo()" in exercise.of(altered, has_code, ran("one", (24, "make")))[0].hint


def test_only_tests_that_reach_a_change_are_run():
    known = ran("probe") | ran("one", (24, "make")) | ran("two", (12, "undo"))
    offered = [Definition(name, print) for name in ("one", "two", "new")]
    assert choosing.Reach(changed("NULL", "0"), known, offered).running == ["two", "new"]


def first_of(altered, **tests):
    """Each has its time, what it is about, its rig and the lines that it runs."""
    known, offered = ran("probe"), []
    for name, (seconds, look, rig, *lines) in tests.items():
        known[name] = dataclasses.replace(ran(name, *lines)[name], seconds=seconds)
        turn = {"reload": Turn.LATE, "scan": Turn.LEAK_SCAN}.get(name, Turn.USUAL)
        offered.append(Definition(name, print, Rig(rig), look=look, turn=turn))
    return set(choosing.Reach(altered, known, offered).first())


def test_slow_tests_that_only_repeat_others_are_spared():
    assert first_of(
        changed("NULL", "0"),
        cheap=(1, "", "", (12, "undo")),
        repeats=(40, "", "", (12, "undo")),
        about=(40, "undo()", "", (12, "undo")),
        rare=(40, "", "", (13, "undo")),
        elsewhere=(1, "", "", (24, "make")),
    ) == {"about", "rare"}


def test_a_further_boot_counts_and_ends_with_a_look_for_leaks():
    assert first_of(
        changed("NULL", "0"),
        about=(1, "undo()", "", (12, "undo")),
        cheap=(2, "", "", (12, "undo")),
        reload=(1, "", ""),
        booting=(1, "", "other", (12, "undo")),
        scan=(9, "", "other"),
    ) == {"about", "cheap", "reload"}


def test_a_change_to_the_set_up_is_looked_at_by_whoever_reads_what_it_writes():
    text = TEXT.replace('print("// {")', "print(last.length)")
    altered = change.between({"a.c": text}, {"a.c": text.replace("= SIZE", "= 1")})
    assert first_of(
        altered,
        reload=(1, "", "", (19, "make")),
        other=(4, "", ""),
        reader=(5, "show()", "a"),
        slow=(4, "", ""),
    ) == {"reload", "reader"}


def test_no_two_rigs_share_their_logs():
    rigs = {x.rig for x in (*catalogue.TESTS, *OPERATIONS.values(), behaviour.definition({}))}
    assert len({rig.name for rig in rigs}) == len(rigs)


def test_the_failures_under_a_functions_callers_reach_it():
    def point(nth, *stack):
        return Point("kmalloc", nth, tuple(Line("a.c", *frame) for frame in stack))

    points = [point(nth, (1, "send"), (21, "make")) for nth in (1, 2, 3)] + [point(4, (30, "show"))]
    recorded = ran("probe:", points=points) | ran("resume:", points=points)
    assert mishaps.cases(changed("NULL", "0"), recorded) == ["probe:kmalloc:1", "probe:kmalloc:3"]


def test_a_later_operation_adds_only_the_calls_that_are_new():
    old, new = (
        Point("kmalloc", x, (Line("a.c", x, "send"), Line("a.c", 12, "undo"))) for x in (1, 2)
    )
    recorded = ran("probe:", points=[old]) | ran("resume:", points=[old, new])
    assert mishaps.cases(changed("NULL", "0"), recorded) == ["probe:kmalloc:1", "resume:kmalloc:2"]


def test_a_function_that_sends_a_command_gets_odd_replies_and_events():
    stack = (Line("a.c", 1, "send"), Line("a.c", 12, "undo"))
    hows = ("", "drop", "throttle", "ports=0", "header.id=9")
    recorded = ran("mtu:", points=[Point("DESTROY_PD", 1, stack, hows)])
    found = [
        x.removeprefix("mtu:DESTROY_PD:1") for x in mishaps.cases(changed("NULL", "0"), recorded)
    ]
    assert found == [":ports=0", "", ":drop", ":throttle"]


def test_a_function_that_sends_none_gets_the_odd_replies_of_its_callers():
    point = Point("CREATE_CQ", 1, (Line("a.c", 1, "send"), Line("a.c", 21, "make")), ("id=9",))
    found = mishaps.cases(changed("NULL", "0"), ran("mtu:", points=[point]))
    assert found == ["mtu:CREATE_CQ:1:id=9"]


def test_the_old_warnings_of_an_rdma_core_that_the_parent_did_not_build_are_not_new():
    core = "drivers/infiniband/core/umem.c"
    sources = [{core: "int a;\nint b;\n"}, {core: "int a;\nint c;\n"}]
    said = "".join(f"{core}:{line}:1: warning: odd\n" for line in (1, 2))
    before = SimpleNamespace(warnings="", sources=dict)
    after = SimpleNamespace(warnings=said, sources=sources[1].copy)
    assert [x.line for x in compiled.comparable_warnings(before, after, sources.copy)[1]] == [2]
    assert [x.line for x in compiled.comparable_warnings(after, after, sources.copy)[1]] == [1, 2]


def test_only_a_function_that_reads_an_entry_gets_odd_ones():
    point = Point("rx-completion", 1, (), ("throttle", "type=63", "type=0", "length=9"))
    recorded = ran("probe:") | ran("traffic:", (12, "undo"), points=[point])
    assert mishaps.cases(changed("NULL", "0"), recorded) == []
    found = mishaps.cases(changed("NULL", "p->cqe"), recorded)
    assert [name.rpartition(":")[2] for name in found] == ["type=63", "length=9", "type=0"]


def test_a_function_that_reads_headers_gets_those_of_one_command():
    points = [Point(name, 1, (), ("ports=0", "header.size=0")) for name in ("FIRST", "SECOND")]
    points += [Point(name, 1, (), ("length=9",)) for name in ("hwc-completion", "event-test")]
    recorded = ran("probe:", (12, "undo"), points=points)
    assert mishaps.cases(changed("NULL", "gdma_resp_hdr"), recorded) == [
        "probe:FIRST:1:header.size=0",
        "probe:hwc-completion:1:length=9",
    ]


def test_only_a_function_that_uses_the_mailbox_is_refused_its_channel():
    recorded = ran("probe:", (12, "undo"), points=[Point("hwc-establish", 1, ())])
    assert mishaps.cases(changed("NULL", "0"), recorded) == []
    assert mishaps.cases(changed("NULL", "mana_smc_init()"), recorded) == ["probe:hwc-establish:1"]


def test_a_changed_line_gets_odd_values_of_the_field_that_it_names():
    point = Point("QUERY", 1, (), ("ports=0", "supports=0"))
    recorded = ran("probe:", (12, "undo"), points=[point])
    assert mishaps.cases(changed("NULL", "p->num_ports"), recorded) == ["probe:QUERY:1:ports=0"]


def test_only_a_warning_that_is_one_more_is_new():
    unused = "{}: warning: unused variable '{}' [-Wunused-variable]\n"
    before = unused.format("a.c:5:1", "x") + unused.format("b.c:1:1", "z")
    output = unused.format("a.c:9:1", "renamed") * 2 + unused.format("a.c:20:1", "y")
    after = diagnostics.parse(diagnostics.after(before, output, ["a.c"]))
    new = diagnostics.added(diagnostics.parse(before), after, {("a.c", 20)})
    assert [(each.file, each.line) for each in new] == [("a.c", 20)]
    assert diagnostics.added(after, diagnostics.parse(output.replace("a.c", "c.c")), ()) == []
    assert diagnostics.added(after, diagnostics.parse(before), ()) == []
