"""The frames that the rows work on, and a pcap reader that owes nothing to ibraw."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from bench.measure import IBRAW, seconds

SOURCE, DESTINATION = "10.0.0.1", "10.0.0.2"
# The veth lab's addresses. Nothing has the destination, so the far end drops each frame at once.
SOURCE_MAC, DESTINATION_MAC = "02:78:00:00:00:01", "02:78:00:00:00:09"
QP, FIRST_OF_MANY_QPS = 0x11, 0x100

NANOSECOND_MAGIC = 0xA1B23C4D
FILE_HEADER, RECORD_HEADER = struct.Struct("<I20x"), struct.Struct("<IIII")


# Places in an untagged RoCE v2 frame over IPv4.
IP, IP_SOURCE, ADDRESSES, UDP = (
    slice(14, 34),
    slice(26, 30),
    slice(26, 34),
    slice(34, None),
)
UDP_LENGTH, UDP_CHECKSUM, PSN, ICRC = (
    slice(38, 40),
    slice(40, 42),
    slice(51, 54),
    slice(-4, None),
)
# The bytes that count as ones in the ICRC.
VARIANT_BYTES = (15, 22, 24, 25, 40, 41, 46)


def write(psn: str, qp: str = str(QP), payload: int = 64, source: str = SOURCE) -> str:
    """The line for RoCE v2 WRITEs. `psn`, `qp` and `source` may be sweeps."""
    return (
        f"rc-write-only eth.src={SOURCE_MAC} eth.dst={DESTINATION_MAC} ip.src={source} "
        f"ip.dst={DESTINATION} ip.id=1 udp.sport=49152 bth.dest_qp={qp} bth.ack_req=1 "
        f"bth.psn={psn} reth.va=0x1000 reth.rkey=0x22 payload=count:{payload}"
    )


def sweep(frames: int, payload: int = 64, source: str = SOURCE) -> str:
    return write(f"0..{frames - 1}", payload=payload, source=source)


def record(name: str, frames: str) -> str:
    """Writes a capture with one frame a microsecond, and returns its name."""
    seconds(f"{IBRAW} send {frames} --rate 1000kpps -w {name}")
    return name


def interleaved(qps: int, frames: int) -> str:
    """The arguments of `send` for QPs that take turns, each with consecutive PSNs."""
    numbers = f"{FIRST_OF_MANY_QPS}..{FIRST_OF_MANY_QPS + qps - 1}"
    lines = [write(str(psn), numbers) for psn in range(frames // qps)]
    Path("qps.ibr").write_text("\n".join(lines))
    return "-f qps.ibr"


def read(name: str) -> Iterator[tuple[float, bytes]]:
    """Each frame of a little-endian pcap file, with its seconds since the first one."""
    with open(name, "rb") as file:
        (magic,) = FILE_HEADER.unpack(file.read(FILE_HEADER.size))
        tick = 1e-9 if magic == NANOSECOND_MAGIC else 1e-6
        first = None
        while header := file.read(RECORD_HEADER.size):
            whole, ticks, length, _ = RECORD_HEADER.unpack(header)
            first = whole if first is None else first
            yield whole - first + ticks * tick, file.read(length)


def contents(name: str) -> list[bytes]:
    return [frame for _, frame in read(name)]


def is_sealed(frame: bytes) -> bool:
    """Whether the ICRC and both checksums are right."""
    masked = bytearray(frame[: ICRC.start])
    for at in VARIANT_BYTES:
        masked[at] = 0xFF
    icrc = zlib.crc32(b"\xff" * 8 + masked[IP.start :]).to_bytes(4, "little")
    udp = frame[ADDRESSES] + b"\0\x11" + frame[UDP_LENGTH] + frame[UDP]
    # Big-endian words add up to the same as the number that they spell, modulo 0xffff.
    sums = [int.from_bytes(part, "big") % 0xFFFF for part in (frame[IP], udp)]
    return frame[ICRC] == icrc and sums == [0, 0]
