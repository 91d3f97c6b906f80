# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest that is ready for RoCE, and programs that run on two of them."""

import dataclasses
import functools
import itertools
import time
from collections.abc import Mapping
from dataclasses import dataclass

from ...base import process
from ...guest import modules
from ...images.rdma_core import RdmaCore, releases
from ...vm.agent import Result
from ...vm.running import Vm
from .. import rdma

# Only a guard against hangs. It is below the agent's, so that a failure comes with its output.
PATIENCE_SECONDS = 200

_numbers = itertools.count(20000)


def unused_port() -> int:
    return next(_numbers)


def wait_until(vm: Vm, condition: str) -> None:
    vm.run(
        f"for _ in $(seq {PATIENCE_SECONDS * 10}); do "
        f"if {condition}; then exit 0; fi; sleep 0.1; done; exit 1"
    )


@dataclass(frozen=True)
class Node:
    vm: Vm
    device: str
    addresses: Mapping[int, str]  # by IP version, as are the indexes of their GIDs
    gids: Mapping[int, int]
    rdma_core: RdmaCore | None = None  # or else the guest's own, which may be the user's

    def using(self, rdma_core: RdmaCore | None) -> "Node":
        return dataclasses.replace(self, rdma_core=rdma_core)

    def command(self, program: str, seconds: int = PATIENCE_SECONDS) -> str:
        root = f"with-rdma-core {self.rdma_core.name} " if self.rdma_core else ""
        return f"timeout {seconds} {root}{program}"

    def run(self, program: str) -> str:
        return self.vm.run(self.command(program))

    def counters(self) -> dict[str, int]:
        return dict(self.vm.state()["rdma-counters"])

    def set_faults(self, *faults: Mapping[str, object]) -> None:
        self.vm.set_faults(faults)

    @property
    def is_mana(self) -> bool:
        return self.device.startswith("mana_")

    @functools.cached_property
    def abilities(self) -> set[str]:
        """Of this driver and this rdma-core together, in the words of verbs-can."""
        return set(self.run(f"verbs-can {self.device} {self.gids[4]}").split())


def _configure(vm: Vm, interface: str, device: str, number: int) -> Node:
    """The node uses the newest rdma-core."""
    addresses = {4: f"192.0.2.{number}"}
    # Built kernels have neither module.
    vm.try_run("modprobe -a rdma_ucm ipv6")
    vm.run(f"ip link set {interface} up; ip address add {addresses[4]}/24 dev {interface}")
    if vm.try_run("test -d /proc/sys/net/ipv6").status == 0:
        addresses[6] = f"2001:db8::{number}"
        vm.run(f"ip address add {addresses[6]}/64 dev {interface} nodad")
    gids = {version: rdma.gid_index(vm, device, each) for version, each in addresses.items()}
    return Node(vm, device, addresses, gids, releases(vm.machine.kernel.arch)[-1])


def on_mana(vm: Vm, number: int = 1) -> Node:
    interface = modules.load_ethernet(vm)
    device = next(name for name in modules.load_rdma(vm) if name.startswith("mana_"))
    return _configure(vm, interface, device, number)


def on_address(vm: Vm, device: str, address: str, rdma_core: RdmaCore | None = None) -> Node:
    """For an interface that has its IPv4 address already."""
    return Node(vm, device, {4: address}, {4: rdma.gid_index(vm, device, address)}, rdma_core)


def on_soft_roce(vm: Vm, number: int) -> Node:
    vm.run("modprobe -a virtio_net ib_uverbs rdma_rxe; rdma link add rxe0 type rxe netdev eth0")
    return _configure(vm, "eth0", "rxe0", number)


class Job:
    """A program that runs in a guest's background."""

    def __init__(self, node: Node, program: str, seconds: int = PATIENCE_SECONDS) -> None:
        self._vm = node.vm
        self._file = f"/tmp/job-{next(_numbers)}"
        self._vm.run(
            f"(set +e; {node.command(program, seconds)} & echo $! > {self._file}.pid; "
            f"wait $!; echo $? > {self._file}.status) > {self._file} 2>&1 &"
        )

    def wait_until(self, condition: str) -> None:
        """Return too if the program ends first."""
        wait_until(self._vm, f"{condition} || [ -s {self._file}.status ]")

    def is_running(self) -> bool:
        return self._vm.try_run(f"[ -s {self._file}.status ]").status != 0

    def result(self) -> Result:
        while self.is_running():
            time.sleep(0.25)
        return self._vm.try_run(f"cat {self._file}; exit $(cat {self._file}.status)")

    def stop(self) -> Result:
        self._vm.try_run(f"[ -s {self._file}.status ] || kill $(cat {self._file}.pid)")
        return self.result()


def serve(node: Node, program: str, port: int, *, cm: bool = False) -> Job:
    """Start a server, and wait until it listens, with TCP or with rdma_cm."""
    job = Job(node, program)
    job.wait_until(
        f"rdma resource show cm_id | grep -q 'LISTEN.*:{port}'"
        if cm
        else f"grep -qs ':{port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6"
    )
    return job


@dataclass(frozen=True)
class Pair:
    """The two may be the same guest."""

    server: Node
    client: Node
    ip_version: int = 4

    @property
    def nodes(self) -> tuple[Node, Node]:
        return self.server, self.client

    def can(self, *abilities: str) -> bool:
        return all(node.abilities.issuperset(abilities) for node in self.nodes)

    def try_run(self, server: str, client: str, *, cm: bool = False) -> list[Result]:
        """Each command is a template for fill()."""
        port = unused_port()
        job = serve(self.server, self.fill(self.server, server, port), port, cm=cm)
        result = self.client.vm.try_run(self.client.command(self.fill(self.client, client, port)))
        return [job.stop() if result.status else job.result(), result]

    def fill(self, node: Node, template: str, port: int) -> str:
        """Both {address} and {host} are the server's; the second is for TCP, and always IPv4."""
        return template.format(
            device=node.device,
            gid=node.gids[self.ip_version],
            port=port,
            address=self.server.addresses[self.ip_version],
            host=self.server.addresses[4],
        )

    def run(self, server: str, client: str, *, cm: bool = False) -> list[str]:
        return self.expect_success(client, self.try_run(server, client, cm=cm))

    def expect_success(self, program: str, results: list[Result]) -> list[str]:
        ends = [
            f"The {role} ended with status {result.status}:\n{process.tail(result.output)}"
            for role, result in zip(("server", "client"), results, strict=True)
        ]
        self.client.vm.expect(
            not any(result.status for result in results),
            "\n".join([f"{program!r} failed over IPv{self.ip_version}", *ends]),
        )
        return [result.output for result in results]
