"""The conformance suite and two tests of our own, on rc_responder.sv. Start it with run_cocotb.py."""

import os
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, Timer

from ibraw.cocotb import Link, Qp, QpRequest, Target, conformance

QPN, VA, RKEY, SIZE = 0x11, 0x1000, 0x77, 4096


class Design(Target):
    supports = "rc,send,write,read,peek,fill,start-psn,receives,rnr-timer,access"

    def __init__(self, dut: Any) -> None:
        super().__init__(dut)
        Clock(dut.clk, 4, "ns").start()
        dut.fault_enable.value = int(os.environ.get("FAULTS", "0"))
        # The design has no ARP, so the link is told its MAC.
        self.link = Link.axis(dut, dut.clk, dut.rst, peer_mac="02:00:00:00:00:02", within="20us", silence="2us")

    async def reset(self) -> None:
        self.dut.rst.value = 1
        await ClockCycles(self.dut.clk, 2)
        self.dut.rst.value = 0
        await ClockCycles(self.dut.clk, 2)

    async def make_qp(self, request: QpRequest) -> Qp:
        dut = self.dut
        dut.cfg_qpn.value, dut.cfg_va.value, dut.cfg_rkey.value = QPN, VA, RKEY
        dut.cfg_peer_qpn.value, dut.cfg_psn.value = request.peer_qpn, request.psn
        dut.cfg_access.value = ("r" in request.access) | ("w" in request.access) << 1
        dut.cfg_receives.value = 255 if request.receives is None else request.receives
        dut.cfg_receive_size.value, dut.cfg_rnr_timer.value = request.receive_size, request.rnr_timer
        dut.cfg_fill.value = request.fill == "count"
        # The design reads its settings during a reset.
        await self.reset()
        return Qp(qpn=QPN, va=VA, rkey=RKEY, size=SIZE)

    async def read_memory(self, va: int, length: int) -> bytes:
        data = bytearray()
        for offset in range(va - VA, va - VA + length):
            self.dut.peek_offset.value = offset
            await Timer(1, "ns")
            data.append(int(self.dut.peek_data.value))
        return bytes(data)


globals().update(conformance(Design))


@cocotb.test
async def a_gap_gets_one_nak(dut: Any) -> None:
    design = Design(dut)
    await design.make_qp(QpRequest(peer_qpn=0x22, psn=5))
    async with design.link as link:
        link.set(qpn=0x22, peer_qpn=QPN, psn=5)
        link.scoreboard.ignore("unanswered")
        await link.send("rc-write", bth_psn=6, reth_va=VA, reth_rkey=RKEY, payload=b"too soon")
        nak = await link.expect("rc-ack aeth.syndrome=nak-psn-sequence")
        assert nak.bth.psn == 5
        await link.send("rc-write", bth_psn=7, reth_va=VA, reth_rkey=RKEY, payload=b"later still")
        await link.expect_nothing("5us")


@cocotb.test
async def what_is_written_is_read_back(dut: Any) -> None:
    design = Design(dut)
    await design.make_qp(QpRequest(peer_qpn=0x22, psn=5))
    async with design.link as link:
        requester = await link.requester(qp=0x22, peer_qp=QPN, psn=5)
        data = bytes(range(251)) * 9
        await requester.write(data, VA + 1, RKEY)
        await requester.send(b"done")
        assert (await requester.read(len(data), VA + 1, RKEY)).data == data
        assert await design.read_memory(VA + 1, 16) == data[:16]
