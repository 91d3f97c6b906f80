# SPDX-License-Identifier: GPL-2.0-or-later
"""Kernels that are already built: an image with its modules, or packages of them."""

import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from ...base import cache, host, process
from ...base.arch import ARM64, X86_64
from ...base.console import listed, step
from ...base.errors import DriverError, LabError, UsageError
from . import formats, kbuild, modules
from .image import Kernel
from .modules import Supply

_NEEDED_OPTIONS = """
    BLK_DEV_INITRD BINFMT_ELF BINFMT_SCRIPT DEVTMPFS PROC_FS SYSFS DEBUG_FS PCI_MSI
    VIRTIO_PCI VIRTIO_CONSOLE INET PACKET
""".split()
_MACHINE_OPTIONS = {
    X86_64: ["SERIAL_8250_CONSOLE"],
    ARM64: ["SERIAL_AMBA_PL011_CONSOLE", "PCI_HOST_GENERIC"],
}
_DRIVER_REMEDY = "CONFIG_MICROSOFT_MANA, which Linux offers only with CONFIG_PCI_HYPERV"
# Only the words before the version say what kind of package it is.
_UNNEEDED_PACKAGE = re.compile(
    r"linux-(headers|libc-dev|kbuild|source|tools|doc|perf)[-_].*|.*-dbg(sym)?_.*\.deb"
    r"|([a-z][^-]*-|\d+k-)+(debuginfo|debugsource|devel|headers)-.*\.rpm|.*\.src\.rpm"
)


def _check_config(config: Path, image: formats.Image) -> None:
    enabled = {name for name, value in kbuild.settings(config).items() if value != "n"}
    needed = [*_NEEDED_OPTIONS, *_MACHINE_OPTIONS[image.arch]]
    if missing := ", ".join(f"CONFIG_{option}" for option in needed if option not in enabled):
        raise LabError(f"Linux {image.release} cannot be tested; build it again with {missing}")


def given_modules(directory: Path, release: str) -> Supply:
    supply = modules.find(directory, release)
    if not supply.files and supply.built_in is None:
        raise UsageError(f"--modules {directory} holds no module; name the one that has mana.ko")
    return supply


def _unused_note(given: Supply, chosen: Collection[str]) -> str:
    """Of a few modules, each was given for a reason."""
    unused = sorted(given.files.keys() - chosen) if given.built_in is None else []
    misnamed = [name for name in unused if re.search("(?<![a-z])mana(?![a-z])", name)]
    if misnamed or (unused and len(unused) == len(given.files)):
        raise UsageError(
            f"no test would load {given.files[(misnamed or unused)[0]][0]}; --modules is for "
            "mana.ko, mana_ib.ko and the modules that they need"
        )
    return (
        f"These of --modules are not needed, and were left out: {listed(unused)}." if unused else ""
    )


def assemble(
    path: Path,
    supply: Supply,
    config: Path | None = None,
    origin: str = "",
    given: Path | None = None,
) -> Kernel:
    """A whole set of given modules stands for the kernel's own; fewer are laid over them."""
    image = formats.read_image(path)
    others = given_modules(given, image.release) if given else Supply(image.release, {})
    if given:
        supply = supply.overlaid(others) if others.built_in is None else others
    if "mana" not in supply.files and not supply.is_built_in("mana"):
        # An image alone does not show that the kernel lacks the driver.
        is_left_out = config and "MICROSOFT_MANA" not in kbuild.settings(config)
        raise (
            DriverError if supply.files or supply.built_in is not None or is_left_out else LabError
        )(
            f"Linux {image.release} has no mana driver, built in or as a module. Give its modules "
            f"too, with --modules or among its packages, or build it with {_DRIVER_REMEDY}"
        )
    if config:
        _check_config(config, image)

    def keep(entry: Path) -> None:
        (entry / "image").write_bytes(image.data)
        (entry / "build-ids").write_text("\n".join(image.build_ids(path)))

    chosen = supply.chosen
    entry = cache.entry("kernel", [path, formats], keep)
    return Kernel(
        image.arch,
        image.page_kib,
        image.release,
        entry / "image",
        modules.install(supply, chosen),
        chosen,
        supply,
        tuple((entry / "build-ids").read_text().split()),
        origin or str(path),
    ).noting(_unused_note(others, chosen))


def _config_of(path: Path, release: str) -> Path | None:
    places = [path.with_name(f"config-{release}")]
    places += [path.with_name("config")] if path.parent.name == release else []
    return next((place for place in places if place.is_file()), None)


def from_image(path: Path, given: Path | None = None) -> Kernel:
    """Look for the modules where "make install" and packages put them."""
    release = formats.read_image(path).release
    places = [path.parent] if path.parent.name == release else []
    for root in (path.parent, path.parent.parent):
        places += [root / "lib/modules" / release, root / "usr/lib/modules" / release]
    directory = next(filter(Path.is_dir, places), None)
    own = modules.find(directory, release) if directory else Supply(release, {})
    return assemble(path, own, _config_of(path, release), given=given)


def installed_in(root: Path, origin: Path) -> tuple[Path, Supply]:
    """The one kernel in a tree of unpacked packages, and its modules."""
    patterns = ("boot/vmlinuz*", "lib/modules/*/vmlinuz", "usr/lib/modules/*/vmlinuz")
    paths = [path for each in patterns for path in root.glob(each) if not path.is_symlink()]
    images = {formats.read_image(path).release: path for path in paths}
    if len(images) != 1:
        raise UsageError(
            f"the packages at {origin} hold {' and '.join(sorted(images)) or 'no kernel'}; "
            "name a directory with the packages of exactly one kernel and its modules"
        )
    release, image = images.popitem()
    return image, modules.find(root, release, is_all_meant=True)


def packages_at(path: Path) -> list[Path]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    packages = [file for file in files if file.suffix.lower() in (".deb", ".rpm")]
    return [file for file in packages if file == path or not _UNNEEDED_PACKAGE.fullmatch(file.name)]


def _move_in(package: Path, unpacked: Path, root: Path, owners: dict[Path, Path]) -> None:
    """Packages that hold different files of one name are two revisions, and either may be meant."""
    for file in [path for path in unpacked.rglob("*") if path.is_file() and not path.is_symlink()]:
        target = root / file.relative_to(unpacked)
        if target in owners and cache.sha256(target) != cache.sha256(file):
            raise UsageError(
                f"both {owners[target]} and {package} hold /{target.relative_to(root)}, and they "
                "differ; name a directory with the packages of one revision"
            )
        owners[target] = package
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)


def from_packages(packages: Sequence[Path], given: Path | None = None) -> Kernel:
    names = ", ".join(package.name for package in packages)

    def unpack(root: Path) -> None:
        host.install(host.BOOTING)
        owners: dict[Path, Path] = {}
        with step(f"Unpacking {names}"):
            for package in packages:
                (unpacked := root / ".unpacked").mkdir()
                if package.suffix.lower() == ".rpm":
                    formats.unpack_rpm(package, unpacked)
                elif process.capture(["dpkg-deb", "--extract", package, unpacked]).returncode:
                    raise UsageError(f"{package} is not a Debian package that can be read")
                shutil.rmtree(unpacked / "usr/share", ignore_errors=True)
                _move_in(package, unpacked, root, owners)
                shutil.rmtree(unpacked)

    root = cache.entry("user-packages", [*packages, formats], unpack)
    image, own = installed_in(root, packages[0].parent)
    return assemble(image, own, _config_of(image, own.release), names, given)
