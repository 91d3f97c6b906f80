# SPDX-License-Identifier: GPL-2.0-or-later
"""Shared by every pytest directory."""

import os
import re
import select
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from mana_lab.base.errors import GoneError, LabError
from mana_lab.base.paths import CHECKOUT
from mana_lab.vm.timing import PRESETS

HANG_SECONDS = 60


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="use every guest and every page size")
    parser.addoption("--emulators", type=Path, metavar="DIR", help="boot guests with these")
    parser.addoption("--timing", choices=PRESETS, help="put the adapters on the cycle model")
    parser.addoption("--rounds", type=int, default=8, help="how long test_soak.py goes on")
    parser.addoption("--slow", action="store_true", help="also run tests that take many minutes")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: run only with --full")
    config.addinivalue_line("markers", "real_cache: use what the lab has downloaded")
    config.addinivalue_line("markers", "real_series: ask an archive for stable and latest")
    config.addinivalue_line("markers", "slow: run only with --slow")


def pytest_collection_modifyitems(config, items):
    unwanted = [marker for marker in ("full", "slow") if not config.getoption(marker)]
    left_out = [item for item in items if any(map(item.get_closest_marker, unwanted))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """Skip what needs a version that is gone. Check has made sure of stable and latest."""
    report = (yield).get_result()
    is_the_labs = call.excinfo and call.excinfo.errisinstance(LabError)
    gone = is_the_labs and re.search(f"{GoneError.SIGN} .*", str(call.excinfo.value))
    if gone and item.path.parent.name == "functional":
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, gone[0])


@pytest.fixture
def kill_lab():
    """Run Python code until it prints a process id, signal it, and see that process end."""

    def run(code, number):
        # The tests may themselves be under nohup.
        command = ["env", "--default-signal", sys.executable, "-u", "-c", textwrap.dedent(code)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=CHECKOUT / "scripts") as lab:
            child = os.pidfd_open(int(lab.stdout.readline()))
            lab.send_signal(number)
        ended = select.select([child], [], [], HANG_SECONDS)[0]
        if not ended:
            signal.pidfd_send_signal(child, signal.SIGKILL)
        os.close(child)
        assert ended, "a process outlived the lab"
        return lab.returncode

    return run
