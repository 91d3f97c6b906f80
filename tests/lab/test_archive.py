# SPDX-License-Identifier: GPL-2.0-or-later
"""The lab takes what Debian has, here in an archive that has moved on."""

import datetime
import shutil
from unittest.mock import Mock

import pytest
from archive import Archive

from mana_lab.base import debian
from mana_lab.base.errors import GoneError, LabError, UsageError
from mana_lab.images import choice
from mana_lab.images.kernel import archive, built, fitting
from mana_lab.qemu import build, source

pytestmark = pytest.mark.real_series


def index(*packages):
    stanzas = (package.partition("=") for package in packages)
    fields = "Architecture: amd64\nFilename: absent.deb\nSize: 1\n\n"
    text = "".join(f"Package: {x}\nVersion: {version or 1}\n{fields}" for x, _, version in stanzas)
    return {"binary-amd64/Packages": text}


def image(version, kind="image"):
    return f"linux-{kind}-{version}+deb13-cloud-amd64"


def forget():
    """As at the start of a run"""
    debian._updated.clear()
    debian.mirror.cache_clear()
    archive.latest.cache_clear()


@pytest.fixture
def debians(tmp_path, monkeypatch):
    ours = Archive(tmp_path / "archive")
    for name, value in ours.environment().items():
        monkeypatch.setenv(name, value)
    ours.publish("bookworm", index("other"))
    ours.publish("trixie", index(image("6.12.200"), "qemu-system-data=1:10.0.20"), "stable")
    newer = (image("7.9.9", "binary"), image("7.10.1", "binary"), "qemu-system-data=1:11.2.0")
    ours.publish("trixie-backports", index(*newer))
    forget()
    yield ours
    ours.close()
    forget()


@pytest.mark.usefixtures("debians")
def test_the_names_follow_the_archive(tmp_path):
    assert (archive.stable(), archive.latest()) == ("6.12", "7.10")
    assert source.suites() == ["trixie-backports", "trixie"]
    assert choice.Choice("latest-debug")._base.series == "7.10"
    (tmp_path / "Kconfig").touch()
    for minor, series in ((3, None), (10, "7.10"), (11, "7.10")):
        (tmp_path / "Makefile").write_text(f"VERSION = 7\nPATCHLEVEL = {minor}\n")
        assert fitting.series_of(tmp_path) == series


@pytest.mark.usefixtures("debians")
@pytest.mark.parametrize("name", ["7.3", "7.4", "6.1", "7.3-debug"])
def test_a_series_that_is_gone_gets_one_sentence(name):
    with pytest.raises(GoneError, match=r"^[^\n]*Linux \d.* latest \(7\.10\)[^\n]*$") as raised:
        choice.Matrix([name]).only_choice().get()
    assert raised.value.status == 125


@pytest.mark.usefixtures("debians")
@pytest.mark.parametrize("name", ["5.15", "8.0", "7.3.1"])
def test_a_series_that_never_was_is_wrong_usage(name):
    with pytest.raises(UsageError, match="no stock version"):
        choice.Matrix([name]).choices()


def test_with_no_backports_the_latest_is_the_stable_one(debians):
    shutil.rmtree(debians.root / "dists/trixie-backports")
    assert (archive.latest(), source.suites()) == ("6.12", ["trixie"])
    with pytest.raises(GoneError, match="the source of Linux 7.3"):
        built.source("7.3")


@pytest.mark.usefixtures("debians")
def test_one_whole_driver_needs_no_source_of_a_series_that_is_gone(monkeypatch):
    monkeypatch.setattr(choice.overlay, "lay", Mock())
    monkeypatch.setattr(choice, "ShippedKernel", shipped := Mock())
    monkeypatch.setattr(choice, "_with_driver", Mock())
    kernel, tree = Mock(release="7.3.8+deb13-cloud-amd64"), Mock(whole_drivers=lambda: ["mana"])
    choice._with_driver_from_headers(kernel, headers := Mock(), tree)
    shipped.assert_called_once_with(kernel, headers, False)


def test_the_next_release_of_debian_is_followed(debians):
    debians.publish("trixie", index(image("6.12.200"), "qemu-system-data=1:10.0.20"), "oldstable")
    debians.publish("forky", index(image("7.6.1"), "qemu-system-data=1:12.0.0"), "stable")
    (debians.root / "dists/stable").symlink_to("forky")
    assert (debian.stable(), archive.stable()) == ("forky", "7.6")
    assert source.suites() == ["forky", "trixie-backports", "trixie"]


def test_the_latest_is_asked_each_day_and_outlasts_the_network(debians, monkeypatch, capsys):
    def a_day_later():
        forget()
        today = archive._today()
        monkeypatch.setattr(archive, "_today", lambda: today + datetime.timedelta(1))

    assert archive.latest() == "7.10"
    debians.publish("trixie-backports", index(image("7.11.1")))
    forget()
    assert archive.latest() == "7.10"
    a_day_later()
    assert archive.latest() == "7.11"
    debians.keyring.write_bytes(b"")
    a_day_later()
    assert archive.latest() == "7.11"
    assert "latest stays 7.11" in capsys.readouterr().err


def test_the_newest_qemu_that_builds_is_taken(capsys):
    def attempt(suite):
        if suite != "old":
            raise LabError(f"{suite} is broken")

    assert build._first_that_works(["new", "old", "older"], attempt) == "old"
    assert "new is broken" in capsys.readouterr().err
    with pytest.raises(LabError, match="new is broken"):
        build._first_that_works(["new", "older"], attempt)
