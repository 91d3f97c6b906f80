# SPDX-License-Identifier: GPL-2.0-or-later
"""The suites that others wrote: Linux's selftests of network drivers, and rdma-core's tests."""

import functools
from pathlib import PurePath

from ...base import process
from ...guest.guest import Guest, SkipError
from ...images import rdma_core
from .. import needs, net, rigs, selftests
from ..definition import Family, Tier
from ..net import Net, cabled
from ..roce import pyverbs
from ..roce.node import on_address

TESTS = Family(rigs.SELFTESTS, Tier.FULL)

# They try XDP with jumbo frames.
_REFUSED_XDP = ("XDP: mtu.* too large", "A link change request failed")


def _selftest(file: str, guest: Guest) -> None:
    cabling = net.of(guest)
    with guest.step("", log=_REFUSED_XDP), selftests.far_end(cabling):
        results = selftests.run(guest.vm, cabling.loop[0].name, file)
    lacks = {case: selftests.lack(file, case, output) for case, (_, output) in results.items()}
    for case, (outcome, output) in results.items():
        if outcome == "fail" and not lacks[case]:
            guest.note(f"{case} failed\n{process.tail(output, 12)}")
    if not any(outcome == "pass" for outcome, _ in results.values()):
        raise SkipError(next(filter(None, lacks.values()), "the driver has nothing that it tests"))


for _file in selftests.LACKS:
    _body = functools.partial(_selftest, _file)
    _body.__doc__ = f"Linux's drivers/net/{_file}."
    TESTS.test(f"selftests.{PurePath(_file).stem.replace('_', '-')}", needs.IPV6)(_body)


@TESTS.test("pyverbs", needs.RC, needs.DEBIANS_RDMA_CORE, rig=rigs.PYVERBS)
@cabled
def rdma_cores_own(guest: Guest, net: Net) -> None:
    """The tests of rdma-core, but for those that need what no MANA driver has."""
    guest.vm.try_run("modprobe rdma_ucm")
    release, device = rdma_core.pyverbs(guest.kernel.arch), guest.verbs_devices()[0]
    verdicts = pyverbs.run(on_address(guest.vm, device, net.first.address, release))
    for name, verdict in verdicts.items():
        if verdict.result == "failed" and not pyverbs.is_lacking(name, verdict.output):
            guest.note(f"{name} failed\n{process.tail(verdict.output.partition('-' * 70)[2], 12)}")
        elif verdict.result == "skipped" and name in pyverbs.EXPECTED["passes"]:
            guest.has(f"pass of {name}", is_there=False)
    guest.vm.expect(any(each.result == "passed" for each in verdicts.values()), "no test passed")
