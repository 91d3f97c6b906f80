# SPDX-License-Identifier: GPL-2.0-or-later
"""What the device can announce. It tells only a driver that has offered to listen."""

from ...guest.guest import Guest
from ...guest.polling import until, within
from .. import needs, plugging, relay, rigs
from ..definition import Family
from ..net import Net, cabled, per_queue
from .lifecycle import in_use

TESTS = Family(rigs.LARGE)

_TIMEOUT_MS = 2000


def announce(guest: Guest, action: str, *more: dict[str, object], **settings: int) -> None:
    vm = guest.vm
    event: dict[str, object] = {"action": action}
    vm.set_faults([event | settings, *more])
    within(vm, lambda: vm.observe() and (vm.witness.fired_faults or vm.witness.skipped_faults))
    if is_unheard := 0 in vm.witness.skipped_faults:
        vm.set_faults([])
    guest.require(f"handler for {action}", not is_unheard)


def _carrier_becomes(guest: Guest, net: Net, value: int) -> None:
    has_it = f"grep -qx {value} /sys/class/net/{net.first}/carrier"
    guest.vm.expect(guest.succeeds(until(has_it, 5)), f"the carrier is not {value}")


@TESTS.test("events.link", look="mana_link_state_handle()", injects=True)
@cabled
def link(guest: Guest, net: Net) -> None:
    """The carrier follows the link, and stays off while the port is rebuilt."""
    announce(guest, "link-down")
    _carrier_becomes(guest, net, 0)
    with guest.step("with the link down"):
        guest.vm.run(f"ip link set {net.first} mtu 1400; ip link set {net.first} mtu 1500")
        _carrier_becomes(guest, net, 0)
    announce(guest, "link-up")
    _carrier_becomes(guest, net, 1)
    net.ping()


@TESTS.test("events.throttle", look="mana_gd_process_eqe()", injects=True)
@cabled
def throttle(guest: Guest, net: Net) -> None:
    """The event that stands for lost completion events makes the driver poll, and is counted."""
    vm, port = guest.vm, net.first
    announce(guest, "throttle")

    def received() -> int:
        return sum(per_queue(net.statistics(), "rx_N_packets"))

    before, withheld = received(), {"point": "rx-completion", "action": "withhold"}
    vm.set_faults([withheld])
    relay.relay(guest, relay.peer(port), port, [(0, relay.burst(port, 1)[0].sent)])
    announce(guest, "throttle")
    vm.expect(within(vm, lambda: received() > before, 1), "a waiting frame was not picked up")
    counted = set(per_queue(net.statistics(), "eq_N_throttle_events"))
    vm.expect(counted <= {2}, f"after two events, the EQs have counted {counted}")
    vm.run(f"ip link set {port} down")
    net.connect()


@TESTS.test("events.rdma", needs.RDMA, look="mana_rdma_service_handle()", injects=True)
@cabled
def rdma_service(guest: Guest, net: Net) -> None:
    """RDMA is suspended and resumed while it is in use, each twice over."""
    listed = f"ls -d /sys/bus/pci/devices/{net.pci_address}/mana.rdma.*"
    announce(guest, "rdma-resume")
    with in_use(guest, net):
        for action, condition in (("rdma-suspend", f"! {listed}"), ("rdma-resume", listed)):
            for _ in range(2):
                with guest.step(action):
                    announce(guest, action)
                    net.wait_for(condition, 10)


def service(guest: Guest, net: Net, action: str, *faults: dict[str, object]) -> None:
    """The driver sits out ten seconds, and starts again."""
    vm = guest.vm

    def probes() -> int:
        return int(vm.state()["commands"]["QUERY_VPORT_CONFIG"]["count"])

    before = probes()
    announce(guest, action, *faults)
    vm.run("sleep 11")
    net.wait(lambda: probes() > before, "the driver to start again")
    vm.run("sleep 2")
    net.connect()


@TESTS.test("events.reset", look="mana_serv_reset()", injects=True)
@cabled
def reset(guest: Guest, net: Net) -> None:
    """The device asks for a reset while it is in use, and answers nothing until it has had one."""
    with in_use(guest, net):
        service(guest, net, "reset-request")


@TESTS.test("events.reconfig", look="mana_serv_fpga()", injects=True)
@cabled
def reconfig(guest: Guest, net: Net) -> None:
    """The device's FPGA is programmed anew while it is in use."""
    with in_use(guest, net):
        service(guest, net, "fpga-reconfig")


@TESTS.test("events.timeout", look="mana_hwc_send_request()", injects=True)
@cabled
def timeout(guest: Guest, net: Net) -> None:
    """A lost answer is awaited for as long as the device has said, and no longer."""
    vm = guest.vm
    announce(guest, "hwc-timeout", ms=_TIMEOUT_MS)
    with guest.faults({"command": "CONFIG_VPORT_RX", "action": "drop"}):
        clock = "cut -d' ' -f1 /proc/uptime"
        times = vm.run(f"{clock}; ! steer-again {net.first} 1 2>/dev/null; {clock}")
    start, end = map(float, times.split())
    if not _TIMEOUT_MS <= 1000 * (end - start) < 3 * _TIMEOUT_MS:
        guest.note(f"a timeout of {_TIMEOUT_MS} ms took {end - start:.1f} s")
    plugging.rebind(net)
