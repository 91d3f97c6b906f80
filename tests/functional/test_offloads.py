# SPDX-License-Identifier: GPL-2.0-or-later
"""What the device puts on the wire, captured at the far end of each cable and judged by tshark."""

import csv
import dataclasses
import hashlib

import cabling
import pytest

from mana_lab.base import process
from mana_lab.guest import health
from mana_lab.suite.net import IN_PEER
from mana_lab.vm.booting import boot

pytestmark = pytest.mark.full

TAP = "tap,script=no,downscript=no,ifname="
STREAM = "stream,addr.type=unix,addr.abstract=on,addr.path=cable"
# A peer's tap has no vnet header, so the host's kernel finishes what the device has left to it.
CABLES = {
    "tap-vnet": (f"{TAP}near0,vnet_hdr=on", f"{TAP}far0,vnet_hdr=off"),
    "tap": (f"{TAP}near1,vnet_hdr=off", f"{TAP}far1,vnet_hdr=off"),
    # The device is the client: a server's writes block, and the reader is the same thread.
    "stream": (f"{STREAM},server=off,reconnect-ms=100", f"{STREAM},server=on"),
}
BRIDGE_TAPS = """
    for n in 0 1; do
        ip link add name bridge$n up type bridge
        for tap in near$n far$n; do
            ip tuntap add $tap mode tap
            ip link set $tap master bridge$n up
        done
    done
    exec "$@"
"""
IN_NEW_NAMESPACE = ["unshare", "--map-root-user", "--net", "sh", "-ec", BRIDGE_TAPS, "sh"]

VLAN = 123
FILE_BYTES = 1 << 20
TRACING = "/sys/kernel/tracing"
GOOD = "1"
FIELDS = """
    frame.len vlan.id ip.id ip.checksum.status ipv6.nxt tcp.checksum.status tcp.seq tcp.len
    tcp.payload udp.checksum.status udp.length _ws.malformed
""".split()


@pytest.fixture(scope="module")
def net():
    plain = cabling.machine("latest-x86_64", CABLES.values())
    with boot(dataclasses.replace(plain, launcher=IN_NEW_NAMESPACE), "offloads") as vm:
        net = cabling.started(vm)
        vm.run(f"head -c {FILE_BYTES} /dev/urandom > /tmp/sent")
        assert [port["backend-offloads"] for port in vm.state()["ports"]] == [True, False, False]
        # Wide windows let TCP build packets of more than 64 KiB, however slow the guest is.
        buffers = "4096 4000000 4000000"
        vm.run(f"sysctl net.ipv4.tcp_min_tso_segs=100 'net.ipv4.tcp_wmem={buffers}'")
        vm.run(f"{IN_PEER} sysctl 'net.ipv4.tcp_rmem={buffers}'")
        vm.run(f"modprobe 8021q; mount -t tracefs none {TRACING}")
        for port in net.ports:
            for where, link, host in (("", port, 1), (IN_PEER, port.peer, 2)):
                vm.run(f"""{where} sh -ec '
                    ip link set {link} mtu 1500
                    ip link add link {link} name {link}v up type vlan id {VLAN}
                    for link in {link} {link}v; do
                        echo 0 > /proc/sys/net/ipv6/conf/$link/disable_ipv6
                    done
                    ip address add 10.2.{port.index}.{host}/24 dev {link}v
                    ip address add fd00:{port.index}::{host}/64 dev {link} nodad
                    ip address add fd01:{port.index}::{host}/64 dev {link}v nodad'""")
            for link in (port, f"{port}v"):
                vm.run(f"ip link set {link} gso_max_size 200000 gso_ipv4_max_size 200000")
        yield net
        health.check(vm)


def dissect(capture, port):
    checks = [f"-o{protocol}.check_checksum:TRUE" for protocol in ("ip", "tcp", "udp")]
    wanted = f"eth.src == {port.mac} && !icmp && !icmpv6 && (tcp.port == 5201 || udp.port == 9)"
    table = process.run(
        ["tshark", "-n", "-r", capture, *checks, "-otcp.desegment_tcp_streams:FALSE"]
        + ["-dtcp.port==5201,data", "-dudp.port==9,data", "-Y", wanted, "-Tfields"]
        + [f"-e{field}" for field in FIELDS]
    )
    return list(csv.DictReader(table.splitlines(), FIELDS, delimiter="\t"))


def send_file(net, port, address):
    """Return the length of the longest packet that the driver was given."""
    event = f"{TRACING}/events/net/net_dev_start_xmit"
    net.vm.run(
        f"echo 'name == \"{port}\" && len > 1518' > {event}/filter; : > {TRACING}/trace; "
        f"echo 1 > {event}/enable"
    )
    net.vm.run("rm -f /tmp/back")
    with net.background(f"{IN_PEER} socat -u TCP6-LISTEN:5201,reuseaddr CREATE:/tmp/back"):
        net.wait_for(f"{IN_PEER} ss -Hltn sport 5201 | grep -q .")
        net.vm.run(f"socat -b {FILE_BYTES} -u /tmp/sent 'TCP:{address}:5201'")
        net.wait_for("cmp /tmp/sent /tmp/back")
    lengths = net.vm.run(f"grep -o ' len=[0-9]*' {TRACING}/trace | cut -d= -f2")
    return max(map(int, lengths.split()), default=0)


@pytest.mark.parametrize("tagged", [False, True], ids=["untagged", "vlan"])
@pytest.mark.parametrize("version", [4, 6], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("cable", CABLES)
def test_frames_on_the_wire(net, cable, version, tagged):
    vm = net.vm
    port = net.ports[list(CABLES).index(cable)]
    address = (
        f"10.{1 + tagged}.{port.index}.2" if version == 4 else f"fd0{tagged:d}:{port.index}::2"
    )
    link = f"{port}v" if tagged else port
    vm.run(f"ip route replace {address} dev {link} initcwnd 400")
    net.wait_for(f"ping -c1 -W1 {address}")

    capture = vm.files.directory / f"{cable}-ipv{version}-{'vlan' if tagged else 'plain'}.pcap"
    dump = {"qom-type": "filter-dump", "id": "dump", "netdev": port.peer, "file": str(capture)}
    vm.qmp("object-add", dump)
    sizes = [0, 1, 2, 333, 1400]
    vm.run("; ".join(f"udp-send {address} 5000 1 {size}" for size in sizes))
    longest = send_file(net, port, address if version == 4 else f"[{address}]")
    vm.qmp("object-del", {"id": "dump"})
    assert longest > 1 << 16

    frames = dissect(capture, port)
    for frame in frames:
        assert int(frame["frame.len"]) <= 1514 + 4 * tagged
        assert frame["vlan.id"] == (str(VLAN) if tagged else "")
        assert frame["ip.checksum.status"] == (GOOD if version == 4 else "")
        assert frame["ipv6.nxt"] in (("",) if version == 4 else ("6", "17"))
        assert frame["tcp.checksum.status"] + frame["udp.checksum.status"] == GOOD
        assert not frame["_ws.malformed"]
    assert sorted(int(frame["udp.length"]) - 8 for frame in frames if frame["udp.length"]) == sizes

    segments = [frame for frame in frames if frame["tcp.payload"]]
    stream = bytearray(FILE_BYTES)
    for segment in segments:
        start, payload = int(segment["tcp.seq"]) - 1, bytes.fromhex(segment["tcp.payload"])
        stream[start : start + len(payload)] = payload
    assert hashlib.sha256(stream).hexdigest() == vm.run("sha256sum /tmp/sent").split()[0]
    if version == 4:
        assert len({segment["ip.id"] for segment in segments}) == len(segments)
