# SPDX-License-Identifier: GPL-2.0-or-later
"""Try a user's driver: the options, the tests, and their results."""
