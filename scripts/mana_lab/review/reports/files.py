# SPDX-License-Identifier: GPL-2.0-or-later
"""The files that a review leaves in --output."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...runner.output import Output
from ..verdicts import Review
from . import data, page, text

_WRITERS: dict[str, Callable[[Review], str]] = {
    "results.txt": text.terminal,
    "results.json": data.as_json,
    "results.xml": data.junit,
    "results.ktap": data.ktap,
}
# These are sent to others, so they say nothing of the user's directories.
_PUBLIC_WRITERS: dict[str, Callable[[Review], str]] = {
    "results.md": text.markdown,
    "results.mail.txt": text.mail,
    "results.sarif": data.sarif,
    "results.html": page.page,
}
NAMES = (*_WRITERS, *_PUBLIC_WRITERS)

_LOCAL_PATH = re.compile(r"(?<![\w.:/-])/(?!(?:sys|proc|dev|share|results)/)(?:[^\s/'\"]+/)+")


def _without_paths(value: Any, directories: Sequence[str]) -> Any:
    if type(value) is str:
        for directory in directories:
            value = value.replace(f"{directory}/", "").replace(directory, ".")
        return _LOCAL_PATH.sub("", value)
    if isinstance(value, list):
        return [_without_paths(each, directories) for each in value]
    if dataclasses.is_dataclass(value):
        names = (
            each.name
            for each in dataclasses.fields(value)
            if each.name not in ("diff", "subject", "trials")
        )
        return dataclasses.replace(
            value, **{x: _without_paths(getattr(value, x), directories) for x in names}
        )
    return value


def write(review: Review, output: Output, local: Sequence[Path]) -> None:
    directories = sorted({str(path.absolute()) for path in local} - {"/"}, key=len, reverse=True)
    public = _without_paths(review, directories)
    for writers, shown in ((_WRITERS, review), (_PUBLIC_WRITERS, public)):
        for name, writer in writers.items():
            output.write(name, writer(shown))
