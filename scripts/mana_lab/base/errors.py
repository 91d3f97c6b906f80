# SPDX-License-Identifier: GPL-2.0-or-later
"""Exit statuses, and the errors that end a command with them."""

import enum
from pathlib import Path
from typing import Self


class ExitStatus(enum.IntEnum):
    PASSED = 0
    FAILED = 1
    USAGE = 2
    COULD_NOT_TEST = 125  # "git bisect run" skips the commit


class LabError(Exception):
    """Something that the user can mend; the message names the cause and the remedy."""

    status = ExitStatus.COULD_NOT_TEST
    logs: Path | None = None

    @property
    def cause(self) -> str:
        return super().__str__()

    def with_logs(self, directory: Path) -> Self:
        self.logs = directory
        return self

    def __str__(self) -> str:
        return f"{self.cause}\nThe logs are in {self.logs}" if self.logs else self.cause


class UsageError(LabError):
    status = ExitStatus.USAGE


class GoneError(LabError):
    """Debian keeps only the last few versions of some packages."""

    SIGN = "Debian's archive no longer has"


class BuildError(LabError):
    """The code that the user gave does not build."""


class DriverError(LabError):
    """The driver under test, or the device beneath it, misbehaved."""

    status = ExitStatus.FAILED
