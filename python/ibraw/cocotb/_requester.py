"""The requester, with a coroutine for each work request."""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from cocotb.triggers import Event, First, Timer

from .._native import Requester
from .._results import Completion, ExpectationFailed
from ._station import Station
from ._wire import now_ns

if TYPE_CHECKING:
    from .._types import Bytes


class RequesterModel:
    """A requester on a link. To have several requests in flight, start each with `cocotb.start_soon`.

    A request that fails raises ExpectationFailed, unless `check=False`. A completion's times are those
    at which it was posted and completed.
    """

    def __init__(self, requester: Requester, station: Station, within_ns: int) -> None:
        self.requester = requester
        """The model itself, for its `counters` and its `offer`."""
        self._station, self._within_ns = station, within_ns
        self._done: dict[int, Completion] = {}
        self._incoming: deque[Completion] = deque()
        self._news = Event()

    async def _run(self) -> None:
        while self._station.is_open:
            await self._station.turn()
            for completion in self.requester.completions():
                completion = dataclasses.replace(completion, started_ns=now_ns(), finished_ns=now_ns())
                if completion.incoming:
                    self._incoming.append(completion)
                else:
                    self._done[completion.id] = completion
            self._news.set()
            self._news.clear()

    async def _until(self, holds: Callable[[], object], what: str | None = None) -> None:
        """With `what`, gives up after the link's `within`."""
        end = now_ns() + self._within_ns
        while not holds():
            if not self._station.is_open:
                raise ValueError("the link is closed")
            if what is None:
                await self._news.wait()
            elif now_ns() < end:
                await First(self._news.wait(), Timer(end - now_ns(), "ns", round_mode="ceil"))
            else:
                raise ExpectationFailed(f"{what} did not come within {self._within_ns} ns")

    async def _complete(self, number: int, check: bool) -> Completion:
        posted_ns = now_ns()
        self._station.wake()
        await self._until(lambda: number in self._done)
        completion = dataclasses.replace(self._done.pop(number), started_ns=posted_ns)
        if check and not completion.ok:
            raise ExpectationFailed(f"request {number} failed at PSN {completion.psn}: {completion.status}")
        return completion

    async def send(self, data: Bytes, *, imm: int | None = None, check: bool = True) -> Completion:
        return await self._complete(self.requester.send(data, imm=imm), check)

    async def write(self, data: Bytes, va: int, rkey: int, *, imm: int | None = None, check: bool = True) -> Completion:
        return await self._complete(self.requester.write(data, va, rkey, imm=imm), check)

    async def read(self, length: int, va: int, rkey: int, *, check: bool = True) -> Completion:
        return await self._complete(self.requester.read(length, va, rkey), check)

    async def fetch_add(self, va: int, rkey: int, add: int, *, check: bool = True) -> Completion:
        return await self._complete(self.requester.fetch_add(va, rkey, add), check)

    async def cmp_swap(self, va: int, rkey: int, compare: int, swap: int, *, check: bool = True) -> Completion:
        return await self._complete(self.requester.cmp_swap(va, rkey, compare, swap), check)

    async def receive(self) -> Completion:
        """The next message that the design sends."""
        await self._until(lambda: self._incoming, "a message from the design")
        return self._incoming.popleft()

    async def disconnect(self) -> None:
        """Frees the QP, and sends the DREQ of its connection, if it has one."""
        self._station.emit(self.requester.disconnect(self._station.clock.now))
        self._station.wake()
        await self._until(lambda: not self._station.unsent)
