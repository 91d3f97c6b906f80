# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest that resumes in place of a boot has what this run gave it, and nothing of another's."""

import dataclasses
import re
import shutil
from pathlib import Path

import pytest
from user import lab, machines, put

from mana_lab.base import cache
from mana_lab.images import guests
from mana_lab.images.kernel.modules import Supply
from mana_lab.vm import saved
from mana_lab.vm.machine import Machine

pytestmark = pytest.mark.usefixtures("in_a_path_with_spaces")


def run(script, *options):
    put("script", script)
    lab("run", "--script", "script", *options)
    logs = Path(machines()[0]["logs"][0])
    assert "Linux version" in (logs / "kernel.log").read_text()
    return re.findall(r"^\[resumed from (.*)\]", (logs / "commands.log").read_text())


def test_two_runs_share_a_saved_guest_and_no_file():
    put("folder/secret", "first")
    first = run("grep first /share/secret; touch /tmp/left", "--share", "folder")
    assert run("[ ! -e /share/secret ] && [ ! -e /tmp/left ]") == first != []


@pytest.mark.full
def test_a_fresh_boot_can_be_asked_for():
    assert run("true", "--fresh-boot") == []


def test_all_but_the_drivers_make_it_another_guest():
    kernel = guests.named("stable-x86_64").get()
    machine = Machine(kernel, may_resume=True)

    def changed(name):
        put(f"{name}/{name}.ko", kernel.modules[name].data + b"\0")
        return kernel.with_modules(Supply.of(kernel.release, Path(name).iterdir()))

    def key(**changes):
        return cache.digest(saved._recipe(dataclasses.replace(machine, **changes)))

    assert key(kernel=changed("mana")) == key()
    emulator = Path(shutil.copy(machine.program, "qemu")).absolute()
    keys = [key(), key(cpus=3), key(kernel_args=["a"]), key(kernel=changed("ib_core"))]
    keys.append(key(emulator=emulator))
    put(emulator, emulator.read_bytes() + b"\0")
    keys += [key(emulator=emulator), key(kernel=guests.named("latest-x86_64").get())]
    assert len(set(keys)) == len(keys)
