# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's own packages: which are missing, and installing them."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from . import process
from .console import say, step
from .errors import LabError
from .paths import INSTALLED, READY

Probe = Callable[[], bool]
Packages = dict[str, Probe]  # by Debian's name; probes work on any distribution

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_installing = threading.Lock()


def sbin(name: str) -> str:
    """Find a program that an ordinary user's PATH may leave out."""
    return shutil.which(name, path="/usr/sbin:/sbin") or name


def _program(name: str) -> Probe:
    return lambda: shutil.which(sbin(name)) is not None


def _succeeds(*command: str) -> Probe:
    return lambda: bool(shutil.which(command[0])) and process.capture(command).returncode == 0


def _library(name: str) -> Probe:
    return _succeeds("pkg-config", "--exists", name)


def _header(compiler: str, name: str) -> Probe:
    return _succeeds(compiler, "-E", "-include", name, "-x", "c", os.devnull)


def _module(name: str) -> Probe:
    found = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{name}'))"
    return _succeeds(sys.executable, "-c", found)


FETCHING: Packages = {
    "apt": _program("apt-get"),
    "debian-archive-keyring": KEYRING.exists,
    "dpkg": _program("dpkg-deb"),
    "xz-utils": _program("xz"),
}

COMPILING: Packages = {"gcc": _program("gcc"), "libc6-dev": _header("gcc", "stdio.h")}

MAKING: Packages = {**COMPILING, "make": _program("make"), "pkgconf": _program("pkg-config")}

GIT: Packages = {"git": _program("git")}

_QEMU_BUILD: Packages = {
    **GIT,
    **FETCHING,
    **MAKING,
    "bzip2": _program("bzip2"),
    "patch": _program("patch"),
    "ccache": _program("ccache"),
    "libfdt-dev": _header("gcc", "libfdt.h"),
    "libglib2.0-dev": _library("glib-2.0"),
    "libpixman-1-dev": _library("pixman-1"),
    "libslirp-dev": _library("slirp"),
    "meson": _program("meson"),
    "ninja-build": _program("ninja"),
    "python3-pip": _module("pip"),
    "python3-setuptools": _module("setuptools"),
    "python3-venv": _module("ensurepip"),
    "python3-wheel": _module("wheel"),
    "zlib1g-dev": _library("zlib"),
}

QEMU_BUILD: Packages = {} if INSTALLED else _QEMU_BUILD

BOOTING: Packages = {
    "cpio": _program("cpio"),
    "kmod": _program("depmod"),
    "zstd": _program("zstd"),
}

KERNEL_BUILD: Packages = {
    **MAKING,
    "bc": _program("bc"),
    "bison": _program("bison"),
    "flex": _program("flex"),
    "perl": _succeeds("perl", "-MTerm::ANSIColor", "-e1"),
}

GUESTS: Packages = {**FETCHING, **BOOTING, **KERNEL_BUILD}

COPYING_TREES: Packages = {"rsync": _program("rsync")}

READING_RPMS: Packages = {"libarchive-tools": _program("bsdtar")}

SANDBOX: Packages = {"bubblewrap": _program("bwrap")}

X86_KERNEL_BUILD: Packages = {"libelf-dev": _library("libelf")}

SELFTESTS: Packages = {
    "clang": _program("clang"),
    "python3-jsonschema": _module("jsonschema"),
    "python3-yaml": _module("yaml"),
}

PACKAGING: Packages = {"debhelper": _program("dh"), "dpkg-dev": _program("dpkg-buildpackage")}

FULL_CHECKS: Packages = {**PACKAGING, "lintian": _program("lintian")}

CHECKS: Packages = {
    **COPYING_TREES,
    **GIT,
    **READING_RPMS,
    **SANDBOX,
    "apt-utils": _program("apt-ftparchive"),
    "clang-tidy": _program("clang-tidy"),
    "gdb-multiarch": _program("gdb-multiarch"),
    "gpg": _program("gpg"),
    "gpg-agent": _program("gpg-agent"),
    "groff-base": _program("groff"),
    "iproute2": _program("ip"),
    "mypy": _module("mypy"),
    "python3-hypothesis": _module("hypothesis"),
    "python3-pytest": _module("pytest"),
    "python3-pytest-xdist": _module("xdist"),
    "python3-sphinx": _module("sphinx"),
    "rpm": _program("rpmbuild"),
    "shellcheck": _program("shellcheck"),
    "tshark": _program("tshark"),
}


def missing(packages: Packages) -> list[str]:
    return sorted(name for name, present in packages.items() if not present())


def _without_apt() -> str:
    if READY.exists():
        return (
            "this needs files from Debian's archive, and this host has no apt to fetch them.\n"
            "Give a kernel that you have built to --kernel, or run this command on Debian 12 or 13."
        )
    return (
        "this host has no apt, with which the lab fetches QEMU and guests from Debian.\n"
        "The tarball needs none. Make it in a checkout on a Debian 12 or 13 host or container:\n"
        "    scripts/mana-lab demo && ninja -C build tarball\n"
        "Then bring build/qemu-mana.tar.zst to this host, and run:\n"
        "    tar -xf qemu-mana.tar.zst && qemu-mana/bin/mana-lab run --kernel YOUR-KERNEL"
    )


def require(packages: Packages) -> None:
    if "apt" in (absent := missing(packages)):
        raise LabError(_without_apt())
    if names := " ".join(absent):
        raise LabError(
            f"these packages are missing (by their Debian names): {names}\n"
            f"Install them and try again; on Debian: sudo apt-get install {names}\n"
            "For other distributions, see mana-lab doctor."
        )


def _apt_install(names: list[str]) -> None:
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if not all(shutil.which(program) for program in [*sudo, "apt-get"]):
        return
    apt_get = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    apt_get += ["-o", "DPkg::Lock::Timeout=300", "-o", "Dpkg::Use-Pty=0"]
    # With --yes alone, apt settles a conflict by removing the user's package.
    adding = ["install", "--no-remove", "--yes", "--no-install-recommends", *names]
    say(f"These packages will be installed{' with sudo' if sudo else ''}: {' '.join(names)}")
    with step("Installing host packages"):
        # Not process.run(): sudo needs the terminal, and dpkg must not be killed half way.
        # An unrelated source may fail to update, so only the outcome is judged.
        for action in (["update"], adding):
            subprocess.run([*apt_get, *action], stdout=subprocess.DEVNULL, check=False)


def install(packages: Packages) -> None:
    """Install what is missing where apt can do so and remove nothing; else say what is missing."""
    with _installing:
        if names := missing(packages):
            _apt_install(names)
            require(packages)
