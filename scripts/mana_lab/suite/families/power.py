# SPDX-License-Identifier: GPL-2.0-or-later
"""Suspend, hibernation and shutdown."""

import time

from ...guest import health
from ...guest.guest import Guest, SkipError
from ...vm import endings
from ...vm.agent import Command
from ...vm.qmp import PATIENCE_SECONDS
from ...vm.running import Vm
from .. import needs, net, plugging, rigs
from ..definition import Family, Tier, Turn
from ..net import Net, cabled
from .ethtool import read_everything
from .lifecycle import in_use, verbs_device

TESTS = Family(rigs.LARGE)

_LOOK = "mana_gd_suspend(), mana_gd_resume() and mana_probe()"
_POLL_SECONDS = 0.1
_CPUS = "/sys/devices/system/cpu"


def _suspend(guest: Guest, net: Net) -> None:
    closed = guest.vm.state()["commands"]["DEREGISTER_DEVICE"]["count"]
    plugging.suspend(net)
    if guest.vm.state()["commands"]["DEREGISTER_DEVICE"]["count"] == closed:
        guest.note("the driver left the device running while it was suspended")


@TESTS.test("power.suspend", needs.SUSPEND, look=_LOOK)
@cabled
def suspend(guest: Guest, net: Net) -> None:
    """Suspend and resume with the port in use, and with it down."""
    with guest.step("in use"), in_use(guest, net):
        _suspend(guest, net)
        net.ping()
    with guest.step("down"):
        guest.vm.run(f"ip link set {net.first} down")
        _suspend(guest, net)
        guest.compare("the number of a down port's queues", len(net.rings("rq")), 0)
        net.connect()
        read_everything(guest, net.first)


@TESTS.test("power.cpus", needs.SUSPEND, needs.CPU_HOT_PLUG, look=_LOOK)
@cabled
def cpus(guest: Guest, net: Net) -> None:
    """Take CPUs away under a running port, and resume with fewer than at the probe."""
    with guest.step("with two CPUs offline"):
        guest.vm.run(f"echo 0 | tee {_CPUS}/cpu[13]/online")
        net.copy_file()
    with guest.step("resuming with two CPUs offline"):
        _suspend(guest, net)
        net.copy_file()
    guest.vm.run(f"echo 1 | tee {_CPUS}/cpu[13]/online")
    plugging.rebind(net)


@TESTS.test("power.hibernate", needs.HIBERNATION, rig=rigs.DISK, tier=Tier.FULL, look=_LOOK)
@cabled
def hibernate(guest: Guest, net: Net) -> None:
    """Write an image of the guest to a disk, and resume from it."""
    if not guest.succeeds("modprobe virtio_blk"):
        raise SkipError("the kernel has no virtio_blk for the image; set CONFIG_VIRTIO_BLK")
    guest.vm.run("busybox mkswap /dev/vda; busybox swapon /dev/vda")
    guest.vm.run("echo /dev/vda > /sys/power/resume; echo test_resume > /sys/power/disk")
    with in_use(guest, net):
        guest.vm.run("echo disk > /sys/power/state", 10 * guest.vm.machine.seconds)
        net.ping()
    net.copy_file()


def _power_off(vm: Vm) -> None:
    """QEMU outlives the guest, so that the device can be asked what it was left with."""
    vm.qmp("set-action", {"shutdown": "pause"})
    deadline = time.monotonic() + PATIENCE_SECONDS
    vm.start(Command("poweroff -f", 10 * PATIENCE_SECONDS))
    while vm.qmp("query-status")["running"] and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    if crash := endings.crash(vm.files, "while shutting down"):
        raise crash
    vm.witness.add_console()
    if vm.qmp("query-status")["running"]:
        raise vm.failure(f"the guest had not shut down after {PATIENCE_SECONDS} s")


@TESTS.test("power.shutdown", rig=rigs.ETHERNET, turn=Turn.LAST, look="mana_gd_shutdown()")
def shutdown(guest: Guest) -> None:
    """Shut down with the port in use. The device has to be left clean for the next kernel."""
    vm, cabling = guest.vm, net.of(guest)
    if device := verbs_device(guest):
        vm.run(f"verbs-arm-cqs {device} 2 hold")
    vm.run(f"{cabling.pinging} &>/dev/null &")
    _power_off(vm)
    health.expect_no_leftovers(vm)
