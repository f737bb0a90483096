"""Building, parsing, replacing and comparing. scapy judges the layouts and the ICRC."""

import copy
import ipaddress
import json
import pickle
import random
import struct
from pathlib import Path

import pytest
from scapy.contrib.roce import AETH, BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

import ibraw


def one(text, **fields):
    [packet] = ibraw.build(text, **fields)
    return packet


def resealed_by_scapy(packet):
    theirs = Ether(bytes(packet))
    theirs[BTH].icrc = None
    del theirs[IP].chksum
    return bytes(theirs)


def test_scapy_reads_what_is_built():
    packet = one("rc-write reth.va=0x1000", payload=b"hello!!!", bth_psn=5, bth_dest_qp=0x11, reth_rkey=7)
    theirs = Ether(bytes(packet))
    assert (theirs[BTH].opcode, theirs[BTH].psn, theirs[BTH].dqpn) == (0x0A, 5, 0x11)
    assert bytes(theirs[BTH].payload) == struct.pack(">QII", 0x1000, 7, 8) + b"hello!!!"
    assert resealed_by_scapy(packet) == bytes(packet)


def test_a_packet_of_scapys_is_parsed():
    outer = Ether(src="02:00:00:00:00:07", dst="02:00:00:00:00:08") / IP(src="10.1.1.1", dst="10.1.1.2")
    theirs = outer / UDP(sport=5, dport=4791) / BTH(opcode=0x11, psn=99, dqpn=3) / AETH(syndrome=0x60, msn=4)
    for frame in theirs, bytes(theirs), bytearray(bytes(theirs)), memoryview(bytes(theirs)):
        packet = ibraw.parse(frame)
        assert (packet.kind, packet.wire, packet.link, packet.icrc_ok) == ("rc-ack", "roce2", "ethernet", True)
        assert (packet.bth.psn, packet["bth.dest_qp"], packet.aeth.msn) == (99, 3, 4)
        assert (packet.eth.src, packet.ip.dst) == ("02:00:00:00:00:07", "10.1.1.2")
        assert packet.name_of("aeth.syndrome") == "nak-psn-sequence"
        assert packet.layers == ["eth", "ip", "udp", "bth", "aeth"]
        assert (bytes(packet), len(packet), packet.stop) == (bytes(theirs), len(theirs), None)


def test_a_message_is_split_at_the_mtu():
    data = random.Random(1).randbytes(600)
    packets = ibraw.build("rc-send", payload=data, mtu=256, bth_psn=0xFFFFFF)
    assert [packet.kind for packet in packets] == ["rc-send-first", "rc-send-middle", "rc-send-last"]
    assert [packet.bth.psn for packet in packets] == [0xFFFFFF, 0, 1]
    assert b"".join(packet.payload for packet in packets) == data


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"bth_ack_req": False}, "bth.ack_req=0"),
        ({"bth.psn": 7, "ip_ttl": None}, "bth.psn=7"),
        ({"bth_psn": range(2, 9, 3)}, "bth.psn=2,5,8"),
        ({"bth_psn": [9, range(2)]}, "bth.psn=9,0,1"),
        ({"bth_opcode": "uc-send-only"}, "bth.opcode=0x24"),
        ({"ip_dst": ipaddress.ip_address("fd00::2")}, "ip.dst=fd00::2"),
        ({"ip_dst": 0x0A000002}, "ip.dst=10.0.0.2"),
        ({"vlan_id": 5, "vlan_1_id": 6}, "vlan.id=5 vlan.1.id=6"),
        ({"icrc": 0x1234}, "icrc=0x00001234"),
        ({"trailer": b"\1\2", "preamble": True}, "trailer=hex:0102 preamble=1"),
        ({"payload": "count:9"}, "payload=hex:000102030405060708"),
        ({"payload": bytearray(b"a b")}, "payload=text:a%20b"),
    ],
)
def test_keywords_are_words(fields, words, command):
    expected = command("send", "rc-send-only", *words.split(), "--format", "hex").splitlines()
    built = [bytes(packet).hex() for packet in ibraw.build("rc-send-only", **fields)]
    assert built == [line for line in expected if not line.startswith("#")]


def test_every_field_has_a_keyword():
    for field in ibraw.field_table():
        if not any(part.isdigit() for part in field.name.split(".")):
            name = ibraw._native.words(**{field.name.replace(".", "_"): 0}).strip().partition("=")[0]
            assert name.replace(".", "_") == field.name.replace(".", "_")
            assert name.partition(".")[0] == field.header


def test_no_header_is_hidden_by_a_method():
    for field in ibraw.field_table():
        assert type(getattr(ibraw.Packet, field.header)).__name__ == "HeaderAttribute", field.header


def test_a_keyword_replaces_a_word_in_each_line():
    packets = ibraw.build("\ufeffrc-ack bth.psn=1\r\n# no frame\r\nrc-send payload=text:a\r\n", bth_psn=2, time_ns=9)
    assert [(packet.bth.psn, packet.time_ns) for packet in packets] == [(2, 9), (2, 9)]


@pytest.mark.parametrize(
    "line", ["rc-write payload=count:5000 bth.psn=0xffffff", "cm-req", "rc-ack flip=3.1 fcs=ok", "pfc"]
)
def test_build_and_generate_agree(line):
    assert ibraw.build(line) == list(ibraw.generate(line))


def test_count_seed_and_payload_files():
    first, again, other = (ibraw.build("rc-ack bth.psn=random", count=3, seed=seed) for seed in (1, 1, 2))
    assert len(set(first)) == 3 and first == again != other
    Path("data").write_bytes(b"from a file")
    assert one("rc-send payload=file:data").payload == b"from a file"
    with pytest.raises(FileNotFoundError, match="missing"):
        ibraw.build("rc-send payload=file:missing")


def test_generate_holds_no_more_than_it_is_asked_for():
    frames = ibraw.generate("rc-ack", bth_psn=range(1 << 24), count=1 << 50)
    assert [next(frames).bth.psn for _ in range(600)] == list(range(600))
    assert list(ibraw.generate("rc-ack bth.psn=0..255\ncnp")) == ibraw.build("rc-ack bth.psn=0..255\ncnp")
    with pytest.raises(ValueError, match="limit.*generate"):
        ibraw.build("rc-send-only payload=zero:60K", count=1 << 50)


@pytest.mark.parametrize(
    ("text", "fields", "message"),
    [
        ("rc-wrote", {}, "rc-write"),
        ("", {}, "no frame"),
        ("rc-ack", {"bth_pns": 1}, "bth.psn"),
        ("rc-ack", {"psn": 1}, "bth.psn"),
        ("rc-ack", {"bth_psn": 1 << 24}, "24 bits"),
        ("rc-ack", {"bth_psn": -1}, "-1"),
        ("rc-ack", {"bth_psn": 1 << 200}, "."),
        ("rc-ack", {"bth_psn": 1.5}, "1.5"),
        ("rc-ack", {"bth_psn": range(0)}, "empty"),
        ("rc-ack", {"bth_psn": [[1]]}, "list"),
        ("rc-ack", {"count": -1}, "-1"),
        ("rc-ack", {"reth_va": 1}, "reth"),
        ("rc-send", {"payload": "hello"}, "text:"),
        ("rc-send", {"payload": 5}, "5"),
    ],
)
def test_bad_input_is_a_value_error(text, fields, message):
    with pytest.raises(ValueError, match=message):
        ibraw.build(text, **fields)


def test_parse_takes_any_bytes_and_nothing_else():
    whole = bytes(one("cm-req"))
    for length in range(len(whole)):
        packet = ibraw.parse(whole[:length])
        assert packet.icrc_ok is not True
        assert repr(packet) and packet.tree() and json.loads(packet.json())
        assert packet.diff(whole)
        assert all(repr(getattr(packet, name)) for name in packet.layers)
    for wrong in 5, "00ff", None, [1, 2]:
        with pytest.raises(TypeError, match="expected bytes"):
            ibraw.parse(wrong)


def test_a_missing_header_differs_from_a_misspelt_name():
    ack = one("rc-ack")
    assert "aeth" in ack and "aeth.msn" in ack and "reth" not in ack and "reth.va" not in ack
    assert (ack.get("reth.va"), ack.get("reth.va", 3), hasattr(ack, "reth")) == (None, 3, False)
    with pytest.raises(AttributeError, match="this rc-ack has no reth"):
        _ = ack.reth
    with pytest.raises(KeyError):
        ack["reth.va"]
    with pytest.raises(AttributeError, match="did you mean `psn`"):
        _ = ack.bth.pns
    with pytest.raises(ValueError, match="did you mean `bth.psn`"):
        ack.get("bth.pns")


def test_values_have_pythons_types():
    mad = one("smp mad.method=get-resp mad.attr=node-description", node_description_node_string="sw 100%")
    assert (mad.link, mad.vcrc_ok, mad.mad.class_, mad.node_description.node_string) == (
        "infiniband",
        True,
        1,
        "sw 100%",
    )
    assert ibraw.parse(bytes(mad), link="infiniband") == mad != ibraw.parse(bytes(mad))
    assert one("pfc", pfc_quanta=[1, 2]).pfc.quanta == [1, 2, 0, 0, 0, 0, 0, 0]
    assert one("cm-rep", cm_rep_private_data=b"ab").cm_rep.private_data.rstrip(b"\0") == b"ab"
    tagged = one("rc-ack vlan.id=5 vlan.1.id=6 aeth.msn=3")
    assert [tag.id for tag in tagged.headers("vlan")] == [5, 6] == [tagged.vlan.id, tagged["vlan.1.id"]]
    assert dict(tagged.aeth) == {"syndrome": 0x1F, "msn": 3}
    assert (bytes(tagged.aeth), tagged.fields()["vlan.1.id"]) == (b"\x1f\0\0\3", 6)
    assert "msn" in dir(tagged.aeth) and repr(tagged.aeth) == "<aeth syndrome=0x1f msn=3>"


def test_replace_reseals():
    packet = one("rc-write bth.psn=5", payload=b"data", time_ns=7)
    changed = packet.replace("reth.va+=16", bth_psn=6, ip_dst="10.0.0.9")
    assert resealed_by_scapy(changed) == bytes(changed)
    assert (changed.bth.psn, changed.reth.va, changed.time_ns, packet.bth.psn) == (6, 16, 7, 5)
    assert packet.replace(payload=b"longer data").payload == b"longer data"
    assert packet.replace(time_ns=8).time_ns == 8
    assert packet.replace(icrc="bad").replace(bth_psn=1).icrc_ok is False
    with pytest.raises(ValueError, match="aeth.msn.*no effect on this rc-write-only"):
        packet.replace(aeth_msn=1)


def test_diff_names_the_fields():
    packet = one("rc-write bth.psn=5", payload=b"data")
    assert packet.diff(packet) == {}
    assert packet.diff(packet.replace(bth_psn=6)) == {"bth.psn": (5, 6)}
    assert packet.diff(bytes(packet.replace(payload=b"date"))) == {"payload": (b"data", b"date")}
    assert packet.diff(packet.replace(icrc="bad")) == {"icrc": ("ok", "bad")}
    assert packet.diff(packet.replace(vlan_id=3))["vlan.id"] == (None, 3)
    for byte in range(len(packet)):
        assert packet.diff(packet.replace(flip=f"{byte}.0"))


def test_a_packet_is_a_value():
    packet = one("rc-write bth.psn=5 orig_len=900", payload=b"data", time_ns=3)
    for same in pickle.loads(pickle.dumps(packet)), copy.deepcopy(packet), one(packet.line()):
        assert (same, hash(same), same.time_ns, same.orig_len) == (packet, hash(packet), 3, 900)
    assert packet != bytes(packet)
    assert packet.matches("kind == rc-write && bth.psn > 4") and not packet.matches("bth.psn > 5")
    assert repr(packet).startswith("<Packet RoCEv2 192.0.2.1 > 192.0.2.2: rc-write-only qp 0x2 psn 5")
    with pytest.raises(AttributeError):
        packet.bth.psn = 6


def test_headers_from_a_file(in_own_process):
    Path("vendor.ibh").write_text("header sack\n base_psn 24\n flags 8\nkind my-sack opcode=0xdc headers=sack\n")
    Path("wrong.ibh").write_text("header odd\n bits 3\n")
    in_own_process("""
ibraw.load_headers("vendor.ibh")
[packet] = ibraw.build("my-sack", sack_base_psn=0x010203, udp_dport=5000)
assert bytes(packet)[54:58] == bytes([1, 2, 3, 0]) and ibraw.parse(bytes(packet)).kind == "raw"
ibraw.add_roce_port(5000)
assert ibraw.parse(bytes(packet)).replace(sack_flags=1).sack.base_psn == 0x010203
with pytest.raises(ValueError, match="wrong.ibh:1"):
    ibraw.load_headers("wrong.ibh")
with pytest.raises(FileNotFoundError):
    ibraw.load_headers("missing.ibh")
""")
