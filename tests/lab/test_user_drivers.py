# SPDX-License-Identifier: GPL-2.0-or-later
"""What --driver and --revert take from a tree, on made-up files."""

import os
import subprocess

import pytest

from mana_lab.base.errors import LabError
from mana_lab.images import revert
from mana_lab.images.kernel import overlay
from mana_lab.images.kernel.overlay import Tree

DRIVER = "drivers/net/ethernet/microsoft/mana"
ABI, VERBS = "include/uapi/rdma/mana-abi.h", "include/rdma/ib_verbs.h"
UMEM, GDMA = "drivers/infiniband/core/umem.c", "include/net/mana/gdma.h"
OWN = dict.fromkeys([f"{DRIVER}/a.c", f"{DRIVER}/Makefile", ABI, VERBS, UMEM, GDMA], "own")


def whole(sublevel):
    return {"Kconfig": "", "Makefile": f"VERSION = 7\nPATCHLEVEL = 3\nSUBLEVEL = {sublevel}\n"}


def put(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(os.fsencode(text))
    return root


@pytest.fixture
def lay(tmp_path):
    base = put(tmp_path / "base", OWN | whole(1) | {"net/core/dev.c": "own"})
    return lambda files: overlay.lay(Tree.at(put(tmp_path / "mine", files)), base)


def test_each_file_of_the_driver_counts(lay):
    mine = {ABI: "new", f"{DRIVER}/deep/b.inc": "caf\udce9", "include/linux/compat_x.h": "new"}
    laid = lay(mine | {f"{DRIVER}/a.o": "built", f"{DRIVER}/a.c~": "saved"})
    assert laid.source == {name: OWN[name] for name in OWN if name not in (VERBS, UMEM)} | mine


@pytest.mark.parametrize(
    ("mine", "rebuilt"),
    [
        ({UMEM: "own"}, False),
        ({UMEM: "new"}, True),
        ({VERBS: "new"}, True),
        (whole(1) | {VERBS: "new"}, True),
        (whole(2) | {VERBS: "new"}, False),
    ],
)
def test_the_rdma_core_is_rebuilt_only_if_edited(lay, mine, rebuilt):
    laid = lay(OWN | mine)
    assert (UMEM in laid.source) == rebuilt
    assert ("the rest is Linux 7.3.1" in laid.note) == ("Makefile" in mine)


def test_a_deleted_file_stays_deleted(lay):
    laid = lay({name: "own" for name in OWN if name not in (f"{DRIVER}/a.c", GDMA)} | whole(1))
    assert f"{DRIVER}/a.c" not in laid.for_modules
    assert laid.for_modules[GDMA].startswith("#error")


def test_an_edit_that_cannot_be_built_is_named(lay):
    lay({ABI: "new", "net/core/dev.c": "own"})
    with pytest.raises(LabError, match="changes to net/core/dev.c"):
        lay({"net/core/dev.c": "new"})


@pytest.fixture
def commit(tmp_path):
    def make(files, *gone):
        put(tmp_path / "git", {name: "\n".join(text) + "\n" for name, text in files.items()})
        for name in gone:
            (tmp_path / "git" / name).unlink()
        identity = ["-c", "user.name=a", "-c", "user.email=a@b", "-c", "commit.gpgsign=false"]
        for command in (["init"], ["add", "-A"], [*identity, "commit", "-m", "title"]):
            subprocess.run(["git", *command], cwd=tmp_path / "git", check=True, capture_output=True)
        return Tree.at(tmp_path / "git")

    return make


def test_a_commit_is_taken_out_of_the_files_as_they_are(commit):
    name = f"{DRIVER}/a.c"
    for text in ("abcdefgh", "Abcdefgh", "AbcdefgH", "AbcdefgZ"):
        commit({name: text})
    tip = commit({"README": "words"})
    put(tip.path, {name: "\n".join("AbcDefgZ") + "\n"})
    before = {path: path.read_bytes() for path in tip.path.rglob("*") if path.is_file()}
    assert revert.without(tip, "HEAD~3").changes == {name: "\n".join("abcDefgZ") + "\n"}
    assert {path: path.read_bytes() for path in tip.path.rglob("*") if path.is_file()} == before
    put(tip.path, {name: "\n".join("XbcdefgZ") + "\n"})
    for each, message in (("HEAD~3", "overlap.*a.c"), ("HEAD", "none of"), ("--x", "not a commit")):
        with pytest.raises(LabError, match=message):
            revert.without(tip, each)


def test_later_commits_that_overlap_are_taken_out_too_and_named(commit, capsys):
    a, b = f"{DRIVER}/a.c", f"{DRIVER}/b.c"
    commit({a: "abcdefgh", b: "abcdefgh"})
    commit({a: "Abcdefgh"})  # the one to take out
    commit({a: "AbcdefgH"})
    commit({a: "XbcdefgH", b: "Abcdefgh"})  # overlaps it
    commit({b: "AbcdefgH"})
    reverted = revert.without(commit({b: "YbcdefgH"}), "HEAD~4")  # overlaps that one
    assert reverted.changes == dict.fromkeys([a, b], "\n".join("abcdefgH") + "\n")
    assert reverted.label.partition("and the later")[2].count("(title)") == 2
    assert "are taken out with it" in capsys.readouterr().err


def test_a_rename_is_undone_with_its_fix(commit):
    old, new = f"{DRIVER}/old.c", f"{DRIVER}/new.c"
    commit({old: "abcdefgh"})
    source = revert.without(commit({new: "Abcdefgh"}, old), "HEAD").read((DRIVER,))
    assert source == {old: "\n".join("abcdefgh") + "\n"}


def test_without_a_file_that_a_commit_added_the_kernels_own_is_used(commit, tmp_path):
    commit({ABI: "a"})
    reverted = revert.without(commit({f"{DRIVER}/a.c": "fixed"}), "HEAD")
    assert overlay.lay(reverted, put(tmp_path / "base", OWN)).source[f"{DRIVER}/a.c"] == "own"


def test_a_repository_that_git_refuses_is_never_taken_for_clean(commit, tmp_path):
    tip = commit(whole(1) | OWN)
    (tip.path / ".git/config").write_text("[")
    for attempt in (lambda: revert.without(tip, "HEAD"), lambda: tip.edited(tmp_path)):
        with pytest.raises(LabError, match="bad config") as raised:
            attempt()
        assert raised.value.status == 125


def test_a_commit_is_never_taken_out_in_part(commit, tmp_path):
    commit(whole(1) | {f"{DRIVER}/a.c": "a", "net/core/dev.c": "a"})
    reverted = revert.without(commit({f"{DRIVER}/a.c": "b", "net/core/dev.c": "b"}), "HEAD")
    with pytest.raises(LabError, match="changes to net/core/dev.c"):
        overlay.lay(reverted, put(tmp_path / "base", OWN | whole(1)))


def test_with_only_headers_the_kernels_other_files_still_cannot_be_changed(tmp_path):
    netdevice, vendor = "include/linux/netdevice.h", "drivers/net/ethernet/microsoft/Makefile"
    includes = put(tmp_path / "headers", whole(1) | {netdevice: "own"})
    drivers = put(tmp_path / "drivers", OWN)

    def lay(files):
        return overlay.lay(Tree.at(put(tmp_path / "mine", files)), drivers, includes)

    assert netdevice not in lay({ABI: "new", netdevice: "own", vendor: "any"}).source
    with pytest.raises(LabError, match=f"changes to {netdevice}"):
        lay({netdevice: "new"})


def test_a_whole_tree_brings_its_rdma_core_to_headers_of_its_version(tmp_path):
    includes = put(tmp_path / "headers", whole(1) | {VERBS: "own"})
    assert (
        UMEM
        in overlay.lay(Tree.at(put(tmp_path / "mine", OWN | whole(1))), includes, includes).source
    )
