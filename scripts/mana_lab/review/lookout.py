# SPDX-License-Identifier: GPL-2.0-or-later
"""Tell of a symptom as soon as a test shows it, and say when a run need not go on."""

import threading
from collections.abc import Collection

from ..base.console import say
from . import judging
from .judging import Symptom
from .names import is_of_cases, is_orderly
from .records import Results


class Lookout:
    """A broken driver fails test after test, and each of those costs a boot."""

    def __init__(
        self, parents: Results, label: str, earlier: Collection[str] = (), *, may_stop: bool
    ) -> None:
        """Those show the findings of earlier patches."""
        self._may_stop, self.enough = may_stop, threading.Event()
        self._parents, self._label, self._earlier = parents, label, earlier
        self._parents_bugs = {x.bug for each in parents.values() for x in each.findings}
        self._told = set[str]()

    def _is_likely_new(self, name: str, symptom: Symptom) -> bool:
        """What the parent has in a case is not known yet, so there the finding has to tell."""
        finding = symptom.finding
        if not is_of_cases(name):
            # With fewer tests in a boot, a known bug may show in another of them.
            has_moved = finding.is_known and finding.bug in self._parents_bugs
            return not (has_moved or judging.was_hidden(symptom, self._parents))
        # An odd or a missing reply harms released drivers too often to stop for it.
        return is_orderly(name) and finding.is_failure and name not in self._earlier

    def see(self, results: Results) -> None:
        for mark, symptom in judging.only_in(results, self._parents).items():
            if not (names := [x for x in symptom.tests if self._is_likely_new(x, symptom)]):
                continue
            if self._may_stop:
                self.enough.set()
            if mark not in self._told:
                self._told.add(mark)
                say(f"    {self._label}: {names[0]} shows, as yet unconfirmed: {symptom.sentence}")
