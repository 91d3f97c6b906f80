# SPDX-License-Identifier: GPL-2.0-or-later
"""A review's results, for people and for programs."""
