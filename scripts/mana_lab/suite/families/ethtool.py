# SPDX-License-Identifier: GPL-2.0-or-later
"""What the driver reports, against what the device did."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ...guest.guest import Guest, SkipError
from ...guest.holdings import DEBUGFS
from .. import knobs, needs, packets, relay, rigs
from ..definition import Family
from ..net import SMALLEST_RING, Net, Port, cabled, per_queue
from ..packets import TCP, UDP, Packet, filler
from .frames import segmented

TESTS = Family(rigs.ETHERNET)

_FETCH_SECONDS = 2.5  # a recent driver fetches the device's counters every two
_CLASSES = {"bcast": packets.BROADCAST, "mcast": packets.MULTICAST}
_QUIET = re.compile(r"err|drop|discard|pause|unknown|xdp|inner|_tc[1-7]_")


def _counters(guest: Guest, net: Net, port: Port) -> Counter[str]:
    """The interface's, and ethtool's with those of the queues added up."""
    listing = guest.vm.run(f"sleep {_FETCH_SECONDS}; cd /sys/class/net/{port}/statistics; grep . *")
    found = Counter({f"netdev {name}": int(n) for name, n in re.findall(r"(\w+):(\d+)", listing)})
    for name, value in net.statistics(port).items():
        found[re.sub(r"^([rt]x)_\d+_", r"\1_N_", name)] += value
    return found


def _expected(side: str, frames: Sequence[bytes]) -> Iterator[tuple[str, int]]:
    classes = {bytes.fromhex(mac.replace(":", "")): name for name, mac in _CLASSES.items()}
    for frame in frames:
        kind = classes.get(frame[:6], "ucast")
        for name in (f"netdev {side}_packets", f"{side}_N_packets", f"hc_{side}_{kind}_pkts"):
            yield name, 1
        for name in ("netdev {}_bytes", "{}_N_bytes", "hc_{}_bytes", f"hc_{{}}_{kind}_bytes"):
            yield name.format(side), len(frame)
        yield from ((f"hc_tc0_{side}_pkt_phy", 1), (f"hc_tc0_{side}_byte_phy", len(frame)))


def _compare_counters(
    guest: Guest, before: Counter[str], after: Counter[str], due: Counter[str]
) -> None:
    for name in sorted({*due, *filter(_QUIET.search, after)}):
        if guest.has(f"counter {name}", name in after):
            guest.compare(f"the growth of {name}", after[name] - before[name], due[name])


@TESTS.test("ethtool.counters", look="mana_get_stats64() and mana_get_ethtool_stats()")
@cabled
def counters(guest: Guest, net: Net) -> None:
    """Each counter grows by what went over the wire, and no counter of errors does."""
    port = net.first

    def mixture(unicast: str, counts: Sequence[int], size: int) -> list[relay.Case]:
        return [
            relay.plain(Packet(4, UDP, filler(size + 11 * count), address, port=5000 + number))
            for address, count in zip((unicast, *_CLASSES.values()), counts, strict=True)
            for number in range(count)
        ]

    inward, outward = mixture(port.mac, (3, 5, 9), 100), mixture(packets.MARKED, (2, 7, 4), 300)
    large = segmented(Packet(4, TCP, filler(7000)), 1400)
    before = _counters(guest, net, port)
    tso = Counter(tx_N_tso_packets=1, tx_N_tso_bytes=7000)
    rounds = (("plain frames", inward, outward, Counter[str]()), ("TSO", inward[:0], [large], tso))
    for label, received, sent, due in rounds:
        with guest.step(label):
            for side, cases, move in (("rx", received, relay.inward), ("tx", sent, relay.outward)):
                arrivals = move(guest, port, cases) if cases else []
                for name, amount in _expected(side, [each.frame for each in arrivals]):
                    due[name] += amount
            after = _counters(guest, net, port)
            _compare_counters(guest, before, after, due)
            before = after


@TESTS.test("ethtool.rss", needs.TWO_CPUS, look="mana_set_rxfh() and mana_cfg_vport_steering()")
@cabled
def steering(guest: Guest, net: Net) -> None:
    """Each flow lands on the queue that the user's key and table say."""
    port, generator, queues = net.first, random.Random(4), len(net.rings("rq"))
    if queues < 2:
        raise SkipError("the port has one queue")
    if not knobs.can_set_rss(guest, net):
        raise SkipError("the kernel is too old for the guest's ethtool -X")
    key, weights = generator.randbytes(40), " ".join(map(str, range(queues, 0, -1)))
    shown = guest.vm.run(
        f"ethtool -X {port} hkey {key.hex(':')} weight {weights}; ethtool -x {port}"
    )
    guest.vm.expect(key.hex(":") in shown, "ethtool -x does not show the key that was set")
    table = [
        int(n) for row in re.findall(r"^ *\d+: +(\d.*)", shown, re.MULTILINE) for n in row.split()
    ]
    expected, cases = per_queue(net.statistics(), "rx_N_packets"), []
    # Each flow has its own power of two of frames, so a queue's total names its flows.
    for flow, source in enumerate(generator.sample(range(1024, 65536), 6)):
        packet = Packet(4 + flow % 2 * 2, UDP, filler(20), port.mac, port=source)
        expected[table[packet.hashed(key) % len(table)]] += 1 << flow
        cases += [relay.plain(packet)] * (1 << flow)
    relay.relay(guest, relay.peer(port), port, relay.at_once(cases))
    guest.compare("rx_N_packets", per_queue(net.statistics(), "rx_N_packets"), expected)
    guest.vm.run(f"ethtool -X {port} default")


@TESTS.test("ethtool.identity", look="mana_probe_port() and mana_ethtool_ops")
@cabled
def identity(guest: Guest, net: Net) -> None:
    """Addresses, port numbers, the longest MTU, the speed and the carrier are the device's."""
    vm = guest.vm

    def device(name: str) -> int:
        return int(vm.qmp("qom-get", {"path": "mana0", "property": name}))

    guest.compare("the driver's name", net.settings("-i").get("driver"), ["mana"])
    for port in (*net.ports, *net.loop):
        number = int(vm.run(f"cat /sys/class/net/{port}/dev_port"))
        guest.compare(f"dev_port of {port}", number, port.index)
    is_told = any(
        "max-frame" in each["fields"] for each in guest.earlier("reply", "QUERY_DEV_CONFIG")
    )
    longest = device("max-frame") - packets.ETHERNET_BYTES if is_told else needs.ETHERNET_MTU
    guest.compare("the longest MTU", needs.longest_mtu(guest), longest)
    for name, due in (
        ("adapter-MTU", device("max-frame")),
        ("num_vports", len(vm.state()["ports"])),
    ):
        for found in net.in_debugfs(name):
            guest.compare(f"{name} in debugfs", found, due)
    link = net.settings("")
    if "Speed" in link:
        guest.compare("the speed", link["Speed"], [f"{device('link-mbps')}Mb/s"])
    guest.compare("the carrier", vm.run(f"cat /sys/class/net/{net.first}/carrier"), "1")
    queues = min(vm.machine.cpus, device("queues"))
    guest.compare("the most channels", net.settings("-l")["Combined"][0], str(queues))
    features = net.settings("-k")
    for name in (
        "rx-checksumming",
        "tx-checksumming",
        "scatter-gather",
        "tcp-segmentation-offload",
    ):
        guest.compare(name, features.get(name), ["on"])


def _past_limits(guest: Guest, net: Net) -> Iterator[str]:
    port, rings, channels = net.first, net.settings("-g"), net.settings("-l")["Combined"]
    yield from (f"ethtool -L {port} combined {count}" for count in (0, int(channels[0]) + 1))
    yield f"ip link set {port} mtu {needs.longest_mtu(guest) + 1}"
    yield f"ethtool -X {port} hfunc xor"
    yield f"ethtool -X {port} equal {int(channels[-1]) + 1}"
    for side in ("rx", "tx") if rings else ():
        yield f"ethtool -G {port} {side} 1"
        yield f"ethtool -G {port} {side} {int(rings[side.upper()][0]) + 1}"
    yield from (f"ethtool -C {port} {name} 100000" for name in ("rx-usecs", "tx-frames"))
    yield from (f"coalesce-cqes {port} 3", f"shape-rate {port} 150")


@TESTS.test("ethtool.limits", look="the setter in mana_ethtool.c")
@cabled
def limits(guest: Guest, net: Net) -> None:
    """The largest and smallest rings work. A setting past its limit is refused, to no effect."""
    port, rings = net.first, net.settings("-g")
    with guest.step("past the limits"):
        before, commands = guest.vm.state()["ledger"], list(_past_limits(guest, net))
        trials = (f"! {each} &>/dev/null || echo {each}" for each in commands)
        for accepted in guest.vm.run("; ".join(trials)).splitlines():
            guest.note(f"{accepted!r} was accepted")
        guest.vm.expect(guest.vm.state()["ledger"] == before, "a refused setting rebuilt the port")
    if not rings:
        return
    queues = len(net.rings("rq"))
    with guest.step("with the largest rings"):
        largest = f"ethtool -G {port} rx {rings['RX'][0]} tx {rings['TX'][0]}"
        guest.vm.run(f"ethtool -L {port} combined 1; {largest}")
        net.ping()
    with guest.step("with the smallest rings"):
        guest.vm.run(f"ethtool -G {port} rx {SMALLEST_RING} tx {SMALLEST_RING}")
        net.ping()
    guest.vm.run(f"ethtool -G {port} rx {rings['RX'][-1]} tx {rings['TX'][-1]}")
    guest.vm.run(f"ethtool -L {port} combined {queues}")


def read_everything(guest: Guest, port: Port) -> None:
    """All that a monitoring tool might. Any of it may be refused."""
    options = "-i -k -l -g -c -x -S --show-priv-flags -n".split()
    guest.vm.try_run(
        f"exec >/dev/null; set +e; ethtool {port}; cat /proc/net/dev; "
        + "".join(f"ethtool {option} {port}; " for option in options)
        + f"find {DEBUGFS} -type f | xargs cat"
    )


@TESTS.test("ethtool.reading", look="the getters in mana_ethtool.c, and the files in debugfs")
@cabled
def reading(guest: Guest, net: Net) -> None:
    """Read all settings, counters and files of debugfs, of ports that are up, down and unused."""
    guest.vm.run(f"ip link set {net.ports[1]} down")
    for port in (*net.ports, net.loop[0]):
        with guest.step(f"port {port.index}"):
            read_everything(guest, port)
    net.connect(net.ports[1:])
