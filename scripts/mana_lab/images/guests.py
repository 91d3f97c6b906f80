# SPDX-License-Identifier: GPL-2.0-or-later
"""The guests that the lab knows by name."""

from ..base.arch import ARM64, X86_64
from .kernel.kbuild import Target
from .kernel.own import BuiltKernel
from .kernel.stock import StockKernel

DEBUG_GUEST = "6.12-debug-arm64-64k"
SMALL_PAGE_KIBS = (64, 16, 4)  # known bugs are tried with each, which costs a kernel build


def small_kernel(page_kib: int) -> BuiltKernel:
    """With no checkers, it builds soonest, and a known bug shows as it did to its reporter."""
    return BuiltKernel("6.12", Target(ARM64, page_kib, is_debug=False))


def debug_kernel() -> BuiltKernel:
    """The only kernel that a short check builds"""
    return BuiltKernel("6.12", Target(ARM64, 64))


GUESTS: dict[str, StockKernel | BuiltKernel] = {
    "6.1-x86_64": StockKernel("6.1", X86_64),
    "6.12-x86_64": StockKernel("6.12", X86_64),
    "6.18-x86_64": StockKernel("6.18", X86_64),
    "7.3-x86_64": StockKernel("7.3", X86_64),
    "6.12-arm64-4k": StockKernel("6.12", ARM64),
    "6.12-arm64-16k": StockKernel("6.12", ARM64, page_kib=16),
    "6.12-arm64-64k": small_kernel(64),
    DEBUG_GUEST: debug_kernel(),
    "7.3-arm64-4k": StockKernel("7.3", ARM64),
    "7.3-arm64-16k": StockKernel("7.3", ARM64, page_kib=16),
}


def checked_guests(*, full: bool) -> list[str]:
    """The short list has each architecture with an old and a new driver, and each page size."""
    short = ["6.12-x86_64", "7.3-x86_64", DEBUG_GUEST, "7.3-arm64-16k"]
    return list(GUESTS) if full else short
