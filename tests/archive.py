# SPDX-License-Identifier: GPL-2.0-or-later
"""A signed Debian archive of our own, in a directory."""

import subprocess
from pathlib import Path

from mana_lab.base import debian


def _run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


class Archive:
    def __init__(self, root):
        self.root, self.keyring = root, root / "keyring.gpg"
        (home := root / "keys").mkdir(mode=0o700, parents=True)
        self._gpg = ["gpg", "--batch", "--homedir", home]
        _run(*self._gpg, "--passphrase=", "--quick-generate-key", "archive", "ed25519")
        self.keyring.write_bytes(_run(*self._gpg, "--export"))

    def close(self):
        _run("gpgconf", "--homedir", self._gpg[-1], "--kill", "gpg-agent")

    def publish(self, codename, indexes, suite=None):
        """Each index is named by its path below main, such as binary-amd64/Packages."""
        directory = self.root / "dists" / codename
        for name, text in indexes.items():
            Path(directory, "main", name).parent.mkdir(parents=True, exist_ok=True)
            Path(directory, "main", name).write_text(text)
        fields = {"Codename": codename, "Suite": suite or codename, "Components": "main"}
        fields["Architectures"] = "amd64 arm64"
        options = [f"-oAPT::FTPArchive::Release::{name}={value}" for name, value in fields.items()]
        (directory / "InRelease").unlink(missing_ok=True)
        release = _run("apt-ftparchive", *options, "release", directory)
        (directory / "InRelease").write_bytes(_run(*self._gpg, "--clearsign", input=release))

    def environment(self, url=None):
        return {
            debian.MIRROR_VARIABLE: url or f"file:{self.root}",
            debian.KEYRING_VARIABLE: str(self.keyring),
        }
