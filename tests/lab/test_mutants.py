# SPDX-License-Identifier: GPL-2.0-or-later
"""The mistakes that the catch rate is measured with."""

import subprocess

from hypothesis import given
from hypothesis import strategies as st

from mana_lab.cli.dev import mutate
from mana_lab.dev import mutants

SOURCE = {
    "a.c": """\
static int make(int n)
{
	/* kfree(comment); */
	if (n >= 4)
		return -EINVAL;
	p = alloc(n << SHIFT);
	if (!p)
		goto unlock;
	err = mana_start(p);
	return 0;
stop:
	mana_stop(p);
	kfree(p);
unlock:
	mutex_unlock(&lock);
	return err;
}
""",
    "a.h": "static int other(void)\n{\n\tkfree(p);\n}\n",
}


def test_each_kind_is_made_where_it_fits():
    assert [(x.name, x.new.strip()) for x in mutants.every_mutant(SOURCE)] == [
        ("change-bound:a.c:4", "if (n > 4)"),
        ("drop-check:a.c:4", "if (0 && (n >= 4))"),
        ("change-shift:a.c:6", "p = alloc(n << 1 << SHIFT);"),
        ("drop-check:a.c:7", "if (0 && (!p))"),
        ("swap-label:a.c:8", "goto stop;"),
        ("drop-unwind:a.c:12", "do { } while (0);"),
        ("drop-free:a.c:13", "do { } while (0);"),
        ("drop-unlock:a.c:15", "do { } while (0);"),
    ]


@given(st.text(), st.integers(1, 7))
def test_a_seed_always_draws_the_same_and_the_kinds_take_turns(seed, count):
    drawn = mutants.drawn(SOURCE, seed, count)
    assert drawn == mutants.drawn(SOURCE, seed, 8)[:count]
    assert len({each.kind for each in drawn}) == count


def test_a_patch_changes_its_one_line(tmp_path):
    (tmp_path / "a.c").write_text(SOURCE["a.c"])
    patch = next(mutants.every_mutant(SOURCE)).patch(SOURCE)
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=tmp_path, check=True)
    assert (tmp_path / "a.c").read_text() == SOURCE["a.c"].replace(">= 4", "> 4")


def test_two_dropped_calls_of_one_function_are_told_apart():
    edits = [each.edit for each in mutants.every_mutant(SOURCE)]
    assert len({*edits}) == len(edits)


def test_only_a_survivor_can_be_set_aside():
    one, two, three, four, *_ = mutants.every_mutant(SOURCE)
    outcomes = {one: "caught", two: "SURVIVED", three: "SURVIVED", four: "does not build"}
    assert mutate.score(outcomes, [one, two]).startswith("1 of 3 caught; 1 of 2 ")
    assert mutate.score({one: "caught", two: "NOT TESTED"}, [two]).startswith(
        "1 of 2 caught; 1 of 2"
    )
