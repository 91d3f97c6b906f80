# SPDX-License-Identifier: GPL-2.0-or-later
"""The machine that a user's options describe."""

import contextlib
import functools
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..base import cache, host, process
from ..base.arch import ARM64, X86_64, Arch
from ..base.console import say
from ..base.errors import GoneError, LabError, UsageError
from ..base.paths import SCRATCH_PREFIX
from ..guest import proof
from ..guest.health import Policy
from ..images import debian_programs, dpdk_driver, provider, rootfs, share
from ..images.choice import Choice
from ..images.kernel.image import Kernel
from ..images.script import Script
from ..qemu import build
from ..vm import kvm, netvsc
from ..vm.machine import USER_NETWORK, Adapter, Machine, Pace, escape

DEFAULT_SECONDS = 120

_MEMORY_MIB = 2048  # enough for KASAN
_MOST_MACHINES = 4  # at once, unless the user says otherwise; each may fill its memory
_FIRST_HUB = 100  # clear of those in --qemu-args


@dataclass(frozen=True)
class Request:
    """What the user has asked of every machine."""

    output: Path
    properties: Mapping[str, str] = field(default_factory=dict)
    share: Path | None = None
    script: Script | None = None
    rdma_core: Path | None = None
    kernel_args: Sequence[str] = ()
    qemu_args: Sequence[str] = ()
    emulators: Path | None = None
    policy: Policy = Policy()
    seconds: int | None = None  # that a command may take
    jobs: int | None = None
    pace: Pace = Pace.HOST
    has_timeline: bool = False
    cpus: int | None = None
    extra_ports: int = 0
    packages: Sequence[str] = ()  # Debian's
    has_coverage: bool = False
    dpdk: Path | None = None
    boots_afresh: bool = False
    has_netvsc: bool = False

    def emulator(self, arch: Arch) -> Path:
        own = build.emulator(arch.name)
        return (self.emulators or own.parent).absolute() / own.name

    @property
    def is_alone(self) -> bool:
        """Two machines could not share a tap or a port, and would disturb each other's timing."""
        return bool(self.qemu_args) or self.has_timeline

    @property
    def most_machines(self) -> int:
        """Of all kernels together"""
        return self.jobs or min(process.JOBS, _MOST_MACHINES)

    @property
    def machines_of_a_kernel(self) -> int:
        return 1 if self.is_alone else self.most_machines

    @property
    def backends(self) -> list[str]:
        """The first port stays on the user network, where the lab's tests need it."""
        pairs = [f"hubport,hubid={_FIRST_HUB + port // 2}" for port in range(self.extra_ports)]
        return [USER_NETWORK, *pairs]

    def programs(self, arch: Arch) -> list[Path]:
        """The trees of Debian's that the guest gets, beyond the usual."""
        packages = [debian_programs.whole(self.packages, arch)] if self.packages else []
        packages += [debian_programs.dpdk(arch)] if self.dpdk else []
        return packages + (self.script.needs(arch) if self.script else [])

    def shared_files(self, page_kib: int) -> list[Path]:
        """Without the lab's own, which it writes while it reads."""
        output, scratch = self.output.resolve(), Path(tempfile.gettempdir()).resolve()

        def is_ours(path: Path) -> bool:
            is_logs = path == output or (path.parent == output and path.suffix == ".logs")
            return is_logs or (path.parent == scratch and path.name.startswith(SCRATCH_PREFIX))

        return share.listing(self.share.resolve(), is_ours, page_kib) if self.share else []


def _check_files(request: Request, arch: Arch, page_kib: int) -> None:
    request.shared_files(page_kib)
    if request.script:
        request.script.check(arch)
    if request.dpdk:
        dpdk_driver.sources(request.dpdk)
    if request.rdma_core:
        provider.parts(request.rdma_core, arch)
    request.programs(arch)


def prepare(request: Request, choices: Sequence[Choice]) -> None:
    """Build QEMU, and refuse what is wrong with a request before a kernel is built for it."""
    arches = dict[Arch, None]()
    for choice in choices:
        # Any error but wrong usage comes again later, as the result of one machine, or else passes.
        needed = [X86_64, ARM64]
        try:
            arch, page_kib = choice.check()
            needed = [arch]
            _check_files(request, arch, page_kib)
            choice.fetch()
            if reason := choice.whole_build():
                say(f"A whole kernel will be built, which can take a quarter of an hour: {reason}.")
        except UsageError:
            raise
        except GoneError:
            continue
        except LabError:
            pass
        arches |= dict.fromkeys(needed)
    if arches and not request.emulators:
        host.install(host.QEMU_BUILD)
        build.build(*(request.emulator(arch).name for arch in arches))
    if arches and (reason := refusal(request, next(iter(arches)))):
        raise UsageError(f"the device refused its --property, --faults or --commands: {reason}")
    for arch in arches if request.has_netvsc else ():
        if absence := netvsc.absence(request.emulator(arch)):
            raise LabError(absence)


def refusal(request: Request, arch: Arch, more: Iterable[tuple[str, str]] = ()) -> str:
    """Why the device does not take the user's properties, with those beside them"""
    if not (request.properties and request.emulator(arch).exists()):
        return ""
    # Back ends would come from --qemu-args, which are not to be acted on twice.
    properties = {**request.properties, **dict(more)}
    settings = (f"{x}={escape(y)}" for x, y in properties.items() if not x.startswith("netdev"))
    return _refusal_of(",".join(["mana", *settings]), request.emulator(arch), arch)


@functools.cache
def _refusal_of(device: str, emulator: Path, arch: Arch) -> str:
    options = ["-nodefaults", "-display", "none", "-machine", arch.machine, "-S"]
    command: process.Command = [emulator, *options, "-monitor", "stdio"]
    trial = process.capture([*command, "-device", device], given=b"quit\n")
    _, is_named, reason = trial.stderr.rpartition(f"{device}: ")
    return reason.strip() if trial.returncode and is_named else ""


def _gather(request: Request, kernel: Kernel, tree: Path) -> None:
    (tree / "results").mkdir()
    if request.share:
        share.copy(request.share.resolve(), request.shared_files(kernel.page_kib), tree / "share")
    if request.script:
        request.script.install(tree)
    if request.rdma_core:
        provider.install(request.rdma_core, kernel.arch, tree)
    if request.dpdk:
        dpdk_driver.install(request.dpdk, kernel.arch, tree)


@contextlib.contextmanager
def machine(request: Request, kernel: Kernel) -> Iterator[Machine]:
    rootfs.programs(kernel.arch)
    programs = request.programs(kernel.arch)
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX) as name:
        _gather(request, kernel, tree := Path(name))
        given = proof.hashes(tree)
        drivers = {
            f"/{file.relative_to(kernel.tree)}": cache.sha256(file)
            for file in filter(None, map(kernel.module_file, kernel.drivers))
        }
        # A plan's lines placed any mistake; from here on, QEMU's command has to stay on one line.
        properties = {key: value.replace("\n", " ") for key, value in request.properties.items()}
        emulator = request.emulator(kernel.arch)
        has_kvm = kernel.arch == X86_64 and not request.has_coverage and kvm.works(emulator)
        bare = Machine(
            kernel,
            [Adapter(request.backends, properties, request.has_timeline)],
            cpus=request.cpus or Machine.cpus,
            memory_mib=_MEMORY_MIB
            + share.memory_for([kernel.tree, *programs, tree], kernel.page_kib),
            trees=[*programs, tree],
            given=drivers | given,
            # After an oops the next command would only hang.
            kernel_args=["oops=panic", *request.kernel_args],
            qemu_args=request.qemu_args,
            emulator=emulator,
            accelerator="kvm" if has_kvm else "tcg",
            # What the user adds to QEMU may have a state of its own, and a fault may fire early.
            may_resume=not (request.boots_afresh or request.qemu_args or "faults" in properties),
            seconds=request.seconds or DEFAULT_SECONDS,
        ).paced(request.pace)
        yield bare.under_netvsc({}) if request.has_netvsc else bare
