"""The far end of a design's Ethernet port."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from ipaddress import IPv4Address, ip_address
from typing import TYPE_CHECKING, Any

import cocotb
from cocotb.queue import Queue
from cocotb.task import Task
from cocotb.triggers import SimTimeoutError, Timer, with_timeout
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

from .._native import Conversation, Neighbours, Packet, Requester, Responder, Script, nanoseconds, parse
from .._results import ExpectationFailed, Message
from .._statements import Statements, statement, value_text
from . import _ipv4
from ._requester import RequesterModel
from ._scoreboard import Scoreboard
from ._station import Participant, Station
from ._wire import Wire, now_ns

if TYPE_CHECKING:
    from typing_extensions import Self

    from .._types import Bytes, Frame, Ip, StrPath, Time

log = logging.getLogger("cocotb.ibraw")


class Link(Statements[Coroutine[Any, Any, None], Coroutine[Any, Any, Message]]):
    """A host on the design's link, with the methods of `ibraw.Session` as coroutines.

    `source` and `sink` are cocotbext's, for AXI-Stream, GMII or XGMII. Enter it with `async with` once the
    design is out of reset; leaving it fails the test if the scoreboard found an error of the design.
    Keywords that are not listed set variables, such as `peer_qpn` and `psn`.
    """

    def __init__(
        self,
        source: Any,
        sink: Any,
        *,
        ip: Ip = "192.0.2.1",
        mac: str = "02:00:00:00:00:01",
        peer_ip: Ip = "192.0.2.2",
        peer_mac: str | None = None,
        within: Time = "100us",
        silence: Time = "10us",
        fcs: bool | None = None,
        pad: bool = True,
        pcap: StrPath | None = None,
        ignore: str | Iterable[str] = (),
        seed: int = 0,
        **variables: object,
    ) -> None:
        self.source, self.sink = source, sink
        self.ip, self.mac = ip_address(ip), mac
        self.peer_ip, self.peer_mac = ip_address(peer_ip), peer_mac
        self._wire = Wire(source, sink, fcs=fcs, pad=pad)
        self._neighbours = Neighbours(self.ip, mac)
        self._within_ns, self._silence_ns = nanoseconds(within), nanoseconds(silence)
        if not self._within_ns or not self._silence_ns:
            raise ValueError("within and silence must be at least 1 ns")
        self._conversation = Conversation(self.ip, mac, within, silence, seed)
        self._talker = self._station(self._conversation)
        self._stations = [self._talker]
        # Each frame by the time on the conversation's own clock, which is all that a message carries.
        self._arrivals: dict[tuple[int, Packet], Packet] = {}
        self._read_memory: Callable[[int, int], Awaitable[bytes]] | None = None
        self._others: Queue[Packet] = Queue()
        self._listener: Task[None] | None = None
        self._is_talking = self._is_closed = False
        self.set(peer=self.peer_ip, **variables)
        self.scoreboard = Scoreboard(pcap, ignore)

    @classmethod
    def axis(
        cls,
        dut: Any,
        clock: Any,
        reset: Any = None,
        *,
        into: str = "s_axis",
        out_of: str = "m_axis",
        **settings: Any,
    ) -> Link:
        """A link on the AXI-Stream signals with these prefixes. `reset` is active high."""
        source = AxiStreamSource(AxiStreamBus.from_prefix(dut, into), clock, reset)
        sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, out_of), clock, reset)
        # They would log every byte. The link logs a line for each frame, at the level DEBUG.
        for end in source, sink:
            end.log.setLevel(logging.WARNING)
        return cls(source, sink, **settings)

    async def start(self) -> None:
        """Begins to listen, and asks the design for its MAC unless `peer_mac` was given."""
        if self._is_closed:
            raise ValueError("the link is closed")
        if self._listener is None:
            self._listener = cocotb.start_soon(self._listen())
        if self.peer_mac is None:
            self.peer_mac = await self._ask_for_mac()
        self._conversation.set_next_hop(self.peer_mac)

    async def close(self) -> None:
        """Ends every connection, listens for `silence`, and raises the scoreboard's errors."""
        try:
            if not self._is_closed:
                await self._converse(None)
                await Timer(self._silence_ns, "ns", round_mode="ceil")
        finally:
            self._stop()
        if self.scoreboard.errors:
            raise ExpectationFailed(f"the scoreboard found errors of the design:\n{self.scoreboard}")

    async def __aenter__(self) -> Self:
        try:
            await self.start()
        except BaseException as failure:
            self._abandon(failure)
            raise
        return self

    async def __aexit__(self, _kind: object, failure: BaseException | None, _traceback: object) -> None:
        if failure is None:
            await self.close()
        else:
            self._abandon(failure)

    async def send(self, frames: str | Frame | Iterable[Frame], /, **fields: object) -> None:
        """Sends a line, which takes what it leaves unset from the connection; or packets as they are.

        It returns when they have left.
        """
        if isinstance(frames, str):
            return await self._perform(statement("send", frames, fields))
        if fields:
            raise TypeError("fields go with text; change a packet with replace")
        one = isinstance(frames, bytes | bytearray | memoryview) or hasattr(frames, "__bytes__")
        packets: Any = [frames] if one else frames
        await self.start()
        self._talker.emit(map(parse, packets))
        while self._talker.unsent:
            await self._talker.turn()

    async def send_udp(self, port: int, data: Bytes, *, source_port: int | None = None) -> None:
        """Sends a plain datagram to the design, by default from the same port number."""
        ips, ports = self._ipv4_pair("send the whole frame"), (port if source_port is None else source_port, port)
        await self.start()
        await self.send(_ipv4.datagram((self.mac, str(self.peer_mac)), ips, ports, bytes(data)))

    async def receive_other(self, *, within: Time | None = None) -> Packet:
        """The design's oldest frame that no statement sees and that is not ARP, such as a plain datagram."""
        await self.start()
        time_ns = self._within_ns if within is None else nanoseconds(within)
        try:
            return await with_timeout(self._others.get(), max(time_ns, 1), "ns", round_mode="ceil")
        except SimTimeoutError:
            raise ExpectationFailed(f"no frame other than RDMA and ARP came within {time_ns} ns") from None

    def set(self, **variables: object) -> None:
        """Sets variables. `qpn`, `peer_qpn` and `psn` describe a QP that was made out of band."""
        for name, value in variables.items():
            self._conversation.set(name, value_text(value))

    def number(self, expression: str) -> int:
        """The value of an expression such as `psn + 1`."""
        return self._conversation.number(expression)

    async def responder(self, **settings: Any) -> Responder:
        """Starts an `ibraw.Responder` at the link's address, which serves the design from now on."""
        responder = Responder(**{"ip": self.ip, "mac": self.mac, "ack_timeout": self._within, **settings})
        station = self._station(responder)

        async def serve() -> None:
            while station.is_open:
                await station.turn()

        await self._attach(station, serve)
        return responder

    async def requester(self, **settings: Any) -> RequesterModel:
        """Starts an `ibraw.Requester` towards the design. With `cm_port` it returns once it is connected."""
        await self.start()
        addresses = {"ip": self.ip, "mac": self.mac, "peer_ip": self.peer_ip, "peer_mac": self.peer_mac}
        times = {"ack_timeout": self._within} | ({"cm_timeout": self._within} if "cm_port" in settings else {})
        requester = Requester(**{**addresses, **times, **settings})
        model = RequesterModel(requester, self._station(requester), self._within_ns)
        await self._attach(model._station, model._run)
        await model._until(requester.connected)
        return model

    @property
    def _within(self) -> str:
        return f"{self._within_ns}ns"

    def _station(self, participant: Participant) -> Station:
        return Station(participant, self._wire, self._transmit, self._within_ns)

    async def _attach(self, station: Station, run: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._stations.append(station)
        await self.start()
        cocotb.start_soon(run())

    async def _perform(self, script: Script) -> None:
        await self._converse(script)

    async def _take(self, script: Script) -> Message:
        packets = await self._converse(script)
        return Message([self._arrivals[packet.time_ns, packet] for packet in packets])

    async def _converse(self, script: Script | None) -> list[Packet]:
        """Runs a script, or with None ends the connections. Returns what its latest expectation took."""
        if self._is_talking:
            raise RuntimeError("a link runs one statement at a time; await the last one first")
        self._is_talking = True
        try:
            await self.start()
            self._conversation.start(script)
            self._talker.advance()
            while self._conversation.running or self._talker.unsent:
                if (wanted := self._conversation.wanted_memory()) and self._read_memory:
                    self._conversation.give_memory(await self._read_memory(*wanted))
                    self._talker.advance()
                else:
                    await self._talker.turn()
            return self._conversation.outcome()
        finally:
            self._is_talking = False
            # A statement that was cancelled must not go on to take frames.
            if self._conversation.running:
                self._conversation.start(Script(""))

    def _transmit(self, packet: Packet, on_leaving: Callable[[], None] = lambda: None) -> None:
        def record() -> None:
            log.debug("sent %s", packet)
            self.scoreboard._record(parse(packet, time_ns=now_ns()), from_design=False)
            on_leaving()

        self._wire.send(bytes(packet), record)

    async def _listen(self) -> None:
        while True:
            frame, damage = await self._wire.receive()
            packet = parse(frame, time_ns=now_ns())
            log.debug("received %s", packet)
            self.scoreboard._record(packet, from_design=True, damage=damage)
            if damage is not None:
                continue
            for answer in self._neighbours.answer(packet):
                self._transmit(answer)
            self._arrivals.setdefault((self._talker.clock.now, packet), packet)
            # A port gives a script only RoCE and flow control, too.
            is_other = packet.kind == "raw" and "bth" not in packet
            if is_other and frame[12:14] != _ipv4.ARP_TYPE:
                self._others.put_nowait(packet)
            for station in self._stations:
                if not is_other or station is not self._talker:
                    station.receive(packet)

    def _ipv4_pair(self, otherwise: str) -> tuple[IPv4Address, IPv4Address]:
        if isinstance(self.ip, IPv4Address) and isinstance(self.peer_ip, IPv4Address):
            return self.ip, self.peer_ip
        raise ValueError(f"this needs IPv4; over IPv6, {otherwise}")

    async def _ask_for_mac(self) -> str:
        question = _ipv4.Question(self.mac, *self._ipv4_pair("give peer_mac"), self._within_ns)
        station = self._station(question)
        self._stations.append(station)
        try:
            while question.mac is None:
                if question.has_given_up:
                    raise ExpectationFailed(
                        f"the design does not answer ARP for {self.peer_ip}; "
                        "give its address as peer_ip, or if it has no ARP, its MAC as peer_mac"
                    )
                await station.turn()
        finally:
            self._stations.remove(station)
        return question.mac

    def _stop(self) -> None:
        self._is_closed = True
        if self._listener is not None:
            self._listener.cancel()
        for station in self._stations:
            station.close()
        self.scoreboard._finish()

    def _abandon(self, failure: BaseException) -> None:
        """The scoreboard often knows why an expectation failed, such as the mistake in an ICRC."""
        self._stop()
        # The design may not have had its time to answer.
        known = [error for error in self.scoreboard.errors if error.rule not in ("unanswered", "nothing-checked")]
        if known and isinstance(failure, ExpectationFailed):
            failure.args = ("\n".join([str(failure), "the scoreboard found:", *map(str, known)]),)
