# SPDX-License-Identifier: GPL-2.0-or-later
"""Link this checkout's directories into a QEMU tree, and tell its build about them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..base import process
from ..base.cache import write_if_changed
from ..base.console import say
from ..base.errors import LabError, UsageError
from ..base.paths import CHECKOUT
from ..base.versions import numbers

DEVICE_SET = "mana"
SERIES = "11.1"  # that the sources are written for

LINKED_DIRECTORIES = ("hw/net/mana", "include/hw/net/mana", "tests/unit/mana", "tests/qtest/mana")
# For Azure's topology. The device needs none of these.
HYPERV_DIRECTORIES = ("hw/hyperv/tcg", "hw/net/netvsc", "tests/unit/netvsc")
PATCHES = sorted((CHECKOUT / "patches/qemu").glob("*.patch"))


@dataclass(frozen=True)
class Insertion:
    file: str
    line: str
    after: str | None = None  # whole lines of the file; None appends

    def apply(self, tree: Path) -> None:
        path = tree / self.file
        text = path.read_text()
        if f"\n{self.line}\n" in text:
            return
        anchor = f"\n{self.after}\n"
        if self.after is not None and text.count(anchor) != 1:
            raise LabError(
                f"cannot graft the device: {self.file} does not have the line "
                f"{self.after.strip()!r} exactly once; use a supported version of QEMU"
            )
        end = len(text) if self.after is None else text.index(anchor) + len(anchor)
        path.write_text(f"{text[:end]}{self.line}\n{text[end:]}")


# QEMU has no way to take back qemu_set_vnet_hdr_len(), so these give a length of 0 that meaning.
NET_INSERTIONS = (
    Insertion(
        "net/net.c",
        """\
    /* The peer goes back to plain frames. */
    if (!len) {
        nc->vnet_hdr_len = 0;
        nc->info->set_vnet_hdr_len(nc, 0);
        return;
    }
""",
        after="    if (!nc || !nc->info->set_vnet_hdr_len) {\n        return;\n    }\n",
    ),
    Insertion(
        "net/tap.c",
        """\
    /* The kernel keeps its header, which is added and stripped here again. */
    if (!len) {
        tap_set_vnet_hdr_len(nc, sizeof(struct virtio_net_hdr));
        s->using_vnet_hdr = false;
        return;
    }
""",
        after="""\
static void tap_set_vnet_hdr_len(NetClientState *nc, int len)
{
    TAPState *s = DO_UPCAST(TAPState, nc, nc);

    assert(nc->info->type == NET_CLIENT_DRIVER_TAP);
""",
    ),
)
DEVICE_INSERTIONS = (
    Insertion("meson.build", "    'hw/net/mana',", after="    'hw/net/can',"),
    Insertion("hw/net/Kconfig", "source mana/Kconfig"),
    Insertion("hw/net/meson.build", "subdir('mana')"),
)
TEST_INSERTIONS = (
    Insertion("tests/unit/meson.build", "subdir('mana')"),
    Insertion("tests/qtest/meson.build", "subdir('mana')"),
    Insertion(
        "tests/qtest/fuzz/generic_fuzz_configs.h",
        """\
        .name = "mana",
        .args = "-M q35 -nodefaults "
        "-device mana,netdev=net0,on-violation=log "
        "-netdev user,id=net0,restrict=on",
        .objects = "mana*",
    },{""",
        after='        .objects = "igb",\n    },{',
    ),
)
INSERTIONS = NET_INSERTIONS + DEVICE_INSERTIONS + TEST_INSERTIONS
HYPERV_INSERTIONS = (
    Insertion("hw/hyperv/Kconfig", "source tcg/Kconfig"),
    Insertion(
        "hw/hyperv/meson.build",
        "system_ss.add(when: 'CONFIG_HYPERV_TCG', if_true: files('hyperv.c', 'vmbus.c'))",
    ),
    Insertion("hw/hyperv/meson.build", "subdir('tcg')"),
    Insertion("hw/net/Kconfig", "source netvsc/Kconfig"),
    Insertion("hw/net/meson.build", "subdir('netvsc')"),
    Insertion("tests/unit/meson.build", "subdir('netvsc')"),
)

# Few devices make for a short build and quick links.
_COMMON_DEVICES = (
    "MANA MANA_RDMA PCIE_PORT E1000E_PCI_EXPRESS IGB_PCI_EXPRESS NVME_PCI "
    "VIRTIO_PCI VIRTIO_9P VIRTIO_BLK VIRTIO_NET VIRTIO_RNG VIRTIO_SCSI VIRTIO_SERIAL"
)
DEVICES = {
    "x86_64": f"Q35 I440FX VTD HPET VGA_PCI E1000_PCI WDT_IB6300ESB {_COMMON_DEVICES}",
    "aarch64": f"ARM_VIRT ARM_SMMUV3 {_COMMON_DEVICES}",
}
_HYPERV_DEVICES = "HYPERV_TCG NETVSC"


# For each series that the device builds in: the headers that it has under another name.
MOVED_HEADERS: dict[str, dict[str, str | Path]] = {
    SERIES: {},
    "10.0": {
        "exec/icount.h": "system/cpu-timers.h",
        "hw/core/qdev.h": CHECKOUT / "compat/qemu-10.0/qdev.h",
        "hw/core/qdev-properties.h": "hw/qdev-properties.h",
        "hw/core/qdev-properties-system.h": "hw/qdev-properties-system.h",
        "hw/core/registerfields.h": "hw/registerfields.h",
        "migration/vmstate-errors.h": CHECKOUT / "compat/qemu-10.0/vmstate-errors.h",
    },
}

# What an older series lacks. With this, the device's sources need to know only the newest.
BACKPORTS = {
    "10.0": (
        Insertion(
            "include/qemu/osdep.h",
            "#ifndef QEMU_UNINITIALIZED\n#define QEMU_UNINITIALIZED\n#endif",
        ),
        Insertion("include/migration/vmstate.h", '#include "migration/vmstate-errors.h"'),
        Insertion(
            "include/migration/vmstate.h",
            """\
    bool (*load)(QEMUFile *, void *, size_t, const VMStateField *, Error **);
    bool (*save)(QEMUFile *, void *, size_t, const VMStateField *, JSONWriter *, Error **);""",
            after="struct VMStateInfo {\n    const char *name;",
        ),
        Insertion(
            "include/migration/vmstate.h",
            "    bool (*post_load_errp)(void *, int, Error **);",
            after="    int (*post_load)(void *opaque, int version_id);",
        ),
        Insertion("migration/vmstate.c", "Error *vmstate_last_error;"),
        Insertion(
            "migration/vmstate.c",
            """\
                } else if (inner_field->info->load) {
                    ret = VMSTATE_CALL_HOOK(inner_field->info->load, f, curr_elem, size,
                                            inner_field);""",
            after=f"{'':45}inner_field->struct_version_id);",
        ),
        Insertion(
            "migration/vmstate.c",
            """\
                } else if (inner_field->info->save) {
                    ret = VMSTATE_CALL_HOOK(inner_field->info->save, f, curr_elem, size,
                                            inner_field, vmdesc_loop);""",
            after=f"{'':47}inner_field->struct_version_id,\n{'':47}errp);",
        ),
        Insertion(
            "migration/vmstate.c",
            """\
    } else if (vmsd->post_load_errp) {
        ret = VMSTATE_CALL_HOOK(vmsd->post_load_errp, opaque, version_id);""",
            after="        ret = vmsd->post_load(opaque, version_id);",
        ),
    ),
}


def version(tree: Path) -> str:
    return (tree / "VERSION").read_text(errors="replace").strip()


def nearest_series(tree: Path) -> str:
    """The newest that the device is written for and that is no newer than the tree's."""
    older = [each for each in MOVED_HEADERS if numbers(each) <= numbers(version(tree))]
    return max(older or [min(MOVED_HEADERS, key=numbers)], key=numbers)


def is_known(tree: Path) -> bool:
    # A development version ends in 50 or more, and is on its way to the next series.
    return bool(re.fullmatch(rf"{re.escape(nearest_series(tree))}\.[0-4]?\d", version(tree)))


def series(tree: Path) -> str:
    """Of a user's tree, which has to be one that is known."""
    if not all((tree / name).is_file() for name in ("VERSION", "qemu-options.hx")):
        raise UsageError(f"{tree} is not a QEMU source tree; name the top directory of one")
    if not is_known(tree):
        raise UsageError(
            f"{tree} is QEMU {version(tree)}, but the device builds in a release of "
            f"{' or '.join(MOVED_HEADERS)}; check out one of those"
        )
    return nearest_series(tree)


def _link(tree: Path, directories: Sequence[str], insertions: Sequence[Insertion]) -> None:
    for name in directories:
        link = tree / name
        link.unlink(missing_ok=True)
        link.symlink_to(CHECKOUT / name)
    for insertion in insertions:
        insertion.apply(tree)


def has_hyperv(tree: Path) -> bool:
    return (tree / HYPERV_DIRECTORIES[0]).is_symlink()


def _add_hyperv(tree: Path) -> None:
    """Git applies all of the patches or none."""
    patches = b"".join(map(Path.read_bytes, PATCHES))
    outside_ours = {"GIT_CEILING_DIRECTORIES": str(tree.parent)}
    result = process.capture(["git", "apply"], cwd=tree, env=outside_ours, given=patches)
    if result.returncode:
        cause = result.stderr.partition("\n")[0].removeprefix("error: ")
        say(
            f"QEMU {version(tree)} does not take the patches in patches/qemu ({cause}). It gets "
            f"the MANA device, but no netvsc; --topology azure needs QEMU {SERIES}."
        )
    else:
        _link(tree, HYPERV_DIRECTORIES, HYPERV_INSERTIONS)


def graft(tree: Path) -> None:
    """Grafting a second time changes no file, so it causes no rebuild."""
    _link(tree, LINKED_DIRECTORIES, INSERTIONS + BACKPORTS.get(nearest_series(tree), ()))
    if not has_hyperv(tree):
        _add_hyperv(tree)
    for name, old_name in MOVED_HEADERS[nearest_series(tree)].items():
        write_if_changed(tree / "include" / name, f'#include "{old_name}"\n')
    for arch, devices in DEVICES.items():
        path = tree / "configs" / "devices" / f"{arch}-softmmu" / f"{DEVICE_SET}.mak"
        names = f"{devices} {_HYPERV_DEVICES if has_hyperv(tree) else ''}".split()
        write_if_changed(path, "".join(f"CONFIG_{name}=y\n" for name in names))
