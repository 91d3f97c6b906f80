# SPDX-License-Identifier: GPL-2.0-or-later
"""A stranger's Makefile reaches nothing of the user's."""

import os
import socket
from pathlib import Path

import pytest
from made_up import put

from mana_lab.base import process, sandbox
from mana_lab.base.errors import LabError
from mana_lab.base.paths import cache_root
from mana_lab.images.kernel import trees
from mana_lab.images.kernel.workshop import ReviewWorkshop


@pytest.fixture
def build(tmp_path):
    try:
        sandbox.require(tmp_path)
    except LabError as error:
        pytest.skip(str(error))
    (work := tmp_path / "shop/work").mkdir(parents=True)
    workshop = ReviewWorkshop(work.parent, str, is_sandboxed=True)

    def run(script):
        with workshop.building(work, workshop.seen(work), []) as through:
            command = [*through, "bash", "-ec", script]
            return process.capture(command, env={"TOKEN": "secret"}).returncode == 0

    return run


def test_it_has_no_home_no_environment_no_network_and_cannot_write_the_cache(build, tmp_path):
    secret, entry = put(tmp_path / "home/key", "secret"), put(cache_root() / "entry", "kept")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connecting = f": > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert process.capture(["bash", "-ec", connecting]).returncode == 0
        assert not build(connecting)
    assert build(f"grep kept {entry}; echo made > here")
    for script in (f"cat {secret}", f"echo > {entry}", "env | grep -e TOKEN -e HOME"):
        assert not build(script)


def test_it_leaves_no_trap_for_the_lab(build, tmp_path):
    assert build("ln -s /etc/passwd out; mkfifo pipe; mkdir d; ln -s ../../.. d/up; chmod 0 d")
    left = (
        Path(top, name)
        for top, below, names in os.walk(tmp_path / "shop")
        for name in below + names
    )
    assert sorted(each.name for each in left) == ["d", "work"]


def test_of_a_whole_kernel_only_the_parents_objects_reach_another_review(tmp_path):
    def review(name, lineage, *builds):
        (directory := tmp_path / name).mkdir()
        workshop, found = ReviewWorkshop(directory, lambda: lineage, is_sandboxed=True), []
        for tree in builds:
            with workshop.place_of_kernel(tmp_path, []) as (_, objects):
                found.append(sorted(each.name for each in objects.iterdir()))
                put(objects / tree, "")
            assert not objects.exists()
        return found

    assert review("1", "a", "parent", "evil", "next") == [[], ["parent"], ["evil", "parent"]]
    assert review("2", "a", "parent") == [["parent"]]
    assert review("3", "b", "parent") == [[]]


def test_a_name_with_a_wildcard_keeps_no_earlier_patchs_file(tmp_path):
    put(tmp_path / "tree/Makefile", "honest")
    copied, own = put(tmp_path / "copy/Makefile", "evil"), put(tmp_path / "copy/Makefil?", "own")
    trees._copy(tmp_path / "tree", tmp_path / "copy", [own.name])
    assert (copied.read_text(), own.read_text()) == ("honest", "own")


def test_a_host_with_no_sandbox_is_told_of_trust(tmp_path, monkeypatch):
    put(tmp_path / "bin/bwrap", "#!/bin/sh\necho no namespace >&2; exit 1\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    with pytest.raises(LabError, match=r"no namespace.*--trust") as raised:
        sandbox.require(tmp_path)
    assert raised.value.status == 125
