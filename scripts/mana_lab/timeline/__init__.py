# SPDX-License-Identifier: GPL-2.0-or-later
"""Turn the device's timeline into a trace or a picture, in memory that does not grow with it."""
