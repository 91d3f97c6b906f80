# SPDX-License-Identifier: GPL-2.0-or-later
"""XDP programs, as tests/guest/xdp-pin.c names them."""

import contextlib
from collections.abc import Iterator

from ..guest.guest import Guest
from .net import Net

_PINNED = "/sys/fs/bpf"


def attaching(net: Net, name: str) -> str:
    """The command for the first port. Redirected frames leave through the last."""
    # With the file system gone, only the driver holds the program, and a lost reference shows.
    pin = f"mount -t bpf bpf {_PINNED}; xdp-pin {_PINNED} {net.ports[-1]}"
    attach = f"ip -force link set {net.first.upper} xdpdrv pinned {_PINNED}/{name}"
    return f"{pin}; status=0; {attach} || status=$?; umount {_PINNED}; exit $status"


@contextlib.contextmanager
def attached(guest: Guest, net: Net, name: str) -> Iterator[None]:
    guest.vm.run(attaching(net, name))
    yield
    detach(guest, net)


def detaching(interface: str) -> str:
    return f"ip link set {interface} xdpdrv off"


def detach(guest: Guest, net: Net) -> None:
    guest.vm.run(detaching(net.first.upper))
