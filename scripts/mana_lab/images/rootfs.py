# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest's files: Debian's user space, the programs in tests/guest, and modules."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..base import cache, process
from ..base.arch import Arch
from ..base.errors import LabError
from ..base.paths import GUEST_FILES
from . import sysroot, toolchain
from .kernel.image import Kernel

# Needed to compile against, or not at all; unpacking them would slow each boot.
_LEFT_OUT = ("usr/include", "usr/share", "usr/lib/linux", "usr/lib/*/gconv", "usr/lib/*/*.a")

C_FLAGS = ("-std=gnu11", "-D_GNU_SOURCE", "-O2", "-Wall", "-Werror")


def programs(arch: Arch) -> Path:
    """A tree with each C program and script of tests/guest in usr/local/bin, less its suffix."""
    root = sysroot.tree(arch)
    sources = sorted(path for path in GUEST_FILES.iterdir() if path.suffix in (".c", ".h", ".sh"))

    def build(tree: Path) -> None:
        target = tree / "usr/local/bin"
        target.mkdir(parents=True)
        libraries = root / "usr/lib" / arch.triplet
        compiler = [
            toolchain.gcc(arch),
            *C_FLAGS,
            *sysroot.include_flags(arch),
            f"--sysroot={root}",
        ]
        link = [f"-B{libraries}", f"-Wl,-rpath-link={libraries}", "-Wl,--as-needed", "-libverbs"]
        for source in sources:
            program = target / source.stem
            if source.suffix == ".c":
                process.run([*compiler, source, "-o", program, *link])
            elif source.suffix == ".sh":
                shutil.copyfile(source, program)
                program.chmod(0o755)
        (target / "init").rename(tree / "init")

    def recipe() -> cache.Recipe:
        """A generator, since with the tarball's programs no compiler is needed."""
        yield from (root, *sources)
        yield from (toolchain.version(arch), *(each.name for each in sources))

    return cache.entry(f"programs-{arch.debian}", recipe(), build)


@dataclass(frozen=True)
class _Layer:
    tree: Path
    left_out: frozenset[Path] = frozenset()

    def paths(self, directory: Path | None = None) -> Iterator[Path]:
        for path in sorted(set((directory or self.tree).iterdir()) - self.left_out):
            yield path
            if path.is_dir() and not path.is_symlink():
                yield from self.paths(path)


def _is_the_labs(tree: Path) -> bool:
    return (tree / cache.COMPLETE).exists()


def _modules(kernel: Kernel) -> tuple[frozenset[Path], frozenset[Path]]:
    """The drivers, and all others."""
    drivers = frozenset(filter(None, map(kernel.module_file, kernel.drivers)))
    return drivers, frozenset(kernel.tree.rglob("*.ko*")) - drivers


def _early(kernel: Kernel, trees: Sequence[Path]) -> list[_Layer]:
    """What a guest boots with."""
    root = sysroot.tree(kernel.arch)
    return [
        _Layer(root, frozenset(path for pattern in _LEFT_OUT for path in root.glob(pattern))),
        _Layer(programs(kernel.arch)),
        _Layer(kernel.tree, _modules(kernel)[0]),
        *map(_Layer, filter(_is_the_labs, trees)),
    ]


def _late(kernel: Kernel, trees: Sequence[Path]) -> list[_Layer]:
    """What changes from run to run: the drivers, modprobe's lists of them, and the user's files."""
    users = [_Layer(tree) for tree in trees if not _is_the_labs(tree)]
    return [_Layer(kernel.tree, _modules(kernel)[1]), *users]


def early_recipe(kernel: Kernel, trees: Sequence[Path]) -> cache.Recipe:
    others = sorted(_modules(kernel)[1])
    whole = [layer.tree for layer in _early(kernel, trees) if layer.tree != kernel.tree]
    return [*whole, *others, *(path.name for path in others), Path(__file__)]


def late_bytes(kernel: Kernel, trees: Sequence[Path]) -> int:
    return sum(path.lstat().st_size for layer in _late(kernel, trees) for path in layer.paths())


def late_archives(kernel: Kernel, trees: Sequence[Path]) -> list[bytes]:
    archives = []
    for layer in _late(kernel, trees):
        with tempfile.TemporaryFile() as output:
            _append_archive(layer, output)
            output.seek(0)
            archives.append(output.read())
    return archives


def _write(layers: Iterable[_Layer], target: Path) -> None:
    """Linux unpacks one archive after another, and a later file replaces an earlier one."""
    with target.open("wb") as output:
        for layer in layers:
            _append_archive(layer, output)


def write_early(kernel: Kernel, target: Path, trees: Sequence[Path]) -> None:
    _write(_early(kernel, trees), target)


def write_initramfs(kernel: Kernel, target: Path, trees: Sequence[Path] = ()) -> None:
    _write([*_early(kernel, trees), *_late(kernel, trees)], target)


def _append_archive(layer: _Layer, output: IO[bytes]) -> None:
    tree = layer.tree
    names = b"".join(bytes(path.relative_to(tree)) + b"\0" for path in layer.paths())
    command = ["cpio", "--create", "--format=newc", "--null", "--owner=0:0", "--reproducible"]
    with process.spawn(
        [*command, "--quiet"], stdin=subprocess.PIPE, stdout=output, cwd=tree
    ) as cpio:
        cpio.communicate(names)
    if cpio.returncode:
        raise LabError(f"cpio could not pack {tree}; is the disk full?")
