# SPDX-License-Identifier: GPL-2.0-or-later
"""How two builds of the drivers differ: in their code, and in what the compilers said."""

from collections.abc import Callable, Sequence

from ..guest import stacks
from ..images.kernel import diagnostics, driver
from ..images.kernel.diagnostics import Diagnostic
from ..images.kernel.image import Kernel
from . import change


def _code(kernel: Kernel) -> list[str | None]:
    binaries = (stacks.binary_of(kernel, name) for name in kernel.drivers)
    return [each.contents if each else None for each in binaries]


def have_the_same_code(one: Kernel, other: Kernel) -> bool:
    return not one.supply.has_driver_built_in and all(own := _code(one)) and own == _code(other)


def comparable_warnings(
    before: Kernel, after: Kernel, read_sources: Callable[[], Sequence[change.Source]]
) -> list[list[Diagnostic]]:
    """If only one side has built the RDMA core, only its changed lines can be held against it."""
    warnings = [diagnostics.parse(each.warnings) for each in (before, after)]
    if len({any(map(driver.is_core, each.sources())) for each in (before, after)}) == 1:
        return warnings
    old, new = read_sources()
    lines = (change.between(new, old).lines, change.between(old, new).lines)
    return [
        [x for x in own if (x.file, x.line) in changed or driver.is_in(x.file, driver.DRIVER_PARTS)]
        for own, changed in zip(warnings, lines, strict=True)
    ]
