# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver on hosts that offer less than the usual one, or more."""

import itertools
from typing import Any

from ...guest.guest import Guest, SkipError
from ...vm.machine import ADAPTER_IN_SYSFS
from .. import needs, net, plugging, rdma, rigs
from ..definition import Family, Tier
from ..net import Net, cabled
from . import frames, verbs
from .ethtool import read_everything
from .lifecycle import move_scattered_pages

TESTS = Family(tier=Tier.FULL)

_HOST_MODE_VERSION = 3  # of the reply that tells of it
_FIXED_WQES = 1 << 3
_RC = (needs.RC, *needs.PAGES)
_OF_THE_WIRE = ("hc_tc0_rx_pkt_phy", "hc_tc0_tx_pkt_phy")
_STRAY_FRAMES = 100  # of ARP and IPv6
_AT_PF = f"cd {ADAPTER_IN_SYSFS}"
_VF_ADDRESSES = ("10.1.0.10", "10.1.0.11")  # beside the first port and its peer
_FORGET_VFS = "ip netns delete vf0; ip netns delete vf1"
_TARGET = "/sys/kernel/config/nvmet"
_NVME = needs.kernel_feature(
    "NVMe over RDMA",
    "modprobe nvmet_rdma && modprobe nvme_rdma",
    "NVME_TARGET_RDMA and CONFIG_NVME_RDMA",
)


def _use(guest: Guest, cabling: Net) -> None:
    for port in cabling.ports:
        cabling.copy_file(port, 64 << 10)
    frames.send_all_kinds(guest, cabling.first)
    guest.vm.run(f"ip link set {cabling.first} mtu 1400; ip link set {cabling.first} mtu 1500")
    move_scattered_pages(guest, cabling)
    plugging.rebind(cabling)


@TESTS.test("firmware.oldest", rig=rigs.OLDEST, look="what the driver takes for granted of a reply")
@cabled
def oldest(guest: Guest, cabling: Net) -> None:
    """Firmware that reports an MTU of 0, lacks some commands and refuses new versions works."""
    with guest.step("with commands that it lacks", log=["not supported"]):
        read_everything(guest, cabling.first)
    _use(guest, cabling)


@TESTS.test("firmware.newest", rig=rigs.NEWEST, look="the code behind the capability bits")
@cabled
def newest(guest: Guest, cabling: Net) -> None:
    """Firmware that offers every capability, and has large queue ids, works."""
    read_everything(guest, cabling.first)
    _use(guest, cabling)


@TESTS.test("firmware.few-vectors", rig=rigs.FEW_VECTORS, look="mana_gd_query_max_resources()")
@cabled
def few_vectors(guest: Guest, cabling: Net) -> None:
    """The MSI-X table has fewer entries than there are CPUs, or than the firmware says."""
    _use(guest, cabling)


@TESTS.test("firmware.host-mode", rig=rigs.HOST_MODE, look="the tests of bm_hostmode")
def host_mode(guest: Guest) -> None:
    """Each port of a physical function on bare metal works, with no filter of its own."""
    guest.interface()
    asked = (x["header"]["reply-version"] for x in guest.earlier("request", "QUERY_DEV_CONFIG"))
    guest.require("host mode", max(asked) >= _HOST_MODE_VERSION)
    cabling = net.of(guest)
    guest.compare("the number of ports", len(cabling.ports), rigs.HOST_MODE.peers)
    _use(guest, cabling)


@TESTS.test("firmware.deep-channel", rig=rigs.DEEP_CHANNEL, look="mana_hwc_create_channel()")
@cabled
def deep_channel(guest: Guest, cabling: Net) -> None:
    """Firmware that takes several commands at once works, whether the driver sends them or not."""
    _use(guest, cabling)


def _is_overtaken(name: str, log: list[dict[str, Any]]) -> bool:
    owed = list[str]()
    for each in log:
        if each["kind"] == "request":
            owed.append(each["name"])
        elif each["kind"] == "reply" and each["name"] in owed:
            if name in owed[: owed.index(each["name"])]:
                return True
            owed.remove(each["name"])
    return False


@TESTS.test(
    "firmware.late-answer", rig=rigs.DEEP_CHANNEL, look="mana_hwc_handle_resp()", injects=True
)
@cabled
def late_answer(guest: Guest, cabling: Net) -> None:
    """An answer that others have overtaken still reaches the command that it is for."""
    late = "QUERY_PHY_STAT"
    cabling.ping(*cabling.ports)
    before = {port: cabling.statistics(port) for port in cabling.ports}
    # Meanwhile the driver asks for other statistics by itself. One that sends in batches holds
    # that request back, so the other port's commands have to give it a batch to join.
    asking = "(ethtool -S {0} > /tmp/{0}.1; ethtool -S {0} > /tmp/{0}.2) & "
    delay = {"command": late, "action": "delay", "ms": 5000, "count": 0}
    with guest.messages() as log, guest.faults(delay):
        guest.vm.run("".join(map(asking.format, cabling.ports)) + "wait")
    guest.require("concurrent commands", _is_overtaken(late, log))
    for port, turn, name in itertools.product(cabling.ports, (1, 2), _OF_THE_WIRE):
        old = before[port][name]
        new = net.statistics_in(guest.vm.run(f"cat /tmp/{port}.{turn}")).get(name, 0)
        if not 0 < old <= new <= old + _STRAY_FRAMES:
            guest.note(f"{name} of {port} went from {old} to {new}, though it was idle")
    cabling.ping()


def _use_vfs(guest: Guest, cabling: Net) -> None:
    """Each VF gets a network namespace, or its traffic would not leave the stack."""
    vm, port = guest.vm, cabling.first
    for index, address in enumerate(_VF_ADDRESSES):
        listing = f"ls {ADAPTER_IN_SYSFS}/virtfn{index}/net"
        cabling.wait_for(f"{listing} | grep -q .")
        name, space = vm.run(listing), f"vf{index}"
        setup = [f"address add {address}/24 dev {name}", f"link set {name} up"]
        vm.run(f"ip netns add {space}; ip link set {name} netns {space}")
        vm.run(net.ip(setup, f"-netns {space}"))
    for index, address in enumerate(_VF_ADDRESSES):
        for other in sorted({*_VF_ADDRESSES, port.address, port.peer_address} - {address}):
            cabling.wait_for(f"ip netns exec vf{index} busybox ping -q -c1 -W2 {other}")
    vm.run(
        "head -c 1000000 /usr/lib/*/libc.so.6 > /tmp/sent; "
        "port=$(ip netns exec vf1 tcp-serve 'dd bs=1000000 count=1 iflag=fullblock 2>/dev/null'); "
        f"ip netns exec vf0 nc {_VF_ADDRESSES[1]} $port < /tmp/sent | cmp /tmp/sent"
    )


@TESTS.test("firmware.vfs", rig=rigs.VFS, look="mana_sriov_configure()")
@cabled
def vfs(guest: Guest, cabling: Net) -> None:
    """Virtual functions reach each other, their PF and its peer, and again after its reset."""
    vm, enable = guest.vm, f"{_AT_PF}; echo {len(_VF_ADDRESSES)} > sriov_numvfs"
    if not guest.succeeds(f"{_AT_PF}; [ -e sriov_numvfs ]"):
        raise SkipError("the kernel has no SR-IOV; set CONFIG_PCI_IOV")
    enabled = vm.try_run(enable)
    guest.require("SR-IOV", "No such file" not in enabled.output)
    vm.expect(not enabled.status, f"the VFs could not be enabled: {enabled.output}")
    _use_vfs(guest, cabling)
    # A driver has to take its VFs along when it goes.
    plugging.unbind(cabling)
    guest.compare("the number of VFs after an unbind", vm.run(f"{_AT_PF}; cat sriov_numvfs"), "0")
    vm.run(f"{_FORGET_VFS}; {_AT_PF}; echo 1 > reset; {plugging.binding(cabling)}")
    cabling.connect()
    vm.run(enable)
    _use_vfs(guest, cabling)
    vm.run(f"{_AT_PF}; echo 0 > sriov_numvfs; {_FORGET_VFS}")
    cabling.ping()


@TESTS.test("firmware.two-sets", rig=rigs.NEWEST, look="mana_set_ringparam()", injects=True)
@cabled
def two_sets(guest: Guest, cabling: Net) -> None:
    """A driver that builds new queues beside the old ones keeps the old ones if it cannot."""
    resize = f"ethtool -G {cabling.first} rx"
    with guest.messages() as log:
        guest.require("setting rings", guest.succeeds(f"{resize} {2 * net.SMALLEST_RING}"))
    cabling.ping()
    changes = [each["name"] for each in log if each.get("name", "").endswith("_WQ_OBJ")]
    guest.require("second set of queues", changes[:1] == ["CREATE_WQ_OBJ"])

    before = [ring["id"] for ring in cabling.rings("rq")]
    no_room = {"command": "CREATE_WQ_OBJ", "nth": 2, "action": "fail"}
    with guest.step("with no room for a second set", log=["[Ff]ail"]), guest.faults(no_room):
        if guest.succeeds(f"{resize} {net.SMALLEST_RING}"):
            guest.note("the rings were resized, though a queue could not be created")
    guest.compare("the port's RQs", [ring["id"] for ring in cabling.rings("rq")], before)
    cabling.copy_file()


@TESTS.test("firmware.managers", *needs.VERBS, rig=rigs.NEWEST_RDMA, look="mana_ib_create_ud_qp()")
@cabled
def managers(guest: Guest, cabling: Net) -> None:
    """With a GSI QP for each port, the connection manager works on all of them."""
    guest.require("GSI QP for each port", verbs.has_manager(guest, len(cabling.ports)))
    for port in cabling.ports:
        verbs.connect_through_manager(guest, port.address)


def _exchange_over_rc(guest: Guest, cabling: Net) -> list[dict[str, Any]]:
    """Return the commands and replies that it took."""
    device = guest.verbs_devices()[0]
    with guest.messages() as log:
        rdma.exchange_over_rc(guest.vm, device, cabling.first.address, "scattered")
    return log


@TESTS.test("firmware.rc-forms", *_RC, rig=rigs.NEWEST_RDMA, look="mana_ib_create_rc_qp()")
@cabled
def rc_forms(guest: Guest, cabling: Net) -> None:
    """A process moves checked data over RC QPs whose WQEs have a fixed size."""
    made = verbs.fields_of(_exchange_over_rc(guest, cabling), "CREATE_RC_QP")
    guest.require("WQEs of a fixed size", any(each["flags"] & _FIXED_WQES for each in made))


@TESTS.test("firmware.ece", *_RC, rig=rigs.NEWEST_RDMA, look="mana_ib_gd_modify_qp()")
@cabled
def ece(guest: Guest, cabling: Net) -> None:
    """A driver that can send a connection's options always does, and asks for those in force."""
    log = _exchange_over_rc(guest, cabling)
    requests, replies = (verbs.fields_of(log, "SET_QP_STATE", x) for x in ("request", "reply"))
    guest.require("enhanced connection establishment", any("ece" in each for each in requests))
    if not all("ece" in each for each in (*requests, *replies)):
        guest.note("a request to change a QP's state, or its reply, had no room for the options")


def _offer_disk(guest: Guest, address: str) -> None:
    guest.vm.run(
        f"[ -d {_TARGET} ] || mount -t configfs none /sys/kernel/config; cd {_TARGET}; "
        "dd if=/dev/zero of=/tmp/disk bs=1M count=2; "
        "mkdir subsystems/lab subsystems/lab/namespaces/1 ports/1; "
        "echo 1 > subsystems/lab/attr_allow_any_host; "
        "(cd subsystems/lab/namespaces/1; echo -n /tmp/disk > device_path; "
        "echo 1 > buffered_io; echo 1 > enable); "
        "cd ports/1; echo rdma > addr_trtype; echo ipv4 > addr_adrfam; "
        f"echo {address} > addr_traddr; echo 4420 > addr_trsvcid; "
        f"ln -s {_TARGET}/subsystems/lab subsystems/lab"
    )


@TESTS.test("firmware.nvme", *needs.VERBS, _NVME, rig=rigs.NEWEST_RDMA, look="mana_ib_post_send()")
@cabled
def nvme(guest: Guest, cabling: Net) -> None:
    """The kernel's own RC QPs carry NVMe, which registers memory for each request."""
    vm, address = guest.vm, cabling.first.address
    abilities = vm.run(f"ibv_devinfo -v -d {guest.verbs_devices()[0]}")
    guest.require("fast registration", "MEM_MGT_EXTENSIONS" in abilities)
    _offer_disk(guest, address)
    vm.run(f"echo transport=rdma,traddr={address},nqn=lab,queue_size=16 > /dev/nvme-fabrics")
    cabling.wait_for("[ -b /dev/nvme0n1 ]")
    vm.run(
        "head -c 1048576 /usr/lib/*/libc.so.6 > /tmp/sent; "
        "dd if=/tmp/sent of=/dev/nvme0n1 bs=256k oflag=direct; "
        "head -c 1048576 /tmp/disk | cmp /tmp/sent; "
        "dd if=/dev/nvme0n1 bs=64k count=16 iflag=direct | cmp /tmp/sent"
    )
    vm.run(
        f"echo 1 > /sys/class/nvme/nvme0/delete_controller; cd {_TARGET}; "
        "rm ports/1/subsystems/lab; "
        "busybox rmdir ports/1 subsystems/lab/namespaces/1 subsystems/lab"
    )
