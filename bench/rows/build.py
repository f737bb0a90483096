"""Building frames, with the command and with the library."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path
from statistics import median

from bench import frames
from bench.measure import (
    IBRAW,
    Row,
    attempt,
    faster,
    median_seconds,
    output,
    require,
    run,
    within,
)

ALL_PSNS = 1 << 24
# Enough that scapy's start-up is a small share of its time.
SCAPY_FRAMES = 5_000
LARGE_FRAMES = 1 << 21
PACKETS_PER_MIB = 256
VERIFIED_FRAMES = 4096


def send(rounds: int) -> Iterator[Row]:
    ours = f"{IBRAW} send {frames.sweep(ALL_PSNS)} -w -"
    scapy = f"{shlex.quote(sys.executable)} -B -m bench.scapy_sweep {SCAPY_FRAMES}"

    Path("ours.pcap").write_bytes(run(f"{ours} -c {SCAPY_FRAMES}", subprocess.PIPE))
    Path("scapy.pcap").write_bytes(run(scapy, subprocess.PIPE))
    expected = frames.contents("scapy.pcap")
    require(frames.contents("ours.pcap") == expected, "the frames are not scapy's")
    size = frames.FILE_HEADER.size + ALL_PSNS * (
        frames.RECORD_HEADER.size + len(expected[0])
    )
    written = int(output(f"sh -c {shlex.quote(f'{ours} | wc -c')}"))
    require(written == size, f"{written} bytes were written, not {size}")

    our_time, their_time = median_seconds(rounds, ours, scapy)
    yield faster(
        "`send`, a PSN sweep to `-w -`",
        ALL_PSNS / our_time,
        "scapy",
        SCAPY_FRAMES / their_time,
        15_000,
    )


def against_psns(
    rounds: int, work: str, line: str, packets: int, counter: slice, first: int
) -> Iterator[Row]:
    """`line` makes 4 KiB frames, `packets` to a message. Their `counter` goes up from `first`."""
    file = frames.record("swept.pcap", f"{line} -c {VERIFIED_FRAMES // packets}")
    made = frames.contents(file)
    counted = [int.from_bytes(frame[counter], "big") - first for frame in made]
    require(counted == list(range(VERIFIED_FRAMES)), f"`{line}` counts wrongly")
    require(
        all(len(frame) > 4096 and frames.is_sealed(frame) for frame in made),
        f"`{line}` makes wrong frames",
    )
    ours, psns = median_seconds(
        rounds,
        f"{IBRAW} send {line} -c {LARGE_FRAMES // packets} -w -",
        f"{IBRAW} send {frames.sweep(LARGE_FRAMES, 4096)} -w -",
    )
    yield within(work, LARGE_FRAMES / ours, "a PSN sweep", LARGE_FRAMES / psns, 1.5)


def sweeps(rounds: int) -> Iterator[Row]:
    first = IPv4Address(frames.SOURCE)
    sources = frames.write("0", payload=4096, source=f"{first}..{first + LARGE_FRAMES}")
    work = "`send`, a sweep of `ip.src`, 4 KiB"
    rows = against_psns(rounds, work, sources, 1, frames.IP_SOURCE, int(first))
    yield from attempt(work, rows)

    message = frames.write("0").replace("rc-write-only", "rc-write mtu=4096")
    for payload in ("count:1M", "random:1M"):
        work, line = (
            f"`send`, messages of `{payload}`, 4 KiB",
            f"{message} payload={payload}",
        )
        rows = against_psns(rounds, work, line, PACKETS_PER_MIB, frames.PSN, 0)
        yield from attempt(work, rows)


def library(rounds: int) -> Iterator[Row]:
    example = Path(os.environ["IBRAW"]).parent / "examples" / "sweep_speed"
    runs = [output(shlex.quote(str(example))).split() for _ in range(rounds)]
    count, sweeping, copying = (median(map(float, column)) for column in zip(*runs))
    yield within(
        "The library's PSN sweep, 4 KiB",
        count / sweeping,
        "`memcpy`",
        count / copying,
        0.5,
    )
