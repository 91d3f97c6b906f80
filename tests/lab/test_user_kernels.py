# SPDX-License-Identifier: GPL-2.0-or-later
"""Each form of --kernel, on made-up files."""

import gzip
import lzma
import os
import shutil
import struct
import subprocess
import time

import packing
import pytest
from made_up import CONFIG, DRIVER, PACKERS, RELEASE, arm64_image, put

from mana_lab.base.arch import ARM64, X86_64
from mana_lab.base.errors import DriverError, LabError, UsageError
from mana_lab.images import choice, provider, toolchain
from mana_lab.images.choice import Choice
from mana_lab.images.kernel import formats, staleness, trees
from mana_lab.images.kernel.overlay import Tree
from mana_lab.images.kernel.stock import StockKernel


def modules_of(path, **options):
    kernel = Choice(str(path), **options).get()
    assert (kernel.release, kernel.arch, kernel.page_kib) == (RELEASE, ARM64, 64)
    return {path.stem: path.read_bytes() for path in kernel.tree.rglob("*.ko")}


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("zboot", [False, True])
def test_compressed_images(tmp_path, suffix, zboot):
    data = PACKERS[suffix](arm64_image(2))
    if zboot:
        data = (b"MZ\0\0zimg" + struct.pack("<II", 64, len(data))).ljust(64, b"\0") + data + b"tail"
    image = formats.read_image(put(tmp_path / "image", data))
    assert image == formats.Image(ARM64, 16, RELEASE, arm64_image(2))


def test_bzimage(tmp_path):
    data = bytes(0x202) + b"HdrS" + bytes(8) + b"\x10\0" + b"6.1.0+ (a@b)"
    image = formats.read_image(put(tmp_path / "image", data))
    assert (image.arch, image.page_kib, image.release) == (X86_64, 4, "6.1.0+")


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_cut_image_is_refused(tmp_path, suffix):
    with pytest.raises(UsageError, match="damaged|not a kernel"):
        formats.read_image(put(tmp_path / "image", PACKERS[suffix](arm64_image())[:20]))


def test_an_image_finds_its_modules_and_their_updates(installed, module):
    image = installed / f"boot/vmlinuz-{RELEASE}"
    assert modules_of(image) == {"mana": module("page-pool"), "page_pool": module()}
    put(installed / f"lib/modules/{RELEASE}/extra/mana.ko.gz", gzip.compress(module()))
    assert modules_of(image) == {"mana": module()}


def test_an_image_without_the_driver(tmp_path, installed, module):
    image = put(tmp_path / "far/away/Image", arm64_image())
    with pytest.raises(LabError, match="no mana driver.*--modules") as raised:
        modules_of(image)
    assert not isinstance(raised.value, DriverError)
    assert "mana" in modules_of(image, modules=installed)
    with pytest.raises(UsageError, match="built for Linux 6.0"):
        modules_of(image, modules=put(tmp_path / "old/mana.ko", module(release="6.0")).parent)
    built_in = put(tmp_path / "in/modules.builtin", f"kernel/{DRIVER}/mana.ko\n")
    assert modules_of(image, modules=built_in.parent) == {}


def test_a_kernel_that_was_shipped_without_the_driver_fails(installed):
    next(installed.rglob("mana.ko.xz")).unlink()
    with pytest.raises(DriverError, match="no mana driver"):
        modules_of(installed / f"boot/vmlinuz-{RELEASE}")


def test_given_modules_are_those_of_the_release_and_of_the_highest_rank(
    tmp_path, installed, module
):
    image, given = installed / f"boot/vmlinuz-{RELEASE}", tmp_path / "extra/modules"
    other = module(release="9.0 modversions")
    for place, data in (("9.0/updates", other), (f"{RELEASE}/kernel", module(mark="own"))):
        put(given / place / "mana.ko", data)
    assert modules_of(image, modules=given)["mana"] == module(mark="own")
    backport = put(given / RELEASE / "extra/mana.ko", module(mark="one"))
    assert modules_of(image, modules=given)["mana"] == module(mark="one")

    then = backport.stat()
    os.utime(put(backport, module(mark="two")), ns=(then.st_atime_ns, then.st_mtime_ns))
    assert modules_of(image, modules=given)["mana"] == module(mark="two")
    put(backport.with_name("mana.ko.xz"), lzma.compress(module(mark="one")))
    with pytest.raises(UsageError, match=r"both .*mana\.ko and .*mana\.ko\.xz"):
        modules_of(image, modules=given)


def test_given_modules_are_never_ignored(tmp_path, built, module, monkeypatch):
    given = put(tmp_path / "given/mana.ko", module("dimlib", mark="mine")).parent
    with pytest.raises(LabError, match="needs the module dimlib"):
        modules_of(built, modules=given)
    put(given / "dimlib.ko", module())
    stock = Choice(str(built)).get()
    monkeypatch.setattr(StockKernel, "get", lambda _: stock)
    assert modules_of("6.12", modules=given) == modules_of(built, modules=given)
    assert set(modules_of(built, modules=given)) == {"mana", "dimlib"}
    put(built / "modules.builtin", f"kernel/{DRIVER}/mana.ko\n")
    with pytest.raises(UsageError, match="has mana built in"):
        modules_of(built, modules=given)
    (given / "mana.ko").unlink()
    (built / "modules.builtin").unlink()
    with pytest.raises(UsageError, match="no test would load .*dimlib"):
        modules_of(built, modules=given)
    put(given / "mana_ib.ko", module())
    assert "left out: dimlib" in Choice(str(built), modules=given).get().notes[0]
    put(given / "mana_en.ko", module())
    with pytest.raises(UsageError, match="no test would load .*mana_en"):
        modules_of(built, modules=given)
    put(given / "modules.builtin", "")
    with pytest.raises(DriverError, match="no mana driver"):
        modules_of("6.12", modules=given)


def test_a_backport_for_a_stable_abi_wins(installed, tmp_path, module):
    backport = module(release="5.14.0-0.el9 modversions")
    file = put(installed / "lib/modules/5.14.0-0.el9/extra/mana.ko", backport)
    for part in ("boot", "lib"):
        packing.rpm(tmp_path / f"rpms/{part}.rpm", installed, part)
    assert modules_of(tmp_path / "rpms")["mana"] == backport
    (link := installed / f"lib/modules/{RELEASE}/weak-updates/mana.ko").parent.mkdir()
    link.symlink_to(f"/{file.relative_to(installed)}")
    assert modules_of(installed / f"boot/vmlinuz-{RELEASE}")["mana"] == backport
    file.unlink()
    with pytest.raises(UsageError, match="which is missing"):
        modules_of(installed / f"boot/vmlinuz-{RELEASE}")


def test_a_linked_backport_is_followed(installed, tmp_path, module):
    image, updates = (
        installed / f"boot/vmlinuz-{RELEASE}",
        installed / f"lib/modules/{RELEASE}/updates",
    )
    updates.symlink_to(put(tmp_path / "mine/mana.ko", module(mark="mine")).parent)
    (updates / "loop").symlink_to(".")
    assert modules_of(image)["mana"] == module(mark="mine")
    (updates / "mana_ib.ko").symlink_to("gone.ko")
    with pytest.raises(UsageError, match="which is missing"):
        modules_of(image)
    (updates / "mana_ib.ko").unlink()
    put(updates.parent / "modules.builtin", "kernel/mana.ko\n")
    with pytest.raises(UsageError, match="has mana built in"):
        modules_of(image)


def test_a_build_without_the_driver_takes_one_from_outside(built, tmp_path):
    (given := tmp_path / "given").mkdir()
    (built / DRIVER / "mana.ko").rename(given / "mana.ko")
    assert set(modules_of(built, modules=given)) == {"mana"}


def test_a_name_that_could_be_stock_or_a_path_is_refused(built, monkeypatch):
    monkeypatch.chdir(built.rename(built.with_name("6.12")).parent)
    with pytest.raises(UsageError, match=r"say stock:6\.12 or \./6\.12"):
        choice.Matrix(["6.12"]).choices()
    both = choice.Matrix([choice.default_kernel(None), "./6.12"]).choices()
    assert [each.series for each in both] == ["6.12", None]


def test_a_missing_option_or_another_page_size_is_named(installed):
    image = installed / f"boot/vmlinuz-{RELEASE}"
    with pytest.raises(UsageError, match="aarch64 with 64K pages"):
        modules_of(image, page_kib=16)
    put(
        installed / f"boot/config-{RELEASE}", CONFIG.replace("VIRTIO_CONSOLE=y", "VIRTIO_CONSOLE=n")
    )
    with pytest.raises(LabError, match="again with CONFIG_VIRTIO_CONSOLE$"):
        modules_of(image)


def test_debs(installed, tmp_path, module):
    debs = put(tmp_path / "my debs/linux-headers-6.12.0-devel_9_all.deb", "never opened").parent

    def pack(revision):
        package = debs / f"linux-image-6.12.0-devel-x_6.12.0-{revision}_all.deb"
        return packing.deb(package, installed, "boot", "lib")

    assert set(modules_of(pack(9))) == set(modules_of(debs)) == {"mana", "page_pool"}
    put(next(installed.rglob("mana.ko.xz")), lzma.compress(module()))
    pack(10)
    with pytest.raises(UsageError, match=r"both .*-10_all\.deb and .*-9_all\.deb"):
        modules_of(debs)


def test_rpm_set(installed, tmp_path):
    core = packing.rpm(tmp_path / "rpms/kernel-core.rpm", installed, "boot")
    modules = packing.rpm(tmp_path / "rpms/kernel-modules.rpm", installed, "lib")
    put(tmp_path / "rpms/kernel-debuginfo-5.rpm", "never opened")
    assert set(modules_of(core.parent)) == {"mana", "page_pool"}
    with pytest.raises(LabError, match="no mana driver"):
        modules_of(core)
    with pytest.raises(UsageError, match="hold no kernel"):
        modules_of(modules)
    with pytest.raises(UsageError, match="not an RPM"):
        modules_of(put(tmp_path / "page.rpm", "<html>" * 50))


@pytest.fixture
def built(tmp_path, module):
    root = tmp_path / "build dir"
    put(root / ".config", CONFIG)
    put(root / "arch/arm64/boot/Image", arm64_image())
    put(root / "modules.order", f"{DRIVER}/mana.o\n")
    put(root / DRIVER / "mana.ko", module())
    put(root / "stale/mana_ib.ko", module())
    return root


def test_build_directory(built):
    assert set(modules_of(built)) == {"mana"}
    with pytest.raises(UsageError, match="built into"):
        modules_of(built, driver=Tree(built, "mine"))
    (built / "arch/arm64/boot/Image").unlink()
    with pytest.raises(LabError, match="run make"):
        modules_of(built)


@pytest.fixture
def tree(tmp_path, built):
    """Its Makefile grants each option but ABSENT, and adds its one C file to the module."""
    root = tmp_path / os.fsdecode(b"my linux \xe9")
    shutil.copytree(built, tmp_path / "products")
    put(root / "Kconfig", "")
    put(root / DRIVER / "../Kconfig", "config MICROSOFT_MANA\n")
    put(root / DRIVER / "a.c", b"first \xe9")
    put(
        root / "Makefile",
        "VERSION = 7\nPATCHLEVEL = 3\nSUBLEVEL = 1\nO = .\nolddefconfig bzImage:\n"
        "allnoconfig:\n\ttest $(words $(CURDIR)) = 1\n"
        "\tgrep -v ABSENT $(KCONFIG_ALLCONFIG) > $(O)/.config\n"
        f"\tcat {tmp_path}/products/.config >> $(O)/.config\n"
        f"Image:\n\tcp -r {tmp_path}/products/[!.]* $(O)\n"
        f"modules: Image\n\t! grep garbage {DRIVER}/a.c\n"
        f"\tcat {DRIVER}/a.c >> $(O)/{DRIVER}/mana.ko\n",
    )
    return root


@pytest.fixture(autouse=True)
def _no_compiler(monkeypatch):
    monkeypatch.setattr(toolchain, "prefix", lambda _: "")
    monkeypatch.setattr(toolchain, "version", lambda _: "")


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_each_state_of_a_source_tree_is_a_kernel_of_its_own(tree, monkeypatch):
    before = contents(tree)
    first = Choice(str(tree)).get()
    assert contents(tree) == before
    put(tree / DRIVER / "a.c", "second")
    assert modules_of(tree)["mana"].endswith(b"second")
    assert first.module_file("mana").read_bytes().endswith(b"first \xe9")
    put(tree / DRIVER / "a.c", "garbage")
    monkeypatch.setenv("MAKEFLAGS", "i")
    with pytest.raises(LabError, match="the build failed"):
        modules_of(tree)


def test_a_configured_tree_is_built_again_in_a_copy_when_it_is_stale(tree):
    put(tree / ".config", CONFIG)
    subprocess.run(["make", "-s", "-C", tree, "modules"], check=True)
    assert not Choice(str(tree)).get().notes
    assert not Choice(str(tree)).whole_build()
    time.sleep(0.02)  # for the file system's clock to tick
    os.utime(put(tree / DRIVER / "a.c", "second"), (0, 0))
    before = contents(tree)
    kernel = Choice(str(tree)).get()
    assert kernel.modules["mana"].data.endswith(b"second")
    assert "a.c has changed" in kernel.notes[0]
    assert "a.c has changed" in Choice(str(tree)).whole_build()
    assert contents(tree) == before
    put(tree / DRIVER / "a.c", "garbage")
    with pytest.raises(LabError, match="the build failed") as raised:
        modules_of(tree)
    assert raised.value.status == 125


def test_a_copy_is_never_built_through_a_link(tree, tmp_path):
    put(tree / ".config", CONFIG)
    outside = (tree / DRIVER).rename(tmp_path / "my driver")
    (tree / DRIVER).symlink_to(outside)
    (tree / "dangling").symlink_to("/absent")
    before = contents(put(outside / "blob.o", "kept").parent)
    assert modules_of(tree)["mana"].endswith(b"first \xe9")
    assert contents(outside) == before


@pytest.mark.parametrize(
    ("later", "gone", "reason"),
    [
        ([], [], None),
        (["net/a.c", "net/a.o"], [], "a.o is newer than Image"),
        (["include/a.h"], [], "include/a.h has changed since a.o"),
        (["include/config/KASAN"], [], "KASAN has changed"),
        ([], ["include/a.h"], "include/a.h has changed"),
        ([], ["modules.order"], "it has no modules.order"),
    ],
)
def test_a_make_of_one_module_hides_no_other_change(built, later, gone, reason):
    put(built / ".config", CONFIG + "CONFIG_MICROSOFT_MANA=m\n")
    put(built / "vmlinux.a", "!<thin>\nnet/a.o/\n")
    inputs = "source_net/a.o := net/a.c\n\ndeps_net/a.o := \\\n  include/a.h \\\n"
    put(built / "net/.a.o.cmd", inputs + "    $(wildcard include/config/KASAN) \\\n")
    first = ["Kconfig", "Makefile", ".config", "net/a.c", "include/a.h", "net/a.o"]
    for second, name in enumerate(
        [*first, "arch/arm64/boot/Image", *later, f"{DRIVER}/mana.ko"], 1
    ):
        os.utime(built / name if (built / name).exists() else put(built / name, ""), (second,) * 2)
    for name in gone:
        (built / name).unlink()
    found = next(staleness.reasons(trees.BuildDirectory(built), ()), None)
    assert reason in found if reason else found is None


def test_an_option_that_a_tree_lacks_has_a_bisection_skip_it(tree):
    assert modules_of(tree, config=(("KASAN", "y"),))
    with pytest.raises(LabError, match="refused --config ABSENT=y;") as raised:
        modules_of(tree, config=(("KASAN", "y"), ("ABSENT", "y")))
    assert raised.value.status == 125


@pytest.mark.parametrize(
    ("major", "minor", "debug"),
    [(6, 1, None), (6, 12, "6.12"), (6, 18, None), (7, 3, "7.3"), (7, 4, "7.3"), (8, 0, "7.3")],
)
def test_a_whole_tree_gets_the_debug_kernel_that_fits_or_is_its_own(tree, major, minor, debug):
    put(tree / "Makefile", f"VERSION = {major}\nPATCHLEVEL = {minor}\nSUBLEVEL = 8\n")
    assert choice.default_kernel(tree) == (f"{debug}-debug" if debug else str(tree))
    assert choice.default_kernel(tree, has_config=True) == str(tree)


def test_the_matrix_leaves_out_what_cannot_exist():
    found = choice.Matrix(["7.3", "7.3"], [X86_64, ARM64], [4, 16]).choices()
    assert [(each.arch, each.page_kib) for each in found] == [(X86_64, 4), (ARM64, 4), (ARM64, 16)]


def test_rdma_core_replaces_both_libraries(tmp_path):
    elf = b"\x7fELF" + bytes(14) + b">\0"
    put(tmp_path / "build/lib/libibverbs.so.1", elf + b"libnl-3\0/home/a b/etc/libibverbs.d\0")
    put(tmp_path / "build/bin/ibv_devinfo", elf)
    with pytest.raises(DriverError, match="no MANA provider"):
        provider.install(tmp_path, X86_64, tmp_path / "guest")
    put(tmp_path / "build/lib/libmana-rdmav99.so", elf)
    with pytest.raises(UsageError, match="not built for aarch64"):
        provider.install(tmp_path, ARM64, tmp_path / "guest")
    provider.install(tmp_path, X86_64, tmp_path / "guest")
    assert (tmp_path / "guest/home/a b/etc/libibverbs.d/mana.driver").read_text() == "driver mana\n"
    libraries = tmp_path / "guest/usr/lib/x86_64-linux-gnu"
    assert (libraries / "libibverbs/libmana-rdmav99.so").read_bytes() == elf
