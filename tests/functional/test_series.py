# SPDX-License-Identifier: GPL-2.0-or-later
"""The exported patches, in a plain tree of QEMU."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from mana_lab.base import process
from mana_lab.base.paths import BUILD, CHECKOUT, QEMU_ENV
from mana_lab.dev import series
from mana_lab.qemu import source

IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "qemu-mana"), ("EMAIL", "qemu-mana@example.org"))
}


@pytest.fixture(scope="module")
def patches(tmp_path_factory):
    command = [CHECKOUT / "scripts/export-series", tmp_path_factory.mktemp("series")]
    return [Path(line) for line in process.run(command, env=IDENTITY).splitlines()]


def git(tree, *words):
    return process.run(["git", *words], cwd=tree, env=IDENTITY)


def put_under_git(tree):
    """Tracking only the files that the series changes saves hashing all of QEMU."""
    git(tree, "init", "--quiet")
    git(tree, "add", *{each.file for patch in series.patches() for each in patch.insertions})
    git(tree, "commit", "--quiet", "--message=QEMU")


def test_the_series_applies_and_holds_the_whole_device(patches, tmp_path):
    for name in {each.file for patch in series.patches() for each in patch.insertions}:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source.tree_of_series() / name, tmp_path / name)
    put_under_git(tmp_path)
    git(tmp_path, "am", *patches)
    assert len(patches) == 14
    assert "Signed-off-by" not in git(tmp_path, "log")
    for directory in ("hw/net/mana", "include/hw/net/mana", "tests/unit/mana", "tests/qtest/mana"):
        process.run(["diff", "-r", CHECKOUT / directory, tmp_path / directory])


def test_no_patch_needs_a_later_one():
    present = set()
    for patch in series.patches():
        present |= {name.removeprefix("include/") for name in patch.files}
        for name in (each for each in patch.files if each.endswith((".c", ".h", ".inc"))):
            included = re.findall(r'#include "(hw/net/mana/.*)"', (CHECKOUT / name).read_text())
            assert set(included) <= present, name


def test_the_exported_files_keep_to_public_headers_and_all_warnings():
    for name in {name for patch in series.patches() for name in patch.files}:
        unwanted = rb"#\s*pragma|-internal\.h|QEMU_VERSION"
        assert not re.search(unwanted, (CHECKOUT / name).read_bytes()), name


@pytest.mark.full
def test_checkpatch_finds_no_error(patches):
    command = [
        source.tree_of_series() / "scripts/checkpatch.pl",
        "--no-signoff",
        "--terse",
        *patches,
    ]
    lines = process.capture(command, cwd=source.tree_of_series()).stdout.splitlines()
    # A patch with nothing to remark on gets no line.
    assert {line.split(",")[0] for line in lines if line.startswith("total")} == {"total: 0 errors"}
    # The second patch lists every directory, and samples have no place for a comment.
    questions = ("does MAINTAINERS need updating?", "need 'SPDX-License-Identifier'?")
    assert [line for line in lines if "WARNING" in line and not line.endswith(questions)] == []


@pytest.mark.slow
def test_the_series_builds_and_passes_its_qtests(patches):
    tree = BUILD / "series"
    shutil.rmtree(tree, ignore_errors=True)
    shutil.copytree(source.tree_of_series(), tree, symlinks=True)
    put_under_git(tree)
    devices = "ARM_VIRT ARM_SMMUV3 PCIE_PORT".split()
    device_set = tree / "configs/devices/aarch64-softmmu/small.mak"
    device_set.write_text("".join(f"CONFIG_{name}=y\n" for name in devices))
    options = """
        --target-list=aarch64-softmmu --disable-download --disable-install-blobs --enable-werror
        --disable-debug-info --without-default-features --enable-tcg --enable-fdt=system
        --without-default-devices --with-devices-aarch64=small -Doptimization=0
    """.split()

    def run(*command):
        return process.run([QEMU_ENV, *command], cwd=tree)

    run("./configure", f"--python={sys.executable}", "--cc=ccache gcc", *options)
    for patch in patches:
        git(tree, "am", patch)
        if "add-the-PCI-function" in patch.name:
            # Ethernet has to stand alone.
            device_set.write_text(device_set.read_text() + "CONFIG_MANA=y\n")
        run("ninja", "-C", "build", "qemu-system-aarch64")
    assert "queues=" in run("build/qemu-system-aarch64", "-device", "mana,help")

    device_set.write_text(device_set.read_text() + "CONFIG_MANA_RDMA=y\n")
    meson = ["build/pyvenv/bin/python3", "-m", "mesonbuild.mesonmain"]
    assert "subtests passed" in run(*meson, "test", "-C", "build", "qtest-aarch64/mana-test")
    shutil.rmtree(tree)
