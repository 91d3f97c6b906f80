# SPDX-License-Identifier: GPL-2.0-or-later
"""The catalogue fails each known bug by itself, with no trigger of the bug's own."""

import patches
import pytest
from user import lab, machines, verdicts

from mana_lab.bugs import descriptions

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("in_a_path_with_spaces")]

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
    "hwc-repost-race": "races.commands",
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
