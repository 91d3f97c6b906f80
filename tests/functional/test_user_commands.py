# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands for a driver's developer, run as the manual says."""

import gzip
import json
import lzma
import os
import re
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

import packing
import patches
import pytest
from user import LAB, Shell, git, lab, machines, put, put_driver, verdicts

from mana_lab.base import cache, process
from mana_lab.base.arch import X86_64
from mana_lab.base.paths import BUILD, CHECKOUT, QEMU_SOURCE
from mana_lab.bugs import descriptions
from mana_lab.device import monitor
from mana_lab.images import guests, sysroot
from mana_lab.images.kernel import driver
from mana_lab.qemu import build, graft
from mana_lab.suite import rdma
from mana_lab.vm import kvm

HOW_TO = CHECKOUT / "docs/how-to"

RC_CALL = "mana_ib_create_rc_qp(ibqp, ibqp->pd, attr, udata)"

pytestmark = pytest.mark.usefixtures("in_a_path_with_spaces")


@pytest.mark.full
def test_an_accelerator_has_to_boot_linux():
    assert kvm.boots(build.emulator("x86_64"), "tcg", 300)
    assert not kvm.boots(build.emulator("x86_64"), "absent", 300)
    assert not kvm.boots(shutil.which("true"), "tcg", 300)


def test_the_device_refuses_a_plan_before_any_boot():
    put("plan", '[{"command": "FENCE_QR", "action": "fail"}]')
    assert "FENCE_RQ" in lab("run", "--faults", "plan", status=2)
    put("plan", '[\r\n{"action": "throttle"},\r\n]')
    # The parser of QEMU 10.0 does not count lines.
    place = "JSON parse error" if graft.nearest_series(QEMU_SOURCE) == "10.0" else "3:"
    assert f"faults: {place}" in lab("run", "--faults", "plan", status=2)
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


def test_a_script_has_ports_cpus_packages_and_any_module():
    script = """
        [ $(nproc) = 3 ]
        ip link add type veth; ip link add type bridge; ip link add link eth1 type macvlan
        ip link set eth1 up; ip address add 192.0.2.1/24 dev eth1
        ip netns add far; ip link set eth2 netns far; ip -n far link set eth2 up
        ip -n far address add 192.0.2.2/24 dev eth2
        fping -B 1 -r 100 192.0.2.2
    """
    put("script", script)
    options = ["--ports", "2", "--cpus", "3", "--package", "fping"]
    output = lab("run", *options, "--script", "script", "--test", "traffic,verbs")
    assert "192.0.2.2 is alive" in output
    assert "fping" in machines()[0]["guest_packages"]


@pytest.mark.full
def test_a_package_that_debian_lacks_is_wrong_usage():
    assert "no package fpong" in lab("run", "--package", "fpong", status=2)


def qmp(command, **arguments):
    with monitor.connect("qmp", None) as device:
        return device.qmp.execute(command, arguments)


def test_shell_inspect_and_inject():
    with Shell("--kernel", "stable-debug") as shell:
        shell.type("modprobe mana; dhcp-lease eth0; modprobe -a ib_uverbs mana_ib")
        shell.type(f"echo 1 > {rdma.HUGE_PAGES}/nr_hugepages")
        shell.type("verbs-patterns -k mana_ 1 spliced || exit")
        key = int(shell.expect(r"^spliced (\d+)")[1])
        shown = lab("inspect", "qmp")
        assert re.search(r"CREATE_DMA_REGION .* length=0x20000 offset=0 page-type=4 ", shown)
        assert re.search(r"^eq +\d+ +hwc +4096 ", shown, re.MULTILINE)
        assert len(re.findall(r"^\d+ +rc +rts ", shown, re.MULTILINE)) == 2

        # The last transfer left the same bytes in this MR and, from byte 1, in the one before.
        mrs = re.findall(r"^(0x\w+) +virtual +\d+ +(0x\w+) ", shown, re.MULTILINE)
        assert int(mrs[-1][0], 0) == key
        samples = []
        for (each, start), offset in zip(mrs, (0x10011, 0x10010), strict=True):
            steps = lab("inspect", "qmp", "--key", each, "--address", str(int(start, 0) + offset))
            line = f"xp/16bx {steps.split()[-1]}"
            dump = qmp("human-monitor-command", **{"command-line": line})
            samples.append(re.findall(r" 0x(\w\w)\b", dump))
        assert samples[0] == samples[1]
        assert len(set(samples[0])) > 8
        assert "key-unknown" in lab("inspect", "qmp", "--key", "1", "--address", "0", status=1)

        shell.type("verbs-connect mana_; echo status$?")
        assert shell.expect(r"^status(\d+)")[1] == "0"
        put("plan", '[{"command": "CREATE_PD", "action": "fail"}]')
        put("typo", '[{"command": "CREATE_PD", "action": "fial"}]')
        lab("inject", "qmp", "plan")
        assert "faults[0]: there is no action 'fial'" in lab("inject", "qmp", "typo", status=2)
        shell.type("verbs-connect mana_; echo status$?")
        assert shell.expect(r"^status(\d+)")[1] == "1"
        assert re.search(r"^fail +1 +1$", lab("inspect", "qmp"), re.MULTILINE)
        shell.communicate()
    assert shell.returncode == 0
    assert "no QMP monitor" in lab("inspect", "qmp", status=125)


@pytest.mark.full
def test_the_manuals_way_from_a_pause_to_the_drivers_line():
    put_driver("my linux", *descriptions.load("page-type-shift").edits)
    typed = re.findall(r"\(gdb\) (.*)", (HOW_TO / "debug-a-finding.rst").read_text())
    with Shell("--driver", "my linux", "--gdb", "--property", "on-violation=pause") as shell:
        debug = shlex.split(shell.expect("To debug: (.*)")[1])
        shell.type(shell.expect("To start: (.*)")[1] + "; verbs-regions mana_ one-byte")
        shell.expect("mana-lab: error: region-page-type")
        for _ in range(600):
            if (shown := lab("inspect", "qmp")).startswith("VM: paused"):
                break
        assert re.search(r"^VM: paused.*page-type=0xfffffffc [^\n]*\n$", shown, re.DOTALL)
        commands = [word for line in typed for word in ("-ex", line)]
        session = process.run(["timeout", "300", *debug, "-batch", "-nx", *commands])
        shell.communicate("\x1d")
    assert "gdma_page_type = order_base_2(page_sz) - PAGE_SHIFT;" in session
    assert re.findall(r"^\$\d = (.*)", session, re.MULTILINE) == ["0xfffffffc"]
    assert shell.returncode == 1


@pytest.mark.full
def test_a_fall_back_to_small_pages_passes_and_shows():
    offer = "ib_umem_find_best_pgsz(umem, PAGE_SZ_BM, virt)"
    small = offer.replace("PAGE_SZ_BM", "SZ_4K")
    put_driver("old")
    put_driver("new", driver.Edit("drivers/infiniband/hw/mana/main.c", offer, small))
    options = ["--test", "regions,rc", "--property", "timing=on", "--jobs", "2"]
    table = lab("compare", "old", "new", *options)
    assert "**After: new** uses no page size above" in table
    for row in ("translation cache misses", "cycles spent on them"):
        cells = re.search(rf"^\| rc: {row} \| (.*) \| (.*) \|$", table, re.MULTILINE).groups()
        old, new = (int(cell.replace(",", "")) for cell in cells)
        assert new > 2 * old > 0


@pytest.mark.full
def test_a_build_directory_passes_and_packages_that_have_lost_rc_fail():
    base = guests.small_kernel(64)
    no_rc = driver.Edit(f"{driver.MODULE_DIRECTORIES['mana_ib']}/qp.c", RC_CALL, "-EOPNOTSUPP")
    kernel = driver.with_driver(
        base, driver.edited(driver.read_source(base.source()), [no_rc]), "no RC"
    )
    put(f"root/boot/vmlinuz-{kernel.release}", gzip.compress(kernel.image.read_bytes(), 1))
    shutil.copytree(kernel.tree / "usr/lib", "root/lib")
    for part in ("boot", "lib"):
        packing.rpm(f"my rpms/kernel-{part}.rpm", "root", part)
    packing.deb("a b.deb", "root", "boot", "lib")
    put("script", "grep -w lab.mark=1 /proc/cmdline; ls /sys/bus/pci/devices/*/iommu_group")
    options = ["--kernel", base.objects(), "--kernel", "a b.deb", "--kernel", "my rpms"]
    options += ["--kernel-args", "lab.mark=1", "--qemu-args=-machine iommu=smmuv3"]
    output = lab("run", *options, "--script", "script", "--test", "rc", "--jobs", "2", status=1)
    assert [verdicts(each) for each in machines()] == [
        {"probe": "pass", "rc": rc, "script": "pass"} for rc in ("pass", "fail", "fail")
    ]
    assert "the driver has no RC QPs" in output


@pytest.mark.full
def test_an_image_with_no_rdma_skips_and_says_why():
    kernel = guests.small_kernel(64).get()
    put("boot/vmlinuz", lzma.compress(kernel.image.read_bytes()))
    module = kernel.module_file("mana")
    put(f"lib/modules/{kernel.release}/mana.ko.xz", lzma.compress(module.read_bytes()))
    output = lab("run", "--kernel", "boot/vmlinuz", "--test", "rc,reload")
    assert verdicts(*machines()) == {"probe": "pass", "rc": "skip", "reload": "pass"}
    assert "CONFIG_MANA_INFINIBAND" in output
    assert "nothing was tested" in lab(
        "run", "--kernel", "boot/vmlinuz", "--test", "rc", status=125
    )


@pytest.mark.full
def test_a_device_that_no_driver_knows_fails():
    options = ["--page-size", "64K", "--property", "mode=pf2", "--tier", "smoke"]
    assert "no driver touched the device" in lab("run", *options, status=1)
    assert "pass" not in verdicts(*machines()).values()
    assert list(Path("out").absolute().glob("*.logs")) == [Path(*machines()[0]["logs"])]


@pytest.mark.full
@pytest.mark.parametrize("jobs", [[], ["--jobs", "1"]])
def test_the_other_device_has_one_boot_whether_early_or_in_turn(jobs):
    output = lab("run", "--page-size", "64K", "--test", "no-large-pages", *jobs)
    (machine,) = machines()
    assert verdicts(machine) == {"probe": "pass", "no-large-pages": "pass"}
    assert output.count("no-large-pages: pass") == 1
    assert ["large-pages=off" in each for each in machine["qemu_commands"]] == [False, True]
    assert machine["coverage"]["command_versions"]["CREATE_MR"]


@pytest.mark.full
def test_a_build_of_rdma_core_replaces_debians():
    """Debian's own files stand in for a build, each with a mark at its end."""
    debians = sysroot.tree(X86_64) / "usr"
    libraries = debians / "lib" / X86_64.triplet
    (provider,) = libraries.glob("libibverbs/libmana-*")
    for path in (libraries / "libibverbs.so.1", provider, debians / "bin/ibv_devinfo"):
        place = "bin" if path.parent.name == "bin" else "lib"
        put(f"my build/{place}/{path.name}", path.read_bytes() + b"my own build")
    Path("my build/bin/ibv_devinfo").chmod(0o755)
    loaded = "LD_DEBUG=libs ibv_devinfo 2>&1 | sed -n 's/.*calling init: //p'"
    put("script", f"[ $(grep -l 'my own build' $({loaded}) | wc -l) = 2 ]")
    lab("run", "--rdma-core", "my build", "--script", "script", "--test", "regions")
    assert verdicts(*machines()) == dict.fromkeys(["probe", "regions", "script"], "pass")


@pytest.mark.full
def test_a_host_without_loopback_is_not_the_drivers_fault():
    command = [LAB, "run", "--emulators", BUILD, "--output", "out", "--test", "traffic"]
    result = process.capture(["unshare", "--net", "--map-root-user", *command])
    assert (result.returncode, "ip link set lo up" in result.stdout) == (125, True)


def commit_drivers(*titles):
    """A commit has page-type-shift if its title starts with "bad"."""
    good = driver.read_source(guests.debug_kernel().source())
    bad = driver.edited(good, descriptions.load("page-type-shift").edits)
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
    (recipe,) = re.findall(r"git (bisect run .*)", (HOW_TO / "compare-and-bisect.rst").read_text())
    git("bisect", "start", "HEAD", "HEAD~3")
    git(*recipe.split(), "--emulators", str(BUILD), "--output", "out")
    assert git("log", "-1", "--format=%s", "refs/bisect/bad") == "bad first"


@pytest.mark.full
def test_sweep_lists_what_the_device_reported():
    """The second case shows a bug that every release has so far."""
    cases = ["probe:LIST_DEVICES:1", "probe:create_queue:1"]
    command = [LAB, "sweep", "--emulators", BUILD, "--output", "out", "--page-size", "64K", *cases]
    for options, status in (([], 0), (["--strict"], 1)):
        assert subprocess.run([*command, *options]).returncode == status
        record = json.loads(Path("out/sweep.json").read_text())
        queue, listing = sorted(record["cases"], key=lambda each: each["name"])
        assert (queue["fired"], listing["fired"], listing["problems"]) == (True, True, [])
        assert "object-leaked" in Path(queue["logs"], "mana0.jsonl").read_text()
        assert "object-leaked" in queue["problems"][0]
        assert (len(record["known"]), len(record["findings"])) == (1 - status, status)


def test_a_sweep_that_counts_lines_starts_with_the_driver_unbound():
    case = "probe:LIST_DEVICES:1"
    assert f"{case}: clean" in lab("sweep", "--kernel", "6.12-debug", "--coverage", case)
    assert "FNDA:1,mana_gd_detect_devices\n" in Path("out/sweep.info").read_text()


# The test that has to fail, and what it has to say
PAGE_SIZE_BUGS = {
    "page-type-shift": ("64K", "regions", "region-page-type"),
    "doorbell-mmap-size": ("64K", "verbs", "Failed to open device"),
    "doorbell-index-align": ("64K", "doorbells", "doorbell-page-owner"),
    "region-offset-from-va": ("64K", "blocks", "region-page-count"),
    "hwc-frame-shift": ("64K", "probe", "hwc-ring-address"),
    "hwc-queue-size": ("64K", "probe", "doorbell-index"),
    "kernel-region-cpu-pages": ("64K", "probe", "region-page-"),
    "rx-shinfo-align": ("4K", "mtu", "the kernel crashed"),
    "large-page-ungated": ("64K", "no-large-pages", "region-page-type"),
    "best-pgsz-first-chunk": ("64K", "rc", "wrong data"),
    "fixed-page-type": ("64K", "regions", "region-page-count"),
    "region-more-entries": ("64K", "regions", "Protocol error"),
}


def first_failure(machine):
    return next(each for each in machine["outcomes"] if each["verdict"] == "fail")


@pytest.mark.slow
@pytest.mark.parametrize("name", PAGE_SIZE_BUGS)
def test_the_smoke_tier_finds(name):
    page_size, test, words = PAGE_SIZE_BUGS[name]
    put_driver("linux", *descriptions.load(name).edits)
    options = ["--kernel", "6.12", "--page-size", page_size, "--tier", "smoke"]
    lab("run", "--driver", "linux", *options, status=1)
    failure = first_failure(*machines())
    assert failure["name"] == test
    assert words in failure["detail"]


def test_a_file_is_utf_8_in_any_locale(monkeypatch):
    for name, value in (("LC_ALL", "C"), ("PYTHONUTF8", "0")):
        monkeypatch.setenv(name, value)
    put("commands.json", '[{"code": 9, "name": "QUÉRY"}]')
    assert "'name' must be" in lab("run", "--commands", "commands.json", status=2)


@pytest.mark.slow
def test_a_released_kernel_is_caught_and_its_tree_is_left_alone():
    tree = patches.linux_6_12_8()
    listing = ["find", tree, "-printf", "%p %s %C@\n"]
    before = cache.digest([process.run(listing)])
    table = lab("compare", tree, "6.12", "--page-size", "64K", "--tier", "smoke")
    assert re.search(r"^\| Kernel \| 6.12.8, ", table, re.MULTILINE)
    assert re.search(
        r"^\| doorbells \| ..FAIL..: doorbell-page-owner.* pass \|$", table, re.MULTILINE
    )
    assert cache.digest([process.run(listing)]) == before


@pytest.mark.slow
def test_a_source_tree_with_kasan_and_the_drivers_built_in():
    options = ["KASAN", "MICROSOFT_MANA=y", "INFINIBAND=y", "INFINIBAND_USER_ACCESS=y"]
    config = [f"--config={each}" for each in (*options, "MANA_INFINIBAND=y")]
    put("script", "grep -w kasan_report /proc/kallsyms && ! grep mana /proc/modules")
    tests = ["--script", "script", "--test", "traffic,regions,rc,reload"]
    lab("run", "--kernel", guests.debug_kernel().source(), "--arch", "x86_64", *config, *tests)
    assert set(verdicts(*machines()).values()) == {"pass"}
