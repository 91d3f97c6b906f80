# SPDX-License-Identifier: GPL-2.0-or-later
"""One guest with the device and three other NICs, each on a tap in a private namespace."""

import contextlib
import functools
import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from ...base import host, process
from ...base.arch import X86_64
from ...base.console import say
from ...guest import health
from ...images import debian_programs
from ...images.kernel import archive
from ...images.kernel.image import Kernel
from ...images.kernel.stock import StockKernel
from ...qemu import build
from ...vm.booting import boot
from ...vm.machine import Adapter, Machine
from ...vm.running import Vm
from . import profile
from .namespace import private_network
from .results import OURS, Measure, Plan, in_turns


def guest_kernel() -> Kernel:
    return StockKernel(archive.latest(), X86_64, more_modules=("igb", "e1000e")).get()


_PINGS = 1000


@dataclass(frozen=True)
class Nic:
    name: str
    number: int
    driver: str
    device: str
    objects: tuple[str, ...]  # the model's, in QEMU's build
    tuning: str = "true"

    @property
    def interface(self) -> str:
        return f"eth{self.number}"

    @property
    def backend(self) -> str:
        return f"tap,ifname=tap{self.number},vnet_hdr=on,vhost=off,script=no,downscript=no"

    def address(self, end: int) -> str:
        """The host is end 1, and the guest end 2."""
        return f"192.0.2.{4 * self.number + end}"


_INTEL = ("hw_net_e1000x_common", "hw_net_net_?x_pkt")

NICS = (
    Nic(OURS, 0, "mana", "", ("hw_net_mana_*",), "coalesce-cqes {} 8"),
    Nic("virtio-net", 1, "virtio_net", "virtio-net-pci", ("hw_net_virtio-net", "hw_virtio_*")),
    Nic("igb", 2, "igb", "igb", ("hw_net_igb*", *_INTEL)),
    Nic("e1000e", 3, "e1000e", "e1000e", ("hw_net_e1000e*", *_INTEL)),
)


@contextlib.contextmanager
def guest() -> Iterator[Vm]:
    with private_network() as inside:
        for nic in NICS:
            for action in (
                f"tuntap add tap{nic.number} mode tap vnet_hdr",
                f"address add {nic.address(1)}/30 dev tap{nic.number}",
                f"link set tap{nic.number} up",
            ):
                process.run([*inside, host.sbin("ip"), *action.split()])
        peers = []
        for nic in NICS[1:]:
            peers += ["-netdev", f"{nic.backend},id={nic.name}"]
            peers += ["-device", f"{nic.device},netdev={nic.name},romfile="]
        machine = Machine(
            guest_kernel(),
            [Adapter([NICS[0].backend])],
            trees=[debian_programs.network(X86_64)],
            qemu_args=peers,
            launcher=inside,
        )
        server = [*inside, "iperf3", "--server"]
        quiet = subprocess.DEVNULL
        with process.spawn(server, stdout=quiet, stderr=quiet), boot(machine, "bench") as vm:
            for nic in NICS:
                vm.run(f"modprobe {nic.driver}; {nic.tuning.format(nic.interface)}")
                vm.run(f"ip address add {nic.address(2)}/30 dev {nic.interface}")
                vm.run(f"ip link set {nic.interface} up")
            for nic in NICS:
                vm.run(f"busybox ping -A -c 3 -w 60 {nic.address(1)}")
            yield vm
            health.check(vm)


def _received(vm: Vm, nic: Nic, options: str, seconds: int) -> dict[str, float]:
    """What arrived counts, not what was offered."""
    output = vm.run(f"sleep 0.2; iperf3 -J -c {nic.address(1)} -t {seconds} {options}")
    return dict(json.loads(output)["end"]["sum_received"])


@dataclass(frozen=True)
class Stream:
    name: str
    options: str
    unit: str
    bytes_in_unit: float
    share: str  # what CPU time is counted for
    bytes_in_share: int

    def rate(self, vm: Vm, nic: Nic, seconds: int) -> float:
        received = _received(vm, nic, self.options, seconds)
        return received["bytes"] / received["seconds"] / self.bytes_in_unit


STREAMS = (
    Stream("TCP send", "-Z", "Mb/s", 1e6 / 8, "KiB", 1024),
    Stream("TCP receive", "-R", "Mb/s", 1e6 / 8, "KiB", 1024),
    Stream("64-byte UDP send", "-u -b 0 -l 64", "packets/s", 64, "packet", 64),
)


def round_trip_us(vm: Vm, nic: Nic) -> float:
    output = vm.run(f"busybox ping -q -A -c {_PINGS} {nic.address(1)}")
    times = re.search(r"min/avg/max = [\d.]+/([\d.]+)/", output)
    if not times:
        raise vm.failure(f"ping gave no times:\n{output}")
    return 1000 * float(times[1])


def _cpu_times(vm: Vm, stream: Stream, plan: Plan) -> Iterator[Measure]:
    models, qemus = {}, {}
    for nic in NICS:
        functions = profile.own_functions(build.emulator(X86_64.name), nic.objects)
        with profile.sampling(vm.pid, functions) as time:
            shares = _received(vm, nic, stream.options, plan.seconds)["bytes"]
        shares /= stream.bytes_in_share
        models[nic.name], qemus[nic.name] = [time.model_ns / shares], [time.qemu_ns / shares]
    for where, times in (("the model", models), ("all of QEMU", qemus)):
        load = f"{stream.name}, CPU in {where}"
        yield Measure(load, f"ns/{stream.share}", times, lower_is_better=True)


def measure(plan: Plan) -> Iterator[Measure]:
    with guest() as vm:
        for stream in STREAMS:
            rates = {n.name: functools.partial(stream.rate, vm, n, plan.seconds) for n in NICS}
            yield in_turns(stream.name, stream.unit, rates, plan)
        times = {nic.name: functools.partial(round_trip_us, vm, nic) for nic in NICS}
        yield in_turns("Ping round trip", "us", times, plan, lower_is_better=True)
        if not profile.is_possible():
            say("CPU times are left out: install perf, and let this user run it")
            return
        for stream in STREAMS:
            yield from _cpu_times(vm, stream, plan)
