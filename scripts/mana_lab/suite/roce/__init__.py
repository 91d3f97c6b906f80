# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests that move data over RoCE."""
