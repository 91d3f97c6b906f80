# SPDX-License-Identifier: GPL-2.0-or-later
"""Packages of a tree's files, made by the distributions' own tools."""

import shutil
import subprocess
import tempfile
from pathlib import Path

_SPEC = """\
Name: test
Version: 1
Release: 1
Summary: test
License: GPL-2.0-or-later
AutoReqProv: no
%description
%install
cp -a "%{{getenv:FILES}}/." %{{buildroot}}
%files
{files}
"""
_UNTOUCHED = ("__os_install_post %{nil}", "debug_package %{nil}", "_build_id_links none")


def _copy(root, parts, target):
    for part in parts:
        (target / part).parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cp", "-a", Path(root, part), target / part], check=True)


def rpm(package, root, *parts, payload="w1.zstdio"):
    Path(package).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        _copy(root, parts, (top := Path(name)) / "files")
        (top / "spec").write_text(_SPEC.format(files="\n".join(f"/{part}" for part in parts)))
        macros = (*_UNTOUCHED, f"_topdir {top}", f"_dbpath {top}", f"_binary_payload {payload}")
        command = ["env", f"FILES={top}/files", "rpmbuild", "--quiet", "-bb", top / "spec"]
        subprocess.run([*command, *(f"--define={macro}" for macro in macros)], check=True)
        shutil.move(next(top.glob("RPMS/*/*.rpm")), package)
    return Path(package)


def deb(package, root, *parts, depends=""):
    Path(package).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        _copy(root, parts, top := Path(name, "files"))
        (top / "DEBIAN").mkdir()
        (top / "DEBIAN").chmod(0o755)
        control = "Package: test\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n"
        (top / "DEBIAN/control").write_text(control + (depends and f"Depends: {depends}\n"))
        command = ["dpkg-deb", "--build", "-Zzstd", "-z1", top, package]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return Path(package)
