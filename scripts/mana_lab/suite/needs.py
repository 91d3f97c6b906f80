# SPDX-License-Identifier: GPL-2.0-or-later
"""What a test needs, and how a running guest is asked for it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ..guest.guest import HUGE_PAGES as HUGE_PAGES_IN_SYSFS
from ..guest.guest import Guest, SkipError
from ..vm import netvsc

ETHERNET_MTU = 1500


@dataclass(frozen=True)
class Need:
    name: str
    is_met: Callable[[Guest], object]
    absence: str

    def check(self, guest: Guest) -> None:
        if not self.is_met(guest):
            raise SkipError(self.absence)


def command(name: str, text: str, absence: str) -> Need:
    return Need(name, lambda guest: guest.succeeds(text), absence)


def kernel_feature(name: str, text: str, option: str) -> Need:
    return command(name, text, f"the kernel has no {name}; set CONFIG_{option}")


def driver_feature(name: str, is_there: Callable[[Guest], bool]) -> Need:
    return Need(name, lambda guest: guest.has(name, is_there(guest)), f"the driver has no {name}")


def verb(name: str, title: str) -> Need:
    return driver_feature(
        title, lambda guest: any(guest.can(name, device) for device in guest.verbs_devices())
    )


def longest_mtu(guest: Guest) -> int:
    details = guest.vm.run(f"ip -details link show {guest.port_interface()}")
    return int(re.findall(r"maxmtu (\d+)", details)[0])


RDMA = Need("mana_ib", Guest.verbs_devices, "")  # which says itself what is missing
CQS = verb("cq", "RDMA CQs")
RC = verb("rc-qp", "RC QPs")
VERBS = (RDMA, CQS, RC)
JUMBO = driver_feature("jumbo frames", lambda guest: longest_mtu(guest) > ETHERNET_MTU)
HUGE_PAGES = kernel_feature("2 MiB pages", f"test -d {HUGE_PAGES_IN_SYSFS}", "HUGETLBFS")
PAGE_MAP = kernel_feature("page map", "test -e /proc/self/pagemap", "PROC_PAGE_MONITOR")
PAGES = (HUGE_PAGES, PAGE_MAP)
BPF = kernel_feature("BPF", "grep -qw bpf /proc/filesystems", "BPF_SYSCALL")
IPV6 = kernel_feature("IPv6", "test -d /proc/sys/net/ipv6", "IPV6")
VLANS = kernel_feature("VLANs", "modprobe 8021q", "VLAN_8021Q")
VXLAN = kernel_feature("VXLAN", "modprobe vxlan", "VXLAN")
BONDS = kernel_feature("bonds", "modprobe bonding max_bonds=0", "BONDING")
SUSPEND = kernel_feature("test of suspend", "test -e /sys/power/pm_test", "PM_DEBUG")
HIBERNATION = kernel_feature("hibernation", "grep -qw disk /sys/power/state", "HIBERNATION")
HOT_PLUG = kernel_feature("hot plug", "ls /sys/bus/pci/slots/*/power", "HOTPLUG_PCI_PCIE")
CPU_HOT_PLUG = kernel_feature(
    "CPU hot plug", "test -e /sys/devices/system/cpu/cpu1/online", "HOTPLUG_CPU"
)
NETVSC = Need("hv_netvsc", lambda guest: guest.synthetic, netvsc.NOT_FOUND)
DEBIANS_RDMA_CORE = Need(
    "Debian's rdma-core",
    lambda guest: not any("/libibverbs.so" in name for name in guest.vm.machine.given),
    "it cannot run on the libraries of --rdma-core",
)
TWO_CPUS = Need("two CPUs", lambda guest: guest.vm.machine.cpus > 1, "the guest has one CPU")
