"""cocotb tests of the link, on cables.sv. At the far end are cocotbext's own models and scapy, or a second link."""

import logging
import time
import zlib

import cocotb
import pytest
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, SimTimeoutError, Timer, with_timeout
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource
from cocotbext.eth import GmiiFrame, GmiiSink, GmiiSource, XgmiiFrame, XgmiiSink, XgmiiSource
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Ether
from scapy.utils import rdpcap

import ibraw
from ibraw.cocotb import Link, Target, conformance

NEAR_MAC, FAR_MAC = "02:00:00:00:00:01", "02:aa:00:00:00:02"
FRAME_TYPES = {"gmii": GmiiFrame, "xgmii": XgmiiFrame}
BACK = "ip.src=192.0.2.2 ip.dst=192.0.2.1"
each_phy = cocotb.parametrize(kind=list(FRAME_TYPES))
each_kind = cocotb.parametrize(kind=[*FRAME_TYPES, "axis"])


def end(dut, kind, side):
    """A source and a sink."""
    logging.getLogger("cocotb.cables").setLevel(logging.WARNING)

    def signals(names):
        return [dut[f"{kind}_{side}_{name}"] for name in names.split()]

    if kind == "gmii":
        return GmiiSource(*signals("txd tx_er tx_en"), dut.clk), GmiiSink(*signals("rxd rx_er rx_dv"), dut.clk)
    if kind == "xgmii":
        return XgmiiSource(*signals("txd txc"), dut.clk), XgmiiSink(*signals("rxd rxc"), dut.clk)
    source, sink = (AxiStreamBus.from_prefix(dut, f"{side}_{way}") for way in ("tx", "rx"))
    return AxiStreamSource(source, dut.clk), AxiStreamSink(sink, dut.clk)


async def cable(dut, kind, **settings):
    """A link, and the far end's source and sink."""
    Clock(dut.clk, 8, "ns").start()
    settings = {"peer_mac": FAR_MAC, "within": "20us", "silence": "1us", **settings}
    link, far = Link(*end(dut, kind, "near"), **settings), end(dut, kind, "far")
    await ClockCycles(dut.clk, 4)
    # What the last test left on the cable.
    for sink in link.sink, far[1]:
        sink.clear()
    return link, *far


def far_link(source, sink):
    return Link(source, sink, ip="192.0.2.2", mac=FAR_MAC, peer_ip="192.0.2.1", peer_mac=NEAR_MAC, silence="1us")


def framed(kind, data):
    return FRAME_TYPES[kind].from_payload(bytes(data)) if kind in FRAME_TYPES else bytes(data)


async def taken(sink):
    """The next frame, after cocotbext has judged what a PHY carries around it."""
    frame = await with_timeout(sink.recv(), 100, "us")
    if hasattr(frame, "tdata"):
        return bytes(frame.tdata)
    assert frame.check_fcs() and frame.get_preamble().endswith(b"\x55" * 6 + b"\xd5")
    return bytes(frame.get_payload())


@cocotb.test
@each_kind
async def arp_padding_and_the_pcap(dut, kind):
    link, source, sink = await cable(dut, kind, peer_mac=None, pcap=f"{kind}.pcap")

    async def design():
        await taken(sink)
        repeated = await taken(sink)
        question = Ether(repeated)
        assert (len(repeated), question.dst, question.op, question.pdst) == (60, "ff:ff:ff:ff:ff:ff", 1, "192.0.2.2")
        own = {"hwsrc": FAR_MAC, "psrc": "192.0.2.2", "pdst": question.psrc}
        await source.send(framed(kind, Ether(src=FAR_MAC, dst=question.src) / ARP(op=2, hwdst=question.hwsrc, **own)))
        request = await taken(sink)
        assert Ether(request).dst == FAR_MAC and request[58:] == bytes(2) and ibraw.parse(request).icrc_ok
        await source.send(framed(kind, Ether(src=FAR_MAC, dst="ff:ff:ff:ff:ff:ff") / ARP(op=1, **own)))
        answer = Ether(await taken(sink))
        assert (answer.op, answer.hwsrc, answer.psrc, answer.dst) == (2, NEAR_MAC, "192.0.2.1", FAR_MAC)
        await source.send(framed(kind, *ibraw.build(f"rc-ack {BACK} aeth.msn=1")))

    far, start = cocotb.start_soon(design()), get_sim_time("ns")
    async with link:
        await link.send("rc-send bth.psn=0")
        ack = await link.expect("rc-ack", bth_psn=0)
        assert (ack.time_ns, ack.packets[0].trailer) == (int(get_sim_time("ns")), b"")
    await far
    recorded = rdpcap(f"{kind}.pcap")
    assert [ARP in frame for frame in recorded] == [True, True, True, False, True, True, False]
    times = [int(frame.time * 10**9) for frame in recorded]
    assert start < times[0] < times[0] + 20_000 <= times[1] and sorted(times) == times and times[-1] == ack.time_ns


@cocotb.test
async def set_up_messages_pass_beside_the_statements(dut):
    link, source, sink = await cable(dut, "axis", pad=False)
    await link.send_udp(0x4321, b"open QP 1", source_port=7)
    outer = Ether(src=NEAR_MAC, dst=FAR_MAC) / IP(src="192.0.2.1", dst="192.0.2.2", id=0, flags="DF")
    assert await taken(sink) == bytes(outer / UDP(sport=7, dport=0x4321, chksum=0) / b"open QP 1")
    back = Ether(src=FAR_MAC, dst=NEAR_MAC)
    await source.send(bytes(back / ARP(op=2, hwsrc=FAR_MAC, psrc="192.0.2.2")))
    await source.send(bytes(back / IP(src="192.0.2.2", dst="192.0.2.1") / UDP(sport=1, dport=7) / b"done"))
    await link.expect_nothing()
    answer = await link.receive_other()
    assert (answer.udp.dport, answer.payload) == (7, b"done")
    with pytest.raises(ibraw.ExpectationFailed, match="within 1000 ns"):
        await link.receive_other(within="1us")


@cocotb.test
async def a_test_may_end_with_its_link(dut):
    link, source, _ = await cable(dut, "axis")
    async with link:
        responder = await link.responder(va=0, rkey=1)
        await source.send(bytes(*ibraw.build(f"rc-write {BACK} eth.dst={NEAR_MAC} reth.rkey=1 payload=text:hi")))
        await link.expect("rc-write")
    assert responder.memory[:2] == b"hi"


@cocotb.test
async def a_design_without_arp_is_explained(dut):
    link, _, _ = await cable(dut, "axis", peer_mac=None, within="1us")
    with pytest.raises(ibraw.ExpectationFailed, match="does not answer ARP for 192.0.2.2.*peer_mac"):
        await link.start()


@cocotb.test
@each_phy
@cocotb.parametrize(rule=["bad-fcs", "bad-preamble", "runt", "signalled-error"])
async def what_a_mac_would_drop_is_reported(dut, kind, rule):
    link, source, _ = await cable(dut, kind, within="2us")
    [request] = ibraw.build(f"rc-send {BACK}")
    frame = FRAME_TYPES[kind].from_payload(bytes(request), min_len=0 if rule == "runt" else 60)
    frame.data[{"bad-fcs": -1, "bad-preamble": 7}.get(rule, 0)] ^= rule.startswith("bad")
    if rule == "signalled-error":
        frame.data[20] = 0xFE
        frame.error = frame.ctrl = [index == 20 for index in range(len(frame.data))]
    with pytest.raises(ibraw.ExpectationFailed, match=f"(?s)scoreboard found.*frame 1: error: {rule}"):
        async with link:
            await source.send(frame)
            await link.expect("rc-send")


@cocotb.test
async def axi_stream_with_an_fcs_and_no_padding(dut):
    link, source, sink = await cable(dut, "axis", fcs=True, pad=False)
    [request] = ibraw.build("uc-send")
    with pytest.raises(ibraw.ExpectationFailed, match="bad-fcs"):
        async with link:
            await link.send(Ether(bytes(request)))
            assert await taken(sink) == bytes(request) + zlib.crc32(bytes(request)).to_bytes(4, "little")
            await source.send(bytes(*ibraw.build(f"uc-send {BACK} bth.psn=1 fcs=bad")))
            await source.send(bytes(*ibraw.build(f"uc-send {BACK} bth.psn=2 fcs=ok")))
            await link.expect("uc-send bth.psn=2")


@cocotb.test
async def silence_counts_from_the_last_byte_sent(dut):
    """The request takes 17 µs to leave, and the forbidden ACK follows it within the 2 µs of silence."""
    link, source, sink = await cable(dut, "gmii")

    async def design():
        await taken(sink)
        await taken(sink)
        await Timer(500, "ns")
        await source.send(framed("gmii", *ibraw.build(f"rc-ack {BACK} bth.psn=1")))

    cocotb.start_soon(design())
    with pytest.raises(ibraw.ExpectationFailed, match="rc-ack"):
        await link.run("send rc-send payload=zero:2K\nexpect nothing for=2us")


@cocotb.test
@each_kind
async def a_frame_that_has_begun_breaks_the_silence(dut, kind):
    link, source, _ = await cable(dut, kind)
    await source.send(framed(kind, *ibraw.build(f"uc-send-only {BACK} payload=zero:2000")))
    with pytest.raises(ibraw.ExpectationFailed, match="uc-send-only"):
        await link.expect_nothing("200ns")


@cocotb.test
async def no_timer_reads_the_wall_clock(dut):
    link, source, _ = await cable(dut, "axis")

    async def slow_design():
        await Timer(500, "ns")
        time.sleep(0.05)  # noqa: ASYNC251
        await source.send(bytes(*ibraw.build(f"cnp {BACK}")))

    cocotb.start_soon(slow_design())
    await link.expect("cnp", within="1us")
    for wait, error in (link.expect_nothing("3us"), None), (link.expect("cnp", within="3us"), AssertionError):
        start = get_sim_time("ns")
        try:
            await wait
            assert error is None
        except ibraw.ExpectationFailed:
            assert error is not None
        assert round(get_sim_time("ns") - start) == 3000


@cocotb.test
async def a_design_that_takes_nothing_fails_the_send(dut):
    link, _, sink = await cable(dut, "axis", within="2us")
    sink.pause = True
    with pytest.raises(ibraw.ExpectationFailed, match="took no frame for 2000 ns"):
        await link.send("rc-send payload=zero:512")


@cocotb.test
async def a_cancelled_statement_takes_no_frame(dut):
    link, source, _ = await cable(dut, "axis")
    waiting = cocotb.start_soon(with_timeout(link.expect("cnp"), 1, "us"))
    await Timer(10, "ns")
    with pytest.raises(RuntimeError, match="one statement at a time"):
        await link.expect("cnp")
    with pytest.raises(SimTimeoutError):
        await waiting
    await source.send(bytes(*ibraw.build(f"cnp {BACK}")))
    await Timer(1, "us")
    await link.expect("cnp")


@cocotb.test
async def only_the_designs_errors_count(dut):
    link, source, _ = await cable(dut, "axis")
    with pytest.raises(ibraw.ExpectationFailed, match="errors of the design"):
        async with link:
            await link.send("uc-send icrc=bad")
            await link.send("rc-send bth.dest_qp=5 bth.ack_req=1")
            await source.send(bytes(*ibraw.build(f"uc-send {BACK} icrc=bad")))
    assert [(each.frame, each.rule) for each in link.scoreboard.errors] == [(3, "bad-icrc"), (2, "unanswered")]
    assert link.scoreboard.report.errors == 3


@cocotb.test
async def a_fatal_nak_fails_a_test_that_overlooks_it(dut):
    link, *far = await cable(dut, "axis")
    await far_link(*far).responder()
    with pytest.raises(ibraw.ExpectationFailed, match="error: nak: nak-remote-access"):
        async with link:
            await link.send("rc-write reth.rkey=1 payload=zero:4")
            await link.expect("rc-ack")


@cocotb.test
@each_kind
async def the_models_recover_from_loss_on_simulated_time(dut, kind):
    link, *far = await cable(dut, kind, peer_mac=None)
    async with far_link(*far) as other, link:
        responder = await other.responder(cm_port=7471, echo=True, faults="drop@1")
        requester = await link.requester(cm_port=7471)
        va, rkey, _ = requester.requester.offer
        data = bytes(range(200)) * 6
        write = await requester.write(data, va, rkey)
        assert responder.memory[: len(data)] == data
        assert requester.requester.counters.timeouts == 1 and 20_000 < write.finished_ns - write.started_ns < 50_000
        read, add = map(cocotb.start_soon, [requester.read(300, va, rkey), requester.fetch_add(va + 2048, rkey, 1)])
        assert ((await read).data, (await add).original) == (data[:300], 0)
        assert (await requester.cmp_swap(va + 2048, rkey, 1, 2)).original == 1
        await requester.send(b"echo")
        assert (await requester.receive()).data == b"echo"
        for each in link, other:
            each.scoreboard.ignore("nak")
        with pytest.raises(ibraw.ExpectationFailed, match="access"):
            await requester.write(b"refused", va, rkey + 1)
        await requester.disconnect()


class SoftwareTarget(Target):
    """ibraw's own responder as a design that has every transport, the CM and ARP."""

    supports = "rc uc ud send write read atomic immediate ibraw-target echo fill start-psn receives rnr-timer access"

    def __init__(self, dut):
        super().__init__(dut)
        Clock(dut.clk, 100, "ns").start()
        self.link = Link(*end(dut, "axis", "near"), within="200us", silence="20us")

    async def reset(self):
        await ClockCycles(self.dut.clk, 4)
        self.link.sink.clear()
        await far_link(*end(self.dut, "axis", "far")).responder(cm_port=7175, target=True)


globals().update(conformance(SoftwareTarget))
