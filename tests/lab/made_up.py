# SPDX-License-Identifier: GPL-2.0-or-later
"""Files that look like a kernel's."""

import gzip
import lzma
import subprocess

from mana_lab.base.arch import ARM64
from mana_lab.images.kernel import binary

RELEASE = "5.14.0-1.el9"
OPTIONS = [*binary._NEEDED_OPTIONS, *binary._MACHINE_OPTIONS[ARM64], "MICROSOFT_MANA"]
OPTIONS += ["MODULES", "ARM64", "ARM64_64K_PAGES"]
CONFIG = "".join(f"CONFIG_{option}=y\n" for option in OPTIONS)
DRIVER = "drivers/net/ethernet/microsoft/mana"


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


PACKERS = {"": bytes, ".gz": gzip.compress, ".xz": lzma.compress, ".zst": zstd}


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def arm64_image(page_code=3, release=RELEASE):
    header = bytes(24) + bytes([page_code << 1]) + bytes(31) + b"ARM\x64"
    return header + f"Linux version %s \0Linux version {release} (a@b)".encode()
