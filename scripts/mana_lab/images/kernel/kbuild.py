# SPDX-License-Identifier: GPL-2.0-or-later
"""Build a kernel from source, with the lab's configuration."""

import contextlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...base import cache, host, process
from ...base.arch import ARM64, X86_64, Arch
from ...base.errors import BuildError, LabError
from ...base.paths import cache_root
from .. import toolchain

Config = tuple[tuple[str, str], ...]  # options, less CONFIG_, with their values
# It yields the words that go before a command of a build.
Building = Callable[[], contextlib.AbstractContextManager[process.Command]]

_SMALL = Path(__file__).with_name("small.config")
_DEBUG = Path(__file__).with_name("debug.config")
_UNUSED_CALLERS = Path(__file__).with_name("unused-callers.h")
# Most of a debug kernel's time is spent in these, and they need not check each other.
_CHECKERS = ("debugobjects", "kmemleak", "lockdep", "stacktrace", "trace_preemptirq")
_SPEED = (
    *(f"{tool}_SANITIZE_{name}.o=n" for tool in ("KASAN", "UBSAN") for name in _CHECKERS),
    f"CFLAGS_trace_preemptirq.o=-include {_UNUSED_CALLERS.name}",
)
KCONFIGS = {
    "MICROSOFT_MANA": "drivers/net/ethernet/microsoft/Kconfig",
    "MANA_INFINIBAND": "drivers/infiniband/hw/mana/Kconfig",
}
KCONFIG_PROGRAM = "scripts/kconfig/conf"
# The driver depends on Hyper-V's PCI bus, which it never calls. That would bring in ACPI and EFI,
# a quarter of the files to compile, so this one dependency is taken as met.
WAIVED = "PCI_HYPERV"

# Kconfig passes over the fragment's options for arm64.
_X86_64_OPTIONS = "64BIT ACPI HYPERVISOR_GUEST PARAVIRT KVM_GUEST SERIAL_8250 SERIAL_8250_CONSOLE"


def _plainly() -> contextlib.AbstractContextManager[process.Command]:
    return contextlib.nullcontext(())


def settings(config: Path) -> dict[str, str]:
    text = os.fsdecode(config.read_bytes())
    return dict(re.findall(r"^CONFIG_(\w+)=(.*?)\r?$", text, re.MULTILINE))


def machine_of(granted: dict[str, str]) -> tuple[Arch, int]:
    """The architecture and the page size of a configuration."""
    page_kib = next((kib for kib in (16, 64) if f"ARM64_{kib}K_PAGES" in granted), 4)
    return ARM64 if "ARM64" in granted else X86_64, page_kib


def image_of(arch: Arch) -> Path:
    return Path("arch/arm64/boot/Image" if arch == ARM64 else "arch/x86/boot/bzImage")


def check_buildable_in(directory: Path) -> None:
    for path, remedy in ((cache_root(), "point XDG_CACHE_HOME elsewhere"), (directory, "move it")):
        if re.search(r"[\s:]", str(path)):
            raise LabError(f"Linux's build refuses the space or colon in {path}; {remedy}")


def make(
    directory: Path,
    arch: Arch,
    *arguments: str,
    has_tools: bool = False,
    through: process.Command = (),
) -> str:
    """Return the warnings. Headers come with the kernel's own tools, built already."""
    check_buildable_in(directory.resolve())
    for_tools = host.KERNEL_BUILD | ({} if arch == ARM64 else host.X86_KERNEL_BUILD)
    host.install(host.MAKING if has_tools else for_tools)
    target = [f"ARCH={'arm64' if arch == ARM64 else arch.name}"]
    target.append(f"CROSS_COMPILE={toolchain.prefix(arch)}")
    result = process.capture(
        [*through, "make", f"-sj{process.JOBS}", "-C", directory, *target, *arguments]
    )
    if result.returncode:
        lines = result.stderr.splitlines()
        cause = next((line for line in lines if re.search(r"(?i:error): |\*\*\*", line)), "")
        raise BuildError(f"the build failed: {cause}\n{process.tail(result.stderr, 60)}")
    return result.stderr


def refusal(option: str, kconfig: str) -> LabError:
    needs = "; ".join(re.findall(r"^\s+(depends on .*\S)", kconfig, re.MULTILINE))
    return BuildError(
        f"{KCONFIGS[option]} does not offer CONFIG_{option} on this kernel ({needs}); "
        "mend that file, or choose an architecture and a page size that it allows"
    )


@dataclass(frozen=True)
class Target:
    arch: Arch
    page_kib: int
    config: Config = ()
    selects: tuple[str, ...] = ()  # options with no prompt, which a driver needs
    is_debug: bool = True

    @property
    def _fragments(self) -> list[Path]:
        return [_SMALL, _DEBUG] if self.is_debug else [_SMALL]

    def recipe(self) -> cache.Recipe:
        debugging: cache.Recipe = [*_SPEED, _UNUSED_CALLERS] if self.is_debug else []
        asked = repr([self.arch.name, self.page_kib, self.config, self.selects])
        return [asked, _X86_64_OPTIONS, *self._fragments, *debugging, toolchain.version(self.arch)]

    def build(self, source: Path, objects: Path, building: Building = _plainly) -> str:
        """Return the warnings."""
        self._configure(source, objects, building)
        flags = self._debug_flags(objects) if self.is_debug else []
        goals = [image_of(self.arch).name, "modules"]
        with building() as through:
            return make(source, self.arch, f"O={objects}", *flags, *goals, through=through)

    def _debug_flags(self, objects: Path) -> list[str]:
        cache.write_if_changed(objects / _UNUSED_CALLERS.name, _UNUSED_CALLERS.read_text())
        # Tables of lines are enough to decode a stack, and add little to the build.
        has_lines = "DEBUG_INFO" in settings(objects / ".config")
        return [*_SPEED, *([] if has_lines else ["KCFLAGS=-g1"])]

    def _configure(self, source: Path, objects: Path, building: Building) -> None:
        kconfigs = {
            option: os.fsdecode((source / name).read_bytes())
            for option, name in KCONFIGS.items()
            if (source / name).is_file()
        }
        if "MICROSOFT_MANA" not in kconfigs:
            raise BuildError(
                f"this tree has no mana driver: {KCONFIGS['MICROSOFT_MANA']} is missing"
            )
        entry = re.sub(rf"\b{WAIVED}\b", "y", kconfigs["MICROSOFT_MANA"])
        entry += "\nconfig MANA_LAB\n\tdef_tristate m\n"
        entry += "".join(f"\tselect {option}\n" for option in self.selects)
        # Kconfig looks in the build directory before it looks in the source.
        cache.write_if_changed(objects / KCONFIGS["MICROSOFT_MANA"], entry)

        own = [f"ARM64_{self.page_kib}K_PAGES"] if self.arch == ARM64 else _X86_64_OPTIONS.split()
        asked = dict.fromkeys(own, "y") | dict(self.config)
        ours = {name: value for each in self._fragments for name, value in settings(each).items()}
        lines = (f"CONFIG_{name}={value}\n" for name, value in (ours | asked).items())
        cache.write_if_changed(wanted := objects / "wanted.config", "".join(lines))
        with building() as through:
            goals = [f"KCONFIG_ALLCONFIG={wanted}", "allnoconfig"]
            make(source, self.arch, f"O={objects}", *goals, through=through)

        # Kconfig drops in silence an option that is unknown, or whose dependencies are not met.
        granted = settings(objects / ".config")
        refused = [f"{key}={value}" for key, value in self.config if granted.get(key, "n") != value]
        if refused:
            raise LabError(
                f"this kernel refused --config {', '.join(refused)}; check the spelling, and give "
                "what it depends on too"
            )
        for option, kconfig in kconfigs.items():
            if option not in granted and "n" not in asked.values():
                raise refusal(option, kconfig)
