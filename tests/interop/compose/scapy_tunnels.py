"""Writes a RoCE ACK inside each encapsulation, with PSNs from 0, and prints how many."""

import sys

from scapy.contrib.geneve import GENEVE, GeneveOptions
from scapy.contrib.mpls import MPLS, EoMCW
from scapy.contrib.roce import AETH, BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import (
    IPv6,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrHopByHop,
    IPv6ExtHdrSegmentRouting,
)
from scapy.layers.l2 import GRE, Ether
from scapy.layers.vxlan import VXLAN
from scapy.packet import Raw
from scapy.utils import wrpcap

eth = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
inner_eth = Ether(src="02:00:00:00:00:03", dst="02:00:00:00:00:04")
ip = eth / IP(src="198.51.100.1", dst="198.51.100.2")
ipv6 = eth / IPv6(src="fd00::1", dst="fd00::2")
option = GeneveOptions(classid=0xFFFF, type=1, length=1, data=b"1234")
tunnels = [
    ip,
    ipv6,
    ipv6 / IPv6ExtHdrHopByHop() / IPv6ExtHdrDestOpt(),
    ipv6 / IPv6ExtHdrSegmentRouting(addresses=["fd00::3", "fd00::2"]),
    ipv6 / IPv6ExtHdrDestOpt() / GRE(),
    ip / GRE(chksum_present=1, key_present=1, key=7),
    ip / UDP(sport=50000) / GENEVE(vni=5, optionlen=2, options=[option]) / inner_eth,
    ip / UDP(sport=50000, dport=8472) / VXLAN(vni=5, flags=8) / inner_eth,
    eth / MPLS(label=100, s=0) / MPLS(label=200, s=1),
    eth / MPLS(label=100, s=1) / EoMCW(seq=3) / inner_eth,
    ip / GRE(proto=0x8949) / Raw(bytes(range(22))) / inner_eth,
    ip / GRE(proto=0x8949) / inner_eth,
]
frames = []
for psn, tunnel in enumerate(tunnels):
    roce = IP(src="192.0.2.1", dst="192.0.2.2") / UDP(sport=49152, dport=4791)
    # Sealed first, so that the ICRC starts at this IP header and not at the tunnel's.
    frames.append(tunnel / IP(bytes(roce / BTH(opcode=0x11, psn=psn) / AETH())))
wrpcap(sys.argv[1], frames)
print(len(frames))
