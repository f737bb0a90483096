"""Both sides of the Python rows: WHO WORK COUNT prints the seconds that it took, and a digest of the results."""

import hashlib
import struct
import sys
import time
from collections.abc import Callable
from typing import Any

import ibraw
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

RC_WRITE_ONLY = 0x0A
PAYLOAD = bytes(range(64))
# Both cycle through so many PSNs, so that their results can be compared.
PSNS = 500


def build_with_ibraw(psn: int) -> bytes:
    [packet] = ibraw.build(
        "rc-write-only",
        ip_dst="10.0.0.2",
        bth_dest_qp=0x11,
        bth_psn=psn,
        reth_va=0x1000,
        reth_rkey=0x22,
        payload=PAYLOAD,
    )
    return bytes(packet)


DEFAULTS = ibraw.parse(build_with_ibraw(0))
SOURCE_MAC, DESTINATION_MAC = DEFAULTS.eth.src, DEFAULTS.eth.dst
SOURCE, IP_ID, SOURCE_PORT = DEFAULTS.ip.src, DEFAULTS.ip.id, DEFAULTS.udp.sport


def build_with_scapy(psn: int) -> bytes:
    return bytes(
        Ether(src=SOURCE_MAC, dst=DESTINATION_MAC)
        / IP(src=SOURCE, dst="10.0.0.2", id=IP_ID, flags="DF")
        / UDP(sport=SOURCE_PORT, dport=4791)
        / BTH(opcode=RC_WRITE_ONLY, dqpn=0x11, ackreq=1, psn=psn)
        / (struct.pack(">QII", 0x1000, 0x22, len(PAYLOAD)) + PAYLOAD)
    )


def parse_with_ibraw(frame: bytes) -> tuple[int, int]:
    bth = ibraw.parse(frame).bth
    return bth.dest_qp, bth.psn


def parse_with_scapy(frame: bytes) -> tuple[int, int]:
    bth = Ether(frame)[BTH]
    return bth.dqpn, bth.psn


def main() -> None:
    who, work, count = sys.argv[1:]
    step: Callable[[Any], object] = globals()[f"{work}_with_{who}"]
    inputs = [psn if work == "build" else build_with_ibraw(psn) for psn in range(PSNS)]
    start = time.perf_counter()
    for _ in range(int(count) // PSNS):
        results = [step(each) for each in inputs]
    seconds = time.perf_counter() - start
    print(seconds, hashlib.sha256(repr(results).encode()).hexdigest())


main()
