# SPDX-License-Identifier: GPL-2.0-or-later
"""Where receive-side scaling should put a flow, worked out apart from the device."""

import ipaddress
import struct

DISCARD_PORT = 9  # where udp-send sends


def toeplitz(key: bytes, source: tuple[str, int], destination: tuple[str, int]) -> int:
    addresses = b"".join(ipaddress.ip_address(end[0]).packed for end in (source, destination))
    data = addresses + struct.pack("!HH", source[1], destination[1])
    result = 0
    for bit in range(len(data) * 8):
        if data[bit // 8] & 0x80 >> bit % 8:
            result ^= int.from_bytes(key) >> (len(key) * 8 - 32 - bit)
    return result & 0xFFFFFFFF
