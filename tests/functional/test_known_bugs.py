# SPDX-License-Identifier: GPL-2.0-or-later
"""Each known bug shows where its file says, and is harmless with other page sizes."""

import pytest

from mana_lab import bugs
from mana_lab.reproduce import reproduce


@pytest.fixture(scope="module")
def outcomes(page_kib):
    return reproduce([bugs.load(name) for name in bugs.names()], page_kib)


@pytest.mark.parametrize("name", bugs.names())
def test_bug_behaves_as_described(outcomes, name):
    own = [outcome for outcome in outcomes if outcome.bug.name == name]
    assert [outcome.trigger for outcome in own] == list(bugs.load(name).triggers)
    for outcome in own:
        assert outcome.as_described, outcome
