# SPDX-License-Identifier: GPL-2.0-or-later
"""Read Debian's archive through a private apt, which verifies every file."""

import contextlib
import dataclasses
import functools
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import cache, host, process
from .errors import LabError
from .paths import cache_root

MIRROR_VARIABLE = "MANA_LAB_MIRROR"
KEYRING_VARIABLE = "MANA_LAB_KEYRING"

_KNOWN_STABLE = "trixie"  # its QEMU and its kernel have been tried
_RELEASES = {"bookworm", "trixie", "forky", "sid", "stable", "testing", "unstable"}

_updated: set["Suite"] = set()


@functools.cache
def mirror() -> str:
    if chosen := os.environ.get(MIRROR_VARIABLE):
        return chosen
    # Others' repositories use Debian's names too, and only a fetched index gives its origin.
    for options in (["Origin: Debian"], ["--no-release-info", "Component: main"]):
        listing = ["apt-get", "indextargets", "--format", "$(RELEASE) $(REPO_URI)", *options]
        for line in process.run(listing).splitlines():
            release, _, uri = line.partition(" ")
            is_debian = len(options) == 1 or re.search(r"/debian(\.list)?/?$", uri)
            if release in _RELEASES and is_debian and not uri.startswith("cdrom:"):
                return uri
    raise LabError(f"apt knows no Debian mirror here; set {MIRROR_VARIABLE} to the URL of one")


def host_architecture() -> str:
    host.install(host.FETCHING)
    return process.run(["dpkg", "--print-architecture"]).strip()


@dataclass(frozen=True)
class Suite:
    """One release of Debian, for one architecture."""

    name: str
    arch: str = "amd64"
    sources: bool = False  # read its index of source packages, and no other

    def package_names(self, prefix: str) -> list[str]:
        with self._apt() as config:
            return process.run(["apt-cache", "-c", config, "pkgnames", prefix]).split()

    def field(self, package: str, name: str) -> str:
        with self._apt() as config:
            about = process.run(["apt-cache", "-c", config, "show", "--no-all-versions", package])
        return "".join(re.findall(rf"^{name}: (.*)", about, re.MULTILINE)[:1])

    def about(self, name: str) -> str:
        """SUITE or CODENAME, as its Release file has it."""
        with self._apt() as config:
            listing = ["indextargets", "--format", f"$({name})", "Identifier: Packages"]
            return process.run(["apt-get", "-c", config, *listing]).partition("\n")[0]

    def is_published(self) -> bool:
        try:
            with self._apt():
                return True
        except LabError as error:
            if "a Release file" not in str(error):
                raise
            return False

    def unpack(self, packages: Sequence[str], target: Path, *, dependencies: bool = False) -> None:
        """Unpack binary packages into target and list their versions in target/.versions."""
        with tempfile.TemporaryDirectory(dir=target) as downloads:
            action = ["install", "--download-only", "--yes"] if dependencies else ["download"]
            archives = f"Dir::Cache::Archives={downloads}"
            self._apt_get(["-o", archives, *action, *packages], Path(downloads))
            with (target / ".versions").open("a") as versions:
                for package in sorted(Path(downloads).glob("*.deb")):
                    process.run(["dpkg-deb", "--extract", package, target])
                    versions.write(process.run(["dpkg-deb", "--show", package]))

    def download_source(self, package: str, target: Path) -> None:
        with_sources = dataclasses.replace(self, sources=True)
        with_sources._apt_get(["source", "--download-only", "--only-source", package], target)

    def _apt_get(self, arguments: Sequence[str], cwd: Path) -> None:
        with self._apt() as config:
            process.run(["apt-get", "-c", config, *arguments], cwd=cwd)

    @contextlib.contextmanager
    def _apt(self) -> Iterator[Path]:
        """Yield apt's configuration file, with an index that is fresh for this run."""
        suffix = "-sources" if self.sources else ""
        home = cache_root() / "apt" / f"{self.name}-{self.arch}{suffix}"
        config = home / "apt.conf"
        with cache.locked(home):
            if self not in _updated:
                host.install(host.FETCHING)
                self._write_configuration(config)
                try:
                    process.run(["apt-get", "-c", config, "update", "--error-on=any"])
                except LabError as error:
                    raise LabError(
                        f"{error}\nCheck the network, or name another mirror in {MIRROR_VARIABLE}."
                    ) from error
                _updated.add(self)
            yield config

    def _write_configuration(self, config: Path) -> None:
        home = config.parent
        for directory in ("lists/partial", "none"):
            (home / directory).mkdir(parents=True, exist_ok=True)
        (home / "status").touch()
        kind = "deb-src" if self.sources else "deb"
        keyring = os.environ.get(KEYRING_VARIABLE) or host.KEYRING
        source = f"[signed-by={keyring}] {mirror()} {self.name} main"
        (home / "sources.list").write_text(f"{kind} {source}\n")
        # This is read after the host's settings, so its proxy still applies. Its hooks must not,
        # nor anything that waives a signature.
        config.write_text(f"""\
#clear APT::Architectures;
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::Contents-deb;
#clear Acquire::gpgv;
#clear APT::Hashes;
#clear APT::Key::gpgvcommand;
APT::Get::AllowUnauthenticated "false";
APT::Get::Force-Yes "false";
Acquire::AllowDowngradeToInsecureRepositories "false";
Acquire::AllowInsecureRepositories "false";
Acquire::AllowWeakRepositories "false";
APT::Architecture "{self.arch}";
APT::Default-Release "";
APT::Install-Recommends "false";
APT::Sandbox::User "root";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::Cache "{home}";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Etc::Preferences "{home}/status";
Dir::Etc::PreferencesParts "{home}/none";
Dir::Etc::SourceList "{home}/sources.list";
Dir::Etc::SourceParts "{home}/none";
Dir::State "{home}";
Dir::State::status "{home}/status";
""")


def remembered(name: str, ask: Callable[[], str], *recipe: str) -> Path:
    """An entry of the cache that keeps an answer of the archive's."""

    def keep(entry: Path) -> None:
        (entry / "answer").write_text(ask())

    return cache.entry(name, [os.environ.get(MIRROR_VARIABLE, ""), *recipe], keep)


def answer(entry: Path) -> str:
    return (entry / "answer").read_text()


def stable() -> str:
    """The codename of Debian's stable release."""

    def ask() -> str:
        is_past = Suite(_KNOWN_STABLE).about("SUITE").startswith("old")
        return Suite("stable").about("CODENAME") if is_past else _KNOWN_STABLE

    return answer(remembered("stable-release", ask))


def suites(arch: str = "amd64") -> Iterator[Suite]:
    """The stable release and its backports, and then the same of the release that we know."""
    for name in dict.fromkeys([stable(), _KNOWN_STABLE]):
        yield Suite(name, arch)
        if (backports := Suite(f"{name}-backports", arch)).is_published():
            yield backports
