# SPDX-License-Identifier: GPL-2.0-or-later
"""Each verb with each argument at zero, at its limit and past it, in the driver's own ABI too."""

import functools
from collections.abc import Sequence

from ...guest import health
from ...guest.guest import UNSUPPORTED, Guest, SkipError
from .. import needs, rigs
from ..definition import Family
from ..net import Net, cabled

TESTS = Family(rigs.RDMA, None, needs.RDMA)

# By the test, the starts of the names of verbs-abi's verbs, and where they are in the driver
GROUPS = {
    "context": (("context", "query", "doorbell", "pd", "ah"), "main.c"),
    "memory": (("mr", "mw", "dm"), "mr.c"),
    "cq": (("cq", "raw-cq"), "cq.c"),
    "qp": (("rc-qp", "uc-qp", "modify-qp"), "qp.c"),
    "raw": (("raw-qp", "modify-raw"), "mana_ib_create_qp_raw()"),
    "wq": (("wq", "modify-wq"), "wq.c"),
    "rss": (("rss-qp",), "mana_ib_create_qp_rss()"),
}
# The driver may leave it to the device to refuse a value, and may then say so.
_REFUSALS = """
    command-field mr-address-offset object-limit object-unknown qp-transition queue-region-offset
    queue-ring-size region-extent region-reused
""".split()


def has_to_work(arguments: Sequence[str]) -> bool:
    """A verb that has only its plain call is a misuse by itself."""
    return len(arguments) > 1


def _trial(guest: Guest, device: str, verb: str, argument: str) -> bool:
    """Return whether the driver knows the verb."""
    vm, before = guest.vm, health.live_objects(guest.vm)
    result = vm.try_run(f"verbs-abi {device} {verb} {argument}")
    if result.status != UNSUPPORTED:
        for line in dict.fromkeys(result.output.splitlines()):
            guest.note(line)
        vm.expect(not result.status or result.output, f"verbs-abi ended with {result.status}")
    after = health.live_objects(vm)
    if left := {
        kind: n - before.get(kind, 0) for kind, n in after.items() if n != before.get(kind)
    }:
        guest.note(f"the device still holds {left} of a program that has ended")
    return guest.has(f"verb {verb}", result.status != UNSUPPORTED)


def _expect_port_untouched(guest: Guest, net: Net) -> None:
    if not net.port_state()["rx-enabled"]:
        guest.note("a port that the kernel has up no longer receives")
        guest.vm.run(f"ip link set {net.first} down")
        net.connect([net.first])


def _try_verbs(starts: Sequence[str], guest: Guest, net: Net) -> None:
    vm, port, known = guest.vm, net.ports[-1], 0
    vm.run(f"ip link set {port} down")
    for verb, function, *arguments in map(str.split, vm.run("verbs-abi list").splitlines()):
        device = guest.verbs_devices()[-1 if function == "raw" else 0]
        for argument in arguments if verb.startswith(tuple(starts)) else ():
            is_valid = argument == "plain" and has_to_work(arguments)
            is_known = True
            with guest.step(f"{verb} {argument}", *(() if is_valid else (_REFUSALS, ["."]))):
                is_known = _trial(guest, device, verb, argument)
                _expect_port_untouched(guest, net)
            if not is_known:
                break
            known += 1
    net.connect([port])
    if not known:
        raise SkipError("the driver has none of these verbs")


for _name, (_starts, _look) in GROUPS.items():
    _body = functools.partial(_try_verbs, _starts)
    _body.__doc__ = (
        f"Odd arguments leak nothing, and too large ones are refused: {', '.join(_starts)}."
    )
    TESTS.test(f"abi.{_name}", look=_look, uses_rdma_core=False)(cabled(_body))
