# SPDX-License-Identifier: GPL-2.0-or-later
"""The machine runner, and the suite's ability to notice trouble."""

import dataclasses
import functools
import os
import signal
import threading
from contextlib import closing

import pytest

from mana_lab.base import cache, process
from mana_lab.base.errors import DriverError, ExitStatus, LabError
from mana_lab.guest import health, modules, proof
from mana_lab.images import guests
from mana_lab.suite import ethernet
from mana_lab.vm import booting, running
from mana_lab.vm.agent import Command, Result
from mana_lab.vm.booting import boot
from mana_lab.vm.endings import HangError
from mana_lab.vm.machine import USER_NETWORK, Adapter, Machine

GUEST = "stable-x86_64"
# More than the kernel's log holds
FLOOD = (
    "echo on > /proc/sys/kernel/printk_devkmsg; echo 1 > /proc/sys/kernel/printk; "
    "dd if=/dev/zero bs=900 count=6000 | tr '\\0' x | dd bs=900 of=/dev/kmsg"
)


@pytest.fixture
def kernel():
    return guests.named(GUEST).get()


def test_guest_failures_are_noticed(kernel):
    with boot(Machine(kernel), "failures") as vm:
        assert vm.try_run("printf 'a\\0b'; echo c >&2; exit 7") == Result(7, "a\0bc\n")
        with pytest.raises(DriverError, match="status 1"):
            vm.run("false; true")

        interface = modules.load_ethernet(vm)
        ethernet.get_lease(vm, interface)
        vm.run("rm /usr/bin/cat; printf '#!/bin/sh\\nbusybox cat $1 | tr a b' > /usr/bin/cat")
        vm.run("chmod +x /usr/bin/cat")
        with pytest.raises(DriverError, match="reached the host changed"):
            ethernet.transfer_files(vm)

        health.check(vm)
        vm.run("echo '<3>mana: BUG: only words' > /dev/kmsg; echo Kernel panic > /dev/console")
        health.check(vm)
        vm.set_faults([{"command": "CONFIG_VPORT_RX", "action": "fail"}])
        # Neither emptying the log nor flooding it hides the driver's complaint.
        vm.run(f"! ethtool -X {interface} equal 1; dmesg -c; {FLOOD}; dmesg -c > /dev/null")
        with pytest.raises(DriverError, match="the kernel logged .*mana"):
            health.check(vm)

        with pytest.raises(DriverError, match="guest shut down while running"):
            vm.run("poweroff -f")


def test_jobs_run_side_by_side_and_end_by_their_deadlines(kernel):
    with boot(Machine(kernel), "jobs") as vm:
        vm.run("mkfifo /tmp/pipe")
        given = bytes(range(256)) * 1000
        reader = vm.start(Command("sha256sum < /tmp/pipe", 300))
        vm.finish(vm.start(Command("cat > /tmp/pipe", 300, given)))
        assert vm.finish(reader).output.split()[0] == cache.sha256_of(given)

        with pytest.raises(HangError, match=r"(?s)not ended after 2 s.*\(cat\) S.*fifo_open"):
            vm.run("sleep 1000 & cat /tmp/pipe", 2)
        vm.run("while pidof sleep cat; do :; done")
        assert vm.try_run("kill 0").status == 128 + signal.SIGTERM
        vm.try_run("kill -9 -1; killall agent")

        given = dataclasses.replace(vm.machine, given=proof.hashes(kernel.tree))
        hashing, running_ids = vm.start(proof.hashing(given)), vm.try_run(proof.BUILD_IDS)
        proof.check_files(given, vm.finish(hashing))
        proof.check_build_ids(kernel, proof.build_ids(running_ids))
        vm.run(f"echo >> /usr/lib/modules/{kernel.release}/mana.ko")
        with pytest.raises(LabError, match="not those that it was given"):
            proof.check_files(given, vm.finish(vm.start(proof.hashing(given))))
        with pytest.raises(LabError, match="runs a vmlinux"):
            proof.check_build_ids(
                guests.named("latest-arm64-16k").get(), proof.build_ids(running_ids)
            )

        os.kill(vm.pid, signal.SIGKILL)
        with pytest.raises(LabError, match="QEMU was ended by a signal") as raised:
            vm.run(":")
        assert raised.value.status == ExitStatus.COULD_NOT_TEST


def test_qemus_refusal_is_shown_and_blames_no_driver(kernel):
    machine = Machine(kernel, [Adapter(properties={"no-such": "1"})])
    with pytest.raises(LabError, match="'mana.no-such' not found") as raised, boot(machine, "bad"):
        pass
    assert raised.value.status == ExitStatus.COULD_NOT_TEST


@pytest.mark.full
def test_a_host_that_starves_the_guests_timer_does_not_end_the_boot(kernel):
    """Without no_timer_check, Linux says so in each such boot, and panics in about half."""
    machine, is_up = Machine(kernel), threading.Event()
    with booting.prepare(machine, "starved") as files, closing(running.Vm(machine, files)) as vm:

        def starve():
            for _ in range(600):
                if is_up.wait(0.02):
                    return
                os.kill(vm.pid, signal.SIGSTOP)
                is_up.wait(0.05)
                os.kill(vm.pid, signal.SIGCONT)

        (starving := threading.Thread(target=starve)).start()
        try:
            vm.await_boot(600)
        finally:
            is_up.set()
            starving.join()
        assert "MP-BIOS bug" not in vm.run("dmesg")


@pytest.mark.full
def test_two_adapters_are_independent(kernel):
    with boot(Machine(kernel, [Adapter(), Adapter([USER_NETWORK] * 2)]), "two-adapters") as vm:
        vm.run("modprobe mana")
        interfaces = vm.run("cd /sys/class/net; echo eth*").split()
        assert len(interfaces) == 3
        for interface in interfaces:
            ethernet.get_lease(vm, interface)
        assert [len(vm.state(adapter)["ports"]) for adapter in (0, 1)] == [1, 2]
        health.check(vm)


@pytest.mark.parametrize(
    "number", [pytest.param(signal.SIGINT, marks=pytest.mark.full), signal.SIGKILL]
)
def test_no_qemu_outlives_the_lab(kill_lab, number):
    code = f"""
        from mana_lab.base import process
        from mana_lab.images import guests
        from mana_lab.vm import booting, machine
        def main():
            with booting.boot(machine.Machine(guests.named("{GUEST}").get()), "killed") as vm:
                print(vm.pid)
                vm.run("sleep 600")
        process.run_main("lab", main)
    """
    assert kill_lab(code, number) != 0


@pytest.mark.slow
def test_200_boots_on_a_loaded_host():
    """Three machines take turns on each core."""

    def boot_once(number):
        kernel = guests.named(("stable-x86_64", "latest-x86_64")[number % 2]).get()
        with boot(Machine(kernel, cpus=(2, 4)[number // 2 % 2]), f"loaded-{number}") as vm:
            assert "MP-BIOS bug" not in vm.run("dmesg")

    boots = (functools.partial(boot_once, number) for number in range(200))
    process.together(*boots, at_once=3 * process.JOBS)
