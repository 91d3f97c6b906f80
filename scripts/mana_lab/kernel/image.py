# SPDX-License-Identifier: GPL-2.0-or-later
"""A kernel that is ready to boot, wherever it came from."""

import lzma
import shutil
from dataclasses import dataclass
from pathlib import Path

from .. import host, process
from ..arch import Arch
from ..errors import LabError

# Guests get these and what they depend on; a kernel may lack some, or have them built in.
WANTED_MODULES = """
    mana mana_ib ib_uverbs rdma_ucm rdma_rxe crc32_generic udmabuf ipv6 8021q
    virtio_pci virtio_console virtio_net virtio_blk
""".split()


@dataclass(frozen=True)
class Kernel:
    arch: Arch
    page_kib: int
    image: Path
    # Laid over the guest's root in this order; each has files in usr/lib/modules/RELEASE.
    module_trees: tuple[Path, ...]

    @property
    def release(self) -> str:
        return next((self.module_trees[0] / "usr/lib/modules").iterdir()).name


def module_directory(tree: Path, release: str) -> Path:
    directory = tree / "usr/lib/modules" / release
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def collect_modules(origin: Path, release: str, tree: Path) -> None:
    """Fill tree with the wanted modules found under origin, ready for BusyBox's modprobe."""
    available = {
        path.name.partition(".")[0].replace("-", "_"): path
        for pattern in ("*.ko", "*.ko.xz")
        for path in origin.rglob(pattern)
    }
    if "mana" not in available:
        raise LabError(f"Linux {release} has no mana module; it needs CONFIG_MICROSOFT_MANA=m")
    directory = module_directory(tree, release)
    pending = [name for name in WANTED_MODULES if name in available]
    while pending:
        name = pending.pop()
        module = directory / f"{name}.ko"
        if module.exists():
            continue
        data = available[name].read_bytes()
        module.write_bytes(lzma.decompress(data) if available[name].suffix == ".xz" else data)
        depends = process.run([host.sbin("modinfo"), "--field=depends", module])
        pending += filter(None, depends.strip().replace("-", "_").split(","))
    shutil.copy(next(origin.rglob("modules.builtin")), directory)
    process.run([host.sbin("depmod"), "--basedir", tree / "usr", release])
