# SPDX-License-Identifier: GPL-2.0-or-later
"""Released drivers pass the catalogue, skip only what they lack, and show their known bugs."""

import fnmatch
import re
from pathlib import Path

import pytest
from user import lab, machines, put_driver, verdicts

from mana_lab.images.kernel import archive
from mana_lab.images.kernel.driver import MODULE_DIRECTORIES, Edit

pytestmark = pytest.mark.usefixtures("in_a_path_with_spaces")
full = pytest.mark.full

# Debian's kernels cannot stop short of a real suspend.
STOCK = "power.suspend power.cpus"
OLD = f"{STOCK} machine.pf2 events.link events.throttle events.reset events.reconfig"
RDMA = "verbs* regions blocks doorbells rc no-large-pages abi.* events.rdma lifecycle.rdma *-rdma"
BOUNCING = "machine.bounce machine.pf machine.pf2 frames.overfull faults.probe"
SKIPS = {
    "6.1": f"{OLD} {RDMA} ethtool.rss xdp.refused faults.receive",
    "6.12": f"{OLD} verbs.counters verbs.manager",
    "6.18": f"{STOCK} {BOUNCING} events.link events.throttle faults.receive abi.rss *.two-devices",
    "7.3": STOCK,
}
LONG = "races.link,settings.link,machine.eight-ports,power.hibernate,lifecycle.re*"
SELFTESTS = """
    csum rss-api rss-ctx rss-drv gro napi-id napi-threaded ping queues ring-reconfig shaper
    so-txtime stats xdp toeplitz
"""
DEBUG_SKIPS = {"6.12": f"{SKIPS['6.12'].replace('power.suspend', '')} frames.overfull", "7.3": ""}


def expect_skips(patterns):
    found = verdicts(*machines())
    due = {name for pattern in patterns.split() for name in fnmatch.filter(found, pattern)}
    assert {name for name, verdict in found.items() if verdict != "pass"} == due


def usual_kernel():
    return archive.latest() if archive.latest() in SKIPS else archive.stable()


def pass_the_standard_tier(kernel):
    assert "Known bug rss-table-forgotten" in lab("run", "--kernel", kernel) or kernel == "6.1"
    expect_skips(SKIPS[kernel])


def test_the_standard_tier():
    pass_the_standard_tier(usual_kernel())


@full
@pytest.mark.parametrize("kernel", SKIPS)
def test_the_standard_tier_on_another_kernel(kernel):
    if kernel == usual_kernel():
        pytest.skip("test_the_standard_tier has it")
    pass_the_standard_tier(kernel)


@full
@pytest.mark.parametrize(("series", "skips"), DEBUG_SKIPS.items())
def test_an_unmodified_driver_passes_on_its_debug_kernel_and_most_of_it_runs(series, skips):
    put_driver("linux", series=series)
    assert f"{series}-debug" in lab("run", "--driver", "linux", "--coverage")
    expect_skips(skips)
    counts = machines()[0]["lines"]
    assert counts["functions_run"] >= 0.98 * counts["functions"]
    assert counts["lines_run"] >= 0.75 * counts["lines"]


@full
def test_a_driver_that_has_lost_a_feature_fails():
    file = f"{MODULE_DIRECTORIES['mana_ib']}/qp.c"
    put_driver("linux", Edit(file, "case IB_QPT_RC:", "case IB_QPT_UC:", "mana_ib_create_qp"))
    output = lab("run", "--driver", "linux", "--test", "rc", status=1)
    assert "the driver has no RC QPs, unlike that of Linux 6.12" in output


@full
def test_a_strict_run_fails_a_known_bug():
    output = lab("run", "--kernel", "7.3", "--test", "abi.cq", "--strict", status=1)
    assert "fingerprint of the upstream bug cq-length-unchecked" in output


@full
@pytest.mark.parametrize(
    ("kernel", "tests"),
    [
        ("7.3", "roce.*,dpdk.*,pyverbs"),
        ("6.12", "roce.*,dpdk.*"),
        ("6.12-debug", LONG),
        ("7.3-debug", f"{LONG},faults.registers"),
    ],
)
def test_the_full_tier(kernel, tests):
    lab("run", "--kernel", kernel, "--test", tests)
    expect_skips("")


def test_the_oldest_firmware_and_host_mode():
    lab("run", "--kernel", "latest", "--test", "firmware.oldest,firmware.host-mode")
    expect_skips("")


@full
@pytest.mark.parametrize(("kernel", "skips"), [("7.3", ""), ("6.12", "*host-mode *vfs")])
def test_other_firmware_and_a_tunnel(kernel, skips):
    lab("run", "--kernel", kernel, "--test", "firmware.*,machine.vxlan")
    posted = "*.late-answer *.two-sets *.managers *.rc-forms *.ece *.nvme leaks.newest-rdma"
    expect_skips(f"{skips} {posted}")


def test_a_test_whose_device_does_not_go_with_a_property_skips():
    options = ["--property", "firmware=older", "--test", "traffic,firmware.host-mode"]
    assert "cannot tell a driver of host mode" in lab("run", *options)
    expect_skips("*host-mode")


@full
@pytest.mark.parametrize("level", ["oldest", "older", "newest"])
@pytest.mark.parametrize("kernel", SKIPS)
def test_each_kernel_rdma_core_and_dpdk_on_each_level(kernel, level):
    tests = "traffic,verbs,rc,reload,dpdk.send,roce.regions"
    lab("run", "--kernel", kernel, "--property", f"firmware={level}", "--test", tests)
    expect_skips(f"{RDMA} *dpdk* *roce*" if kernel == "6.1" else "")


@full
def test_a_driver_that_refuses_an_mtu_of_0_fails_on_old_firmware():
    file = f"{MODULE_DIRECTORIES['mana']}/mana_en.c"
    put_driver("linux", Edit(file, "resp.adapter_mtu == 0", "false"), series="7.3")
    lab("run", "--driver", "linux", "--kernel", "7.3", "--test", "firmware.oldest", status=1)
    assert verdicts(*machines()) == {
        "probe": "pass",
        "firmware.oldest": "fail",
        "leaks.oldest": "skip",
    }


@full
def test_linuxs_selftests():
    lab("run", "--kernel", "7.3", "--test", "selftests.*")
    found = verdicts(*machines())
    passed = {name.removeprefix("selftests.") for name in found if found[name] == "pass"}
    assert passed >= set(SELFTESTS.split())


def test_the_debug_kernel_names_a_leak_and_the_lines_that_ran():
    start = "\t/* Pre-allocate buffers to prevent failure in mana_attach later */"
    file = f"{MODULE_DIRECTORIES['mana']}/mana_en.c"
    put_driver("linux", Edit(file, start, "\tif (!kmalloc(77, GFP_KERNEL)) return -ENOMEM;"))
    line = Path("linux", file).read_text().partition("kmalloc(77")[0].count("\n") + 1
    lab("run", "--driver", "linux", "--test", "mtu,reload", "--coverage", status=1)
    (machine,) = machines()
    assert verdicts(machine) == {"probe": "pass", "mtu": "pass", "reload": "fail"}
    (leak,) = machine["outcomes"][-1]["findings"]
    assert (leak["kind"], leak["file"], leak["line"]) == ("leak", file, line)
    (record,) = re.findall(
        rf"SF:{file}\n(.*?)end_of_record", Path("out/coverage.info").read_text(), re.S
    )
    assert {f"DA:{line},1", "FNDA:1,mana_change_mtu", "FNDA:0,mana_pf_register_filter"} <= set(
        record.split()
    )
