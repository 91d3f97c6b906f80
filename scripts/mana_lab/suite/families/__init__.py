# SPDX-License-Identifier: GPL-2.0-or-later
"""The tests of the catalogue, a family in each module."""
