# SPDX-License-Identifier: GPL-2.0-or-later
"""Where a built kernel's headers are found, on made-up files."""

import packing
import pytest
from made_up import CONFIG, DRIVER, RELEASE, put

from mana_lab.base.errors import UsageError
from mana_lab.images.choice import Choice, Matrix
from mana_lab.images.kernel import headers
from mana_lab.images.kernel.overlay import Tree

# For the generated files, for the source, and the Makefile that joins them
LAYOUTS = {
    "red-hat": (f"usr/src/kernels/{RELEASE}", None, "include $(srctree)/arch/x/Makefile\n"),
    "own": (f"usr/src/linux-headers-{RELEASE}", None, ""),
    "debian": ("usr/src/headers-arm64", "usr/src/common", "include /usr/src/common/Makefile\n"),
    "suse": ("usr/src/l-obj/aarch64/64kb", "usr/src/l", "include ../../../l/Makefile\n"),
    "old-suse": ("usr/src/l-obj/aarch64/64kb", "usr/src/l", "MAKEARGS := -C ../../../l\n"),
}


def put_headers(root, layout="red-hat", release=RELEASE, config=CONFIG):
    objects, source, makefile = LAYOUTS[layout]
    put(root / objects / "include/generated/utsrelease.h", f'#define UTS_RELEASE "{release}"\n')
    put(root / objects / ("include/config/auto.conf" if layout == "own" else ".config"), config)
    put(root / objects / "Makefile", makefile)
    for name in ("include/linux/kernel.h", "include/net/mana/gdma.h", "scripts/Makefile.modpost"):
        put(root / (source or objects) / name, layout)
    for name in ("Kconfig", "Makefile"):
        (root / (source or objects) / name).touch()
    return root / objects


@pytest.fixture
def image(installed):
    return installed / f"boot/vmlinuz-{RELEASE}"


@pytest.fixture
def kernel(image):
    return Choice(str(image)).get()


def layout_of(found):
    return (found.source / "include/linux/kernel.h").read_text()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_distributions_layout(tmp_path, kernel, layout):
    objects = put_headers(root := tmp_path / "my headers", layout)
    rpm = packing.rpm(tmp_path / "rpms/kernel-devel-5.rpm", root, "usr", payload="w1.bzdio")
    for given in (objects, root, rpm, rpm.parent, packing.deb(tmp_path / "a.deb", root, "usr")):
        assert layout_of(headers.given_for(kernel, given)) == layout


def test_a_debian_package_finds_its_other_parts_beside_it(tmp_path, kernel):
    put_headers(root := tmp_path / "root", "debian")
    needs = "linux-headers-5-common (= 1), gcc-14"
    own = packing.deb(tmp_path / "debs/h.deb", root, "usr/src/headers-arm64", depends=needs)
    packing.deb(tmp_path / "debs/linux-headers-5-common_1_all.deb", root, "usr/src/common")
    assert layout_of(headers.given_for(kernel, own)) == "debian"
    alone = packing.deb(tmp_path / "alone.deb", root, "usr/src/headers-arm64")
    with pytest.raises(UsageError, match="needs /usr/src/common, which is missing"):
        layout_of(headers.given_for(kernel, alone))


def test_headers_come_with_the_kernel(tmp_path, installed, image, kernel):
    with pytest.raises(UsageError, match=f"needs the headers of Linux {RELEASE}; .* --headers"):
        headers.brought_by(kernel, image)
    elsewhere = put_headers(tmp_path / "elsewhere")
    (installed / f"lib/modules/{RELEASE}/build").symlink_to(elsewhere)
    assert headers.brought_by(kernel, image).objects == elsewhere

    core = packing.rpm(tmp_path / f"rpms/kernel-core-{RELEASE}.rpm", installed, "boot", "lib")
    packing.rpm(core.with_name(f"kernel-devel-{RELEASE}.rpm"), tmp_path / "elsewhere", "usr")
    for given in (core, core.parent):
        assert layout_of(headers.brought_by(Choice(str(given)).get(), given)) == "red-hat"


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"release": "5.14.0-2.el9"}, r"for Linux 5\.14\.0-2\.el9 .* is Linux 5\.14\.0-1\.el9 "),
        ({"config": CONFIG + "CONFIG_KASAN=y\n"}, "another build .* CONFIG_KASAN differs"),
        ({"config": CONFIG.replace("64K", "4K")}, r"aarch64, 4K pages.* is .*aarch64, 64K pages"),
    ],
)
def test_other_headers_are_refused_before_any_build(tmp_path, image, other, words):
    given = put_headers(tmp_path / "other", **other)
    with pytest.raises(UsageError, match=words):
        Choice(str(image), driver=Tree(tmp_path, "mine"), given_headers=given).check()


def test_headers_in_the_wrong_place_are_told_the_right_one(tmp_path, image):
    objects = put_headers(tmp_path / "root")
    package = packing.rpm(tmp_path / "rpms/kernel-devel-5.rpm", tmp_path / "root", "usr")
    mine = put(tmp_path / "mine" / DRIVER / "a.c", "").parents[5]
    for matrix, words in (
        *((Matrix([str(x)]), "give it as --headers") for x in (objects, package, package.parent)),
        (Matrix(driver=objects), "give it as --headers"),
        (Matrix([str(image)], given_headers=objects), "give those too"),
        (Matrix(["6.12-debug"], driver=mine, given_headers=objects), "leave out --headers"),
        (Matrix([str(image)], driver=mine, given_headers=mine), "no configured headers"),
        (Matrix([str(image)], driver=mine, given_headers=objects), "no Makefile of a driver"),
    ):
        with pytest.raises(UsageError, match=words):
            matrix.only_choice().get()


def test_only_debians_own_releases_are_looked_for_in_its_archive():
    releases = ("6.1.0-50-cloud-amd64", "7.3.8+deb13+1-arm64-16k", "6.8.0-45-generic", "7.3.0+")
    assert list(map(headers.is_debians, releases)) == [True, True, False, False]
