"""What arguments may be. Only type checkers read this."""

import os
from collections.abc import Sequence
from datetime import timedelta
from ipaddress import IPv4Address, IPv6Address
from typing import Literal, SupportsBytes, SupportsIndex, TypeAlias, TypedDict

StrPath: TypeAlias = str | os.PathLike[str]
Bytes: TypeAlias = bytes | bytearray | memoryview | SupportsBytes
# A `Packet`, or the bytes of a frame, such as a packet of scapy's.
Frame: TypeAlias = Bytes
# Seconds, or text such as "20us".
Time: TypeAlias = float | str | timedelta
Ip: TypeAlias = str | IPv4Address | IPv6Address

# The values of fields. Text is read as in the frame language, and None leaves a field unset.
Number: TypeAlias = SupportsIndex | str | Sequence[int | str | range] | None
Text: TypeAlias = Number | IPv4Address | IPv6Address
Data: TypeAlias = Bytes | str | None

class Settings(TypedDict, total=False):
    wire: Literal["roce2", "roce1", "ib"] | None
    mtu: int | None
    payload: Data
    psns: Literal["shared", "per-qp"] | None
    icrc: int | str | None
    vcrc: int | str | None
    fcs: int | str | None
    padding: Data
    ip_options: Data
    inner: Literal["ethernet", "ip"] | None
    outer_ip_options: Data
    tunnel_options: Data
    flip: str | None
    truncate: int | None
    link: int | str | None
    trailer: Data
    preamble: bool | None
    orig_len: int | None
    time_ns: int | None

class RouteOptions(TypedDict, total=False):
    allow_set: bool
    timeout: Time
    retries: int
    qkey: int
    pkey: int
    allow_firmware_command: bool

class Qp(TypedDict, total=False):
    qp: int
    peer_qp: int
    psn: int
    transport: Literal["rc", "uc", "ud"]
    mtu: int
    pkey: int
    qkey: int
    echo: bool
    receives: int | None
    receive_size: int
    rnr_timer: int
    ack_timeout: Time | None
    retries: int
    rnr_retries: int
    window: int
    outstanding_reads: int
    resumed_read: Literal["first", "middle"]

class ResponderQp(Qp, total=False):
    send_psn: int

class RequesterQp(Qp, total=False):
    peer_psn: int
