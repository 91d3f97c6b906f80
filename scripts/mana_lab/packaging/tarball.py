# SPDX-License-Identifier: GPL-2.0-or-later
"""A tarball that runs from any directory, on a host with no apt and an older C library."""

import re
import shutil
from pathlib import Path

from .. import process, rootfs
from ..arch import ARM64, X86_64
from ..guests import GUESTS
from ..paths import READY
from ..rdma_core import releases
from . import stage

# QEMU looks for its firmware beside the running program, which is now the loader.
_WRAPPER = """\
#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
exec "$here/loader" --library-path "$here/libraries" "$here/{name}.elf" "$@"
"""


def _bring_libraries(directory: Path, name: str) -> None:
    program = directory / name
    (directory / "libraries").mkdir(exist_ok=True)
    for soname, path in re.findall(r"(?:(\S+) => )?(/\S+) \(", process.run(["ldd", program])):
        shutil.copy(path, directory / (f"libraries/{soname}" if soname else "loader"))
    program.rename(directory / f"{name}.elf")
    program.write_text(_WRAPPER.format(name=name))
    program.chmod(0o755)


def _guest_files() -> list[Path]:
    """All that run and shell would otherwise fetch from Debian, with one kernel to try."""
    entries = [GUESTS["6.12-x86_64"].get().image.parent]
    for arch in (X86_64, ARM64):
        entries += [rootfs.sysroot(arch), rootfs.programs(arch)]
        entries += [release.tree() for release in releases(arch)]
    return entries


def build(scratch: Path, output: Path) -> Path:
    prefix = scratch / "qemu-mana"
    stage.stage(prefix)
    for name in stage.emulators():
        _bring_libraries(stage.built(prefix), name)
    for entry in _guest_files():
        shutil.copytree(entry, prefix / stage.HOME / READY.name / entry.name, symlinks=True)
    tarball = output / "qemu-mana.tar.zst"
    process.run(["tar", "-caf", tarball, "--owner=0", "--group=0", prefix.name], cwd=scratch)
    return tarball
