"""Runs a script or a model on simulated time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Protocol

from cocotb.triggers import Event, First, Timer

from .._native import Packet
from .._results import ExpectationFailed
from ._wire import Wire, now_ns


class Participant(Protocol):
    def receive(self, now_ns: int, packet: Packet) -> list[Packet]: ...
    def advance(self, now_ns: int) -> list[Packet]: ...
    @property
    def deadline(self) -> int | None: ...


class Clock:
    """Simulated time, less the time for which it was stopped. Stops nest."""

    def __init__(self) -> None:
        self._stops = 0
        self._stopped_at = 0
        self._behind = 0

    @property
    def now(self) -> int:
        return (self._stopped_at if self._stops else now_ns()) - self._behind

    def stop(self) -> None:
        if not self._stops:
            self._stopped_at = now_ns()
        self._stops += 1

    def resume(self) -> None:
        self._stops -= 1
        if not self._stops:
            self._behind += now_ns() - self._stopped_at


class Station:
    """A participant on a wire.

    A participant takes its frames to leave at once, but a narrow bus needs thousands of cycles for
    them. So its clock stands still until they have left, and its timeouts count from then.
    """

    def __init__(
        self,
        participant: Participant,
        wire: Wire,
        transmit: Callable[[Packet, Callable[[], None]], None],
        patience_ns: int,
    ) -> None:
        self.clock = Clock()
        self.unsent = 0
        self.is_open = True
        self._participant, self._wire, self._transmit = participant, wire, transmit
        self._patience_ns = patience_ns
        self._news = Event()

    def emit(self, packets: Iterable[Packet]) -> None:
        for packet in packets:
            self._transmit(packet, self._on_leaving)
            self.unsent += 1
            self.clock.stop()

    def _on_leaving(self) -> None:
        self.unsent -= 1
        self.clock.resume()
        self.wake()

    def receive(self, packet: Packet) -> None:
        self.emit(self._participant.receive(self.clock.now, packet))
        self.wake()

    def advance(self) -> None:
        self.emit(self._participant.advance(self.clock.now))

    def wake(self) -> None:
        """Ends the current turn's wait, since the participant may have something new to do."""
        self._news.set()

    def close(self) -> None:
        """Lets its loop end. cocotb fails a task that is cancelled twice, and a test's end cancels it too."""
        self.is_open = False
        self.wake()

    async def turn(self) -> None:
        """Does what is due, or else waits until something may be."""
        deadline = self._participant.deadline
        if self.unsent:
            await self._wait_for_the_design()
        elif deadline is not None and deadline <= self.clock.now:
            self.advance()
        elif not await self._news_within(None if deadline is None else deadline - self.clock.now):
            await self._hear_out()

    async def _wait_for_the_design(self) -> None:
        left = self._patience_ns - self._wire.stalled_ns
        if left <= 0:
            raise ExpectationFailed(
                f"the design took no frame for {self._patience_ns} ns; "
                "check its clock, its reset and tready, or raise `within`"
            )
        await self._news_within(left)

    async def _hear_out(self) -> None:
        """A frame that began before a deadline counts as in time, or as breaking the silence."""
        if self._wire.is_receiving:
            self.clock.stop()
            try:
                await self._news_within(self._patience_ns)
            finally:
                self.clock.resume()

    async def _news_within(self, time_ns: int | None) -> bool:
        self._news.clear()
        timers = [] if time_ns is None else [Timer(time_ns, "ns", round_mode="ceil")]
        await First(self._news.wait(), *timers)
        return self._news.is_set()
