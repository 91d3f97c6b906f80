# SPDX-License-Identifier: GPL-2.0-or-later
"""Fetch QEMU, graft the device into it and build it."""
