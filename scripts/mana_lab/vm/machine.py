# SPDX-License-Identifier: GPL-2.0-or-later
"""What a virtual machine is made of, and the QEMU options that make it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..kernel.image import Kernel
from ..qemu import build
from .files import Files

USER_NETWORK = "user,restrict=on"


def escape(value: object) -> str:
    """Keep a comma in a value from starting another QEMU option."""
    return str(value).replace(",", ",,")


@dataclass(frozen=True)
class Adapter:
    """One -device mana. Adapter N is manaN, in root port slotN, with back ends manaN.PORT."""

    backends: Sequence[str] = (USER_NETWORK,)  # a -netdev value, less its id, for each port
    properties: Mapping[str, str] = field(default_factory=dict)

    def options(self, index: int, report: Path) -> list[str]:
        name = f"mana{index}"
        # Some kernels oops on a function that has no slot, and hot plug needs one too.
        options = ["-device", f"pcie-root-port,id=slot{index},chassis={index + 1},slot={index + 1}"]
        options += ["-chardev", f"file,id={name}.report,path={escape(report)}"]
        properties = {"id": name, "bus": f"slot{index}", "report": f"{name}.report"}
        for port, backend in enumerate(self.backends):
            options += ["-netdev", f"{backend},id={name}.{port}"]
            properties[f"netdev{port or ''}"] = f"{name}.{port}"
        settings = (
            f"{key}={escape(value)}" for key, value in (properties | dict(self.properties)).items()
        )
        return [*options, "-device", ",".join(["mana", *settings])]


@dataclass(frozen=True)
class Machine:
    kernel: Kernel
    adapters: Sequence[Adapter] = (Adapter(),)
    cpus: int = 2
    memory_mib: int = 1024
    trees: Sequence[Path] = ()  # more files for the guest, each laid over the ones before
    kernel_args: Sequence[str] = ()
    qemu_args: Sequence[str] = ()  # these come before the adapters, as an IOMMU has to
    launcher: Sequence[str] = ()  # a command to start QEMU through, such as "ip netns exec NAME"
    emulator: Path | None = None
    accelerator: str = "tcg"

    def command(self, files: Files, qmp_fd: int, agent_fd: int) -> list[str]:
        arch = self.kernel.arch
        # With panic=-1 and -no-reboot, a crash ends QEMU and nobody has to wait for it.
        kernel_args = [f"console={arch.console}", "loglevel=5", "panic=-1", *self.kernel_args]
        return [
            *self.launcher,
            str(self.emulator or build.emulator(arch.name)),
            *("-nodefaults", "-display", "none", "-no-reboot"),
            *("-machine", arch.machine, "-accel", self.accelerator, "-cpu", arch.tcg_cpu),
            *("-smp", str(self.cpus), "-m", str(self.memory_mib)),
            *("-kernel", str(self.kernel.image), "-initrd", str(files.initramfs)),
            *("-append", " ".join(kernel_args)),
            *("-chardev", f"file,id=console,path={escape(files.console)}"),
            *("-serial", "chardev:console"),
            *("-chardev", f"socket,id=qmp,fd={qmp_fd}", "-qmp", "chardev:qmp"),
            *self.qemu_args,
            *("-chardev", f"socket,id=agent,fd={agent_fd}", "-device", "virtio-serial-pci"),
            *("-device", "virtserialport,chardev=agent,name=mana-lab"),
            *(
                option
                for index, adapter in enumerate(self.adapters)
                for option in adapter.options(index, files.report(index))
            ),
        ]
