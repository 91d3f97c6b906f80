# SPDX-License-Identifier: GPL-2.0-or-later
import subprocess

import pytest

from mana_lab.base.errors import UsageError
from mana_lab.base.paths import CHECKOUT
from mana_lab.cli.dev.check import run_tests
from mana_lab.dev.packaging import stage


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("scripts/mana-lab", "required: COMMAND"),
        ("scripts/mana-lab dmeo", "choose from"),
        ("scripts/mana-lab repro page-shift", "did you mean 'page-type-shift'"),
        ("scripts/mana-lab repro --page-size 8k", "64K"),
        ("configure --qemu-src nowhere", "nowhere is not a QEMU source tree"),
        ("configure --enable-degub", "unknown option --enable-degub; see ./configure --help"),
        ("configure --prefx=/opt", "unknown option --prefx=/opt"),
    ],
)
@pytest.mark.real_cache
def test_wrong_usage(command, message, tmp_path):
    program, *arguments = command.split()
    result = subprocess.run(
        [CHECKOUT / program, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("cases", "status", "verdicts"),
    [
        ('<testcase name="a"/>', 0, [True]),
        ('<testcase name="a"/><testcase name="b"><failure/></testcase>', 1, [True, False]),
        ('<testcase name="a"><error/></testcase>', 1, [False]),
        ('<testcase name="a"/>', 1, [True, False]),
        ('<testcase name="a"><skipped/></testcase>', 0, [False]),
    ],
)
def test_check_counts_a_runners_results(cases, status, verdicts, tmp_path):
    junit = tmp_path / "junit.xml"
    runner = ["sh", "-c", f'echo "<s>$1</s>" > "$2"; exit {status}', "sh", cases, junit]
    assert [passed for _, passed in run_tests("tests", runner, junit)] == verdicts


def test_check_never_counts_an_earlier_runs_results(tmp_path):
    junit = tmp_path / "junit.xml"
    junit.write_text('<testcase name="old"/>')
    assert [passed for _, passed in run_tests("tests", ["true"], junit)] == [False]


def test_installing_never_removes_the_checkout(tmp_path, monkeypatch):
    (checkout := stage.Layout.under(tmp_path).home).mkdir(parents=True)
    monkeypatch.setattr(stage, "CHECKOUT", checkout)
    with pytest.raises(UsageError, match="holds the checkout"):
        stage.stage(stage.Layout.under(tmp_path), stage.Help("", ""))
    assert checkout.exists()


@pytest.mark.parametrize("names", [["notes"], ["VERSION", "configure"]])
def test_installing_never_removes_other_files_of_the_users(names, tmp_path):
    (home := stage.Layout.under(tmp_path).home).mkdir(parents=True)
    for name in names:
        (home / name).touch()
    with pytest.raises(UsageError, match="is no installation"):
        stage.stage(stage.Layout.under(tmp_path), stage.Help("", ""))
    assert sorted(path.name for path in home.iterdir()) == names


def test_a_commit_with_no_driver_is_skipped_by_a_bisection(tmp_path):
    for name in ("Kconfig", "Makefile"):
        (tmp_path / name).touch()
    command = [CHECKOUT / "scripts/mana-lab", "run", "--driver", tmp_path, "--output", tmp_path]
    assert subprocess.run(command).returncode == 125
