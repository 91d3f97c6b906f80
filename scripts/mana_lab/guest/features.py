# SPDX-License-Identifier: GPL-2.0-or-later
"""What released drivers can do. A driver that refuses it has lost it, and is not just old."""

import fnmatch

from .upstream import Version

# By the oldest version on which the tests have found them. The names are globs.
_FEATURES: dict[Version, tuple[str, ...]] = {
    (6, 12): (
        *("jumbo frames", "RDMA CQs", "RC QPs", "port states", "setting rings", "setting rss"),
        *("counter ?x_N_*", "counter hc_?x_*", "handler for hwc-timeout"),
        *("verb context", "verb query-*", "verb doorbell", "verb pd", "verb mr", "verb modify-qp"),
        *("verb cq", "verb rc-qp", "verb raw-cq", "verb raw-qp", "verb wq", "verb rss-qp*"),
    ),
    (6, 18): (
        *("RDMA counters", "connection manager", "setting shape-rate", "counter *"),
        *("handler for reset-request", "handler for fpga-reconfig", "handler for rdma-*"),
        *("gigantic MRs", "host mode"),
    ),
    (7, 3): (
        *("setting *", "verb mw", "verb dm", "verb dm-mr", "verb uc-qp", "handler for link-*"),
        *("* MRs", "pass of test_*", "SR-IOV", "PCI id of the newer PF"),
    ),
}


def is_in(feature: str, linux: Version) -> bool:
    patterns = (each for since, all_new in _FEATURES.items() if since <= linux for each in all_new)
    return any(fnmatch.fnmatchcase(feature, pattern) for pattern in patterns)
