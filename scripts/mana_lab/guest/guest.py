# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest with the user's driver, which is asked what it can do rather than what version it is."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..base.errors import LabError
from ..vm import netvsc
from ..vm.agent import Job
from ..vm.machine import ADAPTER_IN_SYSFS
from ..vm.running import Vm
from . import features, health, holdings, leaks, modules, pairing
from .inquest import Inquest

HUGE_PAGES = "/sys/kernel/mm/hugepages/hugepages-2048kB"
GIGANTIC_PAGES = "/sys/kernel/mm/hugepages/hugepages-1048576kB"
DRIVER_IN_SYSFS = "/sys/bus/pci/drivers/mana"
UNSUPPORTED = 77  # the status of a guest program that the driver lacks something for


def awaiting(*pids: object) -> str:
    """A command that waits for these processes to end."""
    return "; ".join(f"while [ -d /proc/{pid} ]; do sleep 0.02; done" for pid in pids)


class SkipError(Exception):
    """The driver or the machine lacks what a test needs."""


class Guest:
    def __init__(self, vm: Vm) -> None:
        self.vm = vm
        self.kernel = vm.machine.kernel
        self.shown: Job | None = None  # one of this test's, whose output the user should see
        self.refusal: str | None = None  # what the user was told of this test's injected failure
        self.is_preparing = False  # this test has yet to do anything of its own
        self.inquest = Inquest(health.Policy(), health.Scene())  # this test's
        self._interface = ""
        self._devices: list[str] = []
        self._abilities: dict[tuple[str, str], bool] = {}
        self._addresses: dict[str, int] = {}

    def succeeds(self, command: str) -> bool:
        return self.vm.try_run(command).status == 0

    def step(
        self, label: str, rules: Sequence[str] = (), log: Sequence[str] = ()
    ) -> contextlib.AbstractContextManager[None]:
        """A part of a test that is judged by itself, so that a known bug costs only that part.

        A correct driver may be made to break these rules there, and to log these complaints.
        """
        return self.inquest.step(self.vm, health.Scene(step=label, rules=rules, log=log))

    def note(self, problem: str) -> None:
        """Find fault, and go on."""
        self.inquest.errors.append(self.vm.failure(problem))

    def has(self, feature: str, is_there: object) -> bool:
        """An old driver may lack it, but not one whose released version has it."""
        policy = self.inquest.policy
        if not is_there and policy.expects_features and features.is_in(feature, policy.linux):
            version = ".".join(map(str, policy.linux[:2]))
            self.note(f"the driver has no {feature}, unlike that of Linux {version}")
        return bool(is_there)

    def require(self, feature: str, is_there: object) -> None:
        if not self.has(feature, is_there):
            raise SkipError(f"the driver has no {feature}")

    def compare(self, what: str, found: object, expected: object) -> None:
        if found != expected:
            self.note(f"{what} is {found}, expected {expected}")

    @contextlib.contextmanager
    def faults(self, *plan: Mapping[str, object]) -> Iterator[None]:
        self.vm.set_faults(plan)
        yield
        self.vm.set_faults([])

    @contextlib.contextmanager
    def messages(self) -> Iterator[list[dict[str, Any]]]:
        """Yield a list that gets what the first adapter's command log gains in the block."""
        messages, start = list[dict[str, Any]](), len(self._logged())
        yield messages
        messages += map(json.loads, self._logged()[start:])

    def earlier(self, kind: str, name: str = "") -> list[dict[str, Any]]:
        """All of that log's messages of one kind, or only those with this name."""
        named = (json.loads(line) for line in self._logged() if name.encode() in line)
        return [each for each in named if each["kind"] == kind and name in ("", each.get("name"))]

    def _logged(self) -> list[bytes]:
        return self.vm.files.command_log.read_bytes().split(b"\n")[:-1]

    @functools.cached_property
    def synthetic(self) -> str:
        """The name of netvsc's interface, if there is one"""
        return modules.load_synthetic(self.vm) if self.vm.machine.has_netvsc else ""

    def interface(self) -> str:
        """That which gets the addresses: netvsc's, or with none, the first port's own."""
        if not self._interface:
            if self.vm.machine.has_netvsc and not self.synthetic:
                cause = netvsc.absence_of_driver(self.kernel) or netvsc.NOT_FOUND
                raise LabError(cause).with_logs(self.vm.files.directory)
            self._interface = modules.load_ethernet(self.vm)
        return self.synthetic or self._interface

    def port_interface(self) -> str:
        self.interface()
        return self._interface

    def verbs_devices(self) -> list[str]:
        """The one for RoCE comes first. From Linux 6.18 there is another, for raw packets."""
        if not self._devices:
            self.vm.run(f"ip link set {self.interface()} up")
            pairing.await_vf_path(self.vm)
            if absence := self.vm.machine.why_no_verbs:
                raise SkipError(absence)
            self._devices = sorted(modules.load_rdma(self.vm))
        return self._devices

    def can(self, verb: str, device: str) -> bool:
        """Whether the driver knows one of verbs-abi's verbs. If it tries and fails, it does."""
        if (verb, device) not in self._abilities:
            result = self.vm.try_run(f"verbs-abi {device} {verb} plain")
            self._abilities[verb, device] = result.status != UNSUPPORTED
        return self._abilities[verb, device]

    def address_of(self, function: str) -> int:
        """One of the kernel's own"""
        if function not in self._addresses:
            line = self.vm.try_run(f"grep -m1 ' {function}$' /proc/kallsyms").output
            if not (found := re.match(r"f[\da-f]+", line)):
                raise SkipError(
                    f"the kernel does not say where {function}() is; set CONFIG_KALLSYMS"
                )
            self._addresses[function] = int(found[0], 16)
        return self._addresses[function]

    @functools.cached_property
    def has_kmemleak(self) -> bool:
        return leaks.has_kmemleak(self.vm)

    def unload(self) -> Mapping[str, int]:
        """Return where their code was. One that is built in is unbound, and bound again at once."""
        vm, is_module = self.vm, self.kernel.is_module("mana")
        self.interface()
        self._interface, self._devices = "", []
        bases = leaks.places(vm)
        address = f"basename {ADAPTER_IN_SYSFS}"
        vm.run(modules.UNLOAD if is_module else f"{address} > {DRIVER_IN_SYSFS}/unbind")
        self.inquest.errors += [*health.leftovers(vm), *holdings.scan(vm)]
        if self.has_kmemleak:
            self.inquest.errors += leaks.scan(vm, bases)
        if not is_module:
            vm.run(f"{address} > {DRIVER_IN_SYSFS}/bind")
        return bases
