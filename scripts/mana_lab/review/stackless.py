# SPDX-License-Identifier: GPL-2.0-or-later
"""No stack shows who will read an entry, a register or the mailbox, so a change's words tell."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..sweep.cases import (
    COMPLETIONS,
    ESTABLISHING,
    OF_A_REPLY,
    OF_AN_EVENT,
    OF_RDMA,
    REGISTERS,
    Case,
    Kind,
    is_command,
)
from ..sweep.operations import OPERATIONS
from ..sweep.planning import in_turns
from ..sweep.replies import OF_THE_HEADER
from .change import Change
from .names import recording_of
from .records import Results

_OF_HEADERS = "gdma_resp_hdr|hwc_rx_oob"
_OF_COMPLETIONS = r"(\w+_)?cqe(_\w+)?|gdma_comp"
# The words of the code that reads a target, by how the target's name starts
_READERS = {
    OF_THE_HEADER: _OF_HEADERS,
    OF_A_REPLY: f"{_OF_HEADERS}|{_OF_COMPLETIONS}",
    OF_AN_EVENT: r"(\w+_)?eqe(_\w+)?|gdma_event",
    ESTABLISHING: r"mana_smc_\w+|mana_hwc_(establish|destroy)_channel",
    **dict.fromkeys(REGISTERS, "mana_gd_r(32|64)"),
    **dict.fromkeys((*COMPLETIONS, OF_RDMA), _OF_COMPLETIONS),
}


class _Field(NamedTuple):
    name: str
    target: str
    nth: int = 0

    @classmethod
    def of(cls, case: Case) -> "_Field":
        """One command's header stands for all, and its first reply for the others."""
        name = case.how.partition("=")[0]
        if case.kind != Kind.REPLY:  # a resume has more to undo than a probe
            return cls(case.operation, case.target)
        if name.startswith(OF_THE_HEADER):
            return cls(name, OF_THE_HEADER)
        return cls(name, case.target, 0 if is_command(case.target) else case.nth)

    def is_read_by(self, change: Change) -> bool:
        if is_command(self.target):  # whose reply may have been kept for later
            ending = "_" + self.name.replace("-", "_")
            return any(f"_{word}".endswith(ending) for word in change.words_of_lines)
        readers = (words for start, words in _READERS.items() if self.target.startswith(start))
        return any(change.mentions(re.compile(words)) for words in readers)


def _offered(change: Change, recorded: Results) -> Iterator[Case]:
    """By the operations that run a changed function"""
    for name in OPERATIONS:
        if (own := recorded.get(recording_of(name))) and own.functions & change.functions:
            yield from (Case(name, x.target, x.nth, how) for x in own.points for how in x.hows)


def cases(change: Change, recorded: Results) -> list[Case]:
    """Each value in the first operation that has it. The fields take turns."""
    by_field: dict[_Field, dict[str, Case]] = defaultdict(dict)
    for case in _offered(change, recorded):
        if case.kind == Kind.REPLY or case.target == ESTABLISHING:
            by_field[_Field.of(case)].setdefault(case.how, case)
    return in_turns(own.values() for field, own in by_field.items() if field.is_read_by(change))
