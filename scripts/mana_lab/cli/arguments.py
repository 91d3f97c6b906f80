# SPDX-License-Identifier: GPL-2.0-or-later
"""The options that run, shell, compare and sweep share."""

import argparse
import functools
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..base.arch import ARM64, X86_64, Arch
from ..base.errors import UsageError
from ..base.paths import RESULTS
from ..base.text import decoded, read_at_most
from ..guest.health import Policy
from ..images import choice
from ..images.script import Script
from ..runner.setup import DEFAULT_SECONDS, Request
from ..suite import catalogue, script
from ..suite.definition import Definition, Tier
from ..vm.machine import Pace

_ARCHES = {"x86_64": X86_64, "amd64": X86_64, "arm64": ARM64, "aarch64": ARM64}
_LISTS = {"faults": "a fault plan", "commands": "a list of commands"}  # by their properties
_MOST_LIST_BYTES = 60_000  # both have to fit in one argument of QEMU's
_MOST_CPUS = 64
_MOST_EXTRA_PORTS = 7
_MOST_SECONDS = 7 * 24 * 60 * 60


class _Once(argparse.Action):
    """A second value would take the place of the first, which would then go untested."""

    def __call__(
        self,
        _parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        _option_string: str | None = None,
    ) -> None:
        if (earlier := getattr(namespace, self.dest)) not in (self.default, values):
            raise argparse.ArgumentError(self, f"give one, not both {earlier} and {values}")
        setattr(namespace, self.dest, values)


def typed_command() -> str:
    return shlex.join(["mana-lab", *sys.argv[1:]])


def repeating(typed: Sequence[str], left_out: Sequence[str], added: Sequence[str]) -> str:
    """The user's own command, less the options of these names and with those words."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in left_out:
        parser.add_argument(f"--{name}", action="append")
    return shlex.join(["mana-lab", *parser.parse_known_args(typed)[1], *added])


def _arch(text: str) -> Arch:
    if text.lower() not in _ARCHES:
        raise argparse.ArgumentTypeError("choose x86_64 or arm64")
    return _ARCHES[text.lower()]


def _page_kib(text: str) -> int:
    if not (found := re.fullmatch(r"(4|16|64)(k|kb|kib)?", text.lower())):
        raise argparse.ArgumentTypeError("choose 4K, 16K or 64K")
    return int(found[1])


def _tier(text: str) -> Tier:
    if text.upper() not in Tier.__members__:
        raise argparse.ArgumentTypeError("choose smoke, standard or full")
    return Tier[text.upper()]


def _property(text: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"([\w-]+)=(.*)", text, re.DOTALL)):
        raise argparse.ArgumentTypeError("write NAME=VALUE, such as queues=4")
    if found[1] in ("id", "bus", "report"):
        raise argparse.ArgumentTypeError(f"the lab sets {found[1]} itself")
    return found[1], found[2]


def _config(text: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"(?i:CONFIG_)?(\w+)(?:=(.+))?", text, re.ASCII)):
        raise argparse.ArgumentTypeError("write OPTION or OPTION=VALUE, such as KASAN")
    return found[1], found[2] or "y"


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a number from 1 up")
    return int(text)


def _up_to(most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"give a number from 1 to {most}")
        return int(text)

    return number


def _packages(text: str) -> list[str]:
    names = text.lower().replace(",", " ").split()
    if not names or not all(re.fullmatch(r"[a-z0-9][a-z0-9.+-]+", name) for name in names):
        raise argparse.ArgumentTypeError("give the name of a Debian package, such as iperf3")
    return names


def _pattern(text: str) -> str:
    try:
        is_for_all = re.search(text, "")
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None
    if is_for_all:
        raise argparse.ArgumentTypeError(f"{text!r} would allow every line")
    return text


def directory(text: str) -> Path:
    if not (text and Path(text).is_dir()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a directory")
    return Path(text)


def file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file")
    return Path(text)


def _existing(text: str) -> Path:
    if not (text and Path(text).exists()):
        raise argparse.ArgumentTypeError(f"{text!r} is no file or directory")
    return Path(text).absolute()


def add_machine_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the machine").add_argument
    once = functools.partial(add, action=_Once)
    add(
        "--kernel",
        action="append",
        default=[],
        help="stable, latest or a series such as 6.12, which may end in -debug; a build directory, "
        "a source tree, an image, a .deb or .rpm, or a directory of packages (default: stable, or "
        "with --driver the debug kernel that fits)",
    )
    once(
        "--modules",
        type=_existing,
        metavar="PATH",
        help="use the modules in this directory or package with the kernel",
    )
    once(
        "--headers",
        type=_existing,
        metavar="PATH",
        help="build --driver against this directory or package, if --kernel brings no headers",
    )
    once("--driver", type=directory, metavar="DIR", help="rebuild mana and mana_ib from this tree")
    once("--rdma-core", type=directory, metavar="DIR", help="use this build of rdma-core")
    once("--dpdk", type=directory, metavar="DIR", help="build DPDK's mana driver from this tree")
    add("--arch", type=_arch, action="append", default=[], help="x86_64 or arm64")
    add("--page-size", type=_page_kib, action="append", default=[], help="4K, 16K or 64K")
    add(
        "--config",
        type=_config,
        action="append",
        default=[],
        metavar="OPTION[=VALUE]",
        help="set a Kconfig option of a source tree or a debug kernel, such as KASAN=n",
    )
    once("--share", type=directory, metavar="DIR", help="copy a folder to /share in the guest")
    add(
        "--package",
        type=_packages,
        action="extend",
        default=[],
        metavar="NAME",
        help="unpack a Debian package in the guest",
    )
    add("--cpus", type=_up_to(_MOST_CPUS), metavar="N", help="the guest's CPUs (default: 2)")
    add(
        "--ports",
        type=_up_to(_MOST_EXTRA_PORTS),
        default=0,
        metavar="N",
        help="add N ports to the adapter, wired in pairs",
    )
    once(
        "--topology",
        type=str.lower,
        choices=["bare", "azure"],
        help="with azure, the first port is under a netvsc interface (default: bare)",
    )
    add(
        "--property",
        type=_property,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="set a property of the device",
    )
    once("--faults", type=file, metavar="FILE", help="a fault plan, in JSON")
    once("--commands", type=file, metavar="FILE", help="further commands for the device, in JSON")
    add(
        "--allow-log",
        type=_pattern,
        action="append",
        default=[],
        metavar="PATTERN",
        help="do not fail for a line of the kernel's log that has this regular expression",
    )
    add(
        "--strict",
        action="store_true",
        help="fail for a known upstream bug, or for a warning of the device, too",
    )
    add(
        "--timeout",
        type=_up_to(_MOST_SECONDS),
        metavar="SECONDS",
        help=f"for each command of a test (default: {DEFAULT_SECONDS}, and "
        f"{script.DEFAULT_SECONDS} for a script)",
    )
    add(
        "--kernel-args",
        action="append",
        default=[],
        metavar="TEXT",
        help="add to the kernel's command line",
    )
    add(
        "--qemu-args",
        type=shlex.split,
        action="extend",
        default=[],
        metavar="TEXT",
        help="add to QEMU's",
    )
    add("--fresh-boot", action="store_true", help="boot each guest, and use no saved one")
    add("--emulators", type=directory, metavar="DIR", help="use these, and do not build QEMU")
    add(
        "--output",
        type=Path,
        default=RESULTS,
        metavar="DIR",
        help="for results and logs (default: build/results in a checkout, or results in the cache)",
    )


def add_test_arguments(parser: argparse.ArgumentParser) -> None:
    add_machine_arguments(parser)
    add = parser.add_argument_group("the tests").add_argument
    add(
        "--tier",
        action=_Once,
        type=_tier,
        metavar="{smoke,standard,full}",
        help="how thorough to be (default: standard)",
    )
    add(
        "--test",
        action="append",
        default=[],
        metavar="NAME,...",
        help="run only these, by name or glob; mana-lab run --list has them all",
    )
    add(
        "--script",
        action=_Once,
        type=file,
        metavar="FILE",
        help="run this in the guest, as the test",
    )
    add("--jobs", type=positive, metavar="N", help="run at most N machines at once")


def add_monitor_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("socket", metavar="SOCKET", help="the path of QEMU's QMP socket")
    parser.add_argument("--device", metavar="ID", help="which one, if the VM has several")


def _settings(option: str, pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for name, value in pairs:
        if (earlier := settings.setdefault(name, value)) != value:
            raise UsageError(f"{option} sets {name} to both {earlier} and {value}; give one")
    return settings


def request(options: argparse.Namespace) -> Request:
    properties = _settings("--property", options.property)
    if properties.get("on-violation") == "pause" and options.command != "shell":
        raise UsageError("a paused machine gives no verdict; use on-violation=pause with shell")
    for name, what in _LISTS.items():
        if path := getattr(options, name):
            if name in properties:
                raise UsageError(f"--{name} and --property {name} would each be {what}; give one")
            properties[name] = read_list(path, what)
    if options.topology == "azure" and properties.get("mode", "vf") != "vf":
        raise UsageError("only a VF has a netvsc interface; leave out --topology or mode")
    users = getattr(options, "script", None)
    return Request(
        options.output.absolute(),
        properties,
        options.share,
        users and Script.read(users),
        options.rdma_core,
        list(filter(None, options.kernel_args)),
        options.qemu_args,
        options.emulators,
        Policy(options.allow_log, options.strict, expects_features=not properties),
        options.timeout,
        getattr(options, "jobs", None),
        cpus=options.cpus,
        extra_ports=options.ports,
        packages=sorted(set(options.package)),
        has_coverage=getattr(options, "coverage", False),
        dpdk=options.dpdk,
        boots_afresh=options.fresh_boot,
        has_netvsc=options.topology == "azure",
    )


def tests(options: argparse.Namespace, asked: Request) -> list[Definition]:
    if asked.has_netvsc and asked.pace != Pace.HOST:
        raise UsageError("a run on VMBus cannot be repeated exactly; leave out --topology")
    # The other tiers need machines that cannot repeat exactly.
    tier = options.tier or (None if asked.pace == Pace.HOST or options.test else Tier.SMOKE)
    only_script = asked.script and not options.tier
    return catalogue.pick(
        options.test,
        None if only_script else tier,
        asked.script,
        asked.seconds,
        with_dpdk=bool(asked.dpdk),
        under_netvsc=asked.has_netvsc,
    )


def kernels(options: argparse.Namespace, others: Sequence[str] = ()) -> choice.Matrix:
    """The others are kernels that the command takes in a way of its own."""
    # On arm64, only a recent kernel finds Hyper-V.
    takes_x86 = (
        options.topology == "azure"
        and not options.page_size
        and not any(map(choice.is_built, (*options.kernel, *others)))
    )
    return choice.Matrix(
        options.kernel,
        options.arch or ([X86_64] if takes_x86 else []),
        options.page_size,
        options.modules,
        options.driver,
        tuple(_settings("--config", options.config).items()),
        options.headers,
    )


def read_list(path: Path, what: str = _LISTS["faults"]) -> str:
    """Only the encoding is dealt with here; the device parses the text."""
    text = decoded(read_at_most(path, _MOST_LIST_BYTES, what))
    if not text or not text.strip() or re.search("[\udc80-\udcff]", text):
        raise UsageError(f"{path} is not {what}; it has to be a JSON list, in UTF-8")
    return text.rstrip()
