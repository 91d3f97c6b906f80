# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands for a driver's developer, run as the manual says."""

import json
import lzma
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from mana_lab import bugs, guests
from mana_lab.kernel import driver
from mana_lab.paths import BUILD, CHECKOUT
from mana_lab.qemu import build
from mana_lab.trial import kvm

LAB = CHECKOUT / "scripts/mana-lab"
MANUAL = CHECKOUT / "docs/testing-your-driver.rst"


@pytest.fixture(autouse=True)
def _in_a_path_with_spaces(tmp_path, monkeypatch):
    (tmp_path / "my work, 1").mkdir()
    monkeypatch.chdir(tmp_path / "my work, 1")


def lab(command, *arguments, status=0):
    common = [] if command == "inspect" else ["--emulators", BUILD, "--output", "out"]
    result = subprocess.run([LAB, command, *common, *arguments], capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def put(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)


def machines():
    return json.loads(Path("out/results.json").read_text())["machines"]


def verdicts(machine):
    return {each["name"]: each["verdict"] for each in machine["outcomes"]}


@pytest.mark.full
def test_an_accelerator_has_to_boot_linux():
    assert kvm.boots(build.emulator("x86_64"), "tcg", 300)
    assert not kvm.boots(build.emulator("x86_64"), "absent", 300)
    assert not kvm.boots(shutil.which("true"), "tcg", 300)


def test_the_device_refuses_a_plan_before_any_boot():
    put("plan", '[{"command": "FENCE_QR", "action": "fail"}]')
    assert "FENCE_RQ" in lab("run", "--faults", "plan", status=2)
    assert "queues" in lab("run", "--property", "queues=0", status=2)


def test_a_script_with_a_folder_and_a_plan():
    put("plan", '\ufeff[\r\n{"Command": "config_vport_rx", "action": "FAIL", "nth": 2}]\r\n')
    put("folder/note", "hello")
    put("script", "cp note /results\r\nethtool -X $INTERFACE equal 1\r\n")
    options = ["--script", "script", "--share", "folder", "--faults", "plan"]
    output = lab("run", *options, "--property", "queues=2", status=1)
    (machine,) = machines()
    assert verdicts(machine) == {"probe": "pass", "script": "fail"}
    assert "Cannot set RX flow hash configuration" in output
    assert "--kernel 6.12 --page-size 16K" in output
    assert "queues=2" in machine["qemu_commands"][0]
    assert Path(machine["logs"][0], "wire.pcap").stat().st_size > 0
    with tarfile.open(f"{machine['logs'][0]}/results.tar") as results:
        assert results.extractfile("./note").read() == b"hello"


def test_shell_and_inspect():
    command = ["timeout", "600", LAB, "shell", "--emulators", BUILD, "--output", "out"]
    command += ["--qmp", "qmp", "--page-size", "64K"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        shell.stdin.write(b"modprobe -a mana ib_uverbs mana_ib; verbs-regions mana_ one-page; ")
        shell.stdin.write(b"echo ready$?\n")
        shell.stdin.flush()
        assert (
            next(line for line in shell.stdout if re.match(rb"ready\d", line)).strip() == b"ready0"
        )
        shown = lab("inspect", "qmp")
        assert re.search(r"CREATE_DMA_REGION .* length=0x10000 offset=0 page-type=4 ", shown)
        assert re.search(r"^eq +\d+ +hwc +4096 ", shown, re.MULTILINE)
        assert "key-unknown" in lab("inspect", "qmp", "--key", "1", "--address", "0", status=1)
        shell.communicate()
    assert shell.returncode == 0
    assert "no QMP monitor" in lab("inspect", "qmp", status=125)


@pytest.mark.full
def test_an_image_with_no_rdma_skips_and_says_why():
    kernel = guests.bug_kernel(64).get()
    put("boot/vmlinuz", lzma.compress(kernel.image.read_bytes()))
    (module,) = kernel.module_trees[0].rglob("mana.ko")
    put(f"lib/modules/{kernel.release}/mana.ko.xz", lzma.compress(module.read_bytes()))
    output = lab("run", "--kernel", "boot/vmlinuz", "--test", "rc,reload")
    assert verdicts(*machines()) == {"probe": "pass", "rc": "skip", "reload": "pass"}
    assert "CONFIG_MANA_INFINIBAND" in output


@pytest.mark.full
def test_a_device_that_no_driver_knows_fails():
    options = ["--page-size", "64K", "--property", "mode=pf2"]
    assert "no driver touched the device" in lab("run", *options, status=1)
    assert "pass" not in verdicts(*machines()).values()


def git(*arguments):
    settings = ["-c", "user.name=a", "-c", "user.email=a@b", "-c", "commit.gpgsign=false"]
    command = ["git", *settings, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def commit_drivers(*titles):
    """A commit has page-type-shift if its title starts with "bad"."""
    good = driver.read_source(guests.bug_kernel(64).source())
    bad = driver.edited(good, bugs.load("page-type-shift").edits)
    git("init")
    for title in titles:
        for name, text in (bad if title.startswith("bad") else good).items():
            put(name, text)
        git("add", ".")
        git("commit", "--allow-empty", "-m", title)


@pytest.mark.full
def test_a_fix_is_compared_with_its_revert():
    commit_drivers("bad", "the fix")
    table = lab("compare", "--test", "regions", "--revert", "HEAD")
    assert re.search(r"^\|  \| Without \w+ \(the fix\) \| Tip \|$", table, re.MULTILINE)
    assert re.search(
        r"^\| regions \| \*\*FAIL.*region-page-type.* \| pass \|$", table, re.MULTILINE
    )
    assert not git("status", "--porcelain", "--untracked-files=no")


@pytest.mark.full
def test_the_manuals_bisection(monkeypatch):
    commit_drivers("good", "good too", "bad first", "bad later")
    monkeypatch.setenv("PATH", f"{LAB.parent}:{os.environ['PATH']}")
    (recipe,) = re.findall(r"git (bisect run .*)", MANUAL.read_text())
    git("bisect", "start", "HEAD", "HEAD~3")
    git(*recipe.split(), "--emulators", str(BUILD), "--output", "out")
    assert git("log", "-1", "--format=%s", "refs/bisect/bad") == "bad first"


@pytest.mark.full
def test_sweep_lists_what_the_device_reported():
    """The second case shows a bug of Linux 6.12.117, which a later release may have fixed."""
    cases = ["probe:LIST_DEVICES", "probe:create_queue:1"]
    command = [LAB, "sweep", "--emulators", BUILD, "--output", "out", "--page-size", "64K"]
    status = subprocess.run([*command, *cases]).returncode
    queue, listing = json.loads(Path("out/sweep.json").read_text())
    assert (queue["fired"], listing["fired"], listing["problems"]) == (True, True, [])
    leaked = "object-leaked" in Path(queue["logs"], "mana0.jsonl").read_text()
    assert leaked or guests.bug_kernel(64).get().release != "6.12.117"
    assert status == leaked == any("object-leaked" in each for each in queue["problems"])
