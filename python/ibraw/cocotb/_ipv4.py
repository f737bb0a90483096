"""What a host sends besides RoCE: ARP requests, and the datagrams that set a design up."""

from __future__ import annotations

import struct
from ipaddress import IPv4Address

from .._native import Packet, parse

ARP_TYPE = bytes.fromhex("0806")
# Ethernet and IPv4 addresses, with their sizes.
FORMAT = bytes.fromhex("0001 0800 06 04")
REQUEST = bytes.fromhex("0001")
TRIES = 3


def octets(mac: str) -> bytes:
    return bytes(int(part, 16) for part in mac.replace("-", ":").split(":"))


def datagram(macs: tuple[str, str], ips: tuple[IPv4Address, IPv4Address], ports: tuple[int, int], data: bytes) -> bytes:
    """A UDP frame with no UDP checksum. Each pair is the source and the destination."""
    try:
        udp = struct.pack(">4H", *ports, 8 + len(data), 0) + data
        # No options, don't fragment, a TTL of 64, and UDP.
        start = struct.pack(">BBHHHBB", 0x45, 0, 20 + len(udp), 0, 0x4000, 64, 17)
    except struct.error:
        raise ValueError("a UDP port is below 65536, and a datagram holds at most 65507 bytes") from None
    addresses = ips[0].packed + ips[1].packed
    # The ones' complement of a ones' complement sum.
    checksum = -int.from_bytes(start + addresses, "big") % 0xFFFF
    return octets(macs[1]) + octets(macs[0]) + b"\x08\x00" + start + checksum.to_bytes(2, "big") + addresses + udp


class Question:
    """A participant that repeats an ARP request until `mac` is known or it `has_given_up`."""

    def __init__(self, own_mac: str, own_ip: IPv4Address, ip: IPv4Address, interval_ns: int) -> None:
        sender = octets(own_mac)
        arp = FORMAT + REQUEST + sender + own_ip.packed + bytes(6) + ip.packed
        self._request = parse(b"\xff" * 6 + sender + ARP_TYPE + arp)
        self._ip, self._interval_ns, self._tries = ip, interval_ns, 0
        self.deadline: int | None = 0
        self.mac: str | None = None

    @property
    def has_given_up(self) -> bool:
        return self._tries > TRIES

    def receive(self, now_ns: int, packet: Packet) -> list[Packet]:
        # The design's own request tells its MAC as well as a reply does.
        frame = bytes(packet)
        if frame[12:20] == ARP_TYPE + FORMAT and frame[28:32] == self._ip.packed:
            self.mac = frame[22:28].hex(":")
        return []

    def advance(self, now_ns: int) -> list[Packet]:
        self._tries += 1
        self.deadline = now_ns + self._interval_ns
        return [] if self.has_given_up else [self._request]
