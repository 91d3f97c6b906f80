# SPDX-License-Identifier: GPL-2.0-or-later
"""The --output directory. The lab replaces its own files there, and never anybody else's."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..base import cache
from ..base.console import printable
from ..base.errors import LabError, UsageError
from ..vm.files import erase, holding

_OF_A_REVIEW = rb".*Tested on QEMU's model of .*\n\d+ passed, \d+ failed, \d+ could not be tested\n"
# What each file looks like when it is the lab's
_SIGNATURES = {
    "results.txt": rb".*, accelerator .*\n\d+ passed, \d+ failed, \d+ skipped[^\n]*\n|"
    + _OF_A_REVIEW,
    "results.xml": rb"<testsuites>\n.*<system-out>(Coverage: |Tested on QEMU's).*</testsuites>\n",
    "results.ktap": rb"KTAP version 1\n1\.\.\d+\n(  KTAP version 1\n  # Subtest: "
    rb"[^\n]*\n(  [^\n]*\n)+(not )?ok [^\n]*\n)+"
    rb"|KTAP version 1\n1\.\.\d+\n# Tested on QEMU's [^\n]*\n((# |ok |not ok )[^\n]*\n)*",
    "results.json": rb'\{\n  "version": \d+,\n  "command": "mana-lab.*\n\}\n',
    "results.md": rb"(\| [^\n]*\n)+(\n\*\*[^\n]*\n)*\nTested on QEMU's model of [^\n]*\n"
    rb"\n    mana-lab[^\n]*\n(\n4K pages [^\n]*\n)?|" + _OF_A_REVIEW,
    **dict.fromkeys(["coverage.info", "sweep.info"], rb"(TN:mana_lab_\d+\n.*end_of_record)?\n"),
    "index.html": rb'<!DOCTYPE html>\n<meta name="generator" content="mana-lab">\n.*',
    "results.html": rb'<!DOCTYPE html>\n<meta name="generator" content="mana-lab">\n.*',
    "results.mail.txt": _OF_A_REVIEW,
    "results.sarif": rb'\{\n  "version": "2.1.0",\n[^}]*"name": "mana-lab".*\n\}\n',
    "sweep.md": rb"\| Case \| Finding \|\n.*\nTested on QEMU's model of .*",
    "sweep.json": rb'\{\n  "version": \d+,\n  "versions": \{\n    "Linux".*\n\}\n',
}
_SIGNATURES["run.md"] = _SIGNATURES["results.md"]
# Not every command writes these, and they would belie the results.json of one that does not.
_WITH_THE_RESULTS = ("results.html", "results.mail.txt", "results.sarif", "run.md")
_MOST_BYTES = 256 << 20


def is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _MOST_BYTES:
        return False
    data = path.read_bytes()
    return not data or bool(re.fullmatch(_SIGNATURES[path.name], data, re.DOTALL))


@dataclass(frozen=True)
class Output:
    directory: Path
    names: Sequence[str]  # of the files that this command writes
    logs: str  # a pattern for its directories of logs

    def check(self) -> None:
        for path in (self.directory / name for name in self.names):
            if (path.exists() or path.is_symlink()) and not is_ours(path):
                raise UsageError(
                    f"{path} was not written by the lab, or has been edited, and would be "
                    "replaced; move it, or name another --output"
                )

    def clear(self) -> None:
        """Leave nothing of an earlier run that could be taken for this one's."""
        names = {*self.names, *(_WITH_THE_RESULTS if "results.json" in self.names else ())}
        for path in filter(is_ours, (self.directory / name for name in names)):
            path.unlink()
        for logs in list(self.directory.glob(self.logs)):
            erase(logs)

    def write(self, name: str, text: str) -> None:
        (self.directory / name).parent.mkdir(exist_ok=True)
        cache.replace(self.directory / name, printable(text) + "\n")

    @contextlib.contextmanager
    def held(self, lock: str = ".") -> Iterator[None]:
        """For the block in which a command prepares and runs. Wrong usage costs no result."""
        self.check()
        try:
            (self.directory / lock).mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            raise UsageError(
                f"{self.directory / lock} is no directory; name another --output"
            ) from None
        with holding(self.directory / lock) as is_held:
            if not is_held:
                raise LabError(f"another run is using {self.directory}; name another --output")
            yield

    @contextlib.contextmanager
    def clearing_after(self) -> Iterator[None]:
        """The block is a run's preparation. Unless its usage was wrong, the run has begun."""
        try:
            yield
        except UsageError:
            raise
        except BaseException:
            self.clear()
            raise
        self.clear()
