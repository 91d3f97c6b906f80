# SPDX-License-Identifier: GPL-2.0-or-later
"""The example programs of rdma-core, and perftest."""

import contextlib
import time
from collections.abc import Iterator

from .node import Job, Pair, serve, unused_port

MESSAGES = 50

_RETRIES_EXCEEDED = 12  # as a completion's status
_CLOCK_ATTEMPTS = 10


@contextlib.contextmanager
def _arriving(pair: Pair, counter: str, count: int) -> Iterator[None]:
    """A program's word is not enough: a MANA must have counted the messages, or their answers."""
    node = pair.server
    if not node.is_mana:
        node, counter, count = pair.client, "rx-packets", 1
    before = node.counters()[counter]
    yield
    seen = node.counters()[counter] - before
    node.vm.expect(seen >= count, f"{counter} rose by {seen}, not by {count} or more")


def pingpong(pair: Pair, transport: str, options: str = "") -> None:
    program = f"ibv_{transport}_pingpong -d {{device}} -g {{gid}} -p {{port}} -n {MESSAGES} -c"
    with _arriving(pair, "rx-sends", MESSAGES):
        outputs = pair.run(f"{program} {options}", f"{program} {options} {{host}}")
    pair.server.vm.expect("invalid data" not in outputs[0], f"the server says: {outputs[0]}")


def rping(pair: Pair) -> None:
    """Each ping is a READ and a WRITE by the server, between SENDs; -V compares the data."""
    options = f"-a {{address}} -p {{port}} -C {MESSAGES} -S 3000 -V"
    with _arriving(pair, "rx-sends", 2 * MESSAGES):
        pair.run(f"rping -s {options}", f"rping -c {options}", cm=True)


def ucmatose(pair: Pair) -> None:
    program = f"ucmatose -p {{port}} -c 2 -C {MESSAGES}"
    with _arriving(pair, "rx-sends", 2 * MESSAGES):
        pair.run(f"{program} -b {{address}}", f"{program} -s {{address}}", cm=True)


def _perftest(operation: str, measure: str) -> str:
    # By default each end asks its own device for as many READs as the peer's allows.
    reads = " -o 16" if operation == "read" else ""
    return f"ib_{operation}_{measure} -d {{device}} -x {{gid}} -p {{port}} -F -s 5000{reads}"


def run_perftest(pair: Pair, program: str, *, cm: bool = False) -> list[str]:
    client = f"{program} {{host}}"
    # After its traffic, perftest times the CPU, and gives up if the host was busy meanwhile.
    for _ in range(_CLOCK_ATTEMPTS):
        results = pair.try_run(program, client, cm=cm)
        if not any(each.status and "Correlation coeff" in each.output for each in results):
            break
    return pair.expect_success(client, results)


def perftest(pair: Pair, operation: str, measure: str = "bw", *, cm: bool = False) -> None:
    command = f"{_perftest(operation, measure)} -n {MESSAGES}"
    with _arriving(pair, f"rx-{operation}s", MESSAGES):
        run_perftest(pair, f"{command} -R" if cm else command, cm=cm)


def run_all(pair: Pair, *, thorough: bool) -> None:
    """Run what both ends can. Only a thorough run has each of perftest's programs."""
    pingpong(pair, "rc")
    if pair.can("uc"):
        pingpong(pair, "uc")
    # With an older provider rping never ends, for want of a flush, nor ucmatose, of sq_sig_all.
    if pair.can("cm", "error-completions"):
        rping(pair)
        ucmatose(pair)
    for operation in ("write", "read", "send") if thorough else ("write",):
        perftest(pair, operation)


def run_variants(pair: Pair) -> None:
    """Events instead of polling, latency tests, and perftest connected through rdma_cm."""
    pingpong(pair, "rc", "-e")
    for operation in ("write", "read", "send"):
        perftest(pair, operation, "lat")
    if pair.can("cm"):
        perftest(pair, "write", cm=True)


def cut_link(pair: Pair) -> None:
    """Take the server's link away for good, under a client that is writing."""
    program, port = f"{_perftest('write', 'bw')} -n 100000000", unused_port()
    before = pair.client.counters()["retries-exceeded"]
    written = pair.server.counters()["rx-writes"]
    server = serve(pair.server, pair.fill(pair.server, program, port), port)
    client = Job(pair.client, pair.fill(pair.client, f"{program} {{host}}", port))
    while pair.server.counters()["rx-writes"] == written and client.is_running():
        time.sleep(0.1)
    pair.server.vm.qmp("set_link", {"name": "mana0", "up": False})
    result = client.result()
    server.stop()
    pair.client.vm.expect(
        result.status and f"Failed status {_RETRIES_EXCEEDED}:" in result.output,
        f"on a dead link, ib_write_bw ended with status {result.status}:\n{result.output}",
    )
    pair.client.vm.expect(
        pair.client.counters()["retries-exceeded"] == before + 1, "the device did not count it"
    )
