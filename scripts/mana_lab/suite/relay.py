# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's end of tests/guest/frame-relay.c."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..guest.guest import Guest
from . import packets
from .net import SMALLEST_RING, Port


@dataclass(frozen=True)
class Arrival:
    is_checked: bool
    vlan: int | None
    flow_hash: int
    frame: bytes


@dataclass(frozen=True)
class Case:
    name: str
    sent: bytes  # after a virtio_net_hdr
    due: Sequence[bytes]  # the frames that it should become


def plain(packet: packets.Packet, *, is_corrupt: bool = False) -> Case:
    frame = packet.frame(is_corrupt=is_corrupt)
    name = f"{packet} with a bad checksum" if is_corrupt else str(packet)
    untagged = frame if packet.vlan is None else frame[:12] + frame[16:]
    return Case(name, packets.finished(frame), [untagged])


def lost(case: Case) -> Case:
    return Case(case.name, case.sent, [])


def peer(port: Port) -> str:
    return f"peer/{port.peer}"


def relay(
    guest: Guest, start: object, end: object, lines: Sequence[tuple[int, bytes]]
) -> list[Arrival]:
    """Each line has how many frames to wait for, after the one that it sends."""
    vm, given = guest.vm, "".join(f"{due} {sent.hex()}\n" for due, sent in lines)
    output = vm.run(f"frame-relay {start} {end}", given=given.encode())
    return [
        Arrival(
            checked == "1", None if vlan == "-1" else int(vlan), int(flow), bytes.fromhex(frame)
        )
        for checked, vlan, flow, frame in map(str.split, output.splitlines())
    ]


def _difference(found: bytes, meant: bytes) -> str:
    if at := [at for at, pair in enumerate(zip(found, meant, strict=False)) if len(set(pair)) > 1]:
        return f"byte {at[0]} is {found[at[0]]:#04x}, expected {meant[at[0]]:#04x}"
    return f"it has {len(found)} bytes, expected {len(meant)}"


def carry(guest: Guest, start: object, end: object, cases: Sequence[Case]) -> list[Arrival]:
    """Exactly the frames that are due have to arrive. Return them."""
    arrivals = relay(guest, start, end, [(len(case.due), case.sent) for case in cases])
    due = [(case.name, frame) for case in cases for frame in case.due]
    way = f"from {start} to {end}"
    for index, (name, meant) in enumerate(due):
        found = arrivals[index].frame if index < len(arrivals) else b""
        if not packets.is_padded(found, meant):
            is_lost = len(arrivals) < len(due)
            what = "was lost" if is_lost else f"arrived changed: {_difference(found, meant)}"
            raise guest.vm.failure(f"{way}, {name} {what}")
    guest.vm.expect(len(arrivals) == len(due), f"{way}, {len(arrivals)} frames came for {len(due)}")
    return arrivals


def inward(guest: Guest, port: Port, cases: Sequence[Case]) -> list[Arrival]:
    return carry(guest, peer(port), port, cases)


def outward(guest: Guest, port: Port, cases: Sequence[Case]) -> list[Arrival]:
    return carry(guest, port, peer(port), cases)


def burst(port: Port, count: int, size: int = 100) -> list[Case]:
    """Frames of one flow to a port, no two alike."""
    payloads = (number.to_bytes(4) + packets.filler(size - 4) for number in range(count))
    return [plain(packets.Packet(4, packets.UDP, each, port.mac)) for each in payloads]


def at_once(cases: Sequence[Case], most: int = SMALLEST_RING // 2) -> list[tuple[int, bytes]]:
    """Lines with at most that many frames on their way. The device drops what has no buffer."""
    batches = (cases[start : start + most] for start in range(0, len(cases), most))
    return [
        (len(batch) if number == len(batch) else 0, case.sent)
        for batch in batches
        for number, case in enumerate(batch, 1)
    ]
