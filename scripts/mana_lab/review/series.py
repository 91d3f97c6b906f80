# SPDX-License-Identifier: GPL-2.0-or-later
"""What the user wants reviewed, as git trees before and after each patch."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..base import process
from ..base.console import listed
from ..base.errors import LabError, UsageError
from ..images.kernel import driver, kbuild
from ..images.scratch_git import ScratchGit, is_in_a_repository
from . import mail

MOST_PATCHES = 100
UNCOMMITTED = "uncommitted"

PARTS = (*driver.DRIVER_PARTS, *driver.CORE_PARTS, *kbuild.KCONFIGS.values(), "Makefile", "Kconfig")


@dataclass(frozen=True)
class Patch:
    commit: str
    subject: str
    parent: str  # a git tree
    tree: str  # the same, if it does not apply
    complaint: str = ""  # git's, if it does not
    absent: Sequence[str] = ()  # files outside the drivers that it changes, and the tree lacks


@dataclass
class Series:
    git: ScratchGit
    patches: list[Patch]
    notes: list[str] = field(default_factory=list)


def _working_tree(git: ScratchGit, tree: Path, more: Sequence[str] = ()) -> str:
    """A new file of the drivers counts before it has been added."""
    files = driver.files_in(tree, (*driver.DRIVER_PARTS, *more))
    return git.files_as_they_are(str(file.relative_to(tree)) for file in files)


def _tree_of(git: ScratchGit, revision: str) -> str:
    found = git.attempt(
        "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}"
    )
    return found.stdout.strip()


def _lacking(git: ScratchGit, what: str) -> LabError:
    if git.run("rev-parse", "--is-shallow-repository").strip() == "true":
        return LabError(f"this clone is shallow, and lacks {what}; run git fetch --unshallow")
    return UsageError(f"this repository lacks {what}; give a range, a commit or patch files")


def _commits(git: ScratchGit, revision: str) -> list[str]:
    def listing(*arguments: str) -> list[str]:
        found = git.attempt("rev-list", *arguments[:-1], "--end-of-options", arguments[-1], "--")
        if found.returncode:
            raise _lacking(git, f"{revision!r}, which is no file either")
        return found.stdout.split()

    if not re.search(r"\.\.|\^[!-]", revision):
        commit, *parents = listing("--parents", "--max-count=1", revision)
        if len(parents) < 2:
            return [commit]
        revision = f"{parents[0]}..{commit}"
    most = f"--max-count={MOST_PATCHES + 1}"
    return listing("--no-merges", "--topo-order", "--reverse", most, revision)


def _of_commits(git: ScratchGit, revision: str) -> list[Patch]:
    if not (commits := _commits(git, revision)):
        raise UsageError(f"{revision} has no commit that is not a merge; write OLD..NEW")
    patches = []
    for commit in commits:
        if not (parent := _tree_of(git, f"{commit}^")):
            raise _lacking(git, f"the parent of {commit[:12]}")
        subject = git.run("log", "-1", "--format=%s", commit).strip()
        patches.append(Patch(commit[:12], subject, parent, _tree_of(git, commit)))
    return patches


def _touched(git: ScratchGit, diff: str) -> list[str]:
    rows = git.attempt("apply", "--numstat", "-z", given=os.fsencode(diff)).stdout.split("\0")
    return [row.split("\t", 2)[-1] for row in rows if row]


def _applied(git: ScratchGit, parent: str, each: mail.Mail) -> Patch:
    """A tree with only the drivers cannot take a patch's other parts."""
    git.run("read-tree", parent)
    prefix = git.run("rev-parse", "--show-prefix").strip()
    others = [
        name for name in _touched(git, each.diff) if not driver.is_in(name, driver.DRIVER_PARTS)
    ]
    is_old = {
        x for x in others if re.search(rf"^--- [^/]+/{re.escape(x)}\s", each.diff, re.MULTILINE)
    }
    absent = sorted(is_old - git.names(parent, others).keys())
    options = [f"--exclude={prefix}{name}" for name in absent]
    options += [f"--directory={prefix}"] if prefix else []
    given = os.fsencode(each.diff)
    result = git.attempt("apply", "--cached", "--whitespace=nowarn", *options, given=given)
    tree = parent if result.returncode else git.run("write-tree").strip()
    commit = each.commit or git.run("hash-object", "--stdin", given=given)
    complaint = process.tail(result.stderr, 10) if result.returncode else ""
    return Patch(commit[:12], each.subject, parent, tree, complaint, absent)


def _of_files(git: ScratchGit, tree: Path, paths: Sequence[Path]) -> Series:
    mails, base, notes = mail.read(paths)
    _check_length(len(mails))
    if not (parent := _tree_of(git, base) if base else ""):
        touched = [
            x for each in mails for x in _touched(git, each.diff) if ".." not in Path(x).parts
        ]
        parent = _working_tree(git, tree, [*PARTS, *(x for x in touched if not x.startswith("/"))])
        notes += [
            f"{base[:12]}, the series' base, is not here, so the tree as it is was used."
        ] * bool(base)
    patches = []
    for each in mails:
        patches.append(_applied(git, parent, each))
        parent = patches[-1].tree
    return Series(git, patches, notes)


def _check_length(length: int) -> None:
    if length > MOST_PATCHES:
        raise UsageError(
            f"a review takes at most {MOST_PATCHES} patches; give a part of the series"
        )


def read(tree: Path, wanted: Sequence[str], scratch: Path) -> Series:
    """With nothing wanted, the uncommitted changes."""
    is_tracked = is_in_a_repository(tree)
    git = ScratchGit(tree, scratch, is_alone=not is_tracked)
    paths = [Path(each).absolute() for each in wanted if Path(each).exists()]
    if wanted and len(paths) == len(wanted):
        return _of_files(git, tree, paths)
    if len(wanted) > 1:
        absent = [each for each in wanted if not Path(each).exists()]
        raise UsageError(f"there is no file {listed(absent)}; give files, or one range OLD..NEW")
    if not is_tracked:
        what = f"{wanted[0]!r} is no file, and " if wanted else ""
        raise UsageError(f"{what}{tree} is not in a git repository; give patch files, or --driver")
    if wanted:
        _check_length(len(patches := _of_commits(git, wanted[0])))
        return Series(git, patches)
    parent, now = _tree_of(git, "HEAD"), _working_tree(git, tree)
    if not (parent and git.differing(parent, now)):
        raise UsageError(f"{tree} has no uncommitted change; give a range, a commit or patch files")
    return Series(git, [Patch(UNCOMMITTED, "Changes that are not committed", parent, now)])
