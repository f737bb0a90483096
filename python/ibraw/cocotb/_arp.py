"""Asks a design for its MAC."""

from __future__ import annotations

from ipaddress import IPv4Address

from .._native import Packet, parse

ETHER_TYPE = bytes.fromhex("0806")
# Ethernet and IPv4 addresses, with their sizes.
FORMAT = bytes.fromhex("0001 0800 06 04")
REQUEST = bytes.fromhex("0001")
TRIES = 3


class Question:
    """A participant that repeats an ARP request until `mac` is known or it `has_given_up`."""

    def __init__(self, own_mac: str, own_ip: IPv4Address, ip: IPv4Address, interval_ns: int) -> None:
        sender = bytes.fromhex(own_mac.replace(":", "").replace("-", ""))
        arp = FORMAT + REQUEST + sender + own_ip.packed + bytes(6) + ip.packed
        self._request = parse(b"\xff" * 6 + sender + ETHER_TYPE + arp)
        self._ip, self._interval_ns, self._tries = ip, interval_ns, 0
        self.deadline: int | None = 0
        self.mac: str | None = None

    @property
    def has_given_up(self) -> bool:
        return self._tries > TRIES

    def receive(self, now_ns: int, packet: Packet) -> list[Packet]:
        # The design's own request tells its MAC as well as a reply does.
        frame = bytes(packet)
        if frame[12:20] == ETHER_TYPE + FORMAT and frame[28:32] == self._ip.packed:
            self.mac = frame[22:28].hex(":")
        return []

    def advance(self, now_ns: int) -> list[Packet]:
        self._tries += 1
        self.deadline = now_ns + self._interval_ns
        return [] if self.has_given_up else [self._request]
