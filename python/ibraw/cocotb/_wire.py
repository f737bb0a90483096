"""Ethernet frames over a source and a sink of cocotbext-axi or cocotbext-eth: a MAC's work."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import Any

from cocotb.simtime import get_sim_time
from cocotbext.axi import AxiStreamFrame, AxiStreamSource
from cocotbext.eth import GmiiFrame, GmiiSource, MiiSource, RgmiiSource, XgmiiFrame, XgmiiSource

PREAMBLE = b"\x55" * 7 + b"\xd5"
SHORTEST_FRAME = 60
FCS_SIZE = 4


def now_ns() -> int:
    return int(get_sim_time("ns"))


def fcs_of(frame: bytes) -> bytes:
    return zlib.crc32(frame).to_bytes(FCS_SIZE, "little")


class Wire:
    """Pads frames, and adds and strips what the interface carries of the preamble and the FCS."""

    def __init__(self, source: Any, sink: Any, *, fcs: bool | None, pad: bool) -> None:
        if isinstance(source, AxiStreamSource):
            self._frame_type: Any = AxiStreamFrame
        elif isinstance(source, XgmiiSource):
            self._frame_type = XgmiiFrame
        elif isinstance(source, GmiiSource | MiiSource | RgmiiSource):
            self._frame_type = GmiiFrame
        else:
            raise TypeError(f"a link needs an AXI-Stream, GMII or XGMII source first, not {type(source).__name__}")
        self._source, self._sink, self._pad = source, sink, pad
        self._is_phy = self._frame_type is not AxiStreamFrame
        self._has_fcs = self._is_phy if fcs is None else fcs
        self._waiting = 0
        self._progress_ns = 0

    def send(self, frame: bytes, on_leaving: Callable[[], None]) -> None:
        """Queues a frame. `on_leaving` is called when its last beat is on the bus."""
        if not frame and not self._is_phy:
            raise ValueError("AXI-Stream cannot carry an empty frame")
        if self._pad:
            frame = frame.ljust(SHORTEST_FRAME, b"\0")
        if self._has_fcs:
            frame += fcs_of(frame)

        def leave(_: object) -> None:
            self._waiting -= 1
            self._progress_ns = now_ns()
            on_leaving()

        if not self._waiting:
            self._progress_ns = now_ns()
        self._waiting += 1
        self._source.send_nowait(self._frame_type(PREAMBLE + frame if self._is_phy else frame, tx_complete=leave))

    @property
    def stalled_ns(self) -> int:
        """For how long frames have waited with none leaving."""
        return now_ns() - self._progress_ns if self._waiting else 0

    @property
    def is_receiving(self) -> bool:
        """Whether a frame from the design has begun, and not ended yet."""
        if not self._is_phy:
            return not self._sink.idle()
        # These sinks tell nothing of a frame before its end, so the signals have to.
        if self._frame_type is XgmiiFrame:
            return "0" in str(self._sink.ctrl.value)
        valid = self._sink.dv if hasattr(self._sink, "dv") else self._sink.ctrl
        return str(valid.value) == "1"

    async def receive(self) -> tuple[bytes, tuple[str, str] | None]:
        """The next frame, and if a MAC would drop it, the rule that it breaks and how."""
        received = await self._sink.recv()
        frame = bytes(received.data if self._is_phy else received.tdata)
        if self._is_phy:
            # A PHY may shorten the preamble.
            start = frame.lstrip(PREAMBLE[:1])
            if start[:1] != PREAMBLE[-1:]:
                return frame, ("bad-preamble", f"the frame starts with {frame[:8].hex()}, not {PREAMBLE.hex()}")
            frame = start[1:]
            if received.ctrl if self._frame_type is XgmiiFrame else received.error:
                return frame, ("signalled-error", "the design signalled an error within the frame")
        if self._has_fcs:
            frame, fcs = frame[:-FCS_SIZE], frame[-FCS_SIZE:]
            if fcs != fcs_of(frame):
                return frame, ("bad-fcs", f"the FCS is {fcs.hex()}, and should be {fcs_of(frame).hex()}")
        if self._is_phy and len(frame) < SHORTEST_FRAME:
            return frame, ("runt", f"the frame has {len(frame)} bytes, and is not padded to {SHORTEST_FRAME}")
        return frame, None
