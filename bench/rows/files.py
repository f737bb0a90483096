"""Reading captures: decode, check and replay. Each input is in the page cache."""

import json
import os
import shlex
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from bench import frames
from bench.measure import (
    IBRAW,
    ONE_CORE,
    Row,
    attempt,
    faster,
    median_seconds,
    output,
    require,
    run,
    with_one_core,
    within,
)

# Enough that tshark's start-up is a small share of its time.
TSHARK_FRAMES = 300_000
SMALL_FRAMES = 4_000_000
LARGE_FRAMES = 200_000
MANY_QPS = 10_000

DD = ("`dd bs=256K`", "dd if={} of=/dev/null bs=256K")
MOVED = "10.9.8.7"


def numbers(table: str) -> list[list[int]]:
    return [[int(cell, 0) for cell in line.split()] for line in table.splitlines()]


def decode(rounds: int) -> Iterator[Row]:
    yield from attempt("`decode --fields`", decode_fields(rounds))
    yield from attempt("`decode`, summaries", decode_summaries(rounds))


def decode_fields(rounds: int) -> Iterator[Row]:
    file = frames.record("fields.pcap", frames.sweep(TSHARK_FRAMES))
    ours = f"{IBRAW} decode {file} --fields bth.dest_qp,bth.psn"
    tshark = (
        f"tshark -n -r {file} --disable-protocol rpcordma "
        "-T fields -e infiniband.bth.destqp -e infiniband.bth.psn"
    )
    require(numbers(output(ours)) == numbers(output(tshark)), "tshark reads otherwise")
    rates = [TSHARK_FRAMES / time for time in median_seconds(rounds, ours, tshark)]
    yield faster("`decode --fields`, two", rates[0], "`tshark`", rates[1], 100)


def decode_summaries(rounds: int) -> Iterator[Row]:
    file = frames.record("summary.pcap", frames.sweep(SMALL_FRAMES // 4))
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


def core_rates(rounds: int, count: int, ours: str, theirs: str) -> list[float]:
    """Ours, ours on one core, and theirs."""
    times = median_seconds(rounds, ours, f"{ONE_CORE} {ours}", theirs)
    return [count / time for time in times]


def check(rounds: int) -> Iterator[Row]:
    def measure(
        work: str, line: str, count: int, qps: int, peer: tuple[str, str], goal: float
    ) -> Iterator[Row]:
        file = frames.record("check.pcap", line)
        verify_check(file, count, qps)
        *ours, theirs = core_rates(
            rounds, count, f"{IBRAW} check {file}", peer[1].format(file)
        )
        yield with_one_core(*(within(work, it, peer[0], theirs, goal) for it in ours))

    copy = ("`tcpdump -r F -w -`", "tcpdump -r {} -w -")
    native = f"rc-write-only wire=ib bth.psn=0..{LARGE_FRAMES - 1} payload=count:4096"
    many = frames.interleaved(MANY_QPS, SMALL_FRAMES)
    for case in [
        ("`check`, one QP", frames.sweep(SMALL_FRAMES), SMALL_FRAMES, 1, copy, 1.0),
        (f"`check`, {MANY_QPS:,} QPs", many, SMALL_FRAMES, MANY_QPS, copy, 1.0),
        ("`check`, 4 KiB", frames.sweep(LARGE_FRAMES, 4096), LARGE_FRAMES, 1, DD, 1.2),
        ("`check`, 4 KiB, native", native, LARGE_FRAMES, 1, DD, 4.0),
    ]:
        yield from attempt(case[0], measure(*case))


def compare(rounds: int) -> Iterator[Row]:
    """The second capture is the first after a router, less one frame."""
    for work, count, payload in [
        ("64 bytes", SMALL_FRAMES, 64),
        ("4 KiB", LARGE_FRAMES // 2, 4096),
    ]:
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
        yield within(
            f"`compare`, {work}", rates[0], "`check` on both files", rates[1], 2.0
        )


def seconds_to(statuses: dict[str, int], command: str) -> float:
    start = time.perf_counter()
    run(command, subprocess.DEVNULL, statuses[command])
    return time.perf_counter() - start


def without_seals(frame: bytes) -> bytes:
    rest = bytearray(frame)
    del rest[frames.ICRC], rest[frames.UDP_CHECKSUM]
    return bytes(rest)


def verified_edit(count: int, payload: int) -> tuple[str, str, str]:
    """A capture, the same composed with another source, and the command that makes one the other."""
    file = frames.record("recorded.pcap", frames.sweep(count, payload))
    composed = frames.record("composed.pcap", frames.sweep(count, payload, MOVED))
    ours = f"{IBRAW} replay {file} --set ip.src={MOVED} -w -"
    for cores in ("", ONE_CORE):
        output(f"sh -c {shlex.quote(f'{cores} {ours} | cmp - {composed}')}")
    return file, composed, ours


def replay_small(rounds: int, work: str) -> Iterator[Row]:
    count = SMALL_FRAMES // 4
    file, composed, ours = verified_edit(count, 64)
    tcprewrite = f"tcprewrite --srcipmap={frames.SOURCE}/32:{MOVED}/32 -i {file} -o"
    output(f"{tcprewrite} theirs.pcap")
    pairs = zip(frames.read(composed), frames.read("theirs.pcap"), strict=True)
    require(
        all(without_seals(our) == without_seals(its) for (_, our), (_, its) in pairs),
        "tcprewrite's frames differ in more than their seals",
    )
    *our, their = core_rates(rounds, count, ours, f"{tcprewrite} /dev/null")
    yield with_one_core(*(faster(work, it, "`tcprewrite`", their, 4) for it in our))


def replay_large(rounds: int, work: str) -> Iterator[Row]:
    file, _, ours = verified_edit(LARGE_FRAMES, 4096)
    *our, their = core_rates(rounds, LARGE_FRAMES, ours, DD[1].format(file))
    yield with_one_core(*(within(work, it, DD[0], their, 2) for it in our))


def replay(rounds: int) -> Iterator[Row]:
    small, large = "`replay --set ip.src=… -w -`", "`replay --set ip.src=… -w -`, 4 KiB"
    yield from attempt(small, replay_small(rounds, small))
    yield from attempt(large, replay_large(rounds, large))
