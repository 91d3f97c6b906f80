# SPDX-License-Identifier: GPL-2.0-or-later
"""ib_write_bw on the device, and on Linux's software RoCE over virtio-net."""

import dataclasses
import functools
import re
from collections.abc import Iterator

from ...images.rdma_core import releases
from ...suite.roce import machines, tools
from ...suite.roce.node import Pair, on_mana, on_soft_roce
from ...vm.booting import boot
from ...vm.machine import Machine
from .ethernet import guest_kernel
from .results import OURS, Measure, Plan, in_turns

_MESSAGE_BYTES = 64 << 10
_TRIAL_MESSAGES = 100
_THEIRS = "rdma_rxe"


def _megabytes_per_second(pair: Pair, messages: int) -> float:
    # With a deeper queue, software RoCE loses packets under TCG and is slower.
    program = f"ib_write_bw -d {{device}} -x {{gid}} -p {{port}} -F -N -t 16 -s {_MESSAGE_BYTES}"
    output = tools.run_perftest(pair, f"{program} -n {messages}")[1]
    row = re.search(rf"^ *{_MESSAGE_BYTES} +\d+ +\S+ +([\d.]+)", output, re.MULTILINE)
    if not row:
        raise pair.client.vm.failure(f"ib_write_bw gave no bandwidth:\n{output}")
    return float(row[1]) * 2**20 / 1e6


def _compare(load: str, pairs: dict[str, Pair], plan: Plan) -> Measure:
    rates = {}
    for name, pair in pairs.items():
        megabytes = _megabytes_per_second(pair, _TRIAL_MESSAGES) * plan.seconds
        messages = max(round(megabytes * 1e6 / _MESSAGE_BYTES), _TRIAL_MESSAGES)
        rates[name] = functools.partial(_megabytes_per_second, pair, messages)
    return in_turns(load, "MB/s", rates, plan)


def measure(plan: Plan) -> Iterator[Measure]:
    kernel = guest_kernel()
    ours = Machine(kernel, trees=[releases(kernel.arch)[-1].tree()])
    virtio = "-netdev hubport,id=v,hubid=0 -device virtio-net-pci,netdev=v,romfile=".split()
    with boot(dataclasses.replace(ours, qemu_args=virtio), "bench-loopback") as vm:
        rxe, mana = on_soft_roce(vm, 2), on_mana(vm, 1)
        pairs = {OURS: Pair(mana, mana), _THEIRS: Pair(rxe, rxe)}
        yield _compare("ib_write_bw, 64 KiB, loopback", pairs, plan)

    theirs = dataclasses.replace(ours, adapters=[])
    with (
        machines.boot_two(ours, ours, "bench-mana") as (one, other),
        machines.boot_two(theirs, theirs, "bench-rxe") as (third, fourth),
    ):
        pairs = {
            OURS: Pair(on_mana(one, 1), on_mana(other, 2)),
            _THEIRS: Pair(on_soft_roce(third, 1), on_soft_roce(fourth, 2)),
        }
        yield _compare("ib_write_bw, 64 KiB, two VMs", pairs, plan)
