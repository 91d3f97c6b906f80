# SPDX-License-Identifier: GPL-2.0-or-later
"""What a user asks of mana_ib, against what the device is told, and the other way round."""

import ipaddress
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...guest import health
from ...guest.guest import Guest, SkipError
from ...guest.polling import within
from .. import needs, rdma, rigs
from ..definition import Family
from ..net import Net, cabled, ip
from ..roce import failures
from ..roce.node import on_address

TESTS = Family(rigs.RDMA, None, needs.RDMA)

# From the names of the verbs to those of the device
_CAPABILITIES = {
    "max_qp": "qps",
    "max_cq": "cqs",
    "max_mr": "mrs",
    "max_pd": "pds",
    "max_sge": "receive-sges",
    "max_qp_rd_atom": "inbound-reads",
    "max_qp_init_rd_atom": "outbound-reads",
}
_QP_ATTRIBUTES = {
    "access": "access",
    "path_mtu": "mtu",
    "dest_qp_num": "peer-qpn",
    "rq_psn": "rq-psn",
    "sq_psn": "sq-psn",
    "max_dest_rd_atomic": "inbound-reads",
    "max_rd_atomic": "outbound-reads",
    "min_rnr_timer": "rnr-timer",
    "timeout": "timeout",
    "retry_cnt": "retries",
    "rnr_retry": "rnr-retries",
    "flow_label": "flow-label",
}
_RIGHTS = {1: 2, 2: 8, 4: 4, 8: 16, 16: 32}
_COUNTERS = {
    "tx_packets": "tx-packets",
    "rx_packets": "rx-packets",
    "tx_bytes": "tx-bytes",
    "rx_bytes": "rx-bytes",
    "rx_send_requests": "rx-sends",
    "rx_write_requests": "rx-writes",
    "rx_read_requests": "rx-reads",
    "requester_timeout": "timeouts",
    "total_fatal_error": "fatal-errors",
}
_LOCAL_READ, _ATOMIC_OR_BIND = 1, 8 | 16
_LARGEST_SEND_WQE, _LARGEST_RECEIVE_WQE, _LONGEST_MESSAGE = 512, 256, 16 << 20
_PORT_DOWN, _PORT_ACTIVE, _LINK_ETHERNET = 1, 4, 2
_HAS_MANAGER = 1 << 16
_HOP_LIMIT = 77
_MTU_CODES = {1500: 3, 9000: 5}
_TO_RECEIVE, _ADDING, _REMOVING = 2, 1, 2


def _values(guest: Guest, net: Net, subject: str) -> list[tuple[str, int]]:
    device = guest.verbs_devices()[0]
    needs_gid = subject.startswith(("connect", "event"))
    gid = rdma.gid_index(guest.vm, device, net.first.address) if needs_gid else 0
    lines = guest.vm.run(f"verbs-values {device} {gid} {subject}").splitlines()
    return [(name, int(value)) for name, value in map(str.split, lines)]


def fields_of(
    messages: Sequence[Mapping[str, Any]], name: str, kind: str = "request"
) -> list[dict[str, Any]]:
    return [each["fields"] for each in messages if (each["kind"], each["name"]) == (kind, name)]


def _on_the_wire(address: str) -> str:
    """As a command has a MAC or an IP address: backwards."""
    if re.fullmatch(r"(\w\w:){5}\w\w", address):
        return bytes.fromhex(address.replace(":", ""))[::-1].hex()
    return ipaddress.IPv6Address(rdma.gid_of(address)).packed[::-1].hex()


@TESTS.test("verbs.limits", needs.CQS, look="mana_ib_query_device() and mana_ib_query_port()")
@cabled
def limits(guest: Guest, net: Net) -> None:
    """The limits that the driver reports are the device's, and the port follows its interface."""
    found, port = dict(_values(guest, net, "limits")), net.first
    offered = guest.earlier("reply", "GET_ADAPTER_CAP")[-1]["fields"]
    due = {name: offered[field] for name, field in _CAPABILITIES.items()}
    due["max_qp_wr"] = min(
        offered["requester-sq-size"] // _LARGEST_SEND_WQE,
        offered["requester-rq-size"] // _LARGEST_RECEIVE_WQE,
    )
    due |= {"state": _PORT_ACTIVE, "link_layer": _LINK_ETHERNET, "active_mtu": _MTU_CODES[1500]}
    due |= {"pkey": 0xFFFF, "max_msg_sz": _LONGEST_MESSAGE}
    for name, value in due.items():
        guest.compare(name, found[name], value)
    guest.vm.expect(found["node_guid"], "the node's GUID is 0")
    mtu = 9000 if needs.longest_mtu(guest) >= 9000 else 1500
    guest.vm.run(ip([f"link set {port} down", f"link set {port} mtu {mtu}"]))
    found = dict(_values(guest, net, "limits"))
    guest.compare("with the link down, state", found["state"], _PORT_DOWN)
    guest.compare(f"with an MTU of {mtu}, active_mtu", found["active_mtu"], _MTU_CODES[mtu])
    guest.vm.run(f"ip link set {port} mtu {needs.ETHERNET_MTU}")
    net.connect([port])


@TESTS.test("verbs.rights", look="mana_ib_verbs_to_gdma_access_flags() and mana_ib_reg_user_mr()")
@cabled
def rights(guest: Guest, net: Net) -> None:
    """An MR has the rights that were asked for, and no others."""
    with guest.messages() as messages:
        outcomes = _values(guest, net, "rights")
    granted = [each["rights"] for each in fields_of(messages, "CREATE_MR")]
    registered = [flags for outcome, flags in outcomes if outcome == "registered"]
    for outcome, flags in outcomes:
        if outcome == "refused" and not flags & _ATOMIC_OR_BIND:
            guest.note(f"an MR with the access flags {flags:#x} was refused")
    for flags, found in zip(registered, granted, strict=False):
        due = _LOCAL_READ | sum(right for flag, right in _RIGHTS.items() if flags & flag)
        guest.compare(f"for the access flags {flags:#x}, the device's rights", found, due)


@TESTS.test("verbs.connect", needs.RC, look="mana_ib_gd_modify_qp()")
@cabled
def connect(guest: Guest, net: Net) -> None:
    """Each attribute and address that a QP is given reaches the device."""
    port = net.first
    # The RDMA core takes the hop limit from the route.
    guest.vm.run(f"ip route replace {port.peer_address} dev {port} hoplimit {_HOP_LIMIT}")
    with guest.messages() as messages:
        asked = dict(_values(guest, net, f"connect {rdma.gid_of(port.peer_address)}"))
    requests = fields_of(messages, "SET_QP_STATE")
    for name, field in _QP_ATTRIBUTES.items():
        told = next((each[field] for each in requests if each.get(field)), "missing")
        guest.compare(f"the {name} that the device got", told, asked[name])
    (path,) = (each for each in requests if each["state"] == _TO_RECEIVE)
    due = {
        "dscp": asked["traffic_class"] >> 2,
        "hop-limit": _HOP_LIMIT,
        "destination-port": 4791,
        "source": _on_the_wire(port.address),
        "destination": _on_the_wire(port.peer_address),
        "source-mac": _on_the_wire(port.mac),
        "destination-mac": _on_the_wire(port.peer_mac),
    }
    for field, value in due.items():
        guest.compare(f"the {field} that the device got", path[field], value)
    guest.vm.expect(path["source-port"] >= 0xC000, "the source port is below RoCE's range")


@TESTS.test("verbs.addresses", needs.RC, look="mana_ib_gd_add_gid() and mana_ib_gd_del_gid()")
@cabled
def addresses(guest: Guest, net: Net) -> None:
    """The device is told of each address that comes and goes, and RC works over IPv6."""
    vm, port, device = guest.vm, net.first, guest.verbs_devices()[0]
    switch = f"/proc/sys/net/ipv6/conf/{port}/disable_ipv6"
    extra = ["192.0.2.7", "2001:db8::7"] if guest.succeeds(f"echo 0 > {switch}") else ["192.0.2.7"]
    for address in extra:
        with guest.step(f"with {address}"), guest.messages() as messages:
            vm.run(f"ip address add {address} dev {port} {'nodad' if ':' in address else ''}")
            vm.run(f"verbs-values {device} {rdma.gid_index(vm, device, address)} event")
            vm.run(f"ip address delete {address} dev {port} 2>/dev/null; sleep 1")
        changes = fields_of(messages, "CONFIG_IP_ADDR")
        told = [each["operation"] for each in changes if each["address"] == _on_the_wire(address)]
        guest.compare(f"what the device was told of {address}", told, [_ADDING, _REMOVING])
    vm.try_run(f"echo 1 > {switch}")


@TESTS.test("verbs.counters", needs.RC, look="mana_ib_get_hw_stats()")
@cabled
def counters(guest: Guest, net: Net) -> None:
    """The counters in sysfs are the device's."""
    vm, device = guest.vm, guest.verbs_devices()[0]
    directory = f"/sys/class/infiniband/{device}"
    guest.require("RDMA counters", guest.succeeds(f"test -d {directory}/ports/1/hw_counters"))
    gid = rdma.gid_index(vm, device, net.first.address)
    vm.run(f"rc-pair 3 {device} {gid} {device} {gid}")
    listing = vm.run(f"cd {directory}; grep -s . ports/1/hw_counters/* hw_counters/* || :")
    found, known = dict(re.findall(r"^ports.*/(\w+):(\d+)", listing, re.MULTILINE)), vm.state()
    for name, own in _COUNTERS.items():
        if guest.has(f"counter {name}", name in found):
            guest.compare(name, int(found[name]), known["rdma-counters"][own])


@TESTS.test("verbs.fatal", needs.RC, look="mana_ib_event_handler()", injects=True)
@cabled
def fatal(guest: Guest, net: Net) -> None:
    """A QP that the device fails gives its owner an event."""
    failures.kill_qps(on_address(guest.vm, guest.verbs_devices()[0], net.first.address))


def has_manager(guest: Guest, port: int) -> bool:
    path = f"/sys/class/infiniband/{guest.verbs_devices()[0]}/ports/{port}/cap_mask"
    return bool(int(guest.vm.run(f"cat {path}"), 16) & _HAS_MANAGER)


def load_manager(guest: Guest) -> None:
    if not guest.succeeds("modprobe rdma_ucm"):
        raise SkipError("the kernel has no rdma_ucm; set CONFIG_INFINIBAND_ADDR_TRANS")


def connect_through_manager(guest: Guest, address: str) -> None:
    load_manager(guest)
    vm, program = guest.vm, "ucmatose -c 2 -C 0"
    before = health.live_objects(vm)
    vm.run(
        f"{program} -b {address} & until rdma resource show cm_id | grep -q LISTEN; do "
        f"kill -0 $!; sleep 0.05; done; {program} -s {address}; wait $!"
    )
    guest.compare("what the device holds", health.live_objects(vm), before)


@TESTS.test("verbs.manager", needs.RC, look="the GSI QP: mana_ib_post_send() and mana_ib_poll_cq()")
@cabled
def manager(guest: Guest, net: Net) -> None:
    """The connection manager connects and disconnects, through the kernel's own QP."""
    guest.require("connection manager", has_manager(guest, 1))
    connect_through_manager(guest, net.first.address)


@TESTS.test("verbs.steering", look="mana_ib_cfg_vport_steering() and mana_ib_create_qp_rss()")
@cabled
def steering(guest: Guest, net: Net) -> None:
    """An RSS QP gives the device the user's key, and a table of all its queues."""
    vm, port = guest.vm, net.ports[-1]
    with guest.messages() as messages:
        vm.run(f"ip link set {port} down; verbs-abi {guest.verbs_devices()[-1]} rss-qp plain")
    made = [
        each["fields"]["handle"]
        for each in messages
        if each["name"] == "CREATE_WQ_OBJ" and each["kind"] == "reply"
    ]
    (told,) = (each for each in fields_of(messages, "CONFIG_VPORT_RX") if each["update-table"])
    guest.compare("the key that the device got", told["key"], bytes(range(1, 41)).hex())
    guest.compare("the table that it got", told["table"], made[1:] * (len(told["table"]) // 4))
    guest.compare("rss-enable", told["rss-enable"], 1)
    guest.compare("'the port still receives'", net.port_state(port)["rx-enabled"], False)
    net.connect([port])


def expect_interface(guest: Guest, name: str) -> None:
    vm, device = guest.vm, guest.verbs_devices()[0]

    def shown() -> list[str]:
        return re.findall(r"netdev (\S+)", vm.run(f"rdma link show {device}/1"))

    if not within(vm, lambda: shown() == [name], 1):
        raise vm.failure(f"the interface of {device} is {shown()}, expected {name}")


@TESTS.test("verbs.upper", needs.RC, needs.BONDS, look="mana_ib_netdev_event()")
@cabled
def upper(guest: Guest, net: Net) -> None:
    """Under a bond, as under netvsc, RDMA moves to the upper interface, and back afterwards."""
    vm, port = guest.vm, net.first
    with guest.step("under a bond", log=["does not support setting the MAC address"]):
        bond = "link add upper type bond mode active-backup fail_over_mac active"
        vm.run(ip([bond, f"link set {port} down", f"address flush {port}"]))
        vm.run(ip([f"link set {port} master upper", "link set upper up"]))
        vm.run(f"ip address add {port.address}/24 dev upper")
        expect_interface(guest, "upper")
        _values(guest, net, "event")
    with guest.step("after the bond"):
        vm.run("ip link delete upper")
        net.connect([port])
        expect_interface(guest, port.name)
        _values(guest, net, "event")
