# SPDX-License-Identifier: GPL-2.0-or-later
"""Releases of rdma-core with their tools, as trees that a guest enters with with-rdma-core."""

import gzip
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..base import cache
from ..base.arch import Arch
from ..base.console import step
from ..base.debian import Suite

TOOLS = ("ibverbs-utils", "ibverbs-providers", "rdmacm-utils", "perftest")
PYVERBS = ("python3-pyverbs", "ibverbs-providers", "rdma-core", "iproute2", "coreutils")
PYVERBS_TESTS = "pyverbs/tests"

# These need another vendor's adapter, or a GPU.
_FOREIGN_TESTS = ("test_mlx5_*", "test_efa*", "test_cuda_*")

# What the dependencies bring along would slow each boot.
_LEFT_OUT = (
    "usr/share",
    "usr/sbin",
    "usr/lib/systemd",
    "usr/lib/udev",
    "usr/lib/*/systemd",
    "usr/lib/*/gconv",
)


@dataclass(frozen=True)
class RdmaCore:
    """The release in one of Debian's suites."""

    suite: str
    arch: Arch
    packages: tuple[str, ...] = TOOLS

    @property
    def name(self) -> str:
        return f"{self.suite}-{self.packages[0]}"

    def tree(self) -> Path:
        recipe = [*self.packages, *_LEFT_OUT]
        return cache.entry(f"rdma-core-{self.name}-{self.arch.debian}", recipe, self._fetch)

    def _fetch(self, tree: Path) -> None:
        root = tree / "opt" / self.name
        root.mkdir(parents=True)
        with step(f"Fetching {self.packages[0]} from {self.suite} for {self.arch.debian}"):
            Suite(self.suite, self.arch.debian).unpack(self.packages, root, dependencies=True)
        if self.packages == PYVERBS:
            _install_tests(root / "usr/share/doc/rdma-core/tests", root / PYVERBS_TESTS)
        for pattern in _LEFT_OUT:
            for directory in list(root.glob(pattern)):
                shutil.rmtree(directory)
        for name in ("bin", "lib", "lib64"):
            if not (root / name).exists():
                (root / name).symlink_to(f"usr/{name}")


def _install_tests(source: Path, target: Path) -> None:
    """Debian ships them as documentation, so the longer ones are compressed."""
    shutil.copytree(source, target, ignore=shutil.ignore_patterns(*_FOREIGN_TESTS))
    for packed in target.glob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()


def releases(arch: Arch) -> list[RdmaCore]:
    """The oldest first."""
    return [RdmaCore("trixie", arch), RdmaCore("sid", arch)]


def pyverbs(arch: Arch) -> RdmaCore:
    return RdmaCore("sid", arch, PYVERBS)


def newest_tree(arch: Arch) -> Path:
    return releases(arch)[-1].tree()


def pyverbs_tree(arch: Arch) -> Path:
    return pyverbs(arch).tree()
