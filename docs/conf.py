# SPDX-License-Identifier: GPL-2.0-or-later
project = "qemu-mana"
html_show_copyright = False
highlight_language = "none"
nitpicky = True
