# SPDX-License-Identifier: GPL-2.0-or-later
"""Kernels that are already built: an image with its modules, or packages of them."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from ...base import cache
from ...base.arch import ARM64, X86_64
from ...base.console import listed
from ...base.errors import DriverError, LabError, UsageError
from . import formats, kbuild, modules, packages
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


def _check_config(config: Path, image: formats.Image) -> None:
    enabled = {name for name, value in kbuild.settings(config).items() if value != "n"}
    needed = [*_NEEDED_OPTIONS, *_MACHINE_OPTIONS[image.arch]]
    if missing := ", ".join(f"CONFIG_{option}" for option in needed if option not in enabled):
        raise LabError(f"Linux {image.release} cannot be tested; build it again with {missing}")


def with_a_driver(kernel: Kernel) -> Kernel:
    if kernel.has("mana"):
        return kernel
    # An image alone does not show that the kernel lacks the driver.
    supply = kernel.supply
    is_left_out = kernel.config and "MICROSOFT_MANA" not in kbuild.settings(kernel.config)
    raise (DriverError if supply.files or supply.built_in is not None or is_left_out else LabError)(
        f"Linux {kernel.release} has no mana driver, built in or as a module. Give its modules "
        f"too, with --modules or among its packages, or build it with {_DRIVER_REMEDY}"
    )


def given_modules(path: Path, release: str) -> Supply:
    files = packages.at(path)
    has_loose = path.is_dir() and any(path.rglob("*.ko*"))
    if files and has_loose:
        raise UsageError(f"--modules {path} has both packages and modules; name one of them")
    root = packages.unpacked(files) if files else path
    supply = modules.find(root, release, is_all_meant=bool(files))
    if not supply.files and supply.built_in is None:
        raise UsageError(
            f"--modules {path} holds no module; name the directory or the package that has mana.ko"
        )
    return supply


def _unused_note(given: Supply, chosen: Collection[str]) -> str:
    """Of a few modules, each was given for a reason."""
    unused = sorted(given.files.keys() - chosen) if given.built_in is None else []
    misnamed = [
        name
        for name in unused
        if re.search("(?<![a-z])mana(?![a-z])", name) and not given.read(name).info("alias")
    ]
    if misnamed or (unused and len(unused) == len(given.files)):
        raise UsageError(
            f"no test would load {given.files[(misnamed or unused)[0]][0]}; --modules is for "
            "the modules that bind the adapter, and those that they need"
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
        config=config,
    ).noting(_unused_note(others, chosen), *others.notes)


def _config_of(path: Path, release: str) -> Path | None:
    places = [path.with_name(f"config-{release}")]
    places += [path.with_name("config")] if path.parent.name == release else []
    return next((place for place in places if place.is_file()), None)


def homes_of(path: Path, release: str) -> list[Path]:
    """Where "make install" and packages put the modules of that image."""
    places = [path.parent] if path.parent.name == release else []
    for root in (path.parent, path.parent.parent):
        places += [root / "lib/modules" / release, root / "usr/lib/modules" / release]
    return list(filter(Path.is_dir, places))


def from_image(path: Path, given: Path | None = None) -> Kernel:
    release = formats.read_image(path).release
    directory = next(iter(homes_of(path, release)), None)
    own = modules.find(directory, release) if directory else Supply(release, {})
    return assemble(path, own, _config_of(path, release), given=given)


def installed_in(root: Path, origin: Path) -> tuple[Path, Supply]:
    """The one kernel in a tree of unpacked packages, and its modules."""
    places = ("boot/{}*", "lib/modules/*/{}", "usr/lib/modules/*/{}")
    patterns = [place.format(name) for place in places for name in ("vmlinuz", "Image")]
    paths = [path for each in patterns for path in root.glob(each) if not path.is_symlink()]
    images = {formats.read_image(path).release: path for path in paths}
    if len(images) != 1:
        raise UsageError(
            f"the packages at {origin} hold {' and '.join(sorted(images)) or 'no kernel'}; "
            "name a directory with the packages of exactly one kernel and its modules"
        )
    release, image = images.popitem()
    return image, modules.find(root, release, is_all_meant=True)


def from_packages(files: Sequence[Path], given: Path | None = None) -> Kernel:
    # Debian's linux-image is now only a stub, and Ubuntu's has no modules.
    files = packages.with_parts(files, lambda each: not packages.is_of_headers(each))[0]
    names, root = ", ".join(package.name for package in files), packages.unpacked(files)
    image, own = installed_in(root, files[0].parent)
    config = _config_of(image, own.release) or _config_of(root / "boot/vmlinuz", own.release)
    return assemble(image, own, config, names, given)
