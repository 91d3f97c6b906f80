# SPDX-License-Identifier: GPL-2.0-or-later
"""Set everything up, pass traffic, and watch two page-size bugs fail and their fixes pass."""

import argparse
import dataclasses
from collections import deque

from ..base import host, process
from ..base.arch import X86_64
from ..base.console import step
from ..base.errors import DriverError, ExitStatus, LabError
from ..bugs import descriptions
from ..bugs.descriptions import Bug, Home
from ..bugs.reproduce import reproduce
from ..guest.health import Verdict
from ..images import guests, rootfs
from ..images.kernel import archive
from ..images.kernel.image import Kernel
from ..qemu import build
from ..runner import loop
from ..runner.results import Outcome
from ..suite import catalogue, ethernet
from ..vm.machine import Machine
from . import repro

BUGS = ("page-type-shift", "doorbell-mmap-size")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--page-size",
        type=str.upper,
        choices=("16K", "64K"),
        default="16K",
        help="of the arm64 guest; for 64K, the lab builds a kernel (default: 16K)",
    )


def _bugs(page_kib: int) -> list[Bug]:
    """They fit any release with the fixes, so the demo outlives the one that they are for."""
    home = Home.SMALL if page_kib == 64 else Home.STOCK
    known = map(descriptions.load, BUGS)
    return [dataclasses.replace(bug, linux=archive.stable(), home=home) for bug in known]


def main(options: argparse.Namespace) -> ExitStatus:
    page_kib = descriptions.PAGE_SIZES[options.page_size]
    host.install({**host.QEMU_BUILD, **host.GUESTS})
    chosen = _bugs(page_kib)

    def prepare_guests() -> None:
        repro.prepare_guests(chosen, page_kib)
        rootfs.programs(_traffic_kernel().arch)

    process.together(build.build, prepare_guests)
    traffic = _pass_traffic()
    outcomes = reproduce(chosen, page_kib)
    print(f"\n{traffic}")
    return repro.show(outcomes)


def _traffic_kernel() -> Kernel:
    return guests.stock(archive.STABLE, X86_64).get()


def _pass_traffic() -> str:
    kernel = _traffic_kernel()
    tests = deque(catalogue.pick(["traffic"]))
    with step("Booting x86_64 to pass traffic"):
        for each in loop.attempts(Machine(kernel), tests, lambda _: "demo"):
            if each.verdict != Verdict.PASS:
                kind = DriverError if each.verdict == Verdict.FAIL else LabError
                detail = Outcome.of(each.test.name, each.findings).detail
                raise kind(detail).with_logs(each.files.directory)
    return (
        f"x86_64 guest, Linux {kernel.release}: got {ethernet.FIRST_LEASE} by DHCP and moved "
        f"{ethernet.FILE_BYTES >> 20} MiB each way over TCP; the checksums match."
    )
