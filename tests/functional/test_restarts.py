# SPDX-License-Identifier: GPL-2.0-or-later
"""The device forgets a running driver at each kind of reset, and serves the next one."""

import dataclasses
import re
import shutil

import cabling
import pytest

from mana_lab.guest import health, modules
from mana_lab.images import guests
from mana_lab.suite import ethernet
from mana_lab.vm.booting import boot
from mana_lab.vm.machine import Machine, escape

pytestmark = pytest.mark.full

GUEST = "latest-x86_64"
BOOT_ID = "/proc/sys/kernel/random/boot_id"
GATEWAY = "10.0.2.2"
TIMED_OUT = ("timed out: ", r"-110$", "HWC timeout occurred")


def busy(vm):
    net = cabling.started(vm)
    for command in net.traffic_commands():
        vm.run(f"{command} &>/dev/null &")
    net.await_traffic()
    health.check(vm)
    return net


def restart(vm, command):
    """With a command of the guest's, or else with the host's reset."""
    old_boot = vm.run(f"cat {BOOT_ID}")
    vm.restart(command)
    assert vm.run(f"cat {BOOT_ID}") != old_boot
    assert not health.live_objects(vm)


def time_out(net):
    """The driver gives up on the device, and leaves its objects to the reset."""
    net.vm.set_faults([{"action": "hwc-timeout", "ms": 4321}])
    net.wait(lambda: net.vm.state()["faults"][0]["fired"], "the event")
    net.await_traffic()
    net.vm.set_faults([{"command": "CONFIG_VPORT_RX", "nth": 1, "action": "drop"}])
    assert net.vm.try_run(f"ethtool -X {net.first} equal 1").status
    assert "timed out: 4321 ms" in net.vm.run("dmesg")


def test_reboot_reset_kexec_and_function_level_reset(tmp_path):
    plain = cabling.machine(GUEST)
    shutil.copy(plain.kernel.image, tmp_path / "image")
    with boot(dataclasses.replace(plain, trees=[*plain.trees, tmp_path]), "restarts") as vm:
        busy(vm)
        restart(vm, "reboot -f")
        time_out(busy(vm))
        restart(vm, None)
        health.check(vm, *TIMED_OUT)
        busy(vm)
        # No reset comes between these two kernels.
        vm.run(
            "cd /; find . -xdev ! -path './tmp/*' ! -path './run/*' ! -path ./image "
            "| busybox cpio -o -H newc > /tmp/initramfs; "
            "kexec --load /image --initrd /tmp/initramfs --reuse-cmdline"
        )
        restart(vm, "kexec --exec")
        net = busy(vm)
        vm.run(
            f"cd /sys/bus/pci/devices/{net.pci_address}; echo flr > reset_method; echo 1 > reset"
        )
        assert not health.live_objects(vm)


def test_hibernation_and_suspend_to_ram(tmp_path, wait):
    """The command belongs to the agent of the first boot, so the console tells."""
    with (tmp_path / "swap").open("wb") as swap:
        swap.truncate(1 << 30)
    disk = ["-drive", f"if=virtio,format=raw,cache=unsafe,file={escape(tmp_path / 'swap')}"]
    machine = Machine(
        guests.named(GUEST).get(), kernel_args=["hibernate=nocompress"], qemu_args=disk
    )
    with boot(machine, "hibernation") as vm:
        interface = modules.load_ethernet(vm)
        ethernet.get_lease(vm, interface)
        identity = f"cat {BOOT_ID} /sys/class/net/{interface}/address"
        verdict = " ".join([*vm.run(identity).split(), "status 0"])
        vm.run("modprobe virtio_blk; busybox mkswap /dev/vda; busybox swapon /dev/vda")
        vm.run("echo /dev/vda > /sys/power/resume; echo reboot > /sys/power/disk")
        vm.restart(
            f"set +e; ping -q -i 0.02 -w 3000 {GATEWAY} & for state in disk mem; do "
            f"echo $state > /sys/power/state && ping -c 5 -i 0.2 -W 60 {GATEWAY}; status=$?; "
            f"echo '<2>after' $state: $({identity}) status $status. > /dev/kmsg; done"
        )
        assert not health.live_objects(vm)
        vm.run("modprobe virtio_blk; (sleep 1; echo /dev/vda > /sys/power/resume) &")

        def console():
            return vm.files.console.read_text(errors="replace")

        wait(lambda: vm.qmp("query-status")["status"] == "suspended", "a resume, then a suspend")
        assert not health.live_objects(vm)
        vm.qmp("system_wakeup")
        wait(lambda: re.search(r"after mem: .*\.", console()), "the guest to wake")
        for state in ("disk", "mem"):
            assert f"after {state}: {verdict}." in console()
        assert "Call Trace" not in console()
        assert not vm.violations()
