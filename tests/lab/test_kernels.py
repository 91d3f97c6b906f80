# SPDX-License-Identifier: GPL-2.0-or-later
import pytest

from mana_lab.base.arch import ARM64
from mana_lab.base.errors import LabError
from mana_lab.images.kernel import archive, kbuild
from mana_lab.images.kernel.driver import Edit, edited

PACKAGES = [
    "linux-image-6.1.0-9-cloud-amd64",
    "linux-image-6.1.0-50-cloud-amd64",
    "linux-image-6.12.99+deb13-cloud-amd64",
    "linux-image-6.12.117+deb13-cloud-amd64",
    "linux-image-6.12.118+deb13-cloud-amd64-dbg",
    "linux-binary-7.3.4+deb13-cloud-amd64",
    "linux-modules-7.3.8+deb13-cloud-amd64",
]


@pytest.mark.parametrize(
    ("series", "release"),
    [
        ("6.1", "6.1.0-50-cloud-amd64"),
        ("6.12", "6.12.117+deb13-cloud-amd64"),
        ("7.3", "7.3.4+deb13-cloud-amd64"),
        ("6.18", None),
    ],
)
def test_newest_release(series, release):
    assert [None, *archive.releases(PACKAGES, series, "cloud-amd64")][-1] == release


def test_edit_changes_a_copy():
    source = {"a.c": "x = 1;", "b.c": "x = 1;"}
    assert edited(source, [Edit("a.c", "1", "2")]) == {"a.c": "x = 2;", "b.c": "x = 1;"}
    assert source["a.c"] == "x = 1;"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (Edit("a.c", "z", ""), "0 times"),
        (Edit("a.c", "x", ""), "2 times"),
        (Edit("../a.c", "y", ""), "not a file of the drivers"),
    ],
)
def test_edit_must_match_exactly_once(edit, message):
    with pytest.raises(LabError, match=message):
        edited({"a.c": "x = x + y;"}, [edit])


def test_cache_path_that_kbuild_cannot_take_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    with pytest.raises(LabError, match="space or colon.*XDG_CACHE_HOME"):
        kbuild.make(tmp_path, ARM64)
