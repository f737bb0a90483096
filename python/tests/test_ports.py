"""Ports and sessions."""

import errno
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ibraw

PATIENCE = 120


@pytest.fixture
def session():
    """A session with a responder, which another thread serves."""
    near, far = ibraw.pair()
    responder = ibraw.Responder(cm_port=7175, target=True)

    def serve():
        while not done.is_set():
            if packet := far.receive("10ms"):
                far.send(responder.receive(time.monotonic_ns(), packet))

    done, server = threading.Event(), threading.Thread(target=serve)
    server.start()
    try:
        with ibraw.Session(near, within=PATIENCE, silence="20ms") as session:
            session.connect(ip_dst="192.0.2.2", port=7175, private=b"echo=1")
            yield session
    finally:
        done.set()
        server.join()


def test_a_port_sends_text_and_packets():
    near, far = ibraw.pair()
    assert near.send("rc-send ip.dst=192.0.2.2", payload=bytes(1500), bth_psn=3) == 2
    first, last = far.receive(), next(far)
    assert (first.eth.dst, first.bth.psn, last.bth.psn) == ("02:00:00:00:00:02", 3, 4)
    assert far.receive(timeout=0) is None and far.receive("1ms") is None
    assert [far.send(each) for each in (first, bytes(first), [first] * 300, iter([first]))] == [1, 1, 300, 1]
    assert [near.receive(0) for _ in range(304)] == [first] * 303 + [None]
    with pytest.raises(ValueError, match="destination"):
        near.send("rc-ack")
    with pytest.raises(TypeError, match="replace"):
        near.send(first, bth_psn=1)
    near.close()
    assert list(near) == []
    with pytest.raises(ValueError, match="closed"):
        near.receive()


def test_statements(session):
    data = bytes(range(200)) * 10
    session.send("rc-send", payload=data)
    psn = session.number("psn - 1")
    assert session.wait_for("rc-ack if aeth.msn == 1", bth_psn=psn, within=PATIENCE).bth.psn == psn
    echo = session.expect("rc-send", payload=data)
    assert (echo.kind, echo.payload, len(list(echo))) == ("rc-send-last", data, 2)
    assert echo["bth.psn"] == echo.packets[0].bth.psn and "reth" not in echo
    session.send("rc-ack")
    session.expect_nothing(like="rc-ack")
    session.disconnect()


def test_a_failure_differs_from_a_mistake(session):
    session.send("rc-send bth.psn=$psn+1")
    with pytest.raises(ibraw.ExpectationFailed, match="nak-psn-sequence"):
        session.expect("rc-ack aeth.syndrome=ack")
    with pytest.raises(AssertionError):
        session.expect("cnp", within="1ms")
    for mistake in "rc-akc", "nothing", "rc-ack\nsend rc-send":
        with pytest.raises(ValueError):
            session.expect(mistake)


def test_scripts_run_from_any_thread(session, capsys):
    Path("main.ibs").write_bytes(b"\xef\xbb\xbfinclude other.ibs\r\n")
    Path("other.ibs").write_text("print $(count + 1) $data\n")
    session.set(count=41, data=b"\1\2")
    with ThreadPoolExecutor() as pool:
        pool.submit(session.run, ibraw.Script.load("main.ibs")).result()
    assert capsys.readouterr().out.startswith("42 ")
    with pytest.raises(FileNotFoundError):
        ibraw.Script.load("missing.ibs")


def test_a_payload_past_a_lines_limit_is_refused(session):
    with pytest.raises(ValueError, match="limit"):
        session.send("rc-send", payload=bytes(600 << 10))


def test_a_closed_session_refuses():
    session = ibraw.Session(ibraw.pair()[0])
    session.close()
    session.close()
    with pytest.raises(ValueError, match="closed"):
        session.send("rc-ack ip.dst=192.0.2.2")


@pytest.mark.parametrize("call", ["near.receive()", "list(near)", "session.expect('cnp')", "session.run('wait 1h')"])
def test_a_wait_releases_the_gil_and_heeds_ctrl_c(interrupted, call):
    interrupted("near, far = ibraw.pair(); session = ibraw.Session(near, within='1h')", call)


def test_a_bad_name_is_a_value_error():
    with pytest.raises(ValueError):
        ibraw.open("bogus:0/1")


def test_an_option_of_another_route_is_refused():
    with pytest.raises(TypeError, match="nowhere0 has no option `qkey`"):
        ibraw.open("nowhere0", qkey=1)


def test_interfaces(in_veth_lab):
    in_veth_lab(f"""
import socket, subprocess, ibraw, pytest

with pytest.raises(OSError, match="nowhere0") as missing:
    ibraw.open("nowhere0")
assert missing.value.errno == {errno.ENODEV}

subprocess.run("ip address add 10.0.0.1/24 dev veth0".split(), check=True)
witness = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
witness.bind(("veth1", 0x0800))
with ibraw.open("veth0") as port, ibraw.open("veth0", monitor=True) as monitor:
    port.send("rc-write ip.dst=10.0.0.2 eth.dst=02:78:00:00:00:02", payload=b"over the wire")
    seen = ibraw.parse(witness.recv(9000))
    assert (seen.payload, seen.ip.src, seen.eth.src) == (b"over the wire", "10.0.0.1", "02:78:00:00:00:01")
    assert monitor.receive({PATIENCE}) == seen

    [ack] = ibraw.build("rc-ack ip.dst=10.0.0.1 eth.dst=02:78:00:00:00:01 bth.psn=9")
    with ibraw.Session(port, within={PATIENCE}) as session:
        witness.send(bytes(ack))
        assert session.expect("rc-ack").bth.psn == 9
    assert port.dropped == 0

    with pytest.raises((OSError, ValueError), match="MTU"):
        port.send(ibraw.build("rc-send-only payload=zero:10000"))
    subprocess.run("ip link set veth0 down".split(), check=True)
    with pytest.raises(OSError) as down:
        port.send(ack)
    assert down.value.errno == {errno.ENETDOWN}
""")
