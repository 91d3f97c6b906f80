# SPDX-License-Identifier: GPL-2.0-or-later
"""Every test of a driver, and which of them share a boot."""

import dataclasses
import fnmatch
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from ..base.console import table
from ..base.errors import UsageError
from ..base.toml_table import suggestion
from ..guest import upstream
from ..images.script import Script
from ..vm.machine import Machine
from . import rigs, script
from .definition import Definition, Tier, Turn
from .families import (
    abi,
    azure,
    azure_programs,
    dpdk,
    ethtool,
    events,
    faults,
    firmware,
    frames,
    leaks,
    lifecycle,
    machines,
    outside,
    power,
    races,
    roce,
    settings,
    smoke,
    verbs,
    xdp,
)

FIRST = "probe"

_FAMILIES = (
    *(smoke, races, frames, ethtool, xdp, settings, machines, verbs, abi),
    *(lifecycle, power, events, faults, firmware, roce, dpdk, azure, azure_programs, outside),
)
_OWN = [test for family in _FAMILIES for test in family.TESTS]
TESTS = [*_OWN, *leaks.scans(_OWN)]
NAMES = [test.name for test in TESTS]


def patterns(wanted: Sequence[str]) -> list[str]:
    return [name.strip().lower() for each in wanted for name in each.split(",")]


def _matching(wanted: Sequence[str]) -> set[str]:
    names = set[str]()
    for pattern in patterns(wanted):
        if not (matches := fnmatch.filter(NAMES, pattern)):
            hint = suggestion(pattern, NAMES)
            hint = hint if hint.endswith("?") else "mana-lab run --list has them all"
            raise UsageError(f"no test is named {pattern!r}; {hint}")
        names.update(matches)
    return names


def _offered(*, under_netvsc: bool) -> list[Definition]:
    """Whoever asks for the topology gets most of its own tests in the standard tier."""
    if not under_netvsc:
        return TESTS
    return [
        dataclasses.replace(test, tier=Tier.STANDARD) if test.rig == rigs.AZURE else test
        for test in TESTS
        if test.rig.works_under_netvsc
    ]


def _under_netvsc(wanted: Sequence[str]) -> set[str]:
    names = _matching(wanted)
    bare = names - {test.name for test in _offered(under_netvsc=True)}
    for pattern in patterns(wanted):
        if (own := _matching([pattern])) <= bare:
            raise rigs.refusal_of_netvsc(min(own))
    return names - bare


def pick(
    wanted: Sequence[str],
    tier: Tier | None = None,
    users: Script | None = None,
    seconds: int | None = None,
    *,
    with_dpdk: bool = False,
    under_netvsc: bool = False,
) -> list[Definition]:
    """Every run starts with probe, so that none can pass without the driver."""
    if script.NAME in patterns(wanted) and not users:
        raise UsageError("the test named script needs --script FILE")
    names = _under_netvsc(wanted) if under_netvsc else _matching(wanted)
    if tier or not (wanted or users):
        offered = _offered(under_netvsc=under_netvsc)
        in_tier = {test.name for test in offered if test.tier <= (tier or Tier.STANDARD)}
        if above := [x for x in patterns(wanted) if not _matching([x]) & in_tier]:
            raise UsageError(f"{above[0]} is not in the tier {tier}; leave out --tier")
        names = names & in_tier if wanted else in_tier
    of_dpdk = "azure.dpdk" if under_netvsc else "dpdk.*"
    if with_dpdk and not (users or fnmatch.filter(names, of_dpdk)):
        names |= _matching([of_dpdk])
    names = (names | {FIRST, script.NAME}) - (set() if users else {script.NAME})
    used = {test.rig for test in TESTS if test.name in names and test.turn != Turn.LAST}
    return [
        script.definition(test, users, seconds) if users and test.name == script.NAME else test
        for test in TESTS
        if test.name in names or (test.turn == Turn.LEAK_SCAN and test.rig in used)
    ]


def _around_known_bugs(tests: Sequence[Definition], linux: upstream.Version) -> list[Definition]:
    """What a boot has leaked would be lost with it, so a scan comes before each that is at risk."""
    scans = [test for test in tests if test.turn == Turn.LEAK_SCAN]
    last = [test for test in tests if test.turn == Turn.LAST]
    others = [test for test in tests if test.turn < Turn.LEAK_SCAN]
    risky = [test for test in others if ":" not in test.name and upstream.spoils(test.name, linux)]
    safe = [test for test in others if test not in risky]
    return [*safe, *scans, *(each for test in risky for each in (test, *scans)), *last]


def plan(
    tests: Sequence[Definition],
    users: Machine,
    refusal: Callable[[Iterable[tuple[str, str]]], str] = lambda _: "",
) -> tuple[list[list[Definition]], dict[str, str]]:
    """The tests of each rig in their order, and why the others cannot run on this machine."""
    boots: dict[rigs.Rig, list[Definition]] = defaultdict(list)
    impossible = {}
    for test in sorted(tests, key=lambda test: test.turn):
        if test.injects and "faults" in users.adapters[0].properties:
            impossible[test.name] = "it injects faults of its own, and --faults has others"
        elif absence := test.rig.absence(users):
            impossible[test.name] = absence
        elif test.rig.properties and (reason := refusal(test.rig.properties)):
            impossible[test.name] = f"--property rules it out: {reason}"
        else:
            boots[test.rig].append(test)
    # The longest come first, so that the host's cores finish together.
    costs = {rig: len(own) * (rig.cpus or users.cpus) for rig, own in boots.items()}
    order = sorted(boots, key=lambda rig: (rig != rigs.USERS, -costs[rig]))
    return [_around_known_bugs(boots[rig], users.kernel.upstream) for rig in order], impossible


def rows(tests: Sequence[Definition]) -> list[list[str]]:
    return [
        [test.name, str(test.tier), ", ".join(_needs(test)) or "-", test.summary] for test in tests
    ]


def _needs(test: Definition) -> list[str]:
    peers = ["virtio_net"] if test.rig.peers and not test.rig.has_gateways else []
    return [*peers, *(need.name for need in test.needs)]


def listing(wanted: Sequence[str], tier: Tier | None, *, under_netvsc: bool = False) -> str:
    names, offered = _matching(wanted or ["*"]), _offered(under_netvsc=under_netvsc)
    tests = [test for test in offered if test.name in names and test.tier <= (tier or Tier.FULL)]
    return table([["Test", "Tier", "Needs", "What it checks"], *rows(tests)])
