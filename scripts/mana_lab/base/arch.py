# SPDX-License-Identifier: GPL-2.0-or-later
"""What differs between the guest architectures."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Arch:
    name: str  # as QEMU and the toolchain spell it
    debian: str
    machine: str
    tcg_cpu: str
    console: str
    kernel_args: tuple[str, ...] = ()
    idling_args: tuple[str, ...] = ()  # so that virtual time can take long jumps
    slow_to_count: tuple[str, ...] = ()  # features of the CPU, which virtual time goes without

    @property
    def triplet(self) -> str:
        return f"{self.name}-linux-gnu"


# Linux counts timer ticks to see whether the IO-APIC works. On a busy host too few come, and it
# panics or takes to a worse route. It leaves that out by itself only under KVM.
X86_64 = Arch(
    "x86_64",
    "amd64",
    machine="q35",
    tcg_cpu="max",
    console="ttyS0",
    kernel_args=("no_timer_check",),
    idling_args=("hpet=disable",),  # QEMU goes on with its ticks after Linux has set it aside
    slow_to_count=("erms", "fsrm", "fsrs"),  # "rep movsb" leaves the translated code for each byte
)
# This core has all three page sizes, and no pointer authentication, which is slow to emulate.
ARM64 = Arch(
    "aarch64", "arm64", machine="virt,gic-version=3", tcg_cpu="neoverse-n1", console="ttyAMA0"
)


def arch_of_elf(data: bytes) -> Arch | None:
    return {62: X86_64, 183: ARM64}.get(int.from_bytes(data[18:20], "little"))
