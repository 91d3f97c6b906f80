# SPDX-License-Identifier: GPL-2.0-or-later
"""The patches in files as people save them. Git does the parsing."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..base import process
from ..base.console import listed
from ..base.errors import UsageError
from ..base.text import decoded, read_at_most
from ..images.kernel import formats

MOST_BYTES = 16 << 20

_SUFFIXES = (".patch", ".diff", ".mbox", ".mbx", ".eml")
_HAS_DIFF = re.compile(r"^(diff --git |--- .*\n\+\+\+ )", re.MULTILINE)
_TAGS = re.compile(r"(\s*\[[^]]*\])*\s*")


@dataclass(frozen=True)
class Mail:
    title: str  # with its tags
    diff: str
    commit: str  # that it was made from, if it says
    base: str

    @property
    def subject(self) -> str:
        return _TAGS.sub("", self.title, count=1)

    def _tag(self, pattern: str) -> list[int]:
        found = re.search(pattern, self.title.removesuffix(self.subject), re.IGNORECASE)
        return list(map(int, found.groups())) if found else []

    @property
    def version(self) -> int:
        return max(self._tag(r"(?:\b|patch)v(\d+)\b"), default=1)

    @property
    def place(self) -> list[int]:
        """Its number, and the length of its series."""
        return self._tag(r"\b(\d+)/(\d+)\b")

    @property
    def is_patch(self) -> bool:
        is_reply = re.match(r"(?i)\s*(re|aw|fwd?)\s*:", self.subject)
        return bool(_HAS_DIFF.search(self.diff)) and not is_reply and self.place[:1] != [0]


def _text_of(path: Path) -> bytes:
    data = formats.decompress(read_at_most(path, MOST_BYTES, "a patch or an mbox"), path)
    if len(data) > MOST_BYTES:
        raise UsageError(f"{path} unpacks to over {MOST_BYTES >> 20} MiB; give a shorter series")
    return os.fsencode(decoded(data) or "").lstrip()


def _mails(path: Path) -> Iterator[Mail]:
    with tempfile.TemporaryDirectory() as name:
        (pieces := Path(name, "pieces")).mkdir()
        process.run(["git", "mailsplit", "-b", "--mboxrd", f"-o{pieces}"], given=_text_of(path))
        for piece in sorted(pieces.iterdir()):
            body, diff, whole = Path(name, "body"), Path(name, "diff"), piece.read_bytes()
            command: process.Command = ["git", "mailinfo", "-k", "--quoted-cr=strip", body, diff]
            about = process.capture(command, given=whole, cwd=pieces).stdout
            texts = [os.fsdecode(each.read_bytes()) for each in (body, diff)]
            # The commit that git format-patch names, and the base that it may add at the end
            commit = re.match(rb"From ([\da-f]{40}) Mon Sep 17", whole)
            base = re.search(r"^base-commit: ([\da-f]{7,64})\s*$", "".join(texts), re.MULTILINE)
            yield Mail(
                "".join(re.findall(r"^Subject: (.*)", about, re.MULTILINE)) or path.name,
                texts[1],
                commit[1].decode() if commit and int(commit[1], 16) else "",
                base[1] if base else "",
            )


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        inside = sorted(path.iterdir()) if path.is_dir() else []
        yield from (x for x in inside if x.suffix.lower() in _SUFFIXES) if inside else [path]


def _newest(patches: Sequence[Mail]) -> list[Mail]:
    def is_superseded(mail: Mail) -> bool:
        return any(x.subject == mail.subject and x.version > mail.version for x in patches)

    return [mail for mail in patches if not is_superseded(mail)]


def read(paths: Sequence[Path]) -> tuple[list[Mail], str, list[str]]:
    """The patches in their order, the commit that they are for if they say, and notes."""
    mails = [mail for path in _files(paths) if path.is_file() for mail in _mails(path)]
    if not (patches := [mail for mail in mails if mail.is_patch]):
        raise UsageError(
            f"there is no patch in {listed(paths)}; give what git format-patch or b4 writes"
        )
    notes = []
    numbered = [mail for mail in patches if mail.place]
    if len(numbered) == len(patches):
        version = max(mail.version for mail in patches)
        if any(mail.version != version for mail in patches):
            notes.append(f"Only version {version} of the series was reviewed.")
        patches = [mail for mail in patches if mail.version == version]
        mails = [mail for mail in mails if mail.version == version]
    elif len(newest := _newest(patches)) < len(patches):
        patches = newest
        notes.append("Only the newest version of each patch was reviewed.")
    # A list may deliver a mail twice.
    patches = list({(mail.title, mail.diff): mail for mail in patches}.values())
    numbers = [mail.place[0] for mail in patches if mail.place]
    if len(set(numbers)) == len(patches) and len({mail.place[1] for mail in patches}) == 1:
        patches.sort(key=lambda mail: mail.place)
        if absent := sorted({*range(1, min(patches[0].place[1], 999) + 1)} - {*numbers}):
            notes.append(f"Of this series, these patches were not given: {listed(absent)}.")
    return patches, next((mail.base for mail in mails if mail.base), ""), notes
