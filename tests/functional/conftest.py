# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests that boot real guests. They need the emulators in build/."""

from mana_lab import guests


def pytest_generate_tests(metafunc):
    full = metafunc.config.getoption("full")
    if "guest" in metafunc.fixturenames:
        metafunc.parametrize("guest", guests.checked_guests(full=full))
    if "page_kib" in metafunc.fixturenames:
        sizes = guests.checked_page_kibs(full=full)
        metafunc.parametrize("page_kib", sizes, ids=lambda kib: f"{kib}k", scope="module")
