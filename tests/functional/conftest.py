# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests that boot real guests. They need the emulators in build/."""

import dataclasses
import time

import pytest

from mana_lab.images import guests
from mana_lab.vm.machine import Machine
from mana_lab.vm.timing import PRESETS


@pytest.fixture(autouse=True, scope="session")
def _machine_options(pytestconfig):
    """Apply --emulators and --timing wherever a test has not made its own choice."""
    emulators, timing = pytestconfig.getoption("emulators"), pytestconfig.getoption("timing")
    command = Machine.command

    def changed_command(machine, *arguments):
        if emulators and not machine.emulator:
            emulator = emulators.absolute() / f"qemu-system-{machine.kernel.arch.name}"
            machine = dataclasses.replace(machine, emulator=emulator)
        adapters = [
            dataclasses.replace(each, properties={**PRESETS.get(timing, {}), **each.properties})
            for each in machine.adapters
        ]
        return command(dataclasses.replace(machine, adapters=adapters), *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Machine, "command", changed_command)
        yield


def pytest_generate_tests(metafunc):
    if "guest" in metafunc.fixturenames:
        metafunc.parametrize("guest", guests.checked_guests(full=metafunc.config.getoption("full")))


@pytest.fixture
def wait():
    """For a guest that cannot be asked to sleep. The deadline only guards against a hang."""

    def until(condition, what):
        deadline = time.monotonic() + 300
        while not condition():
            assert time.monotonic() < deadline, f"waited in vain for {what}"
            time.sleep(0.1)

    return until


@pytest.fixture
def in_a_path_with_spaces(tmp_path, monkeypatch):
    (tmp_path / "my work, 1").mkdir()
    monkeypatch.chdir(tmp_path / "my work, 1")
