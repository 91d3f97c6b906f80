# SPDX-License-Identifier: GPL-2.0-or-later
"""A series is reviewed as its author or its maintainer would have it."""

import contextlib
import re
import shlex
import shutil
from pathlib import Path

import patches
import pytest
from stand_ins import ETHERNET
from user import git, lab, put_driver, review

from mana_lab.bugs import descriptions
from mana_lab.images.kernel import built, driver
from mana_lab.images.kernel.driver import Edit

pytestmark = pytest.mark.usefixtures("in_a_path_with_spaces")

FILE = f"{ETHERNET}/mana_en.c"
BEFORE_THE_BUFFERS = "\t/* Pre-allocate buffers to prevent failure in mana_attach later */"
WARNS = Edit(FILE, BEFORE_THE_BUFFERS, "\tWARN_ON(new_mtu == 4000);")


def commit(*states):
    """The first is the base. Each is the edits that the drivers then have."""
    released = driver.read_source(built.source("6.12"))
    base, *changes = (lambda _, edits=edits: driver.edited(released, edits) for edits in states)
    patches.commit_series("linux", "6.12", *changes, base=base)


def line_of(text):
    return Path("linux", FILE).read_text().partition(text)[0].count("\n") + 1


def test_a_series_that_breaks_and_mends_and_does_not_build():
    unreached = Edit(FILE, BEFORE_THE_BUFFERS, '\tif (new_mtu == 77)\n\t\tnetdev_info(ndev, "a");')
    commit([], [WARNS], [unreached], [Edit(FILE, BEFORE_THE_BUFFERS, "garbage")])
    line = line_of("garbage")
    output, (breaks, mends, broken) = review("HEAD~3..", "--test", "mtu", status=1)
    assert [each["verdict"] for each in (breaks, mends, broken)] == ["fail", "pass", "error"]
    assert [(x["file"], x["line"], x["tests"]) for x in breaks["findings"]] == [
        (FILE, line, ["mtu"])
    ]
    assert "WARNING" in mends["gone"][0]["message"]
    lines = ([each["line"] for each in mends[name]] for name in ("lines_run", "lines_not_run"))
    assert list(lines) == [[line], [line + 1]]
    assert re.search(rf"mana_en\.c:{line}:\d+: error", broken["error"])
    assert f"{breaks['commit']} breaks what {mends['commit']} mends" in output

    again = lab(*shlex.split(breaks["findings"][0]["repeat"])[1:], status=1)
    assert "0 passed, 1 failed" in again
    assert "==> Testing" not in again


@pytest.mark.full
def test_a_failure_path_is_reached_with_no_hint():
    commit([], patches.bugs()["xdp-unregistered-blindly"][1:])
    _, (patch,) = review("HEAD", "--tier", "smoke", status=1)
    (finding,) = patch["findings"]
    assert (finding["file"], finding["line"]) == (FILE, line_of("xdp_rxq_info_unreg("))
    assert "--case port-up:" in finding["repeat"]
    assert patch["behaviour"] == []


@pytest.mark.full
def test_the_demos_fixes_each_show_their_symptom_gone():
    mmap, shift = (descriptions.load(x).edits for x in ("doorbell-mmap-size", "page-type-shift"))
    commit([*mmap, *shift], shift, [])
    git("-C", "linux", "format-patch", "-2", "--output=../series.mbox")
    git("-C", "linux", "checkout", "HEAD~2")
    review("series.mbox", "--test", "verbs,regions", status=0)
    first, second = re.findall(r"^\| \w{12} \|.*", Path("out/results.md").read_text(), re.MULTILINE)
    assert "open" in first.split(" | ")[-1]
    assert "region-page-" in second.split(" | ")[-1]


@pytest.mark.full
def test_a_warning_a_makefile_and_too_little_coverage():
    sparse = Edit(FILE, BEFORE_THE_BUFFERS, "\tnew_mtu = (__be32)new_mtu;")
    leaving = f"$(shell touch {shlex.quote(str(Path('escaped').absolute()))})\nobj-"
    commit([], [sparse, Edit(f"{ETHERNET}/Makefile", "obj-", leaving)])
    _, (patch,) = review("HEAD", "--test", "probe", "--min-coverage", "90", status=1)
    assert {each["kind"] for each in patch["findings"]} == {"warning", "coverage"}
    assert any("__be32" in each["message"] for each in patch["findings"])
    assert not Path("escaped").exists()


@pytest.mark.slow
def test_a_whole_tree_is_its_own_kernel_and_is_built_once():
    unbuilt, core = "drivers/net/ifb.c", "drivers/infiniband/core/umem.c"
    shutil.copytree(built.source("6.12"), "linux", symlinks=True)
    git("init", "linux")
    for names, text in (([], ""), ([unbuilt, core], "int declared_nowhere;\n")):
        for path in (Path("linux", name) for name in names):
            path.write_text(path.read_text() + text)
        git("-C", "linux", "add", "--force", ".")
        git("-C", "linux", "commit", "-m", "patch")
    put_driver("linux", WARNS)
    git("-C", "linux", "commit", "-am", "warn")
    checkers = ("KASAN", "UBSAN", "PROVE_LOCKING")
    options = ["--kernel", Path("linux").absolute(), *(f"--config={x}=n" for x in checkers)]
    options += ["--test", "mtu,verbs.limits"]

    _, (outside, warns) = review("HEAD~2..", *options, status=1)
    assert [(x["kind"], x["file"]) for x in outside["findings"]] == [("warning", core)]
    assert f"Not built, so not tested: {unbuilt}. Built: {core}." in outside["notes"]
    assert [(x["file"], x["tests"]) for x in warns["findings"]] == [(FILE, ["mtu"])]
    output, _ = review("HEAD~2..", *options, status=1)
    assert "==> Testing" not in output
    assert "for its warnings" not in output

    git("-C", "linux", "checkout", "HEAD~2")
    Path("drivers").mkdir()
    with contextlib.chdir("drivers"):
        commit([], [WARNS])
        _, (warns,) = review("HEAD", *options, status=1)
    assert [(x["file"], x["tests"]) for x in warns["findings"]] == [(FILE, ["mtu"])]


@pytest.mark.full
def test_a_phase_that_fails_by_itself_is_repeated_alone():
    commit([], [Edit(FILE, BEFORE_THE_BUFFERS, "\tif (new_mtu == 3000)\n\t\treturn -EIO;")])
    _, (patch,) = review("HEAD", "--case", "mtu:", status=1)
    (finding,) = patch["findings"]
    assert finding["message"].startswith("mtu fails with no fault")
    assert finding["repeat"].endswith(" --case mtu:")


@pytest.mark.full
def test_an_error_that_is_swallowed_is_a_finding():
    commit([], [Edit(FILE, "\n\treturn err;", "\n\treturn 0;", "mana_change_mtu")])
    _, (patch,) = review("HEAD", "--case", "mtu:CONFIG_VPORT_TX:1", status=1)
    assert [each["message"] for each in patch["findings"]] == [
        "mtu reported success, but the port carries no traffic"
    ]
