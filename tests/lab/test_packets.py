# SPDX-License-Identifier: GPL-2.0-or-later
"""The frames with which the catalogue compares what a driver sent and received."""

import struct

from hypothesis import given
from hypothesis import strategies as st

from mana_lab.suite import packets
from mana_lab.suite.packets import TCP, UDP, Packet

VERSIONS = st.sampled_from([4, 6])
PACKETS = st.builds(Packet, VERSIONS, st.sampled_from([TCP, UDP]), st.binary(max_size=99))


def folded(data):
    """RFC 1071, word by word."""
    total = 0
    for (word,) in struct.iter_unpack("!H", data + bytes(len(data) % 2)):
        total += word
        total = (total & 0xFFFF) + (total >> 16)
    return total


def is_intact(packet, frame):
    header, addresses = {4: (20, slice(12, 20)), 6: (40, slice(8, 40))}[packet.version]
    ip, transport = frame[14 : 14 + header], frame[14 + header :]
    pseudo = ip[addresses] + struct.pack("!HH", packet.protocol, len(transport))
    return folded(pseudo + transport) == 0xFFFF and (packet.version == 6 or folded(ip) == 0xFFFF)


@given(st.binary(max_size=64) | st.integers(0, 9).map(lambda count: b"\xff" * count))
def test_the_sum_is_the_internets(data):
    assert packets.ones_sum(data) == folded(data)


@given(PACKETS)
def test_only_a_corrupt_frame_fails_its_checksum(packet):
    assert is_intact(packet, packet.frame())
    assert not is_intact(packet, packet.frame(is_corrupt=True))


@given(PACKETS)
def test_an_adapter_that_follows_the_offload_makes_the_frame(packet):
    offloaded = packet.offloaded()
    (start, offset), frame = struct.unpack_from("<HH", offloaded, 6), bytearray(offloaded[10:])
    struct.pack_into("!H", frame, start + offset, folded(frame[start:]) ^ 0xFFFF or 0xFFFF)
    assert frame == packet.frame()


@given(VERSIONS, st.binary(min_size=1, max_size=300), st.integers(1, 400))
def test_segments_carry_the_stream_in_order(version, payload, mss):
    whole = Packet(version, TCP, payload)
    segments = whole.segments(mss)
    assert b"".join(each.payload for each in segments) == payload
    assert {len(each.payload) for each in segments[:-1]} <= {mss}
    assert segments[-1].sequence + len(segments[-1].payload) == whole.sequence + len(payload)


@given(st.integers(68, 9000), VERSIONS)
def test_a_filling_reaches_the_mtu(mtu, version):
    assert len(Packet(version, TCP, packets.filling(mtu, version, TCP)).frame()) == mtu + 14
