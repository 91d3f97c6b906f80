# SPDX-License-Identifier: GPL-2.0-or-later
project = "qemu-mana"
html_show_copyright = False
highlight_language = "none"
nitpicky = True
smartquotes = False  # it would turn the two hyphens of an option into a dash
html_theme_options = {
    "page_width": "min(1200px, 98%)",
    "sidebar_width": "270px",
    "body_max_width": "none",
    "code_font_size": "0.8em",
}
