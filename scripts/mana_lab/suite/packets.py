# SPDX-License-Identifier: GPL-2.0-or-later
"""Frames built byte by byte, so that what arrives can be compared with what was meant."""

import dataclasses
import ipaddress
import struct
from dataclasses import dataclass

from . import rss

MARKED = "02:6c:61:62:00:01"  # frame-relay shows only frames to or from such an address
BROADCAST = "ff:ff:ff:ff:ff:ff"
MULTICAST = "01:00:5e:01:02:03"
ICMP, TCP, UDP = 1, 6, 17
NAMES = {ICMP: "ICMP", TCP: "TCP", UDP: "UDP"}
ETHERNET_BYTES = 14
SHORTEST_FRAME = 60

# Nobody's, so that no stack answers
_ADDRESSES = {4: ("198.18.0.1", "198.18.0.2"), 6: ("2001:2::1", "2001:2::2")}
_CHECKSUM_AT = {ICMP: 2, TCP: 16, UDP: 6}
_NEEDS_CHECKSUM, _SEGMENTATION = 1, {4: 1, 6: 4}  # in a virtio_net_hdr
_NO_OFFLOAD = bytes(10)
_ACK, _DONT_FRAGMENT = 0x10, 0x4000


def ones_sum(data: bytes) -> int:
    """The Internet checksum, before it is inverted."""
    total = int.from_bytes(data + bytes(len(data) % 2))
    return total % 0xFFFF or (0xFFFF if total else 0)


def _put(data: bytes, at: int, value: int) -> bytes:
    return data[:at] + value.to_bytes(2) + data[at + 2 :]


def filler(size: int) -> bytes:
    return bytes((7 * index + size) % 251 for index in range(size))


@dataclass(frozen=True)
class Packet:
    version: int
    protocol: int
    payload: bytes
    destination: str = MARKED
    source: str = MARKED
    port: int = 5000
    number: int = 1  # IPv4's id
    sequence: int = 1000
    vlan: int | None = None

    def __str__(self) -> str:
        tag = "" if self.vlan is None else f" in VLAN {self.vlan & 0xFFF}"
        return f"{NAMES[self.protocol]}/IPv{self.version} of {len(self.payload)} bytes{tag}"

    def hashed(self, key: bytes) -> int:
        source, destination = _ADDRESSES[self.version]
        return rss.toeplitz(key, (source, self.port), (destination, rss.DISCARD_PORT))

    @property
    def _addresses(self) -> bytes:
        return b"".join(ipaddress.ip_address(each).packed for each in _ADDRESSES[self.version])

    @property
    def _transport(self) -> bytes:
        """With a checksum of zero"""
        ports = struct.pack("!HH", self.port, rss.DISCARD_PORT)
        headers = {
            ICMP: struct.pack("!BBHHH", 0, 0, 0, self.port, 1),
            TCP: ports + struct.pack("!IIBBHHH", self.sequence, 1, 0x50, _ACK, 1000, 0, 0),
            UDP: ports + struct.pack("!HH", 8 + len(self.payload) & 0xFFFF, 0),
        }
        return headers[self.protocol] + self.payload

    @property
    def _pseudo_header(self) -> bytes:
        if self.protocol == ICMP:
            return b""
        return self._addresses + struct.pack("!HH", self.protocol, len(self._transport))

    @property
    def _below(self) -> bytes:
        """Ethernet's header and IP's"""
        ethernet = bytes.fromhex((self.destination + self.source).replace(":", ""))
        ethernet += b"" if self.vlan is None else struct.pack("!HH", 0x8100, self.vlan)
        size = len(self._transport)
        if self.version == 6:
            header = struct.pack("!IHBB", 6 << 28, size, self.protocol, 64) + self._addresses
            return ethernet + b"\x86\xdd" + header
        fields = (0x45, 0, 20 + size, self.number, _DONT_FRAGMENT, 64, self.protocol, 0)
        header = struct.pack("!BBHHHBBH", *fields) + self._addresses
        return ethernet + b"\x08\x00" + _put(header, 10, ones_sum(header) ^ 0xFFFF)

    def _with_checksum(self, value: int) -> bytes:
        return self._below + _put(self._transport, _CHECKSUM_AT[self.protocol], value)

    def frame(self, *, is_corrupt: bool = False) -> bytes:
        checksum = ones_sum(self._pseudo_header + self._transport) ^ 0xFFFF or 0xFFFF
        return self._with_checksum(checksum % 0xFFFE + 1 if is_corrupt else checksum)

    def offloaded(self, mss: int = 0, linear: int = 0) -> bytes:
        """For the adapter to finish. Some of the payload may share the headers' buffer."""
        frame, start = self._with_checksum(ones_sum(self._pseudo_header)), len(self._below)
        kind, headers = _SEGMENTATION[self.version] if mss else 0, len(frame) - len(self.payload)
        offload = (_NEEDS_CHECKSUM, kind, headers + linear, mss, start, _CHECKSUM_AT[self.protocol])
        return struct.pack("<BBHHHH", *offload) + frame

    def segments(self, mss: int) -> list["Packet"]:
        return [
            dataclasses.replace(
                self,
                payload=self.payload[at : at + mss],
                number=self.number + at // mss,
                sequence=self.sequence + at,
            )
            for at in range(0, len(self.payload), mss)
        ]


def finished(frame: bytes) -> bytes:
    return _NO_OFFLOAD + frame


def filling(mtu: int, version: int, protocol: int) -> bytes:
    """The payload with which a packet is as long as an MTU allows."""
    return filler(mtu + ETHERNET_BYTES - len(Packet(version, protocol, b"").frame()))


def is_padded(found: bytes, meant: bytes) -> bool:
    """Whether it is that frame, with at most the zeros that a short one gets."""
    return found in (meant, meant.ljust(SHORTEST_FRAME, b"\0"))
