# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests of the driver in a running guest. Each raises DriverError when it fails."""
