"""Capture files, and checking them."""

import errno
import gzip
import io
import json
import os
from pathlib import Path

import pytest
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap, wrpcap

import ibraw

WRITE = ibraw.build("rc-write payload=count:3000", time_ns=1_500_000_123)
ACK = ibraw.build("rc-ack ip.src=192.0.2.2 ip.dst=192.0.2.1 bth.psn=2 aeth.msn=1", time_ns=1_500_001_000)


@pytest.mark.parametrize("name", ["out.pcap", "out.pcapng"])
def test_scapy_reads_what_is_written(name):
    assert ibraw.write(Path(name), iter(WRITE)) == 3
    theirs = rdpcap(name)
    assert [bytes(packet) for packet in theirs] == [bytes(packet) for packet in WRITE]
    assert int(theirs[0].time * 10**9) == 1_500_000_123


def test_what_scapy_writes_is_read():
    theirs = [Ether(bytes(packet)) for packet in WRITE]
    theirs[0].time = 2.5
    wrpcap("in.pcap", theirs)
    contents = Path("in.pcap").read_bytes()
    Path("in.gz").write_bytes(gzip.compress(contents))
    for source in "in.pcap", Path("in.gz"), io.BytesIO(contents):
        packets = list(ibraw.read(source))
        assert (packets, packets[0].time_ns) == (WRITE, 2_500_000_000)
    assert list(ibraw.read("in.pcap", filter="bth.psn > 0 && frame < 3")) == WRITE[1:2]
    assert ibraw.write("copy.pcap", theirs) == 3 and ibraw.write("one.pcap", theirs[0]) == 1


def test_beats_are_read(command):
    Path("beats").write_text(command("send", "rc-ack", "bth.psn=4", "--format", "axis:64"))
    assert [packet.bth.psn for packet in ibraw.read("beats", link="axis:64")] == [4]


def test_damage_comes_after_the_whole_packets():
    ibraw.write("whole.pcap", WRITE)
    Path("cut.pcap").write_bytes(Path("whole.pcap").read_bytes()[:-10])
    packets = ibraw.read("cut.pcap")
    assert [next(packets), next(packets)] == WRITE[:2]
    with pytest.raises(ValueError, match="cut.pcap: cut short"):
        next(packets)
    assert list(packets) == []


def test_failures_keep_their_errno():
    with pytest.raises(FileNotFoundError):
        ibraw.read("missing.pcap")
    with pytest.raises(FileNotFoundError, match="folder"):
        ibraw.write("folder/out.pcap", WRITE)
    with pytest.raises(OSError) as full:
        ibraw.write("/dev/full", WRITE)
    assert full.value.errno == errno.ENOSPC
    Path("empty").touch()
    with pytest.raises(ValueError, match="empty"):
        ibraw.read("empty")


def test_no_write_destroys_another_file():
    ibraw.write("in.pcap", WRITE)
    os.link("in.pcap", "alias.pcap")
    with ibraw.read("in.pcap") as packets, pytest.raises(ValueError, match="also the input"):
        ibraw.write("alias.pcap", packets)
    with pytest.raises(TypeError):
        ibraw.write("in.pcap", ["no frame"])
    assert list(ibraw.read("in.pcap")) == WRITE
    assert ibraw.write("in.pcap", list(ibraw.read("in.pcap"))[:1]) == 1
    Path("notes.py").write_text("import this\n")
    with pytest.raises(ValueError, match="exists and is not"):
        ibraw.write("notes.py", WRITE)


def test_a_writer_flushes_and_says_what_its_format_loses():
    with ibraw.Writer("live.pcap") as writer:
        writer.write(WRITE[0])
        writer.flush()
        assert list(ibraw.read("live.pcap")) == WRITE[:1]
    with pytest.raises(ValueError, match="closed"):
        writer.write(WRITE)
    with pytest.warns(UserWarning, match="snapped|length"):
        ibraw.write("out.hex", ibraw.build("rc-ack orig_len=100"))


def test_ctrl_c_ends_a_wait_for_a_pipe(interrupted):
    # As in Python's own read, a signal just before the system call is seen only with the next one.
    ticks = "signal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)"
    interrupted(f"pipe = os.fdopen(os.pipe()[0], 'rb'); {ticks}", "ibraw.read(pipe)")


def test_a_signal_ends_an_endless_check(in_own_process):
    in_own_process("""
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
with pytest.raises(KeyboardInterrupt):
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    ibraw.check(ibraw.generate("rc-ack", count=1 << 60))
""")


def test_check_finds_what_the_command_finds(command):
    packets = [WRITE[0], WRITE[2], WRITE[1].replace(icrc="bad")]
    ibraw.write("lossy.pcap", packets)
    lines = map(json.loads, command("check", "lossy.pcap", "--format", "json", status=1).splitlines())
    expected = sorted((line["frame"], line["rule"], line["message"]) for line in lines if "rule" in line)
    for source in packets, "lossy.pcap", Path("lossy.pcap"), map(bytes, packets):
        report = ibraw.check(source)
        assert sorted((each.frame, each.rule, each.message) for each in report.findings) == expected
        assert not report.ok and not report and (report.frames, report.errors) == (3, 1)
    assert {"psn-gap", "bad-icrc"} <= {rule for _, rule, _ in expected}
    assert ibraw.check(packets, ignore="bad-icrc").ok


def test_strict_requires_answers():
    assert ibraw.check(WRITE).ok
    assert [(each.frame, each.rule) for each in ibraw.check(WRITE, strict=True).findings] == [(3, "unanswered")]
    report = ibraw.check(WRITE + ACK, strict=True)
    assert report.ok and report.findings == []
    assert [(each.transport, each.bytes, each.outcome) for each in report.connections] == [("rc", 3000, "clean")]
    assert not ibraw.check([], strict=True).ok


def test_a_checker_reports_as_it_goes():
    checker = ibraw.Checker(strict=True)
    assert checker.feed(WRITE) == []
    assert [(each.frame, each.rule) for each in checker.feed(ACK[0].replace(icrc="bad"))] == [(4, "bad-icrc")]
    assert "frame 4: error: bad-icrc" in str(checker.finish())
    with pytest.raises(ValueError, match="finished"):
        checker.feed(ACK)
    with pytest.raises(ValueError, match="did you mean `bad-icrc`"):
        ibraw.Checker(ignore=["bad-crc"])
    with pytest.raises(ValueError, match="strict"):
        ibraw.Checker(strict=True, truncated=128)
