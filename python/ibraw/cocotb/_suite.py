"""The conformance suite, as one cocotb test for each case."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cocotb
import pytest

from .._native import Script, suite_cases
from .._results import Skipped
from ._link import Link
from ._scoreboard import RULES_ON_OUTCOME


@dataclass(frozen=True)
class QpRequest:
    """The QP and the region that a case wants. A field leaves its default only if the design supports that."""

    peer_qpn: int = 0x22
    """The tester's QP."""
    psn: int = 0x100
    """The PSN of the tester's first request. Only with `start-psn` must the design take it."""
    mtu: int = 1024
    transport: str = "rc"
    access: str = "rwa"
    """The region's rights: read, write, atomic."""
    qp_access: str = "rwa"
    fill: str = "zero"
    """What the region holds: `zero`, or `count` for 0, 1, 2 and so on to 255."""
    receives: int | None = None
    """How many receives are posted, once; None for as many as it takes."""
    receive_size: int = 8192
    rnr_timer: int = 12
    echo: bool = False
    qkey: int = 0x11111111


@dataclass(frozen=True)
class Qp:
    """What the design made."""

    va: int
    rkey: int
    size: int
    """The region's bytes. The cases need 4096."""
    qpn: int | None = None
    """The design's QP; None if the case is to connect through the CM."""
    psn: int | None = None
    """The PSN that it expects first, if that is not the request's."""
    peer_qpn: int | None = None
    """The QP that it answers to, if that is not the request's."""


class Target:
    """A design, as the suite sees it. Each case makes a new one from `dut`.

    A subclass sets `supports`. Its `__init__` starts the clock, and sets `link` to a new `Link`.
    """

    supports: str = ""
    """The design's capabilities, such as `rc,write,read`. A case that needs another is skipped."""
    link: Link

    def __init__(self, dut: Any) -> None:
        self.dut = dut

    async def reset(self) -> None:
        """Makes the design forget the last case."""
        raise NotImplementedError(f"{type(self).__name__} needs a reset method")

    async def make_qp(self, request: QpRequest) -> Qp | None:
        """Sets up a QP and a region. A design that supports `ibraw-target` does so by itself, and needs none."""
        return None

    async def read_memory(self, va: int, length: int) -> bytes:
        """Reads the region from outside. It is called only if the design supports `peek`."""
        raise NotImplementedError(f"{type(self).__name__} supports peek, so it needs a read_memory method")


def conformance(target: type[Target], *names: str, skip: str | Iterable[str] = ()) -> dict[str, Any]:
    """A cocotb test for each case, by name: pass them to `globals().update`.

    `names` and `skip` choose cases by the starts of their names. With none, it takes those for responders.
    """
    if not target.supports:
        raise ValueError(f"{target.__name__}.supports is empty, so every case would be skipped")
    cases = suite_cases(list(names), [skip] if isinstance(skip, str) else list(skip))
    return {name: _test(target, name, description, script) for name, description, script in cases}


def _test(target: type[Target], name: str, description: str, script: Script) -> Any:
    lacking = script.lacking(target.supports)

    async def case(dut: Any) -> None:
        if lacking is not None:
            pytest.skip(lacking)
        try:
            await _run(target(dut), script)
        except Skipped as reason:
            pytest.skip(str(reason))

    case.__module__, case.__doc__ = target.__module__, description
    return cocotb.test(name=name)(case)


async def _run(target: Target, script: Script) -> None:
    link = target.link
    link._conversation.set_capabilities(target.supports)
    link._read_memory = target.read_memory
    # Many cases send what must get a NAK or no answer, and each says itself which answers it requires.
    link.scoreboard.ignore(*RULES_ON_OUTCOME)
    await target.reset()
    request = _request(dict(script.settings()))
    qp = await target.make_qp(request)
    async with link:
        if qp is not None:
            link.set(va=qp.va, rkey=qp.rkey, size=qp.size, qkey=request.qkey)
        if qp is not None and qp.qpn is not None:
            own = request.peer_qpn if qp.peer_qpn is None else qp.peer_qpn
            link.set(qpn=own, peer_qpn=qp.qpn, psn=request.psn if qp.psn is None else qp.psn)
        await link.run(script)


def _request(settings: dict[str, str]) -> QpRequest:
    """The settings are in the words of `ibraw-target`."""
    texts = {"type": "transport", "access": "access", "qp-access": "qp_access", "fill": "fill"}
    numbers = {"psn": "psn", "recv-size": "receive_size", "rnr-timer": "rnr_timer", "qkey": "qkey"}
    fields: dict[str, Any] = {field: settings[name] for name, field in texts.items() if name in settings}
    fields |= {field: int(settings[name], 0) for name, field in numbers.items() if name in settings}
    if settings.get("recv") == "0" or settings.get("repost") == "0":
        fields["receives"] = int(settings.get("recv", "16"), 0)
    return QpRequest(echo=settings.get("echo") == "1", **fields)
