"""Reading captures: decode, check and replay. Each input is in the page cache."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import frames
from bench.measure import (
    IBRAW,
    Row,
    faster,
    median_seconds,
    output,
    require,
    run,
    within,
)

# Enough that tshark's start-up is a small share of its time.
TSHARK_FRAMES = 500_000
SMALL_FRAMES = 4_000_000
LARGE_FRAMES = 200_000
MANY_QPS = 10_000

ICRC = slice(-4, None)
UDP_CHECKSUM = slice(40, 42)


def numbers(table: str) -> list[list[int]]:
    return [[int(cell, 0) for cell in line.split()] for line in table.splitlines()]


def decode(rounds: int) -> Iterator[Row]:
    file = frames.record("fields.pcap", frames.sweep(TSHARK_FRAMES))
    ours = f"{IBRAW} decode {file} --fields bth.dest_qp,bth.psn"
    tshark = (
        f"tshark -n -r {file} --disable-protocol rpcordma "
        "-T fields -e infiniband.bth.destqp -e infiniband.bth.psn"
    )
    require(numbers(output(ours)) == numbers(output(tshark)), "tshark reads otherwise")
    rates = [TSHARK_FRAMES / time for time in median_seconds(rounds, ours, tshark)]
    yield faster("`decode --fields`, two", rates[0], "`tshark`", rates[1], 100)

    file = frames.record("summary.pcap", frames.sweep(SMALL_FRAMES // 2))
    ours, tcpdump = f"{IBRAW} decode {file}", f"tcpdump -n -r {file}"
    lines = output(ours).splitlines()
    require(len(lines) == output(tcpdump).count("\n"), "tcpdump counts otherwise")
    require(
        all(f" psn {psn} " in line for psn, line in enumerate(lines)), "a PSN is wrong"
    )
    rates = [len(lines) / time for time in median_seconds(rounds, ours, tcpdump)]
    yield faster("`decode`, summaries", rates[0], "`tcpdump -n`", rates[1], 8)


def flip_a_last_payload_bit(file: str) -> None:
    with open(file, "r+b") as capture:
        at = capture.seek(-8, os.SEEK_END)
        (byte,) = capture.read(1)
        capture.seek(at)
        capture.write(bytes([byte ^ 1]))


def verify_check(file: str, count: int, qps: int) -> None:
    """It must follow every frame, and find one damaged bit."""
    command = f"{IBRAW} check {file} --format json --connections"
    report = [json.loads(line) for line in output(command).splitlines()]
    packets = [line["packets"] for line in report if "connection" in line]
    require(packets == [count // qps] * qps, f"{file}: the connections are wrong")
    require(not any("rule" in line for line in report), f"{file} is not clean")

    flip_a_last_payload_bit(file)
    report = [json.loads(line) for line in output(command, status=1).splitlines()]
    flip_a_last_payload_bit(file)
    found = {(line["frame"], line["rule"]) for line in report if "rule" in line}
    require((count, "bad-icrc") in found, f"{file}: the damage was not found")


def check(rounds: int) -> Iterator[Row]:
    copy = ("`tcpdump -r F -w -`", "tcpdump -r check.pcap -w -")
    read = ("`dd bs=256K`", "dd if=check.pcap of=/dev/null bs=256K")
    native = f"rc-write-only wire=ib bth.psn=0..{LARGE_FRAMES - 1} payload=count:4096"
    many = frames.interleaved(MANY_QPS, SMALL_FRAMES)
    for work, line, count, qps, (peer, command), goal in [
        ("one QP", frames.sweep(SMALL_FRAMES), SMALL_FRAMES, 1, copy, 1.0),
        (f"{MANY_QPS:,} QPs", many, SMALL_FRAMES, MANY_QPS, copy, 1.0),
        ("4 KiB", frames.sweep(LARGE_FRAMES, 4096), LARGE_FRAMES, 1, read, 2.5),
        ("4 KiB, native", native, LARGE_FRAMES, 1, read, 4.0),
    ]:
        file = frames.record("check.pcap", line)
        verify_check(file, count, qps)
        ours, theirs = median_seconds(rounds, f"{IBRAW} check {file}", command)
        yield within(f"`check`, {work}", count / ours, peer, count / theirs, goal)


def compare(rounds: int) -> Iterator[Row]:
    """The second capture is the first after a router, less one frame."""
    for work, count, payload in [("64 bytes", SMALL_FRAMES, 64), ("4 KiB", LARGE_FRAMES // 2, 4096)]:
        first = frames.record("first.pcap", frames.sweep(count, payload))
        routed = f"{frames.sweep(count, payload)} ip.ttl=63 --fault drop@{count // 2}"
        second = frames.record("second.pcap", routed)
        ours = f"{IBRAW} compare {first} {second} --format json"
        found = [json.loads(line) for line in output(ours, status=1).splitlines()]
        lost = [(line["change"], line["first"]) for line in found]
        require(lost == [("only-first", count // 2)], "the dropped frame was not found")

        commands = (ours, f"{IBRAW} check {first}", f"{IBRAW} check {second}")
        statuses = dict(zip(commands, (1, 0, 0), strict=True))
        times = median_seconds(rounds, *commands, measure=partial(seconds_to, statuses))
        rates = 2 * count / times[0], 2 * count / sum(times[1:])
        yield within(f"`compare`, {work}", rates[0], "`check` on both files", rates[1], 2.0)


def seconds_to(statuses: dict[str, int], command: str) -> float:
    start = time.perf_counter()
    run(command, subprocess.DEVNULL, statuses[command])
    return time.perf_counter() - start


def without_seals(frame: bytes) -> bytes:
    rest = bytearray(frame)
    del rest[ICRC], rest[UDP_CHECKSUM]
    return bytes(rest)


def replay(rounds: int) -> Iterator[Row]:
    count, moved = SMALL_FRAMES // 2, "10.9.8.7"
    file = frames.record("recorded.pcap", frames.sweep(count))
    ours = f"{IBRAW} replay {file} --set ip.src={moved} -w -"
    tcprewrite = f"tcprewrite --srcipmap={frames.SOURCE}/32:{moved}/32 -i {file} -o"

    composed = frames.record("composed.pcap", frames.sweep(count, source=moved))
    is_same = run(ours, subprocess.PIPE) == Path(composed).read_bytes()
    require(is_same, "the edited frames are not those composed with the new address")
    output(f"{tcprewrite} theirs.pcap")
    pairs = zip(frames.read(composed), frames.read("theirs.pcap"), strict=True)
    require(
        all(without_seals(our) == without_seals(its) for (_, our), (_, its) in pairs),
        "tcprewrite's frames differ in more than their seals",
    )

    times = median_seconds(rounds, ours, f"{tcprewrite} /dev/null")
    work = "`replay --set ip.src=… -w -`"
    yield faster(work, count / times[0], "`tcprewrite`", count / times[1], 4)
