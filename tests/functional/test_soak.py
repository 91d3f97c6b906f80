# SPDX-License-Identifier: GPL-2.0-or-later
"""Reloads, function level resets and hot plug under traffic must not make QEMU grow.

With emulators from "./configure -- --enable-asan", the sanitizers must stay silent too.
"""

import dataclasses
import re
import statistics
from pathlib import Path

import cabling
import pytest

from mana_lab.guest import health
from mana_lab.suite import plugging
from mana_lab.suite.net import IN_PEER
from mana_lab.vm.booting import boot
from mana_lab.vm.machine import ADAPTER_IN_SYSFS

pytestmark = pytest.mark.full

GUEST_MIB = 768
# What is freed stays in ASan's quarantine, and QEMU's index of translated code grows until the
# buffer is flushed. Both are small here, so that they level off within the allowed growth.
LAUNCHER = ["env", "ASAN_OPTIONS=quarantine_size_mb=4:detect_leaks=1"]
ACCELERATOR = "tcg,tb-size=64"
ALLOWED_GROWTH_KIB = 8192  # it grows in steps, of as much as 4 MiB
# Waits cost nothing, and however busy the host is, no command runs into the short timeout.
SKIP_IDLE_TIME = ["-icount", "shift=1,sleep=off"]
# At this rate a write is under way most of the time.
PROPERTIES = {
    "queues": "1",
    "hwc-timeout-ms": "300",
    "timing": "on",
    "pcie-mbps": "30",
    "backlog-cycles": "100000",
}
DRIVER = "/sys/bus/pci/drivers/mana"
IGNORE_PINGS = "/proc/sys/net/ipv4/icmp_echo_ignore_all"


def own_memory_kib(pid):
    """What QEMU has in RAM, less files, the guest's memory and translated code."""
    mappings = re.findall(
        r"^\w+-\w+ (\S+) .*?^Size: +(\d+).*?^Anonymous: +(\d+)",
        Path(f"/proc/{pid}/smaps").read_text(),
        re.MULTILINE | re.DOTALL,
    )
    return sum(
        int(used)
        for rights, size, used in mappings
        if "x" not in rights and int(size) != GUEST_MIB << 10
    )


def start_traffic(net):
    """The peer pings all the time. Two QPs talk too, until their device is taken away."""
    vm, port = net.vm, net.first

    def counts():
        state = vm.state()
        frames = state["ports"][0]["counters"]
        return frames["rx-unicast"], frames["tx-unicast"], state["rdma-counters"]["rx-packets"]

    # Starting a program is most of what a round costs.
    vm.run(
        f"""until [ -d /sys/class/net/{port} ]; do sleep 0.1; done
        printf '%s\\n' 'link set {port} up' 'address replace {port.address}/24 dev {port}' \\
            'neighbour replace {port.peer_address} lladdr {port.peer_mac} dev {port}' |
            ip -batch -
        echo 0 > {IGNORE_PINGS}
        until [ -c /dev/infiniband/uverbs0 ]; do sleep 0.1; done
        verbs-trickle mana_ 1 &>/dev/null &"""
    )
    goals = [count + 4 for count in counts()]
    net.wait(lambda: all(map(int.__ge__, counts(), goals)), "Ethernet and RC traffic")


def reload_modules(net):
    net.vm.run("rmmod mana_ib mana")
    health.expect_no_leftovers(net.vm)
    net.vm.run("modprobe mana_ib")


def reset_function(net):
    """The driver finds out when a command times out, and complains."""
    vm = net.vm
    # With a frame unsent, it would reset the function again, and not restore the BARs.
    vm.run(f"echo 1 > {IGNORE_PINGS}; sleep 0.1")
    health.check(vm)
    vm.run(f"cd {DRIVER}/0*; echo flr > reset_method; echo 1 > reset")
    health.expect_no_leftovers(net.vm)
    vm.run(f"cd {DRIVER}; at=$(echo 0*); echo $at > unbind")
    vm.evidence()  # what the driver asked of the reset device is not judged
    vm.run(f"basename {ADAPTER_IN_SYSFS} > {DRIVER}/bind")


def test_qemu_does_not_grow(request):
    rounds = request.config.getoption("rounds")
    assert rounds >= 4, "give --rounds 4 or more"
    # Linux 7.3 may answer a timeout with a reset of its own, ten seconds later.
    plain = cabling.machine("6.18-x86_64", properties=PROPERTIES)
    machine = dataclasses.replace(
        plain,
        cpus=1,
        memory_mib=GUEST_MIB,
        qemu_args=[*plain.qemu_args, *SKIP_IDLE_TIME],
        launcher=LAUNCHER,
        accelerator=ACCELERATOR,
    )
    with boot(machine, "soak") as vm:
        net = cabling.started(vm)
        vm.run(f"{IN_PEER} ping -q -i 0.05 -s 1400 {net.first.address} &>/dev/null &")
        vm.run("modprobe -a ib_uverbs mana_ib")
        # Printing complaints and loading other providers would only cost time.
        vm.run("dmesg -n 1; cd /etc/libibverbs.d; rm [!m]* m[!a]*")
        sizes = []
        for _ in range(rounds):
            for step in (reload_modules, reset_function, plugging.replug):
                start_traffic(net)
                step(net)
            sizes.append(own_memory_kib(vm.pid))
            print(f"round {len(sizes)}: {sizes[-1]} KiB")
        health.check(vm)
        status = vm.quit()
    assert "Sanitizer" not in vm.files.qemu_log.read_text(), f"see {vm.files.qemu_log}"
    assert status == 0
    # The first half is for the allocator to warm up, which under ASan takes a hundred rounds.
    third, last = sizes[rounds // 2 : rounds * 3 // 4], sizes[rounds * 3 // 4 :]
    growth = statistics.mean(last) - statistics.mean(third)
    print(f"the last quarter of the rounds took {growth:.0f} KiB more than the one before")
    assert growth < ALLOWED_GROWTH_KIB, sizes
