# SPDX-License-Identifier: GPL-2.0-or-later
"""The parts of deterministic runs, seed searches and replays that need no guest."""

import functools
import os
import subprocess

import pytest

from mana_lab.base.errors import LabError, UsageError
from mana_lab.cli import run
from mana_lab.cli.arguments import request
from mana_lab.cli.main import parser
from mana_lab.guest.health import Verdict
from mana_lab.images import rootfs
from mana_lab.runner.results import Outcome, Trial
from mana_lab.vm import unattended
from mana_lab.vm.agent import Command
from mana_lab.vm.evidence import Witness
from mana_lab.vm.files import Files


def violation(rule):
    return f'{{"rule": "{rule}", "severity": "error", "message": "m"}}\n'.encode()


def test_each_violation_goes_to_the_command_that_was_running(tmp_path):
    pieces = [
        violation("boot"),
        b"hello 0 0\n",
        b"out 1 4\n1 2",
        violation("first"),  # in the middle of a frame
        b"\nexit 1 1\n0",
        b"exit 2 1\n3",
        violation("third"),
        violation("third"),
        b"out 3 4\nlast",
        b"out 3 9\ncut",
    ]
    files = Files(tmp_path)
    for path, kinds in ((files.report(0), [1]), (files.replies, [0]), (files.journal, [0, 1])):
        path.write_bytes(b"".join(piece for piece in pieces if (b"rule" in piece) in kinds))
    console = ["BUG: KASAN: use-after-free in mana_f", "=" * 66, "Kernel panic - not syncing: x"]
    files.console.write_text("".join(f"[ 1.00000{n}] {x}\n" for n, x in enumerate(console)))
    steps = unattended._steps(files, [Command("", 1)] * 5, Witness(files), {})
    assert [each.text for each in steps[-1].evidence.log] == console[:2]
    assert [
        (step.job.status, step.job.output, [each.rule for each in step.evidence.violations])
        for step in steps
    ] == [(0, "1 2\n", ["boot", "first"]), (3, "", []), (None, "last", ["third", "third"])]


def test_an_early_fault_excuses_nothing_in_the_last_command(tmp_path):
    files, fault = Files(tmp_path), b'{"kind": "fault", "index": 0, "message": "fail"}\n'
    files.report(0).write_bytes(fault)
    files.replies.write_bytes(replies := b"exit 1 1\n0exit 2 1\n0")
    files.journal.write_bytes(fault + replies)
    state = {"violations": {}, "ports": [], "faults": [{"action": "fail", "fired": 1}]}
    steps = unattended._steps(files, [Command("", 1)] * 2, Witness(files), {"mana0": state})
    assert [step.evidence.fired for step in steps] == [{"fail"}, set()]


def test_an_archive_loses_its_times_and_nothing_else(tmp_path):
    tree, archive = tmp_path / "tree", tmp_path / "archive"
    tree.mkdir()
    (tree / "070701").write_bytes(b"070701" + b"f" * 201)
    versions = []
    for time in (0, 0x1234ABCD):
        os.utime(tree / "070701", (time, time))
        with archive.open("wb") as output:
            for _ in range(2):
                rootfs._append_archive(rootfs._Layer(tree), output)
        versions.append(archive.read_bytes())
    unattended.clear_times(archive)
    assert archive.read_bytes() == versions[0] != versions[1]


def search(verdicts, *arguments):
    """Return the seeds that were tried, and the notes."""
    tried = []

    def try_all(request):
        tried.append(int(request.properties["jitter-seed"]))
        return [Trial("k", outcomes=[Outcome("probe", verdicts.get(tried[-1], Verdict.PASS))])]

    options = parser().parse_args(typed := ["run", *arguments])
    timing = run.timing_of(options)
    command_for = functools.partial(run.command_for_seed, typed)
    (trial,) = timing.search(timing.applied_to(request(options)), try_all, command_for)
    return tried, trial.notes


def test_a_search_stops_at_the_first_failure():
    arguments = ("--seeds=9", "--kernel-args", "a 'b'", "--seed", "4", "--timing", "slow")
    tried, (note,) = search({6: Verdict.FAIL, 7: Verdict.FAIL}, *arguments)
    assert tried == [4, 5, 6]
    heading, command = note.split("\n")
    assert heading.startswith("Seed 6 failed")
    words = subprocess.check_output(f"printf '%s\\n' {command}", shell=True, text=True)
    assert words == "mana-lab\nrun\n--kernel-args\na 'b'\n--timing\nslow\n--seed\n6\n"


def test_a_search_blames_no_seed_without_a_failure():
    assert search({}, "--seeds", "3") == (
        [1, 2, 3],
        ["Seeds 1 to 3 passed. For races between CPUs, add --cpus 2."],
    )
    assert search({}, "--seeds", "2", "--cpus", "2") == ([1, 2], ["Seeds 1 to 2 passed."])
    assert search({2: Verdict.ERROR}, "--seeds", "3") == ([1, 2], [])


@pytest.mark.parametrize(
    "arguments",
    [
        "--seeds 2 --record",
        "--deterministic --record",
        "--seed 0 --property jitter-seed=1",
        "--seeds 2 --property jitter-cycles=0",
        "--seeds 2 --property timing=off",
    ],
)
def test_options_that_contradict_are_refused(arguments):
    with pytest.raises(UsageError, match="leave out"):
        search({}, *arguments.split())


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo other > mana0.jsonl", r"another way: mana0\.jsonl in"),
        ("echo its words; exit 1", r"ended with status 1.*\nits words"),
        (None, "has no recording"),
    ],
)
def test_a_replay_that_differs_is_no_success(tmp_path, script, message):
    (tmp_path / "mana0.jsonl").write_text("recorded\n")
    if script:
        (tmp_path / "replay").mkdir()
        (tmp_path / "replay/recording.bin").touch()
        (tmp_path / "replay/replay.sh").write_text(f'cd "$(dirname "$0")"; {script}')
    with pytest.raises(LabError, match=message):
        run.replay(tmp_path)
