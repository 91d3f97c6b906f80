# SPDX-License-Identifier: GPL-2.0-or-later
"""Build QEMU with the MANA device, boot guests on it and judge their drivers."""
