# SPDX-License-Identifier: GPL-2.0-or-later
"""The user's own build of rdma-core, in place of Debian's libraries."""

import re
import shutil
from pathlib import Path

from ..arch import ARM64, X86_64, Arch
from ..errors import UsageError

_ELF_MACHINES = {62: X86_64, 183: ARM64}


def _find(build: Path, pattern: str, arch: Arch) -> Path:
    places = (build / "lib", build / "build/lib")
    library = next((path for place in places for path in sorted(place.glob(pattern))), None)
    if not library or not library.is_file():
        raise UsageError(f"{build} has no lib/{pattern}; build rdma-core there first")
    if _ELF_MACHINES.get(int.from_bytes(library.read_bytes()[18:20], "little")) != arch:
        raise UsageError(f"{library} is not built for {arch.name}, as the kernel is")
    return library


def install(build: Path, arch: Arch, tree: Path) -> None:
    """A provider works only with the libibverbs that it was built with, so both go."""
    verbs = _find(build, "libibverbs.so.1", arch)
    provider = _find(build, "libmana-rdmav*.so", arch)
    libraries = tree / "usr/lib" / arch.triplet
    (libraries / "libibverbs").mkdir(parents=True)
    for library in (verbs, provider):
        shutil.copy(library, libraries)
    for link, target in (("libibverbs/" + provider.name, "../"), ("libmana.so.1", "")):
        (libraries / link).symlink_to(target + provider.name)
    # Its list of providers is in a directory that was chosen when it was built.
    for name in re.findall(rb"\0/([^\0]*/libibverbs\.d)\0", verbs.read_bytes()):
        if ".." not in (directory := Path(name.decode())).parts:
            (tree / directory).mkdir(parents=True, exist_ok=True)
            (tree / directory / "mana.driver").write_text("driver mana\n")
