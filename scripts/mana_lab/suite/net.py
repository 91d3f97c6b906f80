# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest in which ports of the device are cabled to peers.

The peers are virtio NICs in the guest's network namespace "peer". They check every checksum in
software, and they outlive whatever is done to the device and its driver.
"""

import contextlib
import dataclasses
import functools
import re
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..guest import pairing
from ..guest.guest import Guest, SkipError, awaiting
from ..guest.holdings import DEBUGFS
from ..guest.polling import PATIENCE_SECONDS, until, wait
from ..vm.machine import ADAPTER_IN_SYSFS, USER_NETWORK
from ..vm.running import Vm
from .definition import Body
from .rigs import PEER_MAC, SUBNET

IN_PEER = "ip netns exec peer"
PEER_MTU = 16384
SMALLEST_RING = 128

# While "ethtool -L" shrinks a port, the stack picks queues from its old table.
STALE_QUEUE = r"selects TX queue \d+, but real number"
_BACKGROUND_DATAGRAMS = 1_000_000
_PING_SECONDS = 20
# Without IPv6 and ARP a link is silent, so that tests can count frames exactly.
_QUIET = "echo 1 | tee /proc/sys/net/ipv6/conf/*/disable_ipv6 &>/dev/null || :"
# A device of VMBus has a class_id, and its VF's address.
_LIST_NAMES = """cd /sys/class/net
for n in eth*; do read -r mac < $n/address; [ -e $n/device/class_id ] || echo $mac $n; done"""


@dataclass(frozen=True)
class Port:
    """The names and addresses at the two ends of one cable."""

    index: int
    name: str
    mac: str
    synthetic: str = ""  # netvsc's interface, if it is under one

    def __str__(self) -> str:
        return self.name

    @property
    def upper(self) -> str:
        """The interface that has the address"""
        return self.synthetic or self.name

    @property
    def address(self) -> str:
        return f"{SUBNET.format(self.index)}.1"

    @property
    def peer(self) -> str:
        return f"peer{self.index}"

    @property
    def peer_mac(self) -> str:
        return PEER_MAC.format(self.index)

    @property
    def peer_address(self) -> str:
        return f"{SUBNET.format(self.index)}.2"


def _reaching(address: str) -> str:
    """A port drops frames for a moment after it has been rebuilt, so one answer is enough."""
    return until(f"busybox ping -q -c1 -W2 {address}", _PING_SECONDS)


def reaching_peer(port: Port) -> str:
    """A command, which changes nothing that the driver sees."""
    return f"ip address replace {port.address}/24 dev {port.upper}; {_reaching(port.peer_address)}"


def ping(vm: Vm, address: str, sender: object) -> None:
    vm.expect(not vm.try_run(_reaching(address)).status, f"a ping from {sender} got no answer")


def ip(lines: Sequence[str], options: str = "") -> str:
    """A command for many of ip's, since starting a program is most of what one costs."""
    return "\n".join([f"ip {options} -batch - <<END", *lines, "END\n"])


def statistics_in(output: str) -> dict[str, int]:
    """Of ethtool -S"""
    return {name: int(value) for name, value in re.findall(r"(\S+): (\d+)", output)}


def shrinking(port: object) -> str:
    """A command. Filling a ring is most of what a port's every change costs on a debug kernel."""
    return f"ethtool -G {port} rx {SMALLEST_RING} &>/dev/null || :; "


def _names_in(listing: str) -> dict[str, str]:
    return dict(re.findall(r"^([\da-f:]{17}) (\S+)$", listing, re.MULTILINE))


class Net:
    def __init__(self, vm: Vm) -> None:
        self.vm = vm
        self.ports: list[Port] = []  # those that have a peer
        self.loop: list[Port] = []  # those that are cabled to each other
        self.is_connected = False

    @property
    def first(self) -> Port:
        return self.ports[0]

    def start(self, synthetic: str = "") -> None:
        """Take a guest that has just booted to the point where each port has its peer."""
        vm, backends = self.vm, self.vm.machine.adapters[0].backends
        has_gateways = backends[0].startswith(USER_NETWORK)
        vm.run(_QUIET if has_gateways else f"modprobe -a mana virtio_net; {_QUIET}")
        names = self._names()
        for row in vm.state()["ports"]:
            index, mac = row["index"], row["mac"]
            vm.expect(mac in names, f"no interface has the address of port {index}, {mac}")
            has_peer = has_gateways or PEER_MAC.format(index) in names
            port = Port(index, names[mac], mac, "" if index else synthetic)
            (self.ports if has_peer else self.loop).append(port)
        if not has_gateways:
            self._start_peers(names)
            self.connect()

    def _start_peers(self, names: Mapping[str, str]) -> None:
        vm = self.vm
        if vm.try_run("ip netns add peer").status:
            raise SkipError("the kernel has no network namespaces; set CONFIG_NET_NS")
        here = [
            f"link set {names[port.peer_mac]} netns peer name {port.peer}" for port in self.ports
        ]
        there = ["link set lo up"]
        for port in self.ports:
            there += [
                f"link set {port.peer} mtu {PEER_MTU} promisc on up",
                f"address add {port.peer_address}/24 dev {port.peer}",
                f"neighbour add {port.address} lladdr {port.mac} dev {port.peer}",
            ]
        merging = "; ".join(f"ethtool -K {port.peer} gro off" for port in self.ports)
        quiet = f"{IN_PEER} sh -c '{_QUIET}'"
        vm.run(f"{quiet}; {ip(here)}{ip(there, '-netns peer')}{IN_PEER} sh -ec '{merging}'")

    def _names(self) -> dict[str, str]:
        return _names_in(self.vm.run(_LIST_NAMES))

    def _await_interface(self, port: Port, making: str) -> None:
        """A new interface takes the first free name, which may have been a peer's."""
        names = _names_in(self.vm.run(f"{making}; {_LIST_NAMES}")) if making else {}
        if port.mac not in names:
            is_there = f"grep -qs {port.mac} {ADAPTER_IN_SYSFS}/net/*/address"
            listing = self.vm.try_run(f"{until(is_there)}; {_LIST_NAMES}")
            absence = f"waited in vain for the interface of port {port.index}"
            self.vm.expect(not listing.status, absence)
            names = _names_in(listing.output)
        for ports in (self.ports, self.loop):
            ports[:] = [dataclasses.replace(x, name=names.get(x.mac, x.name)) for x in ports]

    def connect(self, ports: Sequence[Port] | None = None, making: str = "") -> None:
        """Wait for the interfaces, which that command may have to make, and configure them."""
        ports = ports or self.ports
        self._await_interface(ports[-1], making)
        ports = [self.ports[port.index] for port in ports]
        lines = []
        for port in ports:
            lines += [
                *(f"link set {name} up" for name in dict.fromkeys([port.upper, port.name])),
                f"address replace {port.address}/24 dev {port.upper}",
                f"neighbour replace {port.peer_address} lladdr {port.peer_mac} dev {port.upper}",
            ]
        self.vm.run("".join(map(shrinking, ports)) + ip(lines))
        pairing.await_vf_path(self.vm)
        self.ping(*ports)
        self.is_connected = True

    def wait(self, condition: Callable[[], object], what: str) -> None:
        wait(self.vm, condition, what)

    def wait_for(self, command: str, seconds: float = PATIENCE_SECONDS) -> None:
        result = self.vm.try_run(until(f"{{ {command}; }}", seconds))
        self.vm.expect(not result.status, f"waited in vain for {command!r} to succeed")

    def ping(self, *ports: Port) -> None:
        for port in ports or [self.first]:
            ping(self.vm, port.peer_address, port)

    def copy_file(self, port: Port | None = None, size: int = 256 << 10) -> None:
        """Send a file to the peer and back."""
        self.vm.run(
            f"head -c {size} /usr/lib/*/libc.so.6 > /tmp/sent; "
            f"port=$({IN_PEER} tcp-serve 'dd bs={size} count=1 iflag=fullblock 2>/dev/null'); "
            f"nc {(port or self.first).peer_address} $port < /tmp/sent | cmp /tmp/sent"
        )

    def rss_key(self) -> bytes:
        """As ethtool shows it"""
        shown = re.findall(r"key:\s+([\da-f:]+)", self.vm.run(f"ethtool -x {self.first}"))
        return bytes.fromhex("".join(shown).replace(":", ""))

    @functools.cached_property
    def pci_address(self) -> str:
        return self.vm.run(f"basename {ADAPTER_IN_SYSFS}")

    def port_state(self, port: Port | None = None) -> dict[str, Any]:
        return dict(self.vm.state()["ports"][(port or self.first).index])

    def rings(self, kind: str, port: Port | None = None) -> list[dict[str, Any]]:
        index, queues = (port or self.first).index, self.vm.state()["queues"]
        return [each for each in queues if each["kind"] == kind and each.get("port") == index]

    def statistics(self, port: Port | None = None) -> dict[str, int]:
        return statistics_in(self.vm.run(f"ethtool -S {port or self.first}"))

    def in_debugfs(self, name: str) -> list[int]:
        """The number in each of the driver's files of this name, of which there may be none."""
        found = self.vm.try_run(f"find {DEBUGFS} -name {name} -exec cat {{}} +")
        return [] if found.status else [int(word, 0) for word in found.output.split()]

    def settings(self, option: str) -> dict[str, list[str]]:
        """What ethtool shows, if anything. Where it shows a maximum, that comes first."""
        result, found = self.vm.try_run(f"ethtool {option} {self.first}"), dict[str, list[str]]()
        shown = "" if result.status else result.output
        for name, value in re.findall(r"^\s*([\w -]+?) *:[ \t]*(\S+)", shown, re.MULTILINE):
            found.setdefault(name, []).extend([] if value == "n/a" else [value])
        return {name: values for name, values in found.items() if values}

    @contextlib.contextmanager
    def background(self, *commands: str) -> Iterator[None]:
        pids = self.vm.run("; ".join(f"{each} &>/dev/null & echo $!" for each in commands)).split()
        try:
            yield
        finally:
            if self.vm.qemu.child.poll() is None:
                self.vm.try_run(f"kill {' '.join(pids)} || :; {awaiting(*pids)}")

    @property
    def pinging(self) -> str:
        """A command for traffic that costs little, even in a long wait."""
        return f"{IN_PEER} busybox ping -q -i 0.1 {self.first.address}"

    def traffic_commands(self) -> list[str]:
        """UDP each way on the first port. Unlike TCP, it does not back off after an outage."""
        return [
            f"udp-send {self.first.peer_address} 5000 {_BACKGROUND_DATAGRAMS} 1400",
            f"{IN_PEER} udp-send {self.first.address} 5000 {_BACKGROUND_DATAGRAMS} 1400",
        ]

    @contextlib.contextmanager
    def traffic(self) -> Iterator[None]:
        with self.background(*self.traffic_commands()):
            self.await_traffic()
            yield

    def await_traffic(self, frames: int = 8) -> None:
        def counts() -> list[int]:
            counters = self.port_state()["counters"]
            return [counters["tx-unicast"], counters["rx-unicast"]]

        goals = [count + frames for count in counts()]
        self.wait(lambda: all(map(int.__ge__, counts(), goals)), "traffic in both directions")


def per_queue(statistics: dict[str, int], name: str) -> list[int]:
    """The counters of "ethtool -S" that match a name such as rx_N_packets."""
    pattern = re.compile(name.replace("N", r"\d+"))
    return [value for key, value in statistics.items() if pattern.fullmatch(key)]


_nets: weakref.WeakKeyDictionary[Guest, Net] = weakref.WeakKeyDictionary()


def of(guest: Guest, *, is_connected: bool = True) -> Net:
    """Each test leaves it as it found it, or else fails, and the next gets a new boot."""
    guest.interface()
    if guest not in _nets:
        (net := Net(guest.vm)).start(guest.synthetic)
        _nets[guest] = net
    if is_connected and not _nets[guest].is_connected:
        _nets[guest].connect()
    return _nets[guest]


def forget_interfaces(guest: Guest) -> None:
    if guest in _nets:
        _nets[guest].is_connected = False


def cabled(body: Callable[[Guest, Net], None]) -> Body:
    @functools.wraps(body)
    def with_net(guest: Guest) -> None:
        body(guest, of(guest))

    return with_net
