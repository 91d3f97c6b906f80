# SPDX-License-Identifier: GPL-2.0-or-later
"""Each block of commands in the README and the manual is run, here or by a test named here."""

import ast
import os
import re
import shlex
import subprocess
from pathlib import Path

import manual
import pytest

from mana_lab.base import process, sandbox
from mana_lab.base.paths import BUGS, BUILD, CHECKOUT, cache_root
from mana_lab.bugs import descriptions
from mana_lab.cli import main
from mana_lab.images import guests
from mana_lab.images.kernel import driver

REVIEW, BACKPORT = "docs/start/review-a-patch.rst", "docs/start/test-a-backport.rst"
INSTALLING, RECIPES = "docs/start/install.rst", "docs/how-to/use-your-own-vm.rst"
RUNNING, RACES = "docs/how-to/run-tests.rst", "docs/how-to/find-races.rst"
COMPARING, DEBUGGING = "docs/how-to/compare-and-bisect.rst", "docs/how-to/debug-a-finding.rst"
FIRMWARE, NETVSC = "docs/how-to/try-firmware.rst", "docs/how-to/run-under-netvsc.rst"

PASSED = r"\b[1-9]\d* passed, 0 failed"

# By page, and words that pick one of its blocks: what it has to print, and any file that it writes
AS_PRINTED = {
    (RACES, "--timing slow"): (PASSED, "run.svg"),
    (RACES, "--cpus 2"): (PASSED, None),
    (RACES, "--replay"): ("The replay matches the recording", None),
    (RACES, "timeline.svg"): (PASSED, "timeline.svg"),
    ("docs/develop/series.rst", "export-series"): (r"0001-.*\.patch", None),
    ("docs/develop/building.rst", "mana-lab doctor"): (r"\bready\b", None),
    ("docs/devel/mana.rst", "--seed"): (r"ok 1 /mana/", None),
}
# These take long, so only the slow tests run them as printed.
LONG = {
    ("docs/how-to/choose-a-kernel.rst", "~/linux-build"): (PASSED, None),
    (COMPARING, "compare OLD NEW"): (r"\| probe \| pass", None),
    ("docs/how-to/sweep.rst", "--minutes"): (r"\b[1-9]\d* cases tried", "build/results/sweep.md"),
    (RUNNING, "--list"): (PASSED, None),
    (RUNNING, "--coverage"): (PASSED, "build/results/coverage.info"),
    (RACES, "--seeds 50"): (PASSED, None),
    ("docs/reference/known-bugs.rst", "repro --list"): ("fence-no-slot", None),
    ("docs/reference/performance.rst", "mana-lab bench"): ("virtio", "benchmark.svg"),
}
BOOTED = [(RECIPES, "-kernel vmlinuz"), ("docs/system/devices/mana.rst", "id=nic")]
# Each of these tests, or one of its fixtures, has the words that pick its block.
ELSEWHERE = {
    ("README.md", "mana-lab demo"): "test_a_clone_and_what_it_installs_on_debian_13",
    (INSTALLING, "build deb"): "test_a_clone_and_what_it_installs_on_debian_13",
    (INSTALLING, "configure --prefix"): "test_a_clone_and_what_it_installs_on_debian_13",
    (INSTALLING, "meson install"): "test_a_clone_and_what_it_installs_on_debian_13",
    (INSTALLING, "build tarball"): "test_the_tarball_without_apt",
    (INSTALLING, "tar -xf"): "test_the_tarball_without_apt",
    (RECIPES, "-snapshot"): "test_a_disk_image",
    (NETVSC, "--topology azure"): "test_released_drivers_pass_under_netvsc",
    (NETVSC, "hyperv-tcg"): "test_the_manuals_command_line",
    (RECIPES, "cloud-localds"): "test_a_cloud_image",
    (RECIPES, "OVMF.fd"): "test_a_cloud_image",
    (RECIPES, "QEMU_EFI.fd"): "test_a_cloud_image",
    (RECIPES, "virsh"): "test_libvirt",
    (RECIPES, "vng --run"): "test_virtme_ng",
    ("README.md", "HEAD~"): "test_a_series_that_breaks_and_mends_and_does_not_build",
    ("docs/how-to/review-a-series.rst", "series.mbox"): (
        "test_the_demos_fixes_each_show_their_symptom_gone"
    ),
    (COMPARING, "bisect run"): "test_the_manuals_bisection",
    (FIRMWARE, "--commands"): "test_a_command_from_a_file",
    (DEBUGGING, "--address"): "test_shell_inspect_and_inject",
    (DEBUGGING, "--gdb"): "test_the_manuals_way_from_a_pause_to_the_drivers_line",
    ("docs/develop/testing.rst", "mana-lab fuzz"): "test_fuzzing_and_coverage",
}
# No test runs these: they would rebuild or test the checkout that runs this file.
FOR_THE_CHECKOUT = re.compile(r"meson test -C build|-m pytest")

# Cases of a shell, for the lab's arguments. This one leaves one test, one bug or one round.
BRIEFLY = """
    *--test*) ;;
    run*|compare*) set -- "$@" --test probe ;;
    sweep*) set -- "$@" --shard 1/40 ;;
    repro) set -- repro doorbell-mmap-size ;;
    bench*) set -- "$@" --rounds 1 --seconds 1 ;;
"""
TRUSTING = 'review*) set -- "$@" --trust ;;'


def test_no_block_is_left_out():
    tested = {manual.block(*key) for key in (*AS_PRINTED, *LONG, *BOOTED, *ELSEWHERE)}
    tested.update(manual.blocks(REVIEW), manual.blocks(BACKPORT))
    shown = [block for page in manual.PAGES for block in manual.blocks(page)]
    left_out = [each for each in shown if each not in tested]
    assert [each for each in left_out if not FOR_THE_CHECKOUT.search(each)] == []


def source_with_fixtures(name, functions):
    used = [each.arg for each in functions[name].args.args if each.arg in functions]
    return ast.unparse(functions[name]) + "".join(source_with_fixtures(x, functions) for x in used)


def test_the_tests_that_are_named_here_run_their_commands():
    sources = {}
    for path in Path(__file__).parent.glob("test_*.py"):
        body = ast.parse(path.read_text()).body
        functions = {each.name: each for each in body if isinstance(each, ast.FunctionDef)}
        for name in functions.keys() & ELSEWHERE.values():
            sources[name] = source_with_fixtures(name, functions)
    assert [key for key, name in ELSEWHERE.items() if key[1] not in sources[name]] == []


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_prose_names_only_commands_and_options_that_exist(page, capsys):
    for name, rest in re.findall(r"mana-lab\s+([a-z]+)([^`#\n]*)", page.read_text()):
        with pytest.raises(SystemExit, match="0"):
            main.parser().parse_args([name, "--help"])
        offered = re.findall(r"--[\w-]+", capsys.readouterr().out)
        assert set(re.findall(r"--[\w-]+", rest)) <= set(offered), name + rest


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A reader's, which stands in for the checkout too."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_root().parent))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    Path(".gitconfig").write_text("[user]\nname = qemu-mana\nemail = qemu-mana@example.org\n")
    Path("build").symlink_to(BUILD)
    return tmp_path


def shell(script, cases=""):
    """With mana-lab on the PATH, and its arguments changed only by these cases"""
    lab, own = shlex.quote(str(CHECKOUT / "scripts/mana-lab")), Path("scripts/mana-lab")
    own.parent.mkdir(exist_ok=True)
    own.write_text(f'#!/bin/sh\ncase "$*" in {cases}\nesac\nexec {lab} "$@"\n')
    own.chmod(0o755)
    env = {**os.environ, "PATH": f"{own.parent.absolute()}:{os.environ['PATH']}"}
    result = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, env=env)
    assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
    return result.stdout


@pytest.fixture(scope="module")
def demo():
    """The tutorials start from what it has left in the cache."""
    process.run([CHECKOUT / "scripts/mana-lab", "demo"])


@pytest.mark.usefixtures("demo", "home")
@pytest.mark.full
def test_the_tutorial_on_a_backport():
    prepare, failing, *rest = manual.blocks(BACKPORT)
    output = shell("\n".join([prepare, f"{failing} || echo status $?", *rest]))
    assert "\nstatus 1\n" in output
    assert manual.unprinted(BACKPORT, output) == []


@pytest.mark.usefixtures("demo")
@pytest.mark.full
def test_the_tutorial_on_a_review(home):
    prepare, patch, failing, passing = manual.blocks(REVIEW)
    has_sandbox = process.capture([*sandbox.command([], home, Path("/a")), "true"]).returncode == 0
    script = "\n".join([prepare, patch, f"{failing} || echo status $?", passing])
    output = shell(script, "" if has_sandbox else TRUSTING)
    first, status, second = output.partition("\nstatus 1\n")
    assert status, output
    quoted = {
        first: ["FAIL", "New findings", "mana_en.c", "--case port-up:"],
        second: [
            "pass, partly exercised",
            "1 of 2 changed lines ran",
            "Changed lines that did not run",
        ],
    }
    page = (CHECKOUT / REVIEW).read_text()
    for printed, phrases in quoted.items():
        assert [x for x in phrases if x not in printed or f"``{x}``" not in page] == [], printed
    assert manual.unprinted(REVIEW, output) == []


def make_a_tree_with_a_fix():
    good = driver.read_source(guests.debug_kernel().source())
    shell("git init linux")
    for source in (driver.edited(good, descriptions.load("page-type-shift").edits), good):
        for name, text in source.items():
            Path("linux", name).parent.mkdir(parents=True, exist_ok=True)
            Path("linux", name).write_text(text)
        shell("cd linux; git add .; git commit -m change")


@pytest.mark.usefixtures("home")
@pytest.mark.full
@pytest.mark.parametrize(
    ("page", "words", "is_brief"),
    [
        *((*key, False) for key in AS_PRINTED),
        *((*key, True) for key in LONG),
        *(pytest.param(*key, False, marks=pytest.mark.slow) for key in LONG),
    ],
)
def test_a_block_runs(page, words, is_brief):
    Path("scripts").mkdir()
    Path("scripts/export-series").symlink_to(CHECKOUT / "scripts/export-series")
    Path("linux-build").symlink_to(guests.small_kernel(64).objects())
    Path("my-bug.toml").write_text((BUGS / "rx-length-trusted.toml").read_text())
    make_a_tree_with_a_fix()
    meant = {
        r"--kernel BUILD OLD NEW": "--kernel ~/linux-build ~/linux ~/linux",
        r"OLD NEW": "stable latest",
        r"--revert COMMIT\.\.\.": "--driver ~/linux --revert HEAD",
        r"SEED": "R02S" + "1" * 32,
        **({r"--seeds \d+": "--seeds 2"} if is_brief else {}),
    }
    script = manual.block(page, words)
    for placeholder, value in meant.items():
        script = re.sub(placeholder, value, script)
    output = shell(script, BRIEFLY if is_brief else "")
    printed, written = (AS_PRINTED | LONG)[page, words]
    assert re.search(printed, output), output
    assert not written or Path(written).stat().st_size


@pytest.mark.usefixtures("home")
@pytest.mark.full
def test_a_command_from_a_file():
    page = (CHECKOUT / FIRMWARE).read_text()
    Path("commands.json").write_text(re.search(r"\[\{.*\}\]", page, re.DOTALL)[0])
    assert re.search(PASSED, shell(manual.block(FIRMWARE, "--commands") + " --output out"))
    lines = [x for file in Path("out").glob("*/mana0.jsonl") for x in file.read_text().splitlines()]
    assert any("QUERY_PHY_STAT_V1" in line for line in lines)


@pytest.mark.usefixtures("home")
@pytest.mark.parametrize(("page", "words"), BOOTED)
def test_a_command_line_gives_a_guest_the_device(page, words):
    kernel = guests.named("stable-x86_64").get()
    Path("vmlinuz").symlink_to(kernel.image)
    manual.write_leasing_initramfs(kernel, Path("initrd.img"))
    command = manual.block(*BOOTED[0])
    if page != RECIPES:
        command = command.partition("-device")[0] + manual.block(page, words).replace("\n", " ")
    assert manual.LEASED in process.run(["sh", "-c", f"timeout 600 {command}"])
