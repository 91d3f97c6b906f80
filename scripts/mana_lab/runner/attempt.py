# SPDX-License-Identifier: GPL-2.0-or-later
"""One test, as it was run and judged."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..base import process
from ..base.errors import LabError
from ..guest import health, stacks
from ..guest.inquest import Inquest
from ..images.kernel.image import Kernel
from ..suite.definition import Definition
from ..vm.agent import Job
from ..vm.evidence import Evidence, Witness
from ..vm.files import Files


def costs(state: dict[str, Any]) -> dict[str, int]:
    """The cycle model's totals so far."""
    if not (timing := state.get("timing")):
        return {}
    return {
        "translation-misses": timing["tlb-misses"],
        "translation-cycles": timing["stages"]["walk"]["busy-cycles"],
        "busy-cycles": sum(stage["busy-cycles"] for stage in timing["stages"].values()),
    }


def inquest_for(test: Definition, policy: health.Policy, kernel: Kernel) -> Inquest:
    allowed = [*policy.allowed, *test.allowed]
    policy = dataclasses.replace(policy, allowed=allowed, linux=kernel.upstream)
    return Inquest(policy, health.Scene(test.name))


@dataclass
class Attempt:
    test: Definition
    files: Files
    witness: Witness  # of the whole boot
    inquest: Inquest
    evidence: Evidence = field(default_factory=Evidence)
    findings: list[health.Finding] = field(default_factory=list)
    skipped: str = ""  # why
    output: str = ""  # the end of it, if the user should see it
    refusal: str | None = None  # as Guest has it
    has_ended_unprepared: bool = False
    state: dict[str, Any] = field(default_factory=dict)  # the device's, afterwards
    build_ids: dict[str, str] = field(default_factory=dict)
    seconds: float = 0
    costs: dict[str, int] = field(default_factory=dict)
    has_broken_off: bool = False
    has_spoilt: bool = False  # its machine, which no scan can look at then

    def judge(
        self, evidence: Evidence, errors: Sequence[LabError], kernel: Kernel, shown: Job | None
    ) -> None:
        self.evidence, self.has_broken_off = evidence, bool(errors)
        self.inquest.errors += errors
        self.inquest.hear(evidence if self.test.excuses_faults else evidence.without_faults())
        self.findings = [
            stacks.decoded(each, kernel)
            for each in self.inquest.findings
            if not (self.test.injects and each.kind == health.Kind.EXCUSED)
        ]
        causes = {error.cause for error in errors}
        for each in self.inquest.findings:
            if each.is_known and each.text in causes:
                self.skipped = f"the known bug {each.bug} ended it"
        self.output = process.tail(shown.output) if shown else ""

    @property
    def verdict(self) -> health.Verdict:
        return health.verdict(self.findings, is_skipped=bool(self.skipped))
