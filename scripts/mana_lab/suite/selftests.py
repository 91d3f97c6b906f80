# SPDX-License-Identifier: GPL-2.0-or-later
"""Linux's drivers/net selftests, between two ports of one device."""

import contextlib
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from ..base import process
from ..images.selftests import TESTS
from ..vm.running import Vm
from . import rigs
from .needs import ETHERNET_MTU
from .net import Net, ip

REMOTE_V4 = "192.0.2.2"
# By file, the cases that fail for want of a feature
LACKS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())

_ENDS = {
    "LOCAL_V4": "192.0.2.1",
    "REMOTE_V4": REMOTE_V4,
    "LOCAL_V6": "2001:db8::1",
    "REMOTE_V6": "2001:db8::2",
}
_SECONDS = 3600
_SKIPPED = re.compile(r"(?:Ksft(?:Skip|Xfail)Ex:|^ok .* # (?:SKIP|XFAIL)) (.+)\s*\Z", re.MULTILINE)
_NOT_IN_KERNEL = re.compile("qdisc kind is unknown|Unknown device type|TC classifier not found")


@contextlib.contextmanager
def far_end(net: Net) -> Iterator[None]:
    """The second port of the loop becomes the remote end."""
    vm, (near, far) = net.vm, net.loop
    modules = " ".join(rigs.SELFTESTS.modules)
    vm.try_run(f"set +e; modprobe -a {modules}; mount -t configfs none /sys/kernel/config")
    vm.run(
        "mkdir -p /var; ln -sfn /run /var/run; ip netns add remote; "
        f"ip link set {far} netns remote; "
        f"echo 0 > /proc/sys/net/ipv6/conf/{near}/disable_ipv6"
    )
    for options, link, end in (("", near, "LOCAL"), ("-netns remote", far, "REMOTE")):
        lines = [f"link set {link} up", f"address add {_ENDS[f'{end}_V4']}/24 dev {link}"]
        vm.run(ip([*lines, f"address add {_ENDS[f'{end}_V6']}/64 dev {link} nodad"], options))
    # It holds frames back until their time, which is how the tests of GRO send a burst.
    vm.try_run(f"tc -netns remote qdisc replace dev {far} root fq")
    yield
    vm.run(f"ip -netns remote link set {far} netns 1; ip netns delete remote")
    vm.run(ip([f"address flush {near}", f"link set {near} down mtu {ETHERNET_MTU}"]))


def run(vm: Vm, interface: str, test: str) -> dict[str, tuple[str, str]]:
    """Run a file of drivers/net. Return each case's outcome, and what was printed about it."""
    settings = {"NETIF": interface, "REMOTE_TYPE": "netns", "REMOTE_ARGS": "remote", **_ENDS}
    settings |= {"PATH": "/linux/bin:$PATH", "KSFT_MACHINE_SLOW": "yes"}
    environment = " ".join(f"{name}={value}" for name, value in settings.items())
    output = vm.try_run(f"{environment} python3 /linux/{TESTS}/drivers/net/{test}", _SECONDS).output
    results = parse_ktap(output)
    plan = re.search(r"^1\.\.(\d+)", output, re.MULTILINE)
    if not plan:
        return {test: ("skip" if _SKIPPED.search(output) else "fail", output)}
    vm.expect(int(plan[1]) == len(results), f"{test} broke off:\n{process.tail(output)}")
    return results


def lack(test: str, case: str, output: str) -> str:
    """Why the case could not pass, if that is no fault of the driver's."""
    if found := _SKIPPED.search(output):
        return found[1]
    if _NOT_IN_KERNEL.search(output):
        return "the kernel lacks a qdisc or a kind of interface"
    for each in LACKS[test].get("lacks", ()):
        if re.fullmatch(each["cases"], case) and re.search(each["output"], output):
            return str(each["why"])
    return ""


def parse_ktap(output: str) -> dict[str, tuple[str, str]]:
    results = {}
    start = 0
    for line in re.finditer(
        r"^(not )?ok \d+ \w+\.(\S+)(?: # (SKIP|XFAIL))?.*", output, re.MULTILINE
    ):
        outcome = "fail" if line[1] else (line[3] or "pass").lower()
        results[line[2]] = (outcome, output[start : line.end()].strip())
        start = line.end()
    return results
