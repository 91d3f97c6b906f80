# SPDX-License-Identifier: GPL-2.0-or-later
"""What ./configure makes of the words that people and packagers' tools give it."""

import platform
import shlex

import pytest

from mana_lab.base.errors import UsageError
from mana_lab.cli.dev.configure import parse
from mana_lab.qemu import build

USUAL = {
    "prefix": "/usr/local",
    "bindir": "bin",
    "lab_libdir": "lib",
    "datadir": "share",
    "mandir": "share/man",
    "docdir": "share/doc/qemu-mana",
}
TRIPLE = f"{platform.machine()}-linux-gnu"
DEBHELPER = """
    --build=x86_64-linux-gnu --prefix=/usr --includedir=${prefix}/include
    --mandir=${prefix}/share/man --infodir=${prefix}/share/info --sysconfdir=/etc
    --localstatedir=/var --disable-option-checking --disable-silent-rules
    --libdir=${prefix}/lib/x86_64-linux-gnu --runstatedir=/run --disable-maintainer-mode
    --disable-dependency-tracking
"""
RPM = f"""
    --build={TRIPLE} --host={TRIPLE} --program-prefix= --disable-dependency-tracking
    --prefix=/usr --exec-prefix=/usr --bindir=/usr/bin --sbindir=/usr/sbin --sysconfdir=/etc
    --datadir=/usr/share --includedir=/usr/include --libdir=/usr/lib64 --libexecdir=/usr/libexec
    --localstatedir=/var --sharedstatedir=/var/lib --mandir=/usr/share/man --infodir=/usr/share/info
"""


@pytest.mark.parametrize(
    ("typed", "changed"),
    [
        ("", {}),
        ("--prefix '/my prefix/'", {"prefix": "/my prefix"}),
        ("--prefix=~/.local", {"prefix": "/home/a/.local"}),
        ("--prefix ../opt --bindir tools", {"prefix": "/opt", "bindir": "tools"}),
        ("--exec-prefix /x", {"bindir": "/x/bin", "lab_libdir": "/x/lib"}),
        ("--datarootdir=d --docdir=/m", {"datadir": "d", "mandir": "d/man", "docdir": "/m"}),
        (DEBHELPER, {"prefix": "/usr", "lab_libdir": "lib/x86_64-linux-gnu"}),
        (RPM, {"prefix": "/usr", "lab_libdir": "lib64"}),
    ],
    ids=lambda value: str(value).strip()[:30],
)
def test_directories(typed, changed, monkeypatch):
    monkeypatch.setenv("HOME", "/home/a")
    monkeypatch.chdir("/usr")
    request = parse(shlex.split(typed), {})
    assert {name: str(path) for name, path in request.directories.items()} == USUAL | changed
    assert request.arguments == []


def test_variables_and_other_options_go_to_qemu():
    typed = ["--enable-debug", "CFLAGS=-O1 -g", "--full", "CC=clang", "--", "--prefix=/qemu"]
    request = parse(typed, {"CFLAGS": "-O3", "LDFLAGS": "-s", "CPPFLAGS": ""})
    flags = ["--cc=ccache clang", "--extra-cflags=-O1 -g", "--extra-ldflags=-s"]
    assert request.arguments == [*flags, "--enable-debug", "--prefix=/qemu"]
    assert (request.unknown, request.full) == (["--enable-debug"], True)


@pytest.mark.real_cache
def test_qemu_names_the_option_that_it_does_not_know():
    with pytest.raises(UsageError, match="^unknown option --enable-nothing;"):
        build.check_options(None, ["--enable-debug", "--disable-werror", "--enable-nothing"])
    assert build.check_options(None, ["--enable-debug", "--disable-werror"]) is None


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("--prefix=", "--prefix is ''"),
        ("--bindir=${top}/bin", "give it a directory"),
        ("--host=s390x-linux-gnu", "cannot build for s390x"),
        ("--program-prefix=my-", "cannot be renamed"),
        ("FFLAGS=-g", "in the environment"),
        ("--cc clang", "--NAME=VALUE"),
    ],
)
def test_wrong_usage(typed, message):
    with pytest.raises(UsageError, match=message):
        parse(typed.split(), {})
