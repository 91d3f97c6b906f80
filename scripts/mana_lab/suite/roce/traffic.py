# SPDX-License-Identifier: GPL-2.0-or-later
"""Messages of every kind, checked byte by byte, on a sound wire and on a bad one."""

from collections.abc import Mapping

from .node import Pair

LONGEST_MESSAGE = 16 << 20

# Percentages of frames, by the fault's action
BAD_WIRES = (
    {"drop": 1},
    {"drop": 10},
    {"reorder": 10},
    {"duplicate": 10},
    {"drop": 3, "reorder": 3, "duplicate": 3},
)


def exchange(pair: Pair, options: str = "") -> None:
    lists = ("" if "many-sges" in node.abilities else "-s 1" for node in pair.nodes)
    server, client = (f"verbs-traffic {options} {each}" for each in lists)
    pair.run(server + " {device} {gid} {port}", client + " {device} {gid} {port} {host}")


def exchange_all(pair: Pair) -> None:
    exchange(pair)
    if pair.can("uc"):
        exchange(pair, "-u")


def exchange_longest(pair: Pair) -> None:
    """Six rounds give each end a SEND, a WRITE and a READ of the longest kind."""
    exchange(pair, f"-r 6 -l {LONGEST_MESSAGE}")


def survive(pair: Pair, wire: Mapping[str, int], options: str) -> None:
    """Spoil the frames that each MANA of the pair sends."""
    nodes = {id(node.vm): node for node in pair.nodes if node.is_mana}.values()
    for seed, node in enumerate(nodes, 1):
        node.set_faults(
            *(
                {"point": "roce-frame", "action": action, "percent": percent, "seed": seed}
                for action, percent in wire.items()
            )
        )
    exchange(pair, options)
    for node in nodes:
        fired = {fault["action"]: fault["fired"] for fault in node.vm.state()["faults"]}
        node.vm.expect(all(map(fired.get, wire)), f"of the faults {wire}, only {fired} fired")
        node.set_faults()
