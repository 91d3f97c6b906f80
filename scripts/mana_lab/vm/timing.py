# SPDX-License-Identifier: GPL-2.0-or-later
"""Settings of the device's cycle model, by name."""

_STAGES = "doorbell command fetch key walk segment receive completion interrupt".split()
PRESETS = {
    "default": {"timing": "on"},
    "slow": {
        "timing": "on",
        "clock-mhz": "10",
        "link-mbps": "100",
        "pcie-mbps": "250",
        "pcie-latency-ns": "50000",
        "pcie-reads": "4",
        "tlb-entries": "4",
    },
    "fast": {
        "timing": "on",
        "clock-mhz": "10000",
        "link-mbps": "10000000",
        "pcie-mbps": "10000000",
        "pcie-latency-ns": "0",
        **{f"{stage}-cycles": "0" for stage in _STAGES},
    },
}
