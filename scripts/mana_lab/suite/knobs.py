# SPDX-License-Identifier: GPL-2.0-or-later
"""The settings of a port: how each is changed and put back, and what it has to bring about."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ..guest.guest import UNSUPPORTED, Guest
from . import needs
from .net import Net

_KEY = bytes(range(100, 140))
_MBPS = 300
_WQE_BYTES = 32  # the least that one takes of a ring


@dataclass(frozen=True)
class Knob:
    name: str
    change: str
    undo: str
    check: Callable[[], None] = lambda: None  # on a port that is up
    needs_link: bool = False  # a port that is down may refuse it


def _channels(guest: Guest, net: Net) -> Iterator[Knob]:
    command, now = f"ethtool -L {net.first} combined", len(net.rings("rq"))

    def check() -> None:
        guest.compare("the number of channels", net.settings("-l")["Combined"][-1], "1")
        for kind in ("rq", "sq"):
            guest.compare(f"the number of the device's {kind}s", len(net.rings(kind)), 1)

    if now > 1:
        yield Knob("channels", f"{command} 1", f"{command} {now}", check)


def _rings(guest: Guest, net: Net) -> Iterator[Knob]:
    command, asked = f"ethtool -G {net.first}", {"RX": 129, "TX": 512}

    def check() -> None:
        shown = net.settings("-g")
        for (side, least), kind in zip(asked.items(), ("rq", "sq"), strict=True):
            entries, room = int(shown[side][-1]), net.rings(kind)[0]["size"] // _WQE_BYTES
            if not least <= entries < 2 * least or not entries <= room <= 2 * entries:
                guest.note(
                    f"for a {side} ring of {least}, ethtool has {entries}, the device {room}"
                )

    if guest.has("setting rings", now := net.settings("-g")):
        change = f"{command} rx {asked['RX']} tx {asked['TX']}"
        yield Knob("rings", change, f"{command} rx {now['RX'][-1]} tx {now['TX'][-1]}", check)


def _mtu(guest: Guest, net: Net) -> Iterator[Knob]:
    command, mtu = f"ip link set {net.first} mtu", min(3000, needs.longest_mtu(guest) - 1)

    def check() -> None:
        guest.compare("the MTU", int(guest.vm.run(f"cat /sys/class/net/{net.first}/mtu")), mtu)

    yield Knob("mtu", f"{command} {mtu}", f"{command} {needs.ETHERNET_MTU}", check)


def can_set_rss(guest: Guest, net: Net) -> bool:
    """An old kernel refuses a new ethtool's request, whatever the driver."""
    port = net.first
    trial = f"ethtool -X {port} default || ! steer-again {port} 1"
    return guest.has("setting rss", guest.succeeds(trial))


def _rss(guest: Guest, net: Net) -> Iterator[Knob]:
    def told(flag: str, name: str) -> Any:
        vport = guest.earlier("reply", "QUERY_VPORT_CONFIG")[0]["fields"]["vport"]
        requests = [each["fields"] for each in guest.earlier("request", "CONFIG_VPORT_RX")]
        return [each[name] for each in requests if each[flag] and each["vport"] == vport][-1]

    def check() -> None:
        guest.compare("the key that ethtool shows", net.rss_key().hex(), _KEY.hex())
        guest.compare("the key that the device has", told("update-key", "key"), _KEY.hex())
        queues = set(told("update-table", "table"))
        guest.compare("the number of queues in the device's table", len(queues), 1)

    command = f"ethtool -X {net.first}"
    if can_set_rss(guest, net):
        change = f"{command} hkey {_KEY.hex(':')} equal 1"
        yield Knob("rss", change, f"{command} default", check, needs_link=True)


def _features(_guest: Guest, net: Net) -> Iterator[Knob]:
    def setting(value: str) -> str:
        names = ("rx", "tx", "sg", "tso", "rxhash", "gro")
        return f"ethtool -K {net.first} {' '.join(f'{name} {value}' for name in names)}"

    yield Knob("features", setting("off"), setting("on"))


def _private_flags(guest: Guest, net: Net) -> Iterator[Knob]:
    for name, (value,) in net.settings("--show-priv-flags").items():
        command, other = f"ethtool --set-priv-flags {net.first} {name}", {"on": "off", "off": "on"}

        def check(name: str = name, due: str = other[value]) -> None:
            guest.compare(name, net.settings("--show-priv-flags")[name], [due])

        yield Knob(name, f"{command} {other[value]}", f"{command} {value}", check)


def _moderation(guest: Guest, net: Net) -> Iterator[Knob]:
    command, asked = f"ethtool -C {net.first}", {"rq": (300, 20), "sq": (200, 10)}

    def check() -> None:
        cqs = {each["id"]: each for each in guest.vm.state()["queues"] if each["kind"] == "cq"}
        for kind, due in asked.items():
            own = [cqs[ring["cq"]] for ring in net.rings(kind)]
            found = {(cq["moderation-usec"], cq["moderation-count"]) for cq in own}
            guest.compare(f"the moderation of the {kind}s' CQs", found, {due})
        shown = net.settings("-c")
        guest.compare(
            "rx-usecs and tx-frames", shown["rx-usecs"] + shown["tx-frames"], ["300", "10"]
        )

    if guest.has("setting moderation", "rx-usecs" in net.settings("-c")):
        fixed = "rx-usecs 300 rx-frames 20 tx-usecs 200 tx-frames 10"
        change = f"{command} adaptive-rx off adaptive-tx off {fixed}"
        yield Knob("moderation", change, f"{command} adaptive-rx on adaptive-tx on", check)


def _of_own_tool(guest: Guest, net: Net, tool: str, undo: int, asked: int, key: str) -> Knob:
    def check() -> None:
        guest.compare(f"the device's {key}", net.port_state()[key], asked)

    return Knob(tool, f"{tool} {net.first} {asked}", f"{tool} {net.first} {undo}", check)


def _coalescing(guest: Guest, net: Net) -> Iterator[Knob]:
    knob = _of_own_tool(guest, net, "coalesce-cqes", 1, 4, "coalesce")
    if guest.has(f"setting {knob.name}", guest.succeeds(knob.undo)):
        yield knob


def _shaping(guest: Guest, net: Net) -> Iterator[Knob]:
    knob = _of_own_tool(guest, net, "shape-rate", 0, _MBPS, "clamp-mbps")

    def check() -> None:
        knob.check()
        if (speeds := net.in_debugfs("current_speed")) and _MBPS not in speeds:
            guest.note(f"with a rate of {_MBPS}, the ports' current_speed in debugfs is {speeds}")

    trial = guest.vm.try_run(f"{knob.change} && {knob.undo}")
    if guest.has(f"setting {knob.name}", trial.status != UNSUPPORTED):
        yield dataclasses.replace(knob, check=check)


def of(guest: Guest, net: Net) -> list[Knob]:
    """Those that this driver has."""
    kinds = (_channels, _rings, _mtu, _rss, _features, _private_flags, _moderation)
    return [knob for kind in (*kinds, _coalescing, _shaping) for knob in kind(guest, net)]
