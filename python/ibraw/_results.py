"""Plain results, most of which the native module fills in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._fields import Headers
    from ._native import Packet
else:
    Headers = object


class ExpectationFailed(AssertionError):
    """The device did not do what was expected. A mistake in the expectation is a ValueError."""


class Skipped(Exception):
    """A script ended with `skip`, or needs what the device lacks. The message is the reason."""


@dataclass(frozen=True)
class Field:
    """A row of the field table."""

    name: str
    header: str
    bits: int
    type: str
    doc: str


@dataclass(frozen=True)
class Finding:
    """Something wrong, at one frame. Frames count from 1."""

    frame: int
    rule: str
    severity: str
    message: str
    time_ns: int
    source: str | None
    destination: str | None

    def __str__(self) -> str:
        return f"frame {self.frame}: {self.severity}: {self.rule}: {self.message}"


@dataclass(frozen=True)
class Connection:
    """One requester's traffic, and the responses to it."""

    transport: str
    requester: str
    responder: str
    packets: int
    resent: int
    messages: int
    bytes: int
    gaps: int
    naks: int
    mtu: int | None
    goodput_bps: float | None
    outcome: str


@dataclass(frozen=True)
class Report:
    """All the results of a check. It is true if it is `ok`."""

    findings: list[Finding]
    connections: list[Connection] = field(repr=False)
    frames: int
    rdma_frames: int
    unverified: int
    errors: int
    warnings: int
    verdict: str

    @property
    def ok(self) -> bool:
        """Whether no finding is an error, as for the exit status of `ibraw check`."""
        return self.errors == 0

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return "\n".join([*map(str, self.findings), self.verdict])


@dataclass(frozen=True)
class Completion:
    """The end of a work request, or a message that the peer sent (`incoming`, with the id 0)."""

    id: int
    ok: bool
    status: str
    incoming: bool
    psn: int
    data: bytes = field(repr=False)
    original: int | None
    imm: int | None
    started_ns: int
    finished_ns: int


@dataclass(frozen=True)
class Counters:
    """What a requester's QP has met."""

    packets: int
    resent: int
    naks: int
    rnr_naks: int
    implied_naks: int
    timeouts: int
    cnps: int


@dataclass(frozen=True)
class Message(Headers):
    """The packets that an expectation took. A header or a field is that of the first that has it."""

    packets: list[Packet]

    @property
    def kind(self) -> str:
        """The kind of the last packet, which is the one that tells of immediate data."""
        return self.packets[-1].kind

    @property
    def payload(self) -> bytes:
        return b"".join(packet.payload for packet in self.packets)

    @property
    def time_ns(self) -> int:
        """When the first packet arrived."""
        return self.packets[0].time_ns

    def __getitem__(self, name: str) -> Any:
        return next((packet for packet in self.packets if name in packet), self.packets[0])[name]

    def __contains__(self, name: str) -> bool:
        return any(name in packet for packet in self.packets)

    def __iter__(self) -> Iterator[Packet]:
        return iter(self.packets)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or name == "packets":
                raise AttributeError(name)
            return getattr(next((each for each in self.packets if hasattr(each, name)), self.packets[0]), name)
