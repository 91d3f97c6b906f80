# SPDX-License-Identifier: GPL-2.0-or-later
"""Patches for a review to judge: real bugs, each the undoing of a fix, and harmless changes."""

import re
from pathlib import Path

from stand_ins import ETHERNET
from user import git, put

from mana_lab.base import cache, debian, process
from mana_lab.bugs import descriptions
from mana_lab.images.kernel import built, driver
from mana_lab.images.kernel.driver import Edit
from mana_lab.review import csource

RDMA = "drivers/infiniband/hw/mana"
PORTS, GDMA, ETHTOOL = (f"{ETHERNET}/{x}.c" for x in ("mana_en", "gdma_main", "mana_ethtool"))
HEADER = "include/net/mana/mana.h"

# These have no trigger of their own, and so no file in tests/bugs.
_UNDONE = {
    "irq-array-leaked": ("6.12", Edit(GDMA, "\tkfree(irqs);\n\treturn 0;", "\treturn 0;")),
    "ipv6-checksum-ignored": (
        "7.3",
        Edit(PORTS, "NETIF_F_RXCSUM) &&\n", "NETIF_F_RXCSUM) && cqe->rx_iphdr_csum_succeed &&\n"),
    ),
    "traffic-class-whole": ("6.12", Edit(f"{RDMA}/qp.c", "traffic_class >> 2", "traffic_class")),
    "xdp-frees-to-no-pool": (
        "7.3",
        Edit(
            f"{ETHERNET}/mana_bpf.c",
            "from_pool ? &rxq->xdp_rxq : &rxq->xdp_rxq_shared",
            "&rxq->xdp_rxq",
        ),
    ),
    "hash-key-unbounded": (
        "6.12",
        Edit(
            f"{RDMA}/qp.c",
            "\tif (rx_hash_key_len > sizeof(req->hashkey))\n\t\treturn -EINVAL;\n",
            "",
        ),
    ),
    "upper-interface-ignored": (
        "6.12",
        Edit(
            f"{RDMA}/device.c",
            "\t\tib_device_set_netdev(&dev->ib_dev, ndev, 1);\n",
            "",
            "mana_ib_netdev_event",
        ),
    ),
    "xdp-unregistered-blindly": (
        "6.12",
        Edit(PORTS, "\tif (xdp_rxq_info_is_reg(&rxq->xdp_rxq))\n\t", ""),
    ),
    "nothing-removed-twice": (
        "6.12",
        Edit(PORTS, "\tif (!gc || !ac)\n\t\treturn;\n", "", "mana_remove"),
    ),
    "service-queue-kept": ("7.3", Edit(GDMA, "\tgc->service_wq = NULL;\n", "")),
    "freed-id-read": ("6.12", Edit(PORTS, "idx_free(id)", "idx_free(adev->id)", "add_adev")),
    "mtu-of-0-refused": ("7.3", Edit(PORTS, "resp.adapter_mtu == 0", "false")),
    "throttle-ignored": (
        "7.3",
        Edit(GDMA, "\t\tmana_gd_schedule_eq_cqs(eq);\n\t\tbreak;", "\t\tbreak;"),
    ),
}
NEEDS_ITS_DELAY = "cq-doorbell-order"
_PLANTED_DELAY = " mdelay(5);"


def bugs():
    """Each one's series of Linux, and its edits."""
    known = [each for each in map(descriptions.load, descriptions.names()) if each.edits]
    return {each.name: (each.linux, *each.edits) for each in known} | _UNDONE


def edit(*edits):
    return lambda source: driver.edited(source, edits)


def comment(file):
    def change(source):
        first, _, rest = source[file].partition("\n")
        return source | {file: f"{first}\n/* This moves\n * every line.\n */\n{rest}"}

    return change


def rename(old, new):
    return lambda source: {x: re.sub(rf"\b{old}\b", new, text) for x, text in source.items()}


def swap_declarations(file, function):
    """Its last two"""

    def change(source):
        lines = source[file].split("\n")
        (found,) = (x for x in csource.definitions(source[file]) if x.name == function)
        end = lines.index("", found.first)
        lines[end - 2 : end] = lines[end - 1], lines[end - 2]
        return source | {file: "\n".join(lines)}

    return change


def count(name, function, before):
    """A new statistic, which goes up just before that text."""
    row = f'\t{{"{name}", offsetof(struct mana_ethtool_stats, {name})}},\n'
    return edit(
        Edit(HEADER, "\tu64 wake_queue;\n", f"\tu64 wake_queue;\n\tu64 {name};\n"),
        Edit(ETHTOOL, '\t{"wake_queue"', f'{row}\t{{"wake_queue"'),
        Edit(PORTS, before, f"\tapc->eth_stats.{name}++;\n{before}", function),
    )


HARMLESS = [
    comment(PORTS),
    rename("old_mtu", "earlier_mtu"),
    swap_declarations(PORTS, "mana_poll_tx_cq"),
    rename("mana_fence_rq", "mana_send_fence"),
    count("sends_tried", "mana_start_xmit", "\tif (unlikely(!apc->port_is_up))"),
    comment("include/net/mana/gdma.h"),
    swap_declarations(f"{RDMA}/mr.c", "mana_ib_reg_user_mr"),
    rename("buf_index", "next_buffer"),
    comment(f"{ETHERNET}/hw_channel.c"),
    swap_declarations(ETHTOOL, "mana_set_channels"),
    # The second series of ten
    comment(f"{RDMA}/main.c"),
    rename("mana_ib_cfg_vport_steering", "mana_ib_steer"),
    swap_declarations(GDMA, "mana_gd_probe"),
    rename("free_irq_array", "free_array"),
    count("detaches", "mana_detach", "\tapc->port_st_save = apc->port_is_up;"),
    comment(f"{ETHERNET}/shm_channel.c"),
    swap_declarations(f"{ETHERNET}/mana_bpf.c", "mana_xdp_set"),
    rename("MANA_RXBUF_PAD", "MANA_RXBUF_PADDING"),
    comment(HEADER),
    swap_declarations(f"{RDMA}/cq.c", "mana_ib_create_cq"),
]


def commit_series(directory, series, *changes, base=dict, files=()):
    """The released drivers, and a commit for each change, which has to change something."""
    git("init", directory)
    source = driver.read_source(built.source(series), files)
    for number, change in enumerate([base, *changes]):
        for name, text in (source := change(source)).items():
            put(Path(directory, name), text)
        git("-C", directory, "add", ".")
        git("-C", directory, "commit", "-m", f"patch {number}")


def commit_bug(directory, name):
    """As the second of three"""
    series, *edits = bugs()[name]
    # A trigger has a delay to open its race, which a real patch would not have.
    delay = "" if name == NEEDS_ITS_DELAY else _PLANTED_DELAY

    def plant(source):
        return {x: text.replace(delay, "") for x, text in driver.edited(source, edits).items()}

    changes = (comment(ETHTOOL), plant, comment(f"{RDMA}/wq.c"))
    commit_series(directory, series, *changes, files=[each.file for each in edits])


def linux_6_12_8():
    """A whole source tree, in a path with a space"""

    def fetch(directory):
        debian.Suite("trixie", sources=True).download_source("linux=6.12.8-1", directory)
        (trees := directory / "my trees").mkdir()
        unpacking = ["tar", "--no-same-owner", "-I", "xz -T0", "-xf", "../linux_6.12.8.orig.tar.xz"]
        process.run(unpacking, cwd=trees)

    return cache.entry("linux-6.12.8", [], fetch) / "my trees/linux-6.12.8"


def commit_stable_fixes(directory):
    """From the drivers of Linux 6.12.8 to those of the newest 6.12, as the last commit"""
    # The newer RDMA core has moved a declaration, without which the old driver does not build.
    moved = Edit(f"{RDMA}/main.c", '"mana_ib.h"', '"mana_ib.h"\n#include <rdma/iter.h>')
    before = driver.edited(driver.read_source(linux_6_12_8()), [moved])
    after = driver.read_source(built.source("6.12"))
    commit_series(directory, "6.12", lambda _: after, base=lambda _: before)
