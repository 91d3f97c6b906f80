# SPDX-License-Identifier: GPL-2.0-or-later
"""Boot a guest, and talk to it, to QEMU and to the device."""
