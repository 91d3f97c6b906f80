# SPDX-License-Identifier: GPL-2.0-or-later
"""Explain the device to a person: its rules, and its state."""
