# SPDX-License-Identifier: GPL-2.0-or-later
"""The test suite of rdma-core."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from ...images.rdma_core import PYVERBS_TESTS
from .node import Job, Node

EXPECTED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())

_NAME = r"\w+ \(tests\.([\w.]+)\)"
_RULE = "=" * 70
_PATIENCE_SECONDS = 1200


@dataclass(frozen=True)
class Verdict:
    result: str  # passed, skipped or failed
    output: str


def _sections(heading: str, text: str) -> dict[str, str]:
    parts = re.split(f"^{heading}", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def parse(output: str) -> dict[str, Verdict]:
    """Read unittest's verbose output: a line or more for each test, then the tracebacks."""
    progress, _, rest = output.partition(_RULE)
    tracebacks = _sections(f"(?:ERROR|FAIL): {_NAME}", rest)
    verdicts = {}
    for name, text in _sections(_NAME, progress).items():
        if name not in tracebacks and re.search(r"(\.\.\. |^)ok$", text, re.MULTILINE):
            verdicts[name] = Verdict("passed", text)
        elif name not in tracebacks and "skipped " in text:
            verdicts[name] = Verdict("skipped", text)
        else:
            verdicts[name] = Verdict("failed", text + tracebacks.get(name, ""))
    return verdicts


def is_lacking(name: str, output: str) -> bool:
    lacks = EXPECTED["failure"]
    return any(name in each["tests"] and re.search(each["symptom"], output) for each in lacks)


def run(node: Node) -> dict[str, Verdict]:
    node.vm.run("mkdir -p /dev/shm")
    program = f"python3 /{PYVERBS_TESTS}/run_tests.py -v --dev {node.device} --gid {node.gids[4]}"
    output = Job(node, program, _PATIENCE_SECONDS).result().output
    verdicts = parse(output)
    node.vm.expect(f"\nRan {len(verdicts)} tests" in output, "the suite did not run to its end")
    return verdicts
