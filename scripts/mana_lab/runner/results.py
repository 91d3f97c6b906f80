# SPDX-License-Identifier: GPL-2.0-or-later
"""What became of the tests on one machine."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..base.console import abridged, listed, size_name
from ..base.errors import ExitStatus, LabError
from ..base.versions import in_words
from ..guest import health, proof, stacks, upstream
from ..guest.health import Finding, Kind, Verdict
from ..images.kernel.image import Kernel
from ..vm.evidence import Evidence
from .attempt import Attempt
from .line_coverage import LineCounts, Reach

_MOST_FINDINGS = 20
_MOST_CHARACTERS = 8000  # of a finding
_NOT_RUN = "the run ended before this test did"


@dataclass(frozen=True)
class Outcome:
    name: str
    verdict: Verdict
    detail: str = ""  # its first line stands alone
    errors: Sequence[str] = ()  # the rules that the device reported, by severity
    warnings: Sequence[str] = ()
    seconds: float = 0
    costs: Mapping[str, int] = field(default_factory=dict)  # only with timing=on
    findings: Sequence[Finding] = ()
    output: str = ""  # the end of a script's
    look: str = ""  # where in the driver, if it has failed with no stack

    @classmethod
    def not_run(cls, name: str) -> "Outcome":
        return cls(name, Verdict.ERROR, _NOT_RUN)

    @classmethod
    def of(cls, name: str, findings: Sequence[Finding], skipped: str = "") -> "Outcome":
        kept = [
            dataclasses.replace(each, text=abridged(each.text, _MOST_CHARACTERS))
            for each in findings[:_MOST_FINDINGS]
        ]
        return cls(
            name,
            health.verdict(findings, is_skipped=bool(skipped)),
            "\n".join(str(each) for each in kept if not each.is_harmless) or skipped,
            sorted({each.rule for each in findings if each.severity == "error"}),
            sorted({each.rule for each in findings if each.severity == "warning"}),
            findings=kept,
        )

    @property
    def known_bugs(self) -> list[str]:
        return sorted({each.bug for each in self.findings if each.is_known})

    @property
    def reason(self) -> str:
        return self.detail.partition("\n")[0]


@dataclass
class Fault:
    """An entry of the fault plan."""

    action: str
    fired: bool = False
    skipped: str = ""  # why it had no effect when it was due


@dataclass
class Coverage:
    """What the driver asked of the device; an empty list or a 0 is something that it never used."""

    command_versions: dict[str, list[int]] = field(default_factory=dict)
    regions_by_page_size: dict[str, int] = field(default_factory=dict)
    largest_page: int = 0  # of those that were used, in bytes

    @classmethod
    def of(cls, state: dict[str, Any]) -> "Coverage":
        commands, rows = sorted(state["commands"].items()), state["regions-by-page-type"]
        return cls(
            {name: row["versions"] for name, row in commands},
            {size_name(row["page-size"]): row["created"] for row in rows},
            max((row["page-size"] for row in rows if row["created"]), default=0),
        )

    def merge(self, other: "Coverage") -> None:
        for name, versions in other.command_versions.items():
            self.command_versions[name] = sorted({*self.command_versions.get(name, []), *versions})
        for size, count in other.regions_by_page_size.items():
            self.regions_by_page_size[size] = self.regions_by_page_size.get(size, 0) + count
        self.largest_page = max(self.largest_page, other.largest_page)

    def __str__(self) -> str:
        commands, sizes = self.command_versions, self.regions_by_page_size
        later = [
            f"{name} v{'/'.join(map(str, versions))}"
            for name, versions in commands.items()
            if versions and versions != [1]
        ]
        unused = [name for name, versions in commands.items() if not versions]
        return (
            f"{len(commands) - len(unused)} of {len(commands)} commands, "
            f"past version 1: {', '.join(later) or 'none'}; "
            f"page types {' '.join(size for size in sizes if sizes[size]) or 'none'}. "
            f"Not used: {' '.join(unused) or 'no command'}; "
            f"page types {' '.join(size for size in sizes if not sizes[size]) or 'none'}."
        )


@dataclass
class Trial:
    kernel: str  # as the user named it
    baseline: bool = False  # an old side of a comparison, which may well fail
    outcomes: list[Outcome] = field(default_factory=list)
    release: str = "unknown"
    arch: str = "unknown"
    page_kib: int = 0
    accelerator: str = "none"
    versions: dict[str, str] = field(default_factory=dict)  # of qemu-mana and QEMU
    guest_packages: dict[str, str] = field(default_factory=dict)  # Debian's, with their versions
    origins: dict[str, str] = field(default_factory=dict)  # of vmlinux and each module
    drivers: list[str] = field(default_factory=list)  # the modules that the drivers consist of
    build_ids: dict[str, str] = field(default_factory=dict)  # as the guest gave them
    given: dict[str, str] = field(default_factory=dict)  # the SHA-256 of files, by guest's path
    faults: list[Fault] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    lines: LineCounts | None = None  # with --coverage
    symbols: dict[str, str] = field(default_factory=dict)  # files for gdb, of vmlinux and drivers
    upstream_bugs: dict[str, str] = field(default_factory=dict)  # those met: cause and remedy
    notes: list[str] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)  # for each boot, as are the commands
    qemu_commands: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._coverage_by_boot: dict[str, Coverage] = {}
        self.reach: Reach | None = None

    @property
    def title(self) -> str:
        if not self.page_kib:
            return self.kernel
        return f"{self.kernel} (Linux {self.release}, {self.arch}, {self.page_kib}K pages)"

    @property
    def software(self) -> str:
        return in_words(self.versions)

    def describe(self, kernel: Kernel) -> None:
        self.release, self.arch, self.page_kib = kernel.release, kernel.arch.name, kernel.page_kib
        self.drivers = kernel.drivers[::-1]
        self.origins = {proof.KERNEL: kernel.origin}
        self.origins |= {name: str(module.origin) for name, module in kernel.modules.items()}
        binaries = {name: stacks.binary_of(kernel, name) for name in kernel.drivers}
        binaries[proof.KERNEL] = stacks.binary_of(kernel, None)
        self.symbols = {name: str(each.path) for name, each in binaries.items() if each}
        self.notes += kernel.notes

    def measured(self, reach: Reach) -> None:
        self.reach, self.lines = reach, reach.counts()

    def count(self, verdict: Verdict) -> int:
        return sum(outcome.verdict == verdict for outcome in self.outcomes)

    def add(self, attempt: Attempt) -> None:
        index = [each.name for each in self.outcomes].index(attempt.test.name)
        earlier = self.outcomes[index]  # a leak scan may run several times
        findings = health.in_order([*earlier.findings, *attempt.findings])
        outcome = Outcome.of(earlier.name, findings, attempt.skipped)
        is_unplaced = outcome.verdict == Verdict.FAIL and not any(x.file for x in outcome.findings)
        self.outcomes[index] = dataclasses.replace(
            outcome,
            seconds=round(earlier.seconds + attempt.seconds, 2),
            costs=attempt.costs,
            output=attempt.output,
            look=attempt.test.look if is_unplaced else "",
        )
        self.notes += [note for note in attempt.inquest.notes if note not in self.notes]
        for name in filter(None, (each.bug for each in attempt.findings)):
            self.upstream_bugs[name] = str(upstream.bugs()[name])
        for name, build_id in attempt.build_ids.items():
            if self.build_ids.setdefault(name, build_id) != build_id:
                self.notes.append(f"After {outcome.name}, {name} had the build id {build_id}.")
        if excused := [each.text for each in attempt.findings if each.kind == Kind.EXCUSED]:
            lines = listed([repr(abridged(line, 200)) for line in excused], 3)
            self.notes.append(f"In {outcome.name}, these lines were excused: {lines}")
        if state := attempt.witness.state:
            self._coverage_by_boot[str(attempt.files.directory)] = Coverage.of(state)
            self.coverage = Coverage()
            for each in self._coverage_by_boot.values():
                self.coverage.merge(each)
        if not attempt.test.injects:
            self._add_faults(attempt)

    def _add_faults(self, attempt: Attempt) -> None:
        plan = attempt.witness.state.get("faults", ())
        self.faults = self.faults or [Fault(each["action"]) for each in plan]
        for index, fault in enumerate(self.faults):
            fault.fired |= index in attempt.witness.fired_faults
            fault.skipped = attempt.witness.skipped_faults.get(index, fault.skipped)

    def skip(self, names: Collection[str], reason: str) -> None:
        """Those of them that have not run."""
        self.outcomes = [
            Outcome(each.name, Verdict.SKIP, reason)
            if each.detail == _NOT_RUN and each.name in names
            else each
            for each in self.outcomes
        ]

    def disown_bugs_absent_from(self, baselines: Sequence["Trial"]) -> None:
        """A bug that an old side had mended is the change's own, whatever upstream has."""
        mended = {
            (outcome.name, bug)
            for baseline in baselines
            for outcome in baseline.outcomes
            if outcome.verdict == Verdict.PASS
            for bug in self.upstream_bugs.keys() - baseline.upstream_bugs.keys()
        }
        for index, old in enumerate(self.outcomes):
            if any((old.name, bug) in mended for bug in old.known_bugs):
                findings = [
                    dataclasses.replace(x, is_known=x.is_known and (old.name, x.bug) not in mended)
                    for x in old.findings
                ]
                new = Outcome.of(old.name, findings)
                self.outcomes[index] = dataclasses.replace(
                    old, verdict=new.verdict, detail=new.detail, findings=new.findings
                )

    def end_with(self, error: LabError) -> None:
        """For an error that is no test's. A driver that is built in can crash while it boots."""
        findings = health.examine(Evidence(), [error])
        if all(each.detail == _NOT_RUN for each in self.outcomes):
            self.outcomes.clear()
        name = "boot" if findings[0].kind == Kind.CRASH else "set-up"
        self.outcomes.append(Outcome.of(name, findings))

    def raise_error(self) -> None:
        """If a test could not be run. The others that have an error only did not get their turn."""
        if errors := [each for each in self.outcomes if each.verdict == Verdict.ERROR]:
            gravest = max(errors, key=lambda each: bool(each.findings))
            raise LabError(
                f"{self.kernel} could not be tested, in {gravest.name}: {gravest.detail}"
            )

    def conclude(self, users: Mapping[str, Collection[str]]) -> None:
        """A pass must not ignore what the user gave. Some options have those tests as users."""
        verdicts = [each.verdict for each in self.outcomes]
        skipped = {each.name for each in self.outcomes if each.verdict == Verdict.SKIP}
        unused = [option for option, tests in users.items() if skipped >= {*tests}]
        if verdicts[0] == Verdict.PASS and set(verdicts[1:]) == {Verdict.SKIP}:
            self.end_with(
                LabError("each test that was asked for was skipped, so nothing was tested")
            )
        elif unused and not self.status():
            self.end_with(LabError(f"no test that uses {unused[0]} has run; choose one that does"))
        elif self.faults and not any(fault.fired for fault in self.faults) and not self.status():
            self.end_with(LabError("no entry of the fault plan took effect, so it was not tested"))

    def all_notes(self) -> list[str]:
        return [*self.notes, *self._bug_notes(), *self._fault_notes()]

    def _bug_notes(self) -> Iterator[str]:
        for name, about in self.upstream_bugs.items():
            tests = [each.name for each in self.outcomes if name in each.known_bugs]
            yield (
                f"Known bug {name}, in {listed(tests)}: {about}"
                if tests
                else f"A failure has the fingerprint of the upstream bug {name}: {about}"
            )

    def _fault_notes(self) -> list[str]:
        return [
            f"Entry {index} of the fault plan ({fault.action}) never fired."
            + (f" The device skipped it: {fault.skipped}." if fault.skipped else "")
            for index, fault in enumerate(self.faults)
            if not fault.fired
        ]

    def status(self) -> ExitStatus:
        if self.count(Verdict.FAIL) and not self.baseline:
            return ExitStatus.FAILED
        if self.count(Verdict.ERROR) or not (self.count(Verdict.PASS) or self.baseline):
            return ExitStatus.COULD_NOT_TEST
        return ExitStatus.PASSED


def exit_status(trials: Sequence[Trial]) -> ExitStatus:
    statuses = {trial.status() for trial in trials}
    return ExitStatus.FAILED if ExitStatus.FAILED in statuses else max(statuses)
