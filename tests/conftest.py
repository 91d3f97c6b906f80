# SPDX-License-Identifier: GPL-2.0-or-later
"""Options for every pytest directory."""


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="use every guest and every page size")
