# SPDX-License-Identifier: GPL-2.0-or-later
"""The device misbehaves. The driver may complain, but has to carry on."""

from ...guest import health
from ...guest.guest import Guest
from .. import net, packets, plugging, relay, rigs
from ..definition import Family, Tier, Turn
from ..net import SMALLEST_RING, Net, cabled
from .events import service

TESTS = Family(rigs.ETHERNET)

_UNKNOWN_TYPE, _TX_ERROR_TYPE = 63, 35
_PROMPT_SECONDS = 5
_LONGEST_DRAIN_SECONDS = 600  # the drivers wait 120, and a reset may come first
# After the driver's own reset of the function, it still tears down what the device has forgotten.
_AFTER_A_RESET = ("doorbell-target", "doorbell-page-owner")


def _outward(net: Net, count: int) -> list[relay.Case]:
    payloads = (packets.filler(100 + number) for number in range(count))
    return [relay.plain(packets.Packet(4, packets.UDP, x, source=net.first.mac)) for x in payloads]


def _overfilling(net: Net) -> list[relay.Case]:
    """More frames than an SQ has room for, even in the shortest WQEs."""
    return _outward(net, net.rings("sq")[0]["size"] // 32 + 8)


def _restart_port(guest: Guest, net: Net) -> None:
    """Nothing may be left that the driver waits for."""
    guest.vm.run(f"ip link set {net.first} down", _PROMPT_SECONDS)
    net.connect([net.first])


@TESTS.test("faults.send", look="mana_poll_tx_cq()", injects=True)
@cabled
def send(guest: Guest, net: Net) -> None:
    """Sends complete with an error or an unknown type, or stall until the ring is full."""
    port = net.first
    for value in (_TX_ERROR_TYPE, _UNKNOWN_TYPE):
        fault = {"point": "tx-completion", "action": "set-type", "value": value}
        with guest.step(f"with a completion of type {value}"), guest.faults(fault):
            relay.outward(guest, port, _outward(net, 3))
            _restart_port(guest, net)
    stall = {"point": "tx-wqe", "action": "stall", "ms": 500}
    with guest.step("with a full ring"), guest.faults(stall):
        cases = _overfilling(net)
        arrivals = relay.relay(guest, port, relay.peer(port), relay.at_once(cases, len(cases)))
        guest.compare("the number of frames that left", len(arrivals), len(cases))


@TESTS.test("faults.receive", look="mana_process_rx_cqe() and mana_fence_rq()", injects=True)
@cabled
def receive(guest: Guest, net: Net) -> None:
    """Receives complete with a wrong length or type, or fill their CQ before a fence."""
    port = net.first
    faults: list[tuple[dict[str, object], int]] = [
        ({"action": "set-length", "value": 0}, 1),
        ({"action": "set-type", "value": _UNKNOWN_TYPE}, 1),
        ({"action": "withhold"}, SMALLEST_RING + 8),
        ({"action": "set-length", "value": 65535}, 1),
    ]
    for fault, count in faults:
        label = " ".join(map(str, fault.values()))
        with guest.step(f"with {label}"), guest.faults({"point": "rx-completion", **fault}):
            relay.relay(
                guest, relay.peer(port), port, [(0, x.sent) for x in relay.burst(port, count)]
            )
            _restart_port(guest, net)


@TESTS.test(
    "faults.stuck", rig=rigs.RDMA, turn=Turn.LAST, look="mana_dealloc_queues()", injects=True
)
def stuck(guest: Guest) -> None:
    """A send never completes. Taking the port down has to end, if only with a reset."""
    vm, cabling = guest.vm, net.of(guest)
    port = cabling.first
    # The driver waits for as long as the kernel takes to call a task hung.
    vm.try_run("echo 0 > /proc/sys/kernel/hung_task_timeout_secs")
    vm.set_faults([{"point": "tx-wqe", "action": "stall"}])
    with guest.step("with a stalled queue", _AFTER_A_RESET):
        cases = _overfilling(cabling)
        relay.relay(guest, port, relay.peer(port), [(0, case.sent) for case in cases])
        vm.run(f"sleep 40; ip link set {port} down", _LONGEST_DRAIN_SECONDS)


@TESTS.test("faults.probe", rig=rigs.SMALL, look="mana_gd_probe()", injects=True)
@cabled
def probe(guest: Guest, net: Net) -> None:
    """The first command of a probe fails, and a later probe works."""
    plugging.unbind(net)
    with guest.step("failing"):
        with guest.faults({"command": "VERIFY_VF_DRIVER_VERSION", "action": "fail"}):
            guest.vm.try_run(plugging.binding(net))
        guest.vm.run(f"sleep {plugging.RECOVERY_SECONDS}; {plugging.unbinding(net)}")
    health.expect_no_leftovers(net.vm)
    guest.vm.run(plugging.binding(net))
    net.connect()


@TESTS.test(
    "faults.registers",
    rig=rigs.FAILING,
    tier=Tier.FULL,
    look="mana_gd_init_registers()",
    injects=True,
)
@cabled
def registers(guest: Guest, net: Net) -> None:
    """After a reset, each register that locates something first reads as all ones."""
    for name in ("smc-offset", "doorbell-offset"):
        with guest.step(f"with {name} spoilt"):
            service(guest, net, "reset-request", {"register": name, "action": "spoil"})
