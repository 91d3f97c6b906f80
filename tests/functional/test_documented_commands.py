# SPDX-License-Identifier: GPL-2.0-or-later
"""Each block of commands in the README and the manual is run, here or by a test named here."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import manual
import pytest

from mana_lab.base import process
from mana_lab.base.paths import BUGS, BUILD, CHECKOUT, cache_root
from mana_lab.bugs import descriptions
from mana_lab.cli import main
from mana_lab.images import guests
from mana_lab.images.kernel import driver

WALK, DRIVER, TIMING = "docs/backport.rst", "docs/testing-your-driver.rst", "docs/timing.rst"
INSTALLING, RECIPES = "docs/installing.rst", "docs/existing-vms.rst"
CATALOGUE = "docs/catalogue.rst"

# By page, and words that pick one of its blocks
AS_THEY_STAND = [
    (DRIVER, "~/linux-build"),
    (DRIVER, "compare OLD NEW"),
    (CATALOGUE, "--list"),
    (CATALOGUE, "--coverage"),
    (TIMING, "--timing slow"),
    (TIMING, "--replay"),
    (TIMING, "timeline.svg"),
    (INSTALLING, "export-series"),
    ("docs/lab.rst", "mana-lab doctor"),
    ("docs/known-bugs.rst", "repro --list"),
    ("docs/devel/mana.rst", "--seed"),
    ("docs/benchmark.rst", "mana-lab bench"),
]
BOOTED = [("README.md", "-kernel vmlinuz"), ("docs/system/devices/mana.rst", "id=nic")]
ELSEWHERE = {
    ("README.md", "mana-lab demo"): "test_a_clone_and_what_it_installs_on_debian_13",
    (INSTALLING, "build deb"): "test_a_clone_and_what_it_installs_on_debian_13",
    (INSTALLING, "meson install"): "test_a_clone_and_what_it_installs_on_debian_13",
    (INSTALLING, "build tarball"): "test_the_tarball_without_apt",
    (INSTALLING, "tar -xf"): "test_the_tarball_without_apt",
    (RECIPES, "-snapshot"): "test_a_disk_image",
    (RECIPES, "virsh"): "test_libvirt",
    (RECIPES, "vng --run"): "test_virtme_ng",
    ("README.md", "mana-lab review"): "test_a_series_that_breaks_and_mends_and_does_not_build",
    ("docs/reviewing.rst", "series.mbox"): "test_the_demos_fixes_each_show_their_symptom_gone",
    (DRIVER, "git bisect"): "test_the_manuals_bisection",
    (DRIVER, "inspect SOCKET"): "test_shell_inspect_and_inject",
    (DRIVER, "--gdb"): "test_the_manuals_way_from_a_pause_to_the_drivers_line",
    ("docs/testing-robustness.rst", "mana-lab fuzz"): "test_fuzzing_and_coverage",
}
# No test runs these: they would rebuild or test the checkout that runs this file.
FOR_THE_CHECKOUT = re.compile(r"meson test -C build|-m pytest")

# Keeps each command short: one test where none is named, one bug, one round.
BRIEF_LAB = f"""\
#!/bin/sh
case "$*" in
    *--test*|*--replay*) ;;
    run*|compare*) set -- "$@" --test probe ;;
    repro) set -- repro doorbell-mmap-size ;;
    bench*) set -- "$@" --rounds 1 --seconds 1 ;;
esac
exec {shlex.quote(str(CHECKOUT / "scripts/mana-lab"))} "$@"
"""


def test_no_block_is_left_out():
    tested = {manual.block(*key) for key in (*AS_THEY_STAND, *BOOTED, *ELSEWHERE)}
    tested.update(manual.blocks(WALK))
    shown = [block for page in manual.PAGES for block in manual.blocks(page)]
    left_out = [each for each in shown if each not in tested]
    assert [each for each in left_out if not FOR_THE_CHECKOUT.search(each)] == []
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    assert [name for name in ELSEWHERE.values() if f"def {name}(" not in tests] == []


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


def shell(script):
    result = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
    assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
    return result.stdout


@pytest.mark.usefixtures("home")
@pytest.mark.full
def test_the_walk_through_a_backport(monkeypatch):
    monkeypatch.setenv("PATH", f"{CHECKOUT / 'scripts'}:{os.environ['PATH']}")
    prepare, failing, *rest = manual.blocks(WALK)
    output = shell("\n".join([prepare, f"{failing} || echo status $?", *rest]))
    lines = [line for each in manual.outputs(WALK) for line in each.splitlines()]
    assert [line for line in ["status 1", *lines] if line.strip(" .") not in output] == []


def make_a_tree_with_a_fix():
    good = driver.read_source(guests.debug_kernel().source())
    shell("git init linux")
    for source in (driver.edited(good, descriptions.load("page-type-shift").edits), good):
        for name, text in source.items():
            Path("linux", name).parent.mkdir(parents=True, exist_ok=True)
            Path("linux", name).write_text(text)
        shell("cd linux; git add .; git commit -m change")


@pytest.mark.full
@pytest.mark.parametrize(("page", "words"), AS_THEY_STAND)
def test_a_block_runs(page, words, home, monkeypatch):
    Path("scripts").mkdir()
    Path("scripts/mana-lab").write_text(BRIEF_LAB)
    Path("scripts/mana-lab").chmod(0o755)
    Path("scripts/export-series").symlink_to(CHECKOUT / "scripts/export-series")
    monkeypatch.setenv("PATH", f"{home / 'scripts'}:{os.environ['PATH']}")
    Path("linux-build").symlink_to(guests.small_kernel(64).objects())
    Path("my-bug.toml").write_text((BUGS / "rx-length-trusted.toml").read_text())
    make_a_tree_with_a_fix()
    meant = {
        r"--kernel BUILD OLD NEW": "--kernel ~/linux-build ~/linux ~/linux",
        r"OLD NEW": "stable latest",
        r"--revert (COMMIT\.\.\.|\w+)": "--driver ~/linux --revert HEAD",
        r"--seeds \d+": "--seeds 2",
        r"SEED": "R02S" + "1" * 32,
    }
    script = manual.block(page, words)
    for placeholder, value in meant.items():
        script = re.sub(placeholder, value, script)
    assert shell(script)


@pytest.mark.usefixtures("home")
@pytest.mark.parametrize(("page", "words"), BOOTED)
def test_a_command_line_gives_a_guest_the_device(page, words):
    kernel = guests.named("stable-x86_64").get()
    Path("vmlinuz").symlink_to(kernel.image)
    manual.write_leasing_initramfs(kernel, Path("initrd.img"))
    command = manual.block(*BOOTED[0])
    if page != "README.md":
        command = command.partition("-device")[0] + manual.block(page, words).replace("\n", " ")
    assert manual.LEASED in process.run(["sh", "-c", f"timeout 600 {command}"])
