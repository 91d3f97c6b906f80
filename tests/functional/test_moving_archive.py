# SPDX-License-Identifier: GPL-2.0-or-later
"""The README's commands, on a day when Debian has other versions than today's."""

import hashlib
import http.server
import os
import re
import subprocess
import tarfile
import threading
from functools import partial
from io import BytesIO

import pytest
from archive import Archive

from mana_lab.base import debian, host, process
from mana_lab.base.debian import Suite
from mana_lab.base.paths import CHECKOUT
from mana_lab.images.kernel import archive

pytestmark = pytest.mark.slow

NEXT_QEMU = "99.0.0"


class Mirror(http.server.SimpleHTTPRequestHandler):
    """Serves what the archive has of its own, and sends apt to Debian for all else."""

    def send_head(self):
        if os.path.isfile(self.translate_path(self.path)) or "-backports/" in self.path:  # noqa: PTH113
            return super().send_head()
        self.send_response(302)
        self.send_header("Location", debian.mirror().rstrip("/") + self.path)
        self.send_header("Content-Length", "0")
        return self.end_headers()

    def log_message(self, *_):
        pass


def stanzas(suite):
    with suite._apt() as config:
        (file,) = process.run(
            ["apt-get", "-c", config, "indextargets", "--format", "$(FILENAME)"]
        ).split()[:1]
    return process.run(["/usr/lib/apt/apt-helper", "cat-file", file]).split("\n\n")


def with_a_qemu_that_does_not_build(ours, suite):
    """Debian's own tarball is unpacked over upstream's, so only that has to change."""
    (pool := ours.root / "qemu").mkdir()
    suite.download_source("qemu", pool)
    (patches,) = pool.glob("*.debian.tar.*")
    with tarfile.open(patches) as old, tarfile.open(pool / "new", "w:xz") as new:
        for member in old:
            new.addfile(member, old.extractfile(member) if member.isfile() else None)
        for name, text in (("VERSION", NEXT_QEMU), ("include/qapi/error.h", "#error changed\n")):
            (member := tarfile.TarInfo(name)).size = len(text)
            new.addfile(member, BytesIO(text.encode()))
    (pool / "new").replace(patches)
    sums = "".join(
        f" {hashlib.sha256(x.read_bytes()).hexdigest()} {x.stat().st_size} {x.name}\n"
        for x in pool.iterdir()
    )
    return f"Package: qemu\nVersion: 1:{NEXT_QEMU}\nDirectory: qemu\nChecksums-Sha256:\n{sums}"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """The newest series of Linux is gone, and the device does not build in the newest QEMU."""
    ours, name = Archive(tmp_path_factory.mktemp("archive")), f"{debian.stable()}-backports"
    ours.keyring.write_bytes(ours.keyring.read_bytes() + host.KEYRING.read_bytes())
    gone = re.compile(rf"^Package: linux-\S*{re.escape(archive.latest())}\b", re.MULTILINE)
    indexes = {"source/Sources": with_a_qemu_that_does_not_build(ours, Suite(name))}
    for arch in ("amd64", "arm64"):
        kept = (each for each in stanzas(Suite(name, arch)) if not gone.search(each))
        indexes[f"binary-{arch}/Packages"] = "\n\n".join(kept)
    ours.publish(name, indexes)
    ours.close()
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(Mirror, directory=ours.root)
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        cache = tmp_path_factory.mktemp("cache")
        yield os.environ | ours.environment(url) | {"XDG_CACHE_HOME": str(cache)}
        server.shutdown()


@pytest.fixture(scope="module")
def lab(environment, tmp_path_factory):
    process.run(["git", "clone", CHECKOUT, clone := tmp_path_factory.mktemp("clone")])

    def run(*arguments, status=0):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        result = subprocess.run([clone / "scripts/mana-lab", *arguments], env=environment, **output)
        print(result.stdout)
        assert result.returncode == status
        return result.stdout

    return run


def test_the_series_that_is_gone(lab):
    output = lab("run", "--kernel", archive.latest(), status=125)
    assert f"no longer has Linux {archive.latest()}" in output
    assert "QEMU" not in output


def test_the_demo(lab):
    output = lab("demo")
    assert "will not do, so an older one is tried" in output
    assert "region-page-count" in output


def test_the_check(lab):
    output = lab("check")
    assert re.search(r"^\d+ passed, 0 failed$", output, re.MULTILINE)
    for test in ("latest-arm64-16k", "the_standard_tier", "a_planted_bug_fails_on_debians"):
        assert re.search(f"PASSED .*{test}", output)
    assert re.search("SKIPPED .*test_the_pair_works", output), "the newest QEMU was used after all"
