"""The package's rows of docs/limits.md, with their values read from that page."""

import re
from pathlib import Path

import pytest

import ibraw

PAGE = (Path(__file__).parents[2] / "docs/limits.md").read_text()


def stated(what):
    number, unit = re.search(rf"^\| {re.escape(what)} \| ([\d,]+) (\w*) ?\|", PAGE, re.MULTILINE).groups()
    return int(number.replace(",", "")) << {"": 0, "KiB": 10, "MiB": 20, "GiB": 30}[unit]


def test_a_build_has_a_limit():
    limit = stated("The packets of one `ibraw.build`")
    with pytest.raises(ValueError, match=f"{limit}|{limit >> 20} MiB"):
        ibraw.build("rc-send-only payload=zero:32K", count=limit // (32 << 10) + 256)


def test_a_frame_has_a_limit():
    limit = stated("A frame given as bytes")
    assert len(bytes(ibraw.parse(bytes(limit)))) == limit
    with pytest.raises(ValueError, match="limit"):
        ibraw.parse(bytes(limit + 1))


def test_memory_has_a_limit():
    limit = stated("A responder's `memory` given as a size, and a requester's `read`")
    with pytest.raises(ValueError, match=f"{limit}|{limit >> 30} GiB"):
        ibraw.Responder(qp=0x11, peer_qp=0x22, memory=limit + 1)


def test_unread_events_have_a_limit():
    limit = stated("A responder's unread `events()`")
    device = ibraw.Responder(cm_port=7471)
    for request in ibraw.generate("cm-req", cm_req_local_comm_id=range(limit + 50)):
        device.receive(0, request)
    assert len(device.events()) == limit
