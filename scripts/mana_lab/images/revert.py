# SPDX-License-Identifier: GPL-2.0-or-later
"""A git tree with one commit taken out, worked out by git without touching the repository."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..base import host, process
from ..base.console import listed, say
from ..base.errors import LabError, UsageError
from .kernel import trees
from .kernel.overlay import Tree
from .scratch_git import ScratchGit, is_in_a_repository

_MOST_OVERLAPPING = 20


class _ConflictError(Exception):
    def __init__(self, files: list[str]) -> None:
        self.files = files


class _Undoing(ScratchGit):
    def undone(self, contents: str, commits: Sequence[str]) -> str:
        """A git tree less these commits, of which the oldest comes first."""
        merging = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"]
        for commit in reversed(commits):
            making = ["commit-tree", "--no-gpg-sign", "-m", "side", "-p", commit]
            sides = [self.run(*making, each).strip() for each in (contents, f"{commit}^^{{tree}}")]
            merge = self.attempt(*merging, *sides)
            contents, *conflicts = merge.stdout.rstrip("\0").split("\0")
            if merge.returncode:
                raise _ConflictError(conflicts) if conflicts else LabError(merge.stderr)
        return contents

    def with_overlapping(self, commit: str) -> list[str]:
        """It, and each later commit from which it cannot be taken out together with those."""
        commits, seen = [commit], set[str]()
        while len(commits) <= _MOST_OVERLAPPING:
            names = self.run("show", "--format=", "--name-only", "--no-renames", "-z", *commits)
            files = [f":(top,literal){name}" for name in names.split("\0") if name]
            order = ["--reverse", "--topo-order", "--ancestry-path", "--no-merges"]
            later = self.run("rev-list", *order, f"{commits[-1]}..HEAD", "--", *files).split()
            for each in (each for each in later if each not in seen):
                seen.add(each)
                try:
                    self.undone(f"{each}^{{tree}}", commits)
                except _ConflictError:
                    commits.append(each)
                    break
            else:
                break
        return commits


def _take_out(scratch: _Undoing, commit: str) -> tuple[trees.Changes, list[str]]:
    """Also return the later commits that had to go with it."""
    now, commits = scratch.files_as_they_are(), [commit]
    try:
        merged = scratch.undone(now, commits)
    except _ConflictError:
        merged = scratch.undone(now, commits := scratch.with_overlapping(commit))
    return scratch.changes(now, merged), commits[1:]


def without(tip: Tree, commit: str) -> Tree:
    def git(*arguments: str) -> str:
        return process.run(["git", "-C", tip.path, *arguments]).strip()

    host.install(host.GIT)
    if is_in_a_repository(tip.path):
        git("rev-parse", "--git-dir")  # if git refuses the repository, the commit is not to blame
    try:
        full = git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}")
        git("merge-base", "--is-ancestor", full, "HEAD")
        git("rev-parse", "--verify", f"{full}^")
    except LabError:
        raise UsageError(
            f"{commit!r} is not a commit with a parent in the history of {tip.path}; "
            "name the git tree with --driver"
        ) from None

    def title_of(each: str) -> str:
        return git("log", "-1", "--no-show-signature", "--abbrev=12", "--format=%h (%s)", each)

    title = title_of(full)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            changes, later = _take_out(_Undoing(tip.path, Path(scratch)), full)
    except _ConflictError as conflict:
        raise LabError(
            f"{title} cannot be taken out: a merge, an uncommitted change or over "
            f"{_MOST_OVERLAPPING} later commits overlap it in {listed(conflict.files)}; revert it "
            "by hand in a copy, and compare the two trees"
        ) from None
    if not any(map(trees.is_code, changes)):
        raise UsageError(f"taking out {title} changes none of the kernel's code")
    if later:
        titles = ", ".join(map(title_of, later))
        say(f"Later commits overlap {title}, and are taken out with it: {titles}")
        title += f" and the later {titles}"
    return Tree(tip.path, f"{tip.label} without {title}", changes)
