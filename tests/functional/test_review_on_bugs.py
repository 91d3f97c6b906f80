# SPDX-License-Identifier: GPL-2.0-or-later
"""With no hint, a review fails the patch that brings back a real bug, and no harmless one."""

import patches
import pytest
from user import review

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_a_path_with_spaces")]


@pytest.mark.parametrize("name", patches.bugs())
def test_a_bug_fails_its_patch_alone(name):
    patches.commit_bug("linux", name)
    _, judged = review("HEAD~3..", status=1)
    assert [each["verdict"] for each in judged] == ["pass", "fail", "pass"]
    assert any(each["tests"] for each in judged[1]["findings"])


def test_harmless_patches_pass():
    patches.commit_series("linux", "6.12", *patches.HARMLESS)
    _, judged = review(f"HEAD~{len(patches.HARMLESS)}..", status=0)
    assert [each["behaviour"] for each in judged] == [[]] * len(patches.HARMLESS)


def test_the_fixes_of_a_stable_series_pass():
    patches.commit_stable_fixes("linux")
    _, (judged,) = review("HEAD", status=0)
    assert judged["gone"]
