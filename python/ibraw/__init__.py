"""Compose, send, capture, check and replay InfiniBand and RoCE packets.

>>> [packet] = build("rc-write reth.va=0x1000", payload=b"hello", bth_psn=5)
>>> packet.kind, packet.bth.psn, packet.icrc_ok
('rc-write-only', 5, True)
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ._native import (
    Checker,
    Frames,
    Header,
    Memory,
    Packet,
    Port,
    Reader,
    Requester,
    Responder,
    Script,
    Writer,
    __version__,
    add_roce_port,
    build,
    field_table,
    generate,
    load_headers,
    open,
    pair,
    parse,
    read,
)
from ._results import Completion, Connection, Counters, ExpectationFailed, Field, Finding, Message, Report, Skipped
from ._session import Session

if TYPE_CHECKING:
    from ._types import Frame, StrPath

__all__ = [
    "Checker",
    "Completion",
    "Connection",
    "Counters",
    "ExpectationFailed",
    "Field",
    "Finding",
    "Frames",
    "Header",
    "Memory",
    "Message",
    "Packet",
    "Port",
    "Reader",
    "Report",
    "Requester",
    "Responder",
    "Script",
    "Session",
    "Skipped",
    "Writer",
    "__version__",
    "add_roce_port",
    "build",
    "check",
    "field_table",
    "generate",
    "load_headers",
    "open",
    "pair",
    "parse",
    "read",
    "write",
]


def write(path: StrPath, packets: Frame | Iterable[Frame]) -> int:
    """Writes a capture in the format of its name, and returns the number of packets."""
    with Writer(path) as writer:
        return writer.write(packets)


def check(
    source: StrPath | Frame | Iterable[Frame],
    *,
    strict: bool = False,
    ignore: str | Iterable[str] = (),
    truncated: int | None = None,
) -> Report:
    """Checks packets, or the capture at a path. `strict` says that none is missing or cut."""
    checker = Checker(strict=strict, ignore=ignore, truncated=truncated)
    checker.feed(read(source) if isinstance(source, str | os.PathLike) else source)
    return checker.finish()
