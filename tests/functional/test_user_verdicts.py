# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs that could blame the wrong party, test the wrong code, or lose the user's work."""

import json
import os
import re
import shlex
import signal
import subprocess
import tarfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from user import LAB, Shell, lab, machines, put, put_driver, verdicts

from mana_lab.base import cache, process
from mana_lab.base.paths import BUILD
from mana_lab.bugs import descriptions
from mana_lab.images.kernel.driver import MODULE_DIRECTORIES, Edit
from mana_lab.images.kernel.kbuild import KCONFIGS

pytestmark = pytest.mark.usefixtures("in_a_path_with_spaces")
full = pytest.mark.full

SMALL = ("--page-size", "64K")  # the kernel that boots soonest, which only --full builds
MANA = MODULE_DIRECTORIES["mana"]


def outcome(name):
    return next(each for each in machines()[0]["outcomes"] if each["name"] == name)


def log(name):
    return Path(machines()[0]["logs"][0], name)


def test_a_scripts_words_and_a_second_device_change_no_verdict():
    script = """\
        #!/bin/bash
        [[ $(readlink /sys/class/net/$INTERFACE) == *:10.0/* && -d /sys/class/net/eth1 ]] || exit 1
        echo 'no Kernel panic - not syncing: here' > /dev/console
        echo '<0>BUG: mana' > /dev/kmsg
        dd if=/dev/urandom of=/results/large bs=1M count=50
        dd if=/dev/zero bs=1M count=70 | tr '\\0' x
        printf '\\nThe logs are in order\\n'
    """
    put("script", re.sub(r"(?m)^ +", "", script).replace("\n", "\r").encode("utf-16"))
    output = lab("run", "--script", "script", "--qemu-args=-device mana")
    assert "  The logs are in order\n" in output
    assert log("script.log").stat().st_size > 70 << 20
    assert ElementTree.parse("out/results.xml")
    assert Path("out/results.xml").stat().st_size < 100_000
    with tarfile.open(log("results.tar")) as results:
        assert results.getmember("./large").size == 50 << 20

    (machine,) = machines()
    assert {"vmlinux", "mana", "mana_ib"} <= machine["build_ids"].keys()
    assert machine["build_ids"]["mana"] in Path("out/results.ktap").read_text()
    again = [*shlex.split(machine["qemu_commands"][0]), "-S", "-monitor", "stdio"]
    assert process.capture(again, given=b"quit\n").returncode == 0


@pytest.mark.parametrize(
    ("script", "words", "options"),
    [
        (
            "echo one\nls /absent\necho two",
            r"status 1: it stopped at or after line 2: ls /absent",
            [],
        ),
        *(
            pytest.param(*each, marks=full)
            for each in (
                ("echo one\nkill 0", r"status 143 .*Terminated.*: one", []),
                # More than the pipe holds, since a panic takes what is still in there.
                (
                    "busybox yes one | head -n 99999; echo c > /proc/sysrq-trigger",
                    "the kernel panicked: sysrq",
                    [],
                ),
                ("echo one; sleep 999", r"(?s)not ended after 9 s.*\(sleep\)", ["--timeout=9"]),
                ("echo one; exit 77", "status 77: one", ["--deterministic"]),
            )
        ),
    ],
)
def test_a_failing_script_is_told_why_and_keeps_its_output(script, words, options):
    put("script", script)
    lab("run", "--script", "script", *options, status=1)
    assert re.search(words, outcome("script")["detail"])
    assert outcome("script")["output"].startswith("one")
    assert log("script.log").read_text().startswith("one\n")


@full
def test_a_driver_is_built_as_the_user_has_it():
    start = "\t/* Pre-allocate buffers to prevent failure in mana_attach later */"
    put_driver(
        "linux",
        Edit(f"{MANA}/mana_en.c", start, "\tint idle; WARN_ON(mana_deep(new_mtu));"),
        Edit(
            f"{MANA}/mana_en.c", "#include <net/xdp.h>", "#include <net/xdp.h>\nint mana_deep(int);"
        ),
        Edit(f"{MANA}/Makefile", "mana_bpf.o", "mana_bpf.o\nmana-$(CONFIG_MANA_DEEP) += deep/d.o"),
        Edit(
            "include/uapi/rdma/mana-abi.h",
            "#define MANA_IB_U",
            "#define MINE 4000\n#define MANA_IB_U",
        ),
    )
    put(
        f"linux/{MANA}/deep/d.c",
        b"#include <linux/dim.h>\n#include <rdma/mana-abi.h>\n/* caf\xe9 */\nint mana_deep(int);\n"
        b"int mana_deep(int mtu) { net_dim_get_def_rx_moderation(0); "
        b"return mtu == MINE && IS_ENABLED(CONFIG_MANA_DEEP); }\n",
    )
    kconfig = 'config MICROSOFT_MANA\n\ttristate "a"\n\tselect DIMLIB\n'
    put(f"linux/{KCONFIGS['MICROSOFT_MANA']}", kconfig + "config MANA_DEEP\n\tdef_bool y\n")
    put("script", "ip link set $INTERFACE mtu 4000; dmesg -c > /dev/null")
    command = ["run", "--kernel", "6.12", *SMALL, "--driver", "linux", "--script", "script"]
    output = lab(*command, status=1)
    line = Path("linux", MANA, "mana_en.c").read_text().partition("int idle")[0].count("\n") + 1
    warning = rf"{MANA}/mana_en\.c:{line}: the kernel logged .*WARNING.*mana_change_mtu"
    assert re.match(warning, outcome("script")["detail"])
    assert re.search(r"mana_en\.c:\d+:\d+: warning: unused variable .idle", output)
    assert "dimlib" in machines()[0]["build_ids"]
    assert "unused variable" in lab(*command, "--allow-log", "mana_change_mtu")

    makefile = Path(f"linux/{MANA}/Makefile")
    makefile.write_text(makefile.read_text().replace("obj-", "unused-"))
    assert "made no module that does the job of mana.ko" in lab(*command, status=125)
    put(f"linux/{KCONFIGS['MICROSOFT_MANA']}", kconfig + "\tdepends on ARM64_4K_PAGES\n")
    assert "depends on ARM64_4K_PAGES" in lab(*command, status=125)


@full
def test_a_task_that_hangs_in_the_driver_is_shown_and_the_rest_still_run():
    start = "\t/* Pre-allocate buffers to prevent failure in mana_attach later */"
    put_driver("linux", Edit(f"{MANA}/mana_en.c", start, "\tssleep(10000);"))
    lab("run", "--driver", "linux", "--test", "mtu,verbs", "--timeout", "40", status=1)
    assert verdicts(*machines()) == {"probe": "pass", "mtu": "fail", "verbs": "pass"}
    assert re.search(r"(?s)\(ip\) D:.*mana_change_mtu", outcome("mtu")["detail"])


@full
def test_a_driver_that_does_not_probe_fails_a_sweep():
    put_driver("linux", *descriptions.load("hwc-frame-shift").edits)
    assert "fails even with no fault" in lab("sweep", "--driver", "linux", "probe", status=1)


@full
def test_no_case_of_a_sweep_is_ignored():
    cases = ["probe:LIST_DEVICES:1", "probe:LIST_DEVISES"]
    assert "did you mean" in lab("sweep", *cases, status=2)
    cases[1] = "probe:LIST_DEVICES:9"
    assert f"no case {cases[1]}" in lab("sweep", *SMALL, *cases, status=125)
    assert len(json.loads(Path("out/sweep.json").read_text())["cases"]) == 1


@full
def test_a_sweep_without_rdma_blames_no_driver():
    assert "no case verbs" in lab("sweep", *SMALL, "--property", "rdma=off", "verbs", status=125)


@full
def test_a_deterministic_script_needs_its_port_to_come_up():
    put("plan", '[{"command": "CREATE_WQ_OBJ", "action": "fail"}]')
    put("script", "true")
    options = ["--deterministic", "--faults", "plan", "--kernel-args", "nokaslr\n"]
    lab("run", *SMALL, "--script", "script", *options, status=1)
    assert "RTNETLINK" in outcome("script")["detail"]
    assert "-device 'mana," in machines()[0]["qemu_commands"][0]


@full
def test_a_plan_that_the_device_skipped_is_no_pass():
    put("plan", '[{"action": "throttle", "command": "CONFIG_VPORT_RX"}]')
    lab("run", *SMALL, "--faults", "plan", "--test", "mtu", status=125)
    for path in Path("out").glob("results.*"):
        assert "(throttle) never fired. The device skipped it" in path.read_text()


def interrupt(command, arguments, at, act):
    words = [LAB, command, "--emulators", BUILD, "--output", "out", *SMALL, *arguments]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as child:
        assert any(re.search(at, line) for line in child.stderr)
        act(child)
        child.stderr.read()
    return child.returncode


@full
def test_finished_work_outlasts_a_signal():
    put("script", "! uname -r | grep -q 16k || sleep 999")
    matrix = ["--page-size", "16K", "--script", "script", "--test", "mtu"]
    assert interrupt("run", matrix, r"2-.*probe: pass", subprocess.Popen.terminate) == 143
    first, second = map(verdicts, machines())
    assert (set(first.values()), second["probe"], second["script"]) == ({"pass"}, "pass", "error")

    assert (
        interrupt("sweep", ["probe"], ": clean", lambda child: child.send_signal(signal.SIGINT))
        == 130
    )
    record = json.loads(Path("out/sweep.json").read_text())
    assert record["cases"]
    assert record["not_run"]


@full
def test_a_qemu_that_is_killed_blames_no_driver():
    def kill_qemu(_lab):
        os.kill(int(Path("pid").read_text()), signal.SIGTERM)

    options = ["--test", "rings,reload", "--qemu-args=-pidfile pid"]
    assert interrupt("run", options, "probe: pass", kill_qemu) == 125
    assert "host-signal" in outcome("rings")["detail"]


@full
def test_leaving_a_shell_keeps_its_results():
    with Shell(*SMALL) as shell:
        shell.type("echo kept > /results/note; echo status$?")
        shell.expect("^status0")
        shell.communicate("\x1d")
    assert shell.returncode == 0
    with tarfile.open("out/shell.logs/results.tar") as results:
        assert results.extractfile("./note").read() == b"kept\n"


@pytest.mark.slow
def test_a_large_share_arrives_whole():
    put("folder/large", b"")
    os.truncate("folder/large", 1000 << 20)
    put("folder/z", "last")
    put("script", "grep last z")
    lab("run", "--share", "folder", "--script", "script")
    assert machines()[0]["given"]["/share/large"] == cache.sha256(Path("folder/large"))


def test_a_machine_that_does_not_start_says_why():
    output = lab("run", "--qemu-args=-device nosuch", status=125)
    assert "'nosuch' is not a valid device" in output
    assert verdicts(*machines()) == {"set-up": "error"}
