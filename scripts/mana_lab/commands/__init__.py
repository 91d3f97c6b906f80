# SPDX-License-Identifier: GPL-2.0-or-later
"""One module for each command of mana-lab, with add_arguments() and main()."""
