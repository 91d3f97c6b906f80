# SPDX-License-Identifier: GPL-2.0-or-later
"""Control operations, over and over, on CPUs that really run side by side."""

from ...guest.guest import Guest
from .. import ethernet, needs, rigs
from ..definition import Family, Tier
from ..net import shrinking

TESTS = Family(rigs.USERS, Tier.STANDARD, needs.TWO_CPUS)

_STEERINGS = 400
_OWNER_LAPS = 8
_LINK_CYCLES = 80
_CHANNEL = "mana_hwc_send_request() and mana_hwc_handle_resp()"


def _on_each_cpu(guest: Guest, command: str) -> None:
    """On one of the two, the answer's interrupt comes to the other CPU."""
    for cpu in range(2):
        with guest.step(f"on CPU {cpu}"):
            guest.vm.run(f"taskset -c {cpu} sh -ec '{command}'", 5 * guest.vm.machine.seconds)


@TESTS.test("races.commands", look=f"{_CHANNEL}, or mana_gd_process_eq_events()")
def commands(guest: Guest) -> None:
    """Send commands from each of two CPUs and from both, until the owner bits have come round."""
    interface = guest.port_interface()
    guest.vm.run(f"ip link set {guest.interface()} up; ip link set {interface} up")
    steering = f"steer-again {interface} {_STEERINGS}"
    _on_each_cpu(guest, steering)
    ethernet.wrap_command_rings(guest.vm, interface, _OWNER_LAPS)
    if not guest.vm.machine.why_no_verbs:
        with guest.step("on both CPUs"):
            verbs = f"verbs-abi {guest.verbs_devices()[0]} mr length"
            guest.vm.run(f"taskset -c 0 {steering} & taskset -c 1 {verbs}; wait $!")


@TESTS.test("races.link", tier=Tier.FULL, look=_CHANNEL)
def link(guest: Guest) -> None:
    """Take the link down and up 80 times from each of two CPUs."""
    interface = guest.interface()
    guest.vm.run(shrinking(interface))
    cycle = f"link set {interface} down\\nlink set {interface} up\\n"
    _on_each_cpu(guest, f'for _ in $(seq {_LINK_CYCLES}); do printf "{cycle}"; done | ip -batch -')
