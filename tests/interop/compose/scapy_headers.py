"""Builds two frames whose headers scapy lays out from its own description of them."""

import sys

from scapy.contrib.roce import AETH, BTH
from scapy.fields import BitField, IPField, LEIntField, MACField
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.packet import Packet, Raw
from scapy.utils import wrpcap


class Telemetry(Packet):
    fields_desc = (
        BitField("hops", 5, 3),
        BitField("depth", 0x12345, 18),
        BitField("stamp", 0x1_2345_6789_ABCD_EF01, 67),
        BitField("state", 2, 2),
        BitField("reserved", 0, 6),
    )


class App(Packet):
    fields_desc = (
        LEIntField("seq", 0x01020304),
        MACField("station", "02:00:00:00:00:09"),
        IPField("host", "10.0.0.9"),
    )


link = (
    Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    / IP(src="192.0.2.1", dst="192.0.2.2", id=0, flags="DF")
    / UDP(sport=49152, dport=4791, chksum=0)
)
frames = [
    link / BTH(opcode=0xD0, dqpn=2) / Telemetry() / AETH(syndrome=0x1F, msn=7),
    link / BTH(opcode=0x04, dqpn=0x11, padcount=1, ackreq=1) / App() / Raw(b"x\0"),
]
for frame in frames:
    frame.time = 0
wrpcap(sys.argv[1], frames)
