# SPDX-License-Identifier: GPL-2.0-or-later
from . import cli, process

process.run_main("mana-lab", cli.main)
