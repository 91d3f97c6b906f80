# SPDX-License-Identifier: GPL-2.0-or-later
"""The catalogue fails each known bug by itself, with no trigger of the bug's own."""

import patches
import pytest
from stand_ins import ETHERNET
from user import lab, machines, put_driver, verdicts

from mana_lab.bugs import descriptions
from mana_lab.images.kernel.driver import Edit

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("in_a_path_with_spaces")]

MAKING_A_QUEUE = '\tpci_set_master(pdev);\n\talloc_ordered_workqueue("mana", 0);\n'
CAUGHT_BY = {
    "best-pgsz-first-chunk": "rc",
    "cq-doorbell-overdue": "frames.flood",
    "destroy-invalid-handle": "port-up:CREATE_WQ_OBJ:3",
    "device-list-holes": "lifecycle.rdma",
    "doorbell-index-align": "doorbells",
    "doorbell-mmap-size": "verbs",
    "eq-leak-missing-port": "probe:QUERY_VPORT_CONFIG:2",
    "fence-no-slot": "faults.receive",
    "fixed-page-type": "regions",
    "gso-first-sge": "frames.segments",
    "hwc-frame-shift": "probe",
    "hwc-queue-size": "probe",
    "hwc-repost-race": "probe:complete:2:pause",
    "hwc-timeout-scale": "events.timeout",
    "kernel-region-cpu-pages": "probe",
    "large-page-ungated": "no-large-pages",
    "mailbox-offset-trusted": "faults.registers",
    "page-type-shift": "regions",
    "region-more-entries": "regions",
    "region-offset-from-va": "blocks",
    "rx-length-trusted": "faults.receive",
    "rx-shinfo-align": "mtu",
    "steering-to-dead-queue": "verbs.steering",
    "tx-drain-forever": "faults.stuck",
    "tx-unknown-completion": "faults.send",
}


def test_each_bug_that_can_be_put_back_is_listed():
    runnable = {name for name in descriptions.names() if descriptions.load(name).triggers}
    assert runnable == {*CAUGHT_BY, patches.NEEDS_ITS_DELAY}


@pytest.mark.parametrize(("name", "catcher"), CAUGHT_BY.items())
def test_a_test_or_a_sweep_fails(name, catcher):
    bug = descriptions.load(name)
    patches.commit_bug("linux", name)
    page_kib = max(bug.page_kibs, default=64)
    # Debian has kernels with the other page sizes, which saves a build.
    kernel = f"{bug.linux}-debug" if page_kib == 64 else bug.linux
    options = ["--driver=linux", f"--kernel={kernel}", "--arch=arm64", f"--page-size={page_kib}K"]
    if ":" in catcher:
        output = lab("sweep", *options, catcher, status=1)
        assert f"In {catcher}" in output
    else:
        lab("run", *options, "--test", catcher, status=1)
        assert verdicts(*machines())[catcher] == "fail"


def test_what_kmemleak_cannot_see_is_found():
    put_driver(
        "linux",
        Edit(patches.GDMA, "\tpci_iounmap(pdev, gc->bar0_va);\n", "", "mana_gd_remove"),
        Edit(patches.GDMA, "\tpci_disable_device(pdev);\n", "", "mana_gd_remove"),
        Edit(f"{ETHERNET}/mana_bpf.c", "bpf_prog_put(old_prog)", "(void)0", "mana_xdp_set"),
        Edit(patches.GDMA, "\tpci_set_master(pdev);\n", MAKING_A_QUEUE, "mana_gd_probe"),
    )
    output = lab("run", "--driver=linux", "--kernel=6.12-debug", "--test=xdp.pass", status=1)
    (found,) = (x["findings"] for x in machines()[0]["outcomes"] if x["name"] == "leaks.ethernet")
    for words in ("still enabled", "still mapped", "XDP programs", "work queue from mana_gd"):
        assert any(words in each["text"] for each in found), output


def test_a_poll_that_finds_nothing_is_tried():
    put_driver("linux", Edit(patches.PORTS, "comp_read < 1", "comp_read < 0", "mana_poll_tx_cq"))
    options = ["--driver=linux", "--kernel=6.12-debug", "--test=settings.deferred"]
    assert "WARNING" in lab("run", *options, status=1)


@pytest.mark.parametrize(
    ("edit", "case", "words"),
    [
        (
            Edit(patches.GDMA, "\tpci_disable_device(pdev);\n", "", "mana_gd_probe"),
            "probe:pci_iomap:1",
            "still enabled",
        ),
        (
            Edit(patches.PORTS, "i >= hsg; i--", "i > hsg; i--", "mana_map_skb"),
            "fragments:dma_map_page_attrs:3",
            "DMA-API",
        ),
        (
            Edit(patches.PORTS, "put_page(page);", ";", "mana_pre_alloc_rxbufs"),
            "mtu:dma_map_page_attrs:1",
            "1 pages from mana_pre_alloc_rxbufs() were never freed",
        ),
        (
            Edit(patches.PORTS, "\tmana_adev_idx_free(id);\n", "", "add_adev"),
            "probe:auxiliary_device_init:1",
            "id is taken",
        ),
        (
            Edit(
                f"{ETHERNET}/hw_channel.c",
                "return -ETIMEDOUT",
                "BUG()",
                "mana_hwc_establish_channel",
            ),
            "probe:hwc-establish:1:drop",
            "crashed",
        ),
    ],
)
def test_a_sweep_finds_a_missing_step_of_an_error_path(edit, case, words):
    put_driver("linux", edit)
    assert words in lab("sweep", "--driver=linux", "--kernel=6.12-debug", case, status=1)


def test_a_search_over_seeds_finds_a_race_between_cpus():
    patches.commit_bug("linux", "hwc-repost-race")
    options = ["--driver=linux", "--kernel=6.12-debug", "--test=races.commands"]
    assert "it may not repeat" in lab("run", *options, "--seeds=5", "--cpus=2", status=1)
