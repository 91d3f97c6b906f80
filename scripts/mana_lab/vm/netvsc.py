# SPDX-License-Identifier: GPL-2.0-or-later
"""What Azure's topology needs of the emulator and of the kernel."""

import functools
from pathlib import Path

from ..base import process
from ..images.kernel.image import Kernel
from ..qemu.graft import SERIES

_NO_DRIVER = "the kernel has no hv_netvsc; set CONFIG_HYPERV and CONFIG_HYPERV_NET"
NOT_FOUND = (
    "the kernel has not found Hyper-V; on arm64 it has to look in the device tree, as the latest "
    "does, so give --kernel latest or --arch x86_64"
)


def absence_of_driver(kernel: Kernel) -> str:
    return "" if kernel.supply.offers("hv_netvsc") else _NO_DRIVER


@functools.cache
def absence(emulator: Path) -> str:
    if 'name "netvsc"' in process.run([emulator, "-device", "help"]):
        return ""
    return (
        f"{emulator.name} has no netvsc device, since its source did not take the patches in "
        f"patches/qemu; build with QEMU {SERIES}"
    )
