# SPDX-License-Identifier: GPL-2.0-or-later
"""For tests of the device that need a port with a peer, outside the catalogue's rigs."""

from mana_lab.images import debian_programs, guests
from mana_lab.suite import rigs
from mana_lab.suite.net import Net
from mana_lab.vm.machine import Adapter, Machine

HUB = ("hubport,hubid=0",) * 2


def machine(guest, cables=(HUB,), properties=None):
    kernel = guests.named(guest).get()
    adapter = Adapter(properties=properties or {})
    plain = Machine(kernel, [adapter], trees=[debian_programs.network(kernel.arch)])
    return rigs.with_peers(plain, list(cables))


def started(vm):
    (net := Net(vm)).start()
    return net
