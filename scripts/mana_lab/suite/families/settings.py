# SPDX-License-Identifier: GPL-2.0-or-later
"""Each setting, changed while something else is in use."""

from ...guest import health
from ...guest.guest import Guest
from .. import ethernet, knobs, needs, programs, relay, rigs
from ..definition import Family, Tier
from ..net import STALE_QUEUE, Net, cabled

TESTS = Family(rigs.ETHERNET)

_LOOK = "the setter, mana_detach() and mana_attach()"
_DEFERRING_NS = 100_000


def _bounce(net: Net) -> knobs.Knob:
    return knobs.Knob("link", f"ip link set {net.first} down; ip link set {net.first} up", ":")


@TESTS.test("settings.link", rig=rigs.USERS, tier=Tier.FULL, look="mana_open() and mana_close()")
def link(guest: Guest) -> None:
    """Get a DHCP lease after each of four cycles of the link."""
    for _ in range(4):
        guest.vm.run(f"ip link set {guest.interface()} down")
        ethernet.get_lease(guest.vm, guest.interface())


@TESTS.test("settings.channels", rig=rigs.LARGE, look="mana_set_channels()")
@cabled
def channels(guest: Guest, net: Net) -> None:
    """Each number of channels gives the device as many queues, and they carry traffic."""
    for count in range(1, len(net.rings("rq")) + 1):
        guest.vm.run(f"ethtool -L {net.first} combined {count}")
        guest.compare("the number of the device's rqs", len(net.rings("rq")), count)
        net.ping()


@TESTS.test("settings.busy", look=_LOOK)
@cabled
def busy(guest: Guest, net: Net) -> None:
    """Under traffic, each setting reaches the device, and going back leaks nothing."""
    before, all_knobs = health.live_objects(guest.vm), knobs.of(guest, net)
    with net.traffic():
        for knob in all_knobs:
            with guest.step(f"changing {knob.name}", log=[STALE_QUEUE]):
                guest.vm.run(knob.change)
                net.await_traffic()
                knob.check()
                guest.vm.run(knob.undo)
    net.copy_file()
    guest.compare("what the device holds", health.live_objects(guest.vm), before)


@TESTS.test("settings.deferred", look="mana_poll() and what it calls")
@cabled
def deferred(guest: Guest, net: Net) -> None:
    """With deferred interrupts, NAPI polls queues that have nothing new, and traffic flows."""
    setting = "cd /sys/class/net/{}; echo {} > napi_defer_hard_irqs; echo {} > gro_flush_timeout"
    guest.vm.run(setting.format(net.first, 2, _DEFERRING_NS))
    net.ping()
    guest.vm.run(setting.format(net.first, 0, 0))


@TESTS.test("settings.down", look=_LOOK)
@cabled
def down(guest: Guest, net: Net) -> None:
    """What is set on a port that is down, or before it goes down, holds once it is up."""
    vm, port, all_knobs = guest.vm, net.first, knobs.of(guest, net)
    with guest.step("changing all while down"):
        changes = "; ".join(knob.change for knob in all_knobs if not knob.needs_link)
        vm.run(f"ip link set {port} down; {changes}")
        for knob in (each for each in all_knobs if each.needs_link):
            vm.try_run(knob.change)
        vm.run(f"ip link set {port} up")
        net.ping()
        for knob in all_knobs:
            if not knob.needs_link:
                knob.check()
        vm.run("; ".join(knob.undo for knob in all_knobs))
    with guest.step("changing all before going down"):
        kept = [knob for knob in all_knobs if knob.name not in ("channels", "rings", "mtu")]
        vm.run("; ".join(knob.change for knob in (*kept, _bounce(net))))
        for knob in kept:
            knob.check()
        vm.run("; ".join(knob.undo for knob in kept))
    net.connect([port])


@TESTS.test("settings.xdp", needs.BPF, look="mana_chn_setxdp() and mana_run_xdp()")
@cabled
def with_xdp(guest: Guest, net: Net) -> None:
    """After each change, an attached program still gets the very first frames."""
    start, end, all_knobs = relay.peer(net.first), relay.peer(net.ports[-1]), knobs.of(guest, net)
    with programs.attached(guest, net, "redirect"):
        for knob in (_bounce(net), *all_knobs):
            with guest.step(f"changing {knob.name}"):
                guest.vm.run(knob.change)
                relay.carry(guest, start, end, relay.burst(net.first, 4))
        guest.vm.run("; ".join(knob.undo for knob in all_knobs))
    net.connect([net.first])
