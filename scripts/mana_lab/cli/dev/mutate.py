# SPDX-License-Identifier: GPL-2.0-or-later
"""Measure the catch rate: review seeded mistakes in a released driver, and list the survivors."""

import argparse
import functools
import json
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...base import cache, process
from ...base.console import printable, say, table
from ...base.errors import ExitStatus
from ...base.paths import BUGS, BUILD, CHECKOUT
from ...dev import mutants
from ...dev.mutants import Mutant
from ...images import guests
from ...images.kernel import archive, driver
from .. import arguments

_SET_ASIDE = BUGS / "mutants" / "set-aside.toml"
_CAUGHT, _SURVIVED, _UNBUILT, _UNTESTED = "caught", "SURVIVED", "does not build", "NOT TESTED"
_AT_ONCE = 2  # since a review leaves cores idle while it builds, or confirms a finding


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("seed", help="any text; for a score, the id of the commit that is measured")
    add("--count", type=arguments.positive, default=40, metavar="N", help="default: 40")
    add("--series", default=archive.STABLE, metavar="X.Y", help="of Linux (default: stable's)")
    add(
        "--output",
        type=Path,
        default=BUILD / "mutants",
        metavar="DIR",
        help="each mutant's review; one that is already there is not run again",
    )


def _write_repository(directory: Path, source: Mapping[str, str]) -> None:
    for name, text in source.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    author = ["-c", "user.name=mutate", "-c", "user.email=mutate@example.org"]
    for words in ("init", "add .", "commit --allow-empty -m released"):
        process.run(["git", "-C", directory, *author, *words.split()])


def _outcome(patch: str, tree: Path, series: str, output: Path) -> str:
    """By the patch's content, so that a review is never taken for another's."""
    directory = output / cache.digest([patch, series])
    if not (kept := directory / "outcome").exists():
        directory.mkdir(exist_ok=True)
        (file := directory / "mutant.patch").write_text(patch)
        review: process.Command = [
            *(CHECKOUT / "scripts/mana-lab", "review", "--trust", "--driver", tree),
            *("--kernel", f"{series}-debug", "--output", directory, file),
        ]
        if (result := process.capture(review)).returncode > ExitStatus.FAILED:
            say(f"{file} could not be reviewed:\n{process.tail(result.stdout + result.stderr)}")
            return _UNTESTED  # which is not kept, so that the next run tries again
        (judged,) = json.loads((directory / "results.json").read_bytes())["patches"]
        words = {"pass": _SURVIVED, "fail": _CAUGHT, "error": _UNBUILT}
        cache.replace(kept, words[judged["verdict"]])
    return kept.read_text()


def score(outcomes: Mapping[Mutant, str], set_aside: Sequence[Mutant]) -> str:
    built = [each for each, outcome in outcomes.items() if outcome != _UNBUILT]
    caught = sum(outcomes[each] == _CAUGHT for each in built)
    harmful = len(built) - sum(outcomes[each] == _SURVIVED for each in set_aside)
    return f"{caught} of {len(built)} caught; {caught} of {harmful} less those that change nothing"


def main(options: argparse.Namespace) -> ExitStatus:
    source = driver.read_source(guests.debug_kernel(version=options.series).source())
    output = options.output.absolute()
    _write_repository(tree := output / f"linux-{options.series}", source)
    drawn, outcomes = mutants.drawn(source, options.seed, options.count), dict[Mutant, str]()

    def review(mutant: Mutant) -> None:
        outcomes[mutant] = _outcome(mutant.patch(source), tree, options.series, output)
        say(f"    {len(outcomes)}/{len(drawn)} {mutant.name}: {outcomes[mutant]}")

    review(drawn[0])  # which tries the parent for all of them
    if _UNTESTED in outcomes.values():
        return ExitStatus.COULD_NOT_TEST
    process.together(*(functools.partial(review, x) for x in drawn[1:]), at_once=_AT_ONCE)
    reasons = tomllib.loads(_SET_ASIDE.read_text())
    why = {x: reasons.get(x.function, {}).get(x.edit, "") for x in drawn}
    rows = [[x.name, x.function, x.edit, why[x]] for x in why if outcomes[x] == _SURVIVED]
    print(printable(table([["Survivor", "In", "The change", "Set aside, as"], *rows])))
    print(score(outcomes, [each for each in outcomes if why[each]]))
    return ExitStatus.COULD_NOT_TEST if _UNTESTED in outcomes.values() else ExitStatus.PASSED
