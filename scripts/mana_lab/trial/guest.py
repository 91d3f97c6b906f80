# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest with the user's driver, which is asked what it can do rather than what version it is."""

import base64
import re

from ..suite import health, modules
from ..vm.report import Violation
from ..vm.runner import Vm

_SPLAT = re.compile(r"WARNING|BUG|Oops|Call [Tt]race")


class SkipError(Exception):
    """The driver or the machine lacks what a test needs."""


def crash_line(console: str) -> str | None:
    """Where the kernel says that it died."""
    places = re.findall(r"(?:RIP: 0010:|\bpc : )(.*)", console)
    if "Kernel panic" not in console:
        return None
    return f"the kernel crashed in {places[-1].strip()}" if places else "the kernel panicked"


class Guest:
    def __init__(self, vm: Vm) -> None:
        self.vm = vm
        self._interface = ""
        self._devices: list[str] = []
        self._reported = 0

    def _succeeds(self, command: str) -> bool:
        return self.vm.try_run(command).status == 0

    def is_module(self, name: str) -> bool:
        return self._succeeds(f"test -e /lib/modules/*/{name}.ko")

    def has_driver(self, name: str) -> bool:
        return self.is_module(name) or self._succeeds(f"grep /{name}.ko /lib/modules/*/*.builtin")

    def need_function(self, name: str, ability: str) -> None:
        """Without kallsyms nothing can be ruled out, so the test runs."""
        if self.vm.try_run(f"grep -wm1 {name} /proc/kallsyms").status == 1:
            raise SkipError(f"the driver has no {ability}")

    def need_huge_pages(self) -> None:
        if not self._succeeds("test -d /sys/kernel/mm/hugepages/hugepages-2048kB"):
            raise SkipError("the kernel has no 2 MiB pages; set CONFIG_HUGETLBFS")

    def interface(self) -> str:
        if not self._interface:
            self.vm.run("modprobe mana")
            state = self.vm.state()
            used = any(row["count"] for row in state["commands"].values())
            self.vm.expect(
                used or state["channel"] != "down" or self.vm.violations(),
                "no driver touched the device; check that the driver knows the PCI id of this "
                "--property mode, and read console.log",
            )
            self._interface = modules.load_ethernet(self.vm)
        return self._interface

    def verbs_devices(self) -> list[str]:
        if not self._devices:
            self.vm.run(f"ip link set {self.interface()} up")
            for name, option in (
                ("mana_ib", "MANA_INFINIBAND"),
                ("ib_uverbs", "INFINIBAND_USER_ACCESS"),
            ):
                if not self.has_driver(name):
                    raise SkipError(f"the kernel has no {name}; set CONFIG_{option}")
            if self.vm.machine.adapters[0].properties.get("rdma") in ("off", "false", "no"):
                raise SkipError("the device has rdma=off")
            self._devices = modules.load_rdma(self.vm)
        return self._devices

    def unload(self) -> None:
        """A driver that is built in can only be unbound, and is bound again at once."""
        self.interface()
        self._interface, self._devices = "", []
        if self.is_module("mana"):
            modules.unload(self.vm)
            return
        driver = "/sys/bus/pci/drivers/mana"
        address = self.vm.run(f"cd {driver}; echo *:*")
        self.vm.run(f"echo {address} > {driver}/unbind")
        left = health.live_objects(self.vm)
        self.vm.run(f"echo {address} > {driver}/bind")
        self.vm.expect(not left, f"the driver was unbound, but the device still held {left}")

    def new_violations(self) -> list[Violation]:
        violations = self.vm.violations()[self._reported :]
        self._reported += len(violations)
        return violations

    def new_kernel_warnings(self, *, faults: bool) -> list[str]:
        """A driver may well complain of an injected fault, but not with a splat."""
        lines = health.alarming_lines(self.vm.run("dmesg -r; dmesg -c > /dev/null"))
        return [line for line in lines if not faults or _SPLAT.search(line)]

    def fetch_results(self) -> None:
        """The archive is left packed, so that a guest cannot choose paths on the host."""
        if self.vm.run("ls -A /results"):
            packed = self.vm.run("tar -cf - -C /results . 2>/dev/null | busybox base64")
            (self.vm.files.directory / "results.tar").write_bytes(base64.b64decode(packed))
