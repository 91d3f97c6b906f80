# SPDX-License-Identifier: GPL-2.0-or-later
"""The options that describe a machine, which run, shell, compare and sweep share."""

import argparse
import codecs
import contextlib
import dataclasses
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from .. import host, process, rootfs
from ..arch import ARM64, X86_64, Arch
from ..errors import UsageError
from ..kernel import choice
from ..kernel.image import Kernel
from ..paths import RESULTS
from ..qemu import build
from ..vm.machine import Adapter, Machine, escape
from . import kvm, provider

SCRIPT = "/usr/local/bin/user-script"

_ARCHES = {"x86_64": X86_64, "amd64": X86_64, "arm64": ARM64, "aarch64": ARM64}
_MEMORY_MIB = 2048  # enough for KASAN
_MAX_PLAN_BYTES = 60_000  # it has to fit in one argument of QEMU's


def _arch(text: str) -> Arch:
    if text.lower() not in _ARCHES:
        raise argparse.ArgumentTypeError("choose x86_64 or arm64")
    return _ARCHES[text.lower()]


def _page_kib(text: str) -> int:
    if not (found := re.fullmatch(r"(4|16|64)(k|kb|kib)?", text.lower())):
        raise argparse.ArgumentTypeError("choose 4K, 16K or 64K")
    return int(found[1])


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


def directory(text: str) -> Path:
    if not (text and Path(text).is_dir()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a directory")
    return Path(text)


def file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file")
    return Path(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the machine").add_argument
    add(
        "--kernel",
        action="append",
        default=[],
        help="a stock version, a build directory, a source tree, an image, a .deb or .rpm, or a "
        f"directory of packages (default: {choice.DEFAULT_VERSION})",
    )
    add("--modules", type=directory, metavar="DIR", help="the modules of an image")
    add("--driver", type=directory, metavar="DIR", help="rebuild mana and mana_ib from this tree")
    add("--rdma-core", type=directory, metavar="DIR", help="use this build of rdma-core")
    add("--arch", type=_arch, action="append", default=[], help="x86_64 or arm64")
    add("--page-size", type=_page_kib, action="append", default=[], help="4K, 16K or 64K")
    add(
        "--config",
        type=_config,
        action="append",
        default=[],
        metavar="OPTION[=VALUE]",
        help="set a Kconfig option of a source tree, such as KASAN",
    )
    add("--share", type=directory, metavar="DIR", help="copy a folder to /share in the guest")
    add(
        "--property",
        type=_property,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="set a property of the device",
    )
    add("--faults", type=file, metavar="FILE", help="a fault plan, in JSON")
    add("--kernel-args", default="", metavar="TEXT", help="add to the kernel's command line")
    add("--qemu-args", type=shlex.split, default=[], metavar="TEXT", help="add to QEMU's")
    add("--emulators", type=directory, metavar="DIR", help="use these, and do not build QEMU")
    add(
        "--output",
        type=Path,
        default=RESULTS,
        metavar="DIR",
        help="for results and logs (default: build/results in a checkout, or results in the cache)",
    )


def choices(options: argparse.Namespace) -> list[choice.Choice]:
    changed_driver = options.driver and choice.read_driver(options.driver)
    return choice.matrix(
        options.kernel or [choice.default_kernel(options.driver)],
        options.arch,
        options.page_size,
        options.modules and options.modules.absolute(),
        changed_driver,
        tuple(dict(options.config).items()),
    )


def only_choice(options: argparse.Namespace) -> choice.Choice:
    first, *others = choices(options)
    if others:
        raise UsageError(f"{options.command} takes one kernel, architecture and page size")
    return first


def read_plan(path: Path) -> str:
    """Only the encoding is dealt with here; the device parses the text."""
    data = path.read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text or not text.strip() or len(data) > _MAX_PLAN_BYTES:
        raise UsageError(f"{path} is not a fault plan; it has to be a short JSON list, in UTF-8")
    return "\n".join(text.splitlines())


class Setup:
    """Making one builds QEMU, and has the device check its properties before a long build."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self.output: Path = options.output.absolute()
        self.properties: dict[str, str] = dict(options.property)
        if self.properties.get("on-violation") == "pause" and options.command != "shell":
            raise UsageError("a paused machine gives no verdict; use on-violation=pause with shell")
        if options.faults:
            self.properties["faults"] = read_plan(options.faults)
        host.install({**({} if options.emulators else host.QEMU_BUILD), **host.GUESTS})
        if not options.emulators:
            build.build()
        self._check_properties()
        if "faults" in self.properties:
            # Its lines placed any mistake; from here on, QEMU's command has to stay on one line.
            self.properties["faults"] = self.properties["faults"].replace("\n", " ")
        self.output.mkdir(parents=True, exist_ok=True)

    def emulator(self, arch: Arch) -> Path:
        own = build.emulator(arch.name)
        return Path(self._options.emulators or own.parent).absolute() / own.name

    def _check_properties(self) -> None:
        # Back ends would come from --qemu-args, which are not to be acted on twice.
        settings = [
            f"{name}={escape(value)}"
            for name, value in self.properties.items()
            if not name.startswith("netdev")
        ]
        device = ",".join(["mana", *settings])
        command: process.Command = [
            *(self.emulator(X86_64), "-nodefaults", "-display", "none", "-machine", "q35", "-S"),
            *("-monitor", "stdio", "-device", device),
        ]
        pipe = subprocess.PIPE
        with process.spawn(command, stdin=pipe, stdout=pipe, stderr=pipe) as qemu:
            complaint = qemu.communicate(b"quit\n")[1].decode(errors="replace")
        if qemu.returncode and settings:
            reason = complaint.rpartition(f"{device}: ")[2].strip()
            raise UsageError(f"the device refused its --property or --faults: {reason}")

    def logs(self, label: str) -> Path:
        return self.output / f"{re.sub(r'[^A-Za-z0-9.]+', '-', label).strip('-.')[-80:]}.logs"

    @contextlib.contextmanager
    def machine(
        self, kernel: Kernel, script: Path | None = None, defaults: Mapping[str, str] | None = None
    ) -> Iterator[Machine]:
        options = self._options
        rootfs.programs(kernel.arch)
        with tempfile.TemporaryDirectory() as name:
            tree = Path(name)
            (tree / "results").mkdir()
            if options.share:
                shutil.copytree(options.share, tree / "share", symlinks=True, ignore=self._ours)
            if script:
                _install_script(script, tree / SCRIPT.lstrip("/"))
            if options.rdma_core:
                provider.install(options.rdma_core, kernel.arch, tree)
            emulator = self.emulator(kernel.arch)
            yield Machine(
                kernel,
                [Adapter(properties={**(defaults or {}), **self.properties})],
                memory_mib=_MEMORY_MIB,
                trees=[tree],
                # After an oops the next command would only hang.
                kernel_args=["oops=panic", *filter(None, [options.kernel_args])],
                qemu_args=options.qemu_args,
                emulator=emulator,
                accelerator="kvm" if kernel.arch == X86_64 and kvm.works(emulator) else "tcg",
            )

    def _ours(self, parent: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(parent, name).resolve() == self.output.resolve()]


def with_qemu_args(machine: Machine, *arguments: str) -> Machine:
    return dataclasses.replace(machine, qemu_args=[*machine.qemu_args, *arguments])


def with_properties(machine: Machine, properties: Mapping[str, str]) -> Machine:
    first, *others = machine.adapters
    first = dataclasses.replace(first, properties={**first.properties, **properties})
    return dataclasses.replace(machine, adapters=[first, *others])


def _install_script(script: Path, target: Path) -> None:
    data = script.read_bytes()
    if not data.startswith(b"\x7fELF"):
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
        data = data if data.startswith(b"#!") else b"#!/bin/sh -e\n" + data
    target.parent.mkdir(parents=True)
    target.write_bytes(data)
    target.chmod(0o755)
