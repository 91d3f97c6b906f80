# SPDX-License-Identifier: GPL-2.0-or-later
"""The drivers are the modules that bind the adapter, on made-up files."""

import lzma

import packing
import pytest
from made_up import RELEASE, put

from mana_lab.base.errors import UsageError
from mana_lab.images.choice import Choice

VF = r"alias=pci:v00001414d000000BAsv*sd*bc*sc*i*"
RDMA = r"alias=auxiliary:mana.rdma"
CORE = r"\0__kstrtab_mana_gd_setup"


def kernel_with(installed, given=None):
    return Choice(str(installed / f"boot/vmlinuz-{RELEASE}"), modules=given).get()


@pytest.fixture
def own(installed):
    return installed / f"lib/modules/{RELEASE}/kernel"


@pytest.mark.parametrize("others", [0, 101])
def test_a_split_and_renamed_driver(installed, own, module, others):
    (own / "mana.ko.xz").unlink()
    for name, data in {
        "nic.ko.xz": lzma.compress(module("gdma_core", mark=VF)),
        "gdma_core.ko": module("page-pool", mark=CORE),
        "verbs.ko": module("gdma_core", mark=RDMA),
        "irdma.ko": module(mark="alias=auxiliary:ice.rdma"),
        "gpu.ko": module(mark="alias=pci:v00001414d00005353sv*"),
        **dict.fromkeys((f"other{number}.ko.xz" for number in range(others)), b"\xfd7zXZ cut"),
    }.items():
        put(own / name, data)
    kernel = kernel_with(installed)
    assert kernel.drivers == ["verbs", "nic", "gdma_core"]
    assert set(kernel.modules) == {*kernel.drivers, "page_pool"}
    aliases = (kernel.tree / "etc/modprobe.d/mana.conf").read_text()
    assert aliases == "alias mana nic\nalias mana_ib verbs\n"


def test_a_backport_of_another_name_overrides_the_kernels(installed, own, module, tmp_path):
    put(own / "mana.ko.xz", lzma.compress(module(mark=VF)))
    given = put(tmp_path / "given/mine.ko", module(mark=VF)).parent
    put(given / "mana_cdx.ko", module(mark="alias=cdx:v1414"))
    assert kernel_with(installed, given).drivers == ["mine"]
    put(own / "../updates/theirs.ko", module(mark=VF))
    assert kernel_with(installed).drivers == ["theirs"]
    put(own / "../updates/rival.ko", module(mark=VF))
    with pytest.raises(UsageError, match=r"both .*rival\.ko and .*theirs\.ko would bind"):
        kernel_with(installed)


@pytest.mark.parametrize(
    ("place", "payload"), [("extra/mana", "w1.xzdio"), ("updates", "w1.bzdio")]
)
def test_a_kmod_for_a_kernel_without_the_driver(installed, own, module, tmp_path, place, payload):
    (own / "mana.ko.xz").unlink()
    config = installed / f"boot/config-{RELEASE}"
    config.write_text(config.read_text().replace("CONFIG_MICROSOFT_MANA=y\n", ""))
    put(own / "af_packet.ko", module())
    backport = module(release="5.14.0-0.el9 modversions", mark=VF)
    put(tmp_path / f"kmod/lib/modules/5.14.0-0.el9/{place}/mana.ko", backport)
    kmod = packing.rpm(tmp_path / "rpms/kmod-mana-1.rpm", tmp_path / "kmod", "lib", payload=payload)
    packing.rpm(tmp_path / "rpms/kernel-core-5.rpm", installed, "boot", "lib", payload=payload)
    for kernel in (kernel_with(installed, kmod), Choice(str(kmod.parent)).get()):
        assert kernel.modules["mana"].data == backport
        assert "af_packet" in kernel.modules


def test_a_backport_for_another_release_is_never_left_out_in_silence(installed, module):
    put(installed / "lib/modules/5.14.0-0.el9/extra/mana.ko", module(mark=VF))
    assert "weak-updates" in kernel_with(installed, installed).notes[-1]


def test_a_packages_links_stay_inside_it(installed, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (tmp_path / "first").mkdir()
    (tmp_path / "first/lib").symlink_to(outside)
    packing.deb(tmp_path / "debs/a.deb", tmp_path / "first", "lib")
    packing.deb(tmp_path / "debs/b.deb", installed, "boot", "lib")
    assert Choice(str(tmp_path / "debs")).get().drivers == ["mana"]
    assert list(outside.iterdir()) == []


def test_the_kernels_rdma_driver_does_not_bring_back_a_replaced_one(
    installed, own, module, tmp_path
):
    put(own / "mana_ib.ko", module("mana", mark=RDMA))
    given = put(tmp_path / "given/nic.ko", module(mark=VF)).parent
    assert set(kernel_with(installed, given).modules) == {"nic", "mana_ib"}


def test_a_stub_brings_the_packages_beside_it(installed, tmp_path):
    (tmp_path / "empty/usr").mkdir(parents=True)
    needs = "linux-binary-5 (= 1), kmod, linux-modules-5"
    stub = packing.deb(
        tmp_path / "debs/linux-image-5_1.deb", tmp_path / "empty", "usr", depends=needs
    )
    for name, part in (("binary", "boot"), ("modules", "lib")):
        packing.deb(stub.with_name(f"linux-{name}-5_1.deb"), installed, part)
    assert Choice(str(stub)).get().drivers == ["mana"]
