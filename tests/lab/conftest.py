# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests of the lab itself. They need no emulator and no guest."""

import lzma
import subprocess

import hypothesis
import pytest
from made_up import CONFIG, RELEASE, arm64_image, put, zstd

from mana_lab.images.kernel import archive

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_cache(request, tmp_path, monkeypatch):
    if not request.node.get_closest_marker("real_cache"):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def _series(request, monkeypatch):
    if not request.node.get_closest_marker("real_series"):
        monkeypatch.setattr(archive, "stable", lambda: "6.12")
        monkeypatch.setattr(archive, "latest", lambda: "7.3")


@pytest.fixture
def module(tmp_path):
    def make(depends="", release=RELEASE, mark=""):
        fields = f"\\0{mark}\\0depends={depends}\\0vermagic={release} SMP\\0"
        source = f'.section .modinfo\n.ascii "{fields}"\nsymbol:\n'
        subprocess.run(["as", "-o", tmp_path / "m.o"], input=source.encode(), check=True)
        return (tmp_path / "m.o").read_bytes()

    return make


@pytest.fixture
def installed(tmp_path, module):
    root = tmp_path / "my kernel"
    put(root / f"boot/vmlinuz-{RELEASE}", arm64_image())
    put(root / f"boot/config-{RELEASE}", CONFIG)
    put(root / f"lib/modules/{RELEASE}/kernel/mana.ko.xz", lzma.compress(module("page-pool")))
    put(root / f"lib/modules/{RELEASE}/kernel/page-pool.ko.zst", zstd(module()))
    put(root / f"lib/modules/{RELEASE}/kernel/unrelated.ko", module())
    return root
