# SPDX-License-Identifier: GPL-2.0-or-later
"""Configure and build the grafted QEMU under build/."""

import json
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ..base import cache, process
from ..base.console import say, step
from ..base.errors import LabError, UsageError
from ..base.paths import (
    BUILD,
    CHECKOUT,
    HELP_TOOLS,
    INSTALLED,
    QEMU_BUILD,
    QEMU_ENV,
    QEMU_SOURCE,
    cache_root,
)
from . import graft, help_tools, source

EMULATORS, TESTS = "emulators", "test-programs"  # as in meson.build

_CHOICES = BUILD / "configured.json"

_OPTIONS = (
    f"--python={sys.executable}",
    "--target-list=" + ",".join(f"{arch}-softmmu" for arch in graft.DEVICES),
    "--cc=ccache gcc",
    "--disable-capstone",  # coverage reads the bytes of translated code, not their meaning
    "--disable-download",
    "--disable-install-blobs",
    "--disable-debug-info",
    "--enable-werror",
    "--enable-fdt=system",
)

# Only what the lab needs, for a short build
_SMALL = (
    "--without-default-features",
    *(f"--enable-{name}" for name in ("tcg", "kvm", "slirp", "pixman", "attr", "virtfs")),
    "--without-default-devices",
    *(f"--with-devices-{arch}={graft.DEVICE_SET}" for arch in graft.DEVICES),
)


def emulator(arch: str) -> Path:
    return BUILD / f"qemu-system-{arch}"


def configure(
    user_tree: Path | None = None,
    arguments: Sequence[str] = (),
    *,
    full: bool = False,
    env: Mapping[str, str] | None = None,
) -> None:
    """With no tree, take the newest of Debian's in which the device builds."""
    if user_tree:
        graft.series(user_tree)
    if user_tree and user_tree.is_relative_to(QEMU_SOURCE):
        raise UsageError(f"{user_tree} is the copy that configure replaces; name the original")
    options = [*_OPTIONS, *(() if full else _SMALL), *arguments]
    suites = source.suites()[:1] if user_tree else source.suites()
    with cache.locked(QEMU_BUILD):
        _CHOICES.unlink(missing_ok=True)
        suite = _first_that_works(
            suites, lambda each: _configure(user_tree or source.tree(each), each, options, env)
        )
        choices = {"tree": user_tree and str(user_tree), "arguments": arguments, "full": full}
        setup = _setup(suite, is_debians=not user_tree)
        _CHOICES.write_text(json.dumps({**choices, "suite": suite, "setup": setup}))


def check_options(user_tree: Path | None, options: Sequence[str]) -> None:
    """Refuse a mistyped option before it costs the configuration that there is."""
    if user_tree:
        graft.series(user_tree)
    script = (user_tree or source.tree(source.suites()[0])) / "configure"
    with tempfile.TemporaryDirectory() as scratch:
        result = process.capture([script, *options, "--help"], cwd=Path(scratch))
    if result.returncode:
        cause = (result.stdout + result.stderr).strip().partition("\n")[0].removeprefix("ERROR: ")
        raise UsageError(f"{cause}; see ./configure --help, and for QEMU's, {script} --help")


def set_directories(directories: Mapping[str, Path]) -> None:
    """Meson keeps them when the lab configures again."""
    settings = [f"-D{name}={path}" for name, path in directories.items()]
    with cache.locked(QEMU_BUILD):
        process.run(["meson", "setup", "--reconfigure", *settings, BUILD, CHECKOUT])


def _first_that_works(suites: Sequence[str], attempt: Callable[[str], None]) -> str:
    """If none does, the newest has the error that is worth showing."""
    errors = []
    for suite in suites:
        try:
            attempt(suite)
            return suite
        except LabError as error:
            errors.append(error)
            if suite != suites[-1]:
                say(f"The QEMU of {suite} will not do, so an older one is tried: {error}")
    raise errors[0]


def _configure(
    origin: Path, suite: str, options: Sequence[str], env: Mapping[str, str] | None
) -> None:
    tools, firmware = source.python_tools(suite), source.firmware(suite)
    # Installing needs them, and may be done by root, whose cache is another.
    _replace_tree(HELP_TOOLS, help_tools.tree())
    with step(f"Configuring QEMU {graft.version(origin)}"):
        _copy_source(origin)
        graft.graft(QEMU_SOURCE)
        _write_environment(tools)
        QEMU_BUILD.mkdir(exist_ok=True)
        process.run([QEMU_ENV, "../qemu-src/configure", *options], cwd=QEMU_BUILD, env=env)
        _install_firmware(firmware)
        for arch in graft.DEVICES:
            emulator(arch).unlink(missing_ok=True)
            emulator(arch).symlink_to(Path(QEMU_BUILD.name, emulator(arch).name))
        again = ["--reconfigure"] if (BUILD / "build.ninja").exists() else []
        process.run(["meson", "setup", *again, BUILD, CHECKOUT])
    if not graft.is_known(origin):
        with step(f"Trying whether the device builds in QEMU {graft.version(origin)}"):
            process.run(["ninja", "-C", BUILD])


def build(*targets: str) -> None:
    """Bring targets up to date, keeping what the user gave to ./configure.

    Each is EMULATORS, which is the default, TESTS, or the name of one emulator.
    """
    if INSTALLED:
        return
    choices = json.loads(_CHOICES.read_text()) if _CHOICES.exists() else {}
    tree, suite = choices.get("tree"), choices.get("suite")
    if suite not in source.suites() or choices["setup"] != _setup(suite, is_debians=not tree):
        full = choices.get("full", False)
        configure(Path(tree) if tree else None, choices.get("arguments", ()), full=full)
    for target in targets or [EMULATORS]:
        with cache.locked(QEMU_BUILD), step(f"Building QEMU's {target}"):
            # QEMU's newer Meson must not regenerate our directory, which the host's has to read.
            if target in (EMULATORS, TESTS):
                process.run(["ninja", "-C", BUILD, target])
            else:
                process.run([QEMU_ENV, "ninja", "-C", QEMU_BUILD, target])


def _setup(suite: str, *, is_debians: bool) -> str:
    """Changes whenever an earlier configuration would no longer do, or Debian has moved on."""
    release = list(source.tree(suite).parent.glob("*.dsc")) if is_debians else []
    firmware = source.firmware(suite)
    ours = [Path(__file__), Path(graft.__file__), *graft.PATCHES]
    return cache.digest(
        [
            str(CHECKOUT),
            *source.suites(),
            str(firmware),
            firmware.parent / ".versions",
            *release,
            *ours,
        ]
    )


def _copy_source(origin: Path) -> None:
    """The graft edits files, so it gets a copy. Times are kept, to spare a rebuild."""

    def unwanted(directory: str, names: list[str]) -> list[str]:
        return [
            name
            for name in names
            if name == ".git" or Path(directory, name) in (origin / "build", CHECKOUT)
        ]

    record = BUILD / "qemu-src.origin"
    same_origin = record.exists() and record.read_text() == str(origin)
    for stale in [QEMU_SOURCE] if same_origin else [QEMU_SOURCE, QEMU_BUILD]:
        if stale.exists():
            shutil.rmtree(stale)
    shutil.copytree(origin, QEMU_SOURCE, symlinks=True, ignore=unwanted)
    record.write_text(str(origin))


def _replace_tree(target: Path, origin: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(origin, target, symlinks=True)


def _write_environment(python_tools: Path) -> None:
    # QEMU's ninja file calls them, so they must not go when the cache is pruned.
    own_tools = BUILD / "qemu-tools"
    _replace_tree(own_tools, python_tools)
    variables = {
        "PYTHONPATH": own_tools,
        "CCACHE_DIR": cache_root() / "ccache",
        "CCACHE_DEPEND": "1",  # or each miss would run the preprocessor twice
        # With these three, every checkout finds what another has compiled.
        "CCACHE_BASEDIR": CHECKOUT,
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",
    }
    exports = "".join(
        f"export {name}={shlex.quote(str(value))}\n" for name, value in variables.items()
    )
    QEMU_ENV.write_text(
        f'#!/bin/sh\n# Run a command in the environment of QEMU\'s build.\n{exports}exec "$@"\n'
    )
    QEMU_ENV.chmod(0o755)


def _install_firmware(firmware: Path) -> None:
    """An emulator that is not installed looks for its files under qemu-bundle, beside it."""
    listing = json.loads((QEMU_BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    options = {option["name"]: option["value"] for option in listing}
    installed = Path(options["prefix"], options["qemu_firmwarepath"][0])
    target = QEMU_BUILD / "qemu-bundle" / installed.relative_to("/")
    shutil.copytree(firmware, target, dirs_exist_ok=True)
