# SPDX-License-Identifier: GPL-2.0-or-later
"""Judge each patch of a series against its parent."""
