# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual's recipes for a cloud image, on a disk that is booted as such an image is."""

import os
import re
import shutil
from pathlib import Path

import manual
import pytest

from mana_lab.base import debian, host, process
from mana_lab.base.paths import CHECKOUT
from mana_lab.images import guests
from mana_lab.qemu import build

pytestmark = pytest.mark.slow

RECIPES = "docs/how-to/use-your-own-vm.rst"
FILES = {
    "cloud-image-utils": "/usr/bin/cloud-localds",
    "mtools": "/usr/bin/mcopy",
    "ovmf": "/usr/share/ovmf/OVMF.fd",
    "qemu-efi-aarch64": "/usr/share/qemu-efi-aarch64/QEMU_EFI.fd",
    "qemu-utils": "/usr/bin/qemu-img",
}


def write_disk(kernel):
    for name in ("loader-package", "esp/EFI/BOOT", "esp/loader/entries"):
        Path(name).mkdir(parents=True)
    unpacked = Path("loader-package").absolute()
    debian.Suite(debian.stable(), kernel.arch.debian).unpack(["systemd-boot-efi"], unpacked)
    (loader,) = unpacked.rglob("systemd-boot*.efi")
    loader.rename(Path("esp/EFI/BOOT", loader.name.removeprefix("systemd-")))
    shutil.copy(kernel.image, "esp/linux")
    manual.write_leasing_initramfs(kernel, Path("esp/initrd"))
    options = " ".join([f"console={kernel.arch.console}", *kernel.arch.kernel_args])
    Path("esp/loader/entries/a.conf").write_text(
        f"linux /linux\ninitrd /initrd\noptions {options}\n"
    )
    script = """mformat -C -F -T 524288 -h 16 -s 32 -i disk; mcopy -s -i disk esp/* ::
        qemu-img convert -f raw -O qcow2 disk cloud.qcow2"""
    process.run(["sh", "-ec", script])


@pytest.mark.parametrize(
    ("name", "disk"),
    [
        ("stable-x86_64", ""),
        ("stable-arm64-4k", ""),
        ("stable-x86_64", "-device nvme"),
        ("stable-x86_64", "-device virtio-scsi"),
    ],
)
def test_a_cloud_image(name, disk, tmp_path, monkeypatch):
    host.install({package: Path(file).exists for package, file in FILES.items()})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    kernel = guests.named(name).get()
    Path(f"qemu-mana-{kernel.arch.name}").symlink_to(build.emulator(kernel.arch.name))
    write_disk(kernel)
    process.run(["sh", "-ec", manual.block(RECIPES, "cloud-localds")])
    recipe = manual.block(RECIPES, "OVMF.fd" if "x86" in name else "QEMU_EFI.fd")
    if disk:
        (devices,) = re.findall(f"``({disk}[^`]*)``", (CHECKOUT / RECIPES).read_text())
        recipe = f"{recipe.replace('if=virtio', 'if=none,id=root', 1)} {devices}"
    console = process.run(["sh", "-c", f"timeout 900 {recipe}"])
    assert manual.LEASED in console
    assert "crng init done" in console.partition("Run /init")[0]
