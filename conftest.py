# SPDX-License-Identifier: GPL-2.0-or-later
"""The marker for tests that only "check --full" runs."""


def pytest_configure(config):
    config.addinivalue_line("markers", "full: run only with --full")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("full"):
        left_out = [item for item in items if item.get_closest_marker("full")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]
