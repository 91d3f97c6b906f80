# SPDX-License-Identifier: GPL-2.0-or-later
"""Drivers that Debian does not have, made from that of Linux 6.12."""

from pathlib import Path

from user import put, put_driver

from mana_lab.images.kernel.driver import MODULE_DIRECTORIES, Edit
from mana_lab.images.kernel.kbuild import KCONFIGS

ETHERNET, RDMA = MODULE_DIRECTORIES.values()
GDMA_H, MANA_H = "include/net/mana/gdma.h", "include/net/mana/mana.h"

TRANSPORT = """\
#include <linux/module.h>
#include <linux/pci.h>

extern struct pci_driver mana_driver;
static const struct pci_device_id ids[] = { { PCI_DEVICE(0x1414, 0x00ba) }, { } };

MODULE_DEVICE_TABLE(pci, ids);
module_pci_driver(mana_driver);
MODULE_LICENSE("GPL");
MODULE_DESCRIPTION("transport");
"""


def put_split_driver(directory, transport, rdma):
    """As Linux 7.4 has it: a core with nearly all the code, and a small module that binds."""
    main = f"{ETHERNET}/gdma_main.c"
    put_driver(
        directory,
        Edit(main, "static struct pci_driver", "struct pci_driver"),
        Edit(main, "module_pci_driver(mana_driver);", "EXPORT_SYMBOL(mana_driver);"),
        Edit(main, "MODULE_DEVICE_TABLE(pci, mana_id_table);", ""),
        Edit(
            f"{ETHERNET}/mana_en.c",
            "auxiliary_device_add(adev)",
            '__auxiliary_device_add(adev, "mana")',
        ),
        Edit(
            f"{ETHERNET}/Makefile",
            "+= mana.o\nmana-objs",
            f"+= {transport}.o\n{transport}-y := gdma_pci.o\n"
            "obj-$(CONFIG_GDMA_CORE) += gdma_core.o\ngdma_core-y",
        ),
    )
    put(f"{directory}/{ETHERNET}/gdma_pci.c", TRANSPORT)
    kconfig = (
        'config GDMA_CORE\n\ttristate\nconfig MICROSOFT_MANA\n\ttristate "a"\n\tselect GDMA_CORE\n'
    )
    put(f"{directory}/{KCONFIGS['MICROSOFT_MANA']}", kconfig)
    makefile = Path(directory, RDMA, "Makefile")
    makefile.write_text(makefile.read_text().replace("mana_ib", rdma))


_VERSION_2 = "req->hdr.req.msg_version = GDMA_MESSAGE_V2;"
_OLD_MESSAGES = [
    Edit(MANA_H, "\tu8 cqe_coalescing_enable;\n\tu8 reserved2[7];\n", ""),
    *(
        Edit(file, old, "")
        for file, value in ((f"{ETHERNET}/mana_en.c", 0), (f"{RDMA}/qp.c", 1))
        for old in (_VERSION_2, f"req->cqe_coalescing_enable = {value};")
    ),
    *(
        Edit(GDMA_H, f"\t GDMA_DRV_CAP_FLAG_1_{flag}{end}", f"\t 0{end}")
        for flag, end in (
            ("HWC_TIMEOUT_RECONFIG", " |"),
            ("VARIABLE_INDIRECTION_TABLE_SUPPORT", " |"),
            ("DEV_LIST_HOLES_SUP", ")"),
        )
    ),
    Edit(
        f"{ETHERNET}/gdma_main.c",
        "err = mana_gd_query_hwc_timeout(",
        "err = 0 && mana_gd_query_hwc_timeout(",
    ),
]
_LIMITS = """({
    dev->adapter_caps = (struct mana_ib_adapter_caps) {
        .max_qp_count = 64, .max_qp_wr = 256, .max_mr_count = 0xffffff,
        .max_send_sge_count = 30, .max_recv_sge_count = 15 };
    0; })"""
_NO_RNIC = [
    *(
        Edit(f"{RDMA}/device.c", old, new, function)
        for function, old, new in (
            ("mana_ib_probe", "mana_gd_register_device(&mdev->gdma_context->mana_ib)", "0"),
            (
                "mana_ib_probe",
                "dev->gdma_dev = &mdev->gdma_context->mana_ib",
                "dev->gdma_dev = mdev",
            ),
            ("mana_ib_probe", "mana_ib_gd_query_adapter_caps(dev)", _LIMITS),
            ("mana_ib_probe", "mana_ib_create_eqs(dev)", "0"),
            ("mana_ib_probe", "mana_ib_gd_create_rnic_adapter(dev)", "0"),
            ("mana_ib_probe", "mana_ib_gd_config_mac(dev, ADDR_OP_ADD, mac_addr)", "0"),
            ("mana_ib_remove", "mana_ib_gd_destroy_rnic_adapter(dev);", ""),
            ("mana_ib_remove", "mana_ib_destroy_eqs(dev);", ""),
            ("mana_ib_remove", "mana_gd_deregister_device(dev->gdma_dev);", ""),
            (None, "\t.add_gid = mana_ib_gd_add_gid,\n", ""),
            (None, "\t.del_gid = mana_ib_gd_del_gid,\n", ""),
            (None, "\t.get_link_layer = mana_ib_get_link_layer,\n", ""),
            (None, "\t.query_pkey = mana_ib_query_pkey,\n", ""),
        )
    ),
    Edit(f"{RDMA}/main.c", "if (port_num == 1)", "if (0)", "mana_ib_get_port_immutable"),
    Edit(f"{RDMA}/main.c", "\tprops->max_mtu =", "\treturn 0;\n\tprops->max_mtu ="),
    Edit(f"{RDMA}/qp.c", "mana_ib_create_rc_qp(ibqp, ibqp->pd, attr, udata)", "-EINVAL"),
    *(
        Edit(f"{RDMA}/qp.c", "attached_eq = eq->eq->id", "attached_eq = 0xffff", function)
        for function in ("mana_ib_create_qp_rss", "mana_ib_create_qp_raw")
    ),
    # The old ABI has neither flags for a CQ, nor an answer.
    Edit(f"{RDMA}/cq.c", "!!(ucmd.flags & MANA_IB_CREATE_RNIC_CQ)", "false"),
    Edit(f"{RDMA}/cq.c", "min(sizeof(resp), udata->outlen)", "0"),
]


def put_enterprise_driver(directory, *, has_jumbo_frames):
    """What the backports to Linux 4.18 and 5.14 send, in a tree that says that it is 4.18."""
    version_2 = "\treq.hdr.resp.msg_version = GDMA_MESSAGE_V2;"
    mtu = Edit(f"{ETHERNET}/mana_en.c", version_2, "", "mana_query_device_cfg")
    put_driver(directory, *_OLD_MESSAGES, *_NO_RNIC, *([] if has_jumbo_frames else [mtu]))
    put(f"{directory}/Kconfig", "")
    put(f"{directory}/Makefile", "VERSION = 4\nPATCHLEVEL = 18\nSUBLEVEL = 0\n")
