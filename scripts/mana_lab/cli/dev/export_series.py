# SPDX-License-Identifier: GPL-2.0-or-later
"""Write the device as a series of patches for QEMU's own tree."""

import argparse
from pathlib import Path

from ...base import process
from ...base.errors import ExitStatus, UsageError
from ...dev.series import export
from ...qemu import graft, source


def main() -> int:
    parser = argparse.ArgumentParser(prog="export-series", description=__doc__)
    parser.add_argument("output", type=Path, metavar="DIR", help="where the patches go")
    parser.add_argument(
        "--qemu-src",
        type=Path,
        metavar="DIR",
        help=f"the tree of QEMU {graft.SERIES} that they are for (default: Debian's)",
    )
    options = parser.parse_args()
    tree = options.qemu_src or source.tree_of_series()
    if graft.series(tree) != graft.SERIES:
        raise UsageError(f"the series is for QEMU {graft.SERIES}; use ./configure for others")
    print(*export(tree, options.output.resolve()), sep="\n")
    return ExitStatus.PASSED


if __name__ == "__main__":
    process.run_main("export-series", main)
