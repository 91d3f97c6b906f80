# SPDX-License-Identifier: GPL-2.0-or-later
"""Traffic between the guest and the host, over QEMU's user network."""

import contextlib
import errno
import hashlib
import random
import socket
from collections.abc import Iterator

from ..base.errors import LabError
from ..guest import pairing
from ..vm.running import Vm
from . import net

FIRST_LEASE = "10.0.2.15"
FILE_BYTES = 1 << 20

_GATEWAY = "10.0.2.2"
_MAX_COMMANDS, _COMMANDS_AT_ONCE = 4000, 100
_MAX_FLOWS = 200
_ECHOES_PER_FLOW = 250


def get_lease(vm: Vm, interface: str) -> str:
    address = vm.run(f"dhcp-lease {interface}").splitlines()[-1]
    vm.expect(address == FIRST_LEASE, f"DHCP gave {address!r} instead of {FIRST_LEASE}")
    if vm.machine.has_netvsc:  # where a lease, which is a broadcast, passes the VF by
        pairing.await_vf_path(vm)
        net.ping(vm, _GATEWAY, "the VF")
    return address


@contextlib.contextmanager
def _connection(vm: Vm, address: tuple[str, int]) -> Iterator[socket.socket]:
    try:
        with socket.create_connection(address, vm.machine.seconds) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            yield connection
    except TimeoutError:
        raise vm.hang(
            f"a TCP connection to the guest stood still for {vm.machine.seconds} s"
        ) from None
    except OSError as error:
        if error.errno == errno.ENETUNREACH:
            raise LabError("the host has no loopback; run: ip link set lo up") from error
        raise vm.failure(f"a TCP connection to the guest failed: {error}") from error


def _serve(vm: Vm, command: str) -> tuple[str, int]:
    return vm.forward(int(vm.run(f"tcp-serve '{command}'")))


def _read_to_end(connection: socket.socket, limit: int) -> bytes:
    with connection.makefile("rb") as stream:
        return stream.read(limit)


def transfer_files(vm: Vm) -> None:
    """Send a file each way. Each is checked on arrival, so that two faults cannot cancel."""
    data = random.Random(0).randbytes(FILE_BYTES)
    with _connection(vm, _serve(vm, "tee /tmp/file | sha256sum")) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        answer = _read_to_end(connection, 64).decode(errors="replace")
    vm.expect(answer == hashlib.sha256(data).hexdigest(), "the file reached the guest changed")

    # Making random bytes is slow under TCG. Shifted, these match nothing left in a buffer.
    with _connection(vm, _serve(vm, "printf x; cat /tmp/file")) as connection:
        returned = _read_to_end(connection, FILE_BYTES + 2)
    vm.expect(returned == b"x" + data, "the file reached the host changed")


def _unwrapped(vm: Vm, function: str, laps: int = 1) -> list[str]:
    queues = [queue for queue in vm.state()["queues"] if queue["function"] == function]
    kinds = {queue["kind"] for queue in queues}
    vm.expect(kinds == {"eq", "cq", "sq", "rq"}, f"the {function} queues are only {sorted(kinds)}")
    return [f"{queue['kind']} {queue['id']}" for queue in queues if queue["laps"] < laps]


def wrap_command_rings(vm: Vm, interface: str, laps: int = 1) -> None:
    vm.run(f"ip link set {interface} down; ip link set {interface} up")
    for _ in range(0, _MAX_COMMANDS, _COMMANDS_AT_ONCE):
        vm.run(f"steer-again {interface} {_COMMANDS_AT_ONCE}")
        if not (left := _unwrapped(vm, "hwc", laps)):
            return
    raise vm.failure(f"after {_MAX_COMMANDS} commands these have not wrapped: {left}")


def wrap_data_rings(vm: Vm) -> None:
    """Each flow hashes to one queue, and each echo costs an event, which bulk data would not."""
    address = _serve(vm, "cat")
    for flow in range(_MAX_FLOWS):
        with _connection(vm, address) as connection, connection.makefile("rb") as echoes:
            for count in range(_ECHOES_PER_FLOW):
                message = f"flow {flow}, message {count}".encode()
                connection.sendall(message)
                echo = echoes.read(len(message))
                vm.expect(echo == message, f"sent {message!r}, but {echo!r} came back")
        if not (left := _unwrapped(vm, "ethernet")):
            return
    raise vm.failure(f"after {_MAX_FLOWS} flows these have not wrapped: {left}")
