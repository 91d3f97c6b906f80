# SPDX-License-Identifier: GPL-2.0-or-later
"""Link this checkout's directories into a QEMU tree, and tell its build about them."""

from dataclasses import dataclass
from pathlib import Path

from ..cache import write_if_changed
from ..errors import LabError
from ..paths import CHECKOUT

DEVICE_SET = "mana"

LINKED_DIRECTORIES = ("hw/net/mana", "include/hw/net/mana", "tests/unit/mana", "tests/qtest/mana")


@dataclass(frozen=True)
class Insertion:
    file: str
    line: str
    after: str | None = None  # a whole line of the file; None appends

    def apply(self, tree: Path) -> None:
        path = tree / self.file
        lines = path.read_text().splitlines()
        if self.line in lines:
            return
        if self.after is not None and lines.count(self.after) != 1:
            raise LabError(
                f"cannot graft the device: {self.file} does not have the line "
                f"{self.after.strip()!r} exactly once; use a supported version of QEMU"
            )
        lines.insert(len(lines) if self.after is None else lines.index(self.after) + 1, self.line)
        path.write_text("\n".join(lines) + "\n")


INSERTIONS = (
    Insertion("meson.build", "    'hw/net/mana',", after="    'hw/net/can',"),
    Insertion("hw/net/Kconfig", "source mana/Kconfig"),
    Insertion("hw/net/meson.build", "subdir('mana')"),
    Insertion("tests/unit/meson.build", "subdir('mana')"),
    Insertion("tests/qtest/meson.build", "subdir('mana')"),
)

# Few devices make for a short build and quick links.
_COMMON_DEVICES = (
    "MANA MANA_RDMA PCIE_PORT E1000E_PCI_EXPRESS IGB_PCI_EXPRESS "
    "VIRTIO_PCI VIRTIO_9P VIRTIO_BLK VIRTIO_NET VIRTIO_SERIAL"
)
DEVICES = {
    "x86_64": f"Q35 I440FX VTD HPET VGA_PCI E1000_PCI {_COMMON_DEVICES}",
    "aarch64": f"ARM_VIRT ARM_SMMUV3 {_COMMON_DEVICES}",
}


def graft(tree: Path) -> None:
    """Grafting a second time changes no file, so it causes no rebuild."""
    for name in LINKED_DIRECTORIES:
        link = tree / name
        link.unlink(missing_ok=True)
        link.symlink_to(CHECKOUT / name)
    for insertion in INSERTIONS:
        insertion.apply(tree)
    for arch, devices in DEVICES.items():
        path = tree / "configs" / "devices" / f"{arch}-softmmu" / f"{DEVICE_SET}.mak"
        write_if_changed(path, "".join(f"CONFIG_{device}=y\n" for device in devices.split()))
