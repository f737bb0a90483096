"""The responder and the requester, on the caller's clock."""

import pytest
from scapy.contrib.roce import AETH, BTH
from scapy.layers.l2 import Ether

import ibraw

VA, RKEY = 0x1000, 7
DATA = bytes(range(250)) * 12


def responder(**settings):
    return ibraw.Responder(qp=0x11, peer_qp=0x22, psn=5, va=VA, rkey=RKEY, **settings)


def requester(**settings):
    return ibraw.Requester(qp=0x22, peer_qp=0x11, psn=5, **settings)


def converse(near, far, now=0):
    """Runs both until neither has anything left to do. Returns the time, and all that was sent."""
    sent = []
    while deadlines := [each.deadline for each in (near, far) if each.deadline is not None]:
        now = max(now, min(deadlines))
        queue = [(far, packet) for packet in near.advance(now)] + [(near, packet) for packet in far.advance(now)]
        for receiver, packet in queue:
            sent.append(packet.replace(time_ns=now))
            queue += [(near if receiver is far else far, each) for each in receiver.receive(now, packet)]
    return now, sent


def test_a_write_is_acknowledged_and_placed():
    device = responder()
    [write] = ibraw.build("rc-write", payload=b"hello", bth_psn=5, bth_dest_qp=0x11, reth_va=VA + 2, reth_rkey=RKEY)
    [ack] = device.receive(100, Ether(bytes(write)))
    theirs = Ether(bytes(ack))
    assert (theirs[BTH].dqpn, theirs[BTH].psn, theirs[AETH].msn, ack.time_ns) == (0x22, 5, 1, 100)
    assert device.memory[:8] == b"\0\0hello\0"
    assert (device.deadline, device.advance(200)) == (None, [])
    [nak] = device.receive(300, write.replace(bth_psn=6, reth_rkey=8))
    assert nak.name_of("aeth.syndrome") == "nak-remote-access"
    assert any("refused rc-write-only" in event for event in device.events()) and device.events() == []


def test_memory_is_a_bytearray_of_fixed_size():
    memory = responder(memory=b"abcdef").memory
    memory[1:3], memory[-1] = b"XY", ord("Z")
    assert memory == b"aXYdeZ" == bytes(memory)
    assert (len(memory), memory[0], memory[4:99], memory[5:2]) == (6, ord("a"), b"eZ", b"")
    with pytest.raises(IndexError, match="offset"):
        memory[VA]
    with pytest.raises(ValueError, match="2 bytes, not 3"):
        memory[0:2] = b"abc"
    with pytest.raises(ValueError, match="limit"):
        responder(memory=1 << 40)


def test_every_operation_completes():
    near, far = requester(), responder(echo=True)
    numbers = [
        near.write(DATA, VA + 8, RKEY),
        near.read(len(DATA), VA + 8, RKEY),
        near.fetch_add(VA, RKEY, 5),
        near.cmp_swap(VA, RKEY, 5, 9),
        near.send(b"ping", imm=3),
    ]
    _, sent = converse(near, far)
    done = near.completions()
    own = [each for each in done if not each.incoming]
    assert [(each.id, each.ok) for each in own] == [(number, True) for number in numbers]
    assert (own[1].data, own[2].original, own[3].original) == (DATA, 0, 5)
    assert [(each.data, each.imm) for each in done if each.incoming] == [(b"ping", 3)]
    assert ibraw.check(sent, strict=True).findings == []


def test_timers_follow_the_callers_clock():
    near, far = requester(ack_timeout="60us"), responder(faults="drop@1")
    near.send(b"once")
    end, _ = converse(near, far, now=1000)
    [completion] = near.completions()
    assert (completion.ok, completion.started_ns, completion.finished_ns) == (True, 1000, 61_000)
    assert (near.counters.timeouts, near.counters.resent) == (1, 1) and end >= 61_000


def test_a_refusal_fails_the_request_and_the_qp():
    near = requester()
    near.write(b"data", VA, RKEY)
    converse(near, responder(access="r"))
    [completion] = near.completions()
    assert not completion.ok and "access" in completion.status
    with pytest.raises(RuntimeError):
        near.send(b"more")


def test_connecting_through_the_cm():
    addresses = {"ip": "10.0.0.1", "peer_ip": "10.0.0.2"}
    near, far = ibraw.Requester(cm_port=7471, **addresses), ibraw.Responder(cm_port=7471, memory=4096)
    assert not near.connected()
    converse(near, far)
    assert near.connected() and near.offer == (far.va, far.rkey, 4096)
    near.write(b"over cm", far.va, far.rkey)
    now, _ = converse(near, far)
    assert far.memory[:7] == b"over cm"
    assert [packet.kind for packet in near.disconnect(now)] == ["cm-dreq"]

    stranger = ibraw.Requester(cm_port=1, **addresses)
    converse(stranger, ibraw.Responder(cm_port=7471))
    with pytest.raises(ConnectionError, match="reject"):
        stranger.connected()


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"qp": 1 << 24}, ValueError, "QP"),
        ({"psn": -1}, ValueError, "-1"),
        ({"mtu": 1000}, ValueError, "MTU"),
        ({"ip": "10.0.0"}, ValueError, "IP address"),
        ({"mac": "02"}, ValueError, "MAC"),
        ({"transport": "xrc"}, ValueError, "rc, uc, ud"),
        ({"ack_timeout": -1}, ValueError, "time"),
        ({"peer_pq": 1}, TypeError, "did you mean `peer_qp`"),
    ],
)
@pytest.mark.parametrize("model", [ibraw.Responder, ibraw.Requester])
def test_bad_settings_are_named(model, settings, error, message):
    with pytest.raises(error, match=message):
        model(**settings)
