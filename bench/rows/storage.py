"""Listing storage commands."""

import json
from collections.abc import Iterator
from pathlib import Path

from bench import frames
from bench.measure import (
    IBRAW,
    Row,
    faster,
    median_seconds,
    output,
    require,
    rounded,
    within,
)
from bench.rows.memory import LIMIT_BYTES, peak_bytes

# Enough that tshark's start-up is a small share of its time.
COMMANDS = 50_000
FRAMES_PER_COMMAND = 5
DEPTH = 16
PLAIN_FRAMES = 2_000_000

HOST = f"ip.src={frames.SOURCE} ip.dst={frames.DESTINATION}"
TARGET = f"ip.src={frames.DESTINATION} ip.dst={frames.SOURCE}"
TO_TARGET, TO_HOST = f"{HOST} bth.dest_qp=0x22", f"{TARGET} bth.dest_qp=0x11"


def nvme_lines(commands: int) -> Iterator[str]:
    """A connection's set-up, then reads of 4 KiB, several in flight at once."""
    yield (
        f"cm-req {HOST} cm_service.port=4420 cm_req.local_qpn=0x11 "
        "cm_req.path_mtu=5 nvme_cm_req.qid=1"
    )
    yield (
        f"cm-rep {TARGET} cm_rep.local_comm_id=2 cm_rep.remote_comm_id=1 "
        "cm_rep.local_qpn=0x22 nvme_cm_rep.crqsize=32"
    )
    yield f"cm-rtu {HOST} cm_rtu.local_comm_id=1 cm_rtu.remote_comm_id=2"
    for first in range(0, commands, DEPTH):
        numbers = range(first, min(first + DEPTH, commands))
        for number in numbers:
            yield (
                f"rc-send {TO_TARGET} bth.psn={number} nvme.cid={number % DEPTH} "
                f"nvme_rw.slba={8 * number} nvme_rw.nlb=7 nvme_keyed_sgl.len=4096 "
                f"nvme_keyed_sgl.rkey={key(number)} nvme_keyed_sgl.type=keyed-invalidate"
            )
            yield f"rc-ack {TO_HOST} bth.psn={number}"
        for number in numbers:
            yield (
                f"rc-write-only {TO_HOST} bth.psn={2 * number} "
                f"reth.rkey={key(number)} payload=count:4096"
            )
            yield (
                f"rc-send {TO_HOST} bth.psn={2 * number + 1} ieth.rkey={key(number)} "
                f"nvme_cqe.sqid=1 nvme_cqe.cid={number % DEPTH}"
            )
            yield f"rc-ack {TO_TARGET} bth.psn={2 * number + 1}"


def key(number: int) -> int:
    """As Linux makes them: a region for each slot, and a low byte that counts its uses."""
    return (0x100 + number % DEPTH) << 8 | (number // DEPTH) % 256


def record(commands: int) -> str:
    Path("nvme.ibr").write_text("\n".join(nvme_lines(commands)))
    return frames.record(f"nvme{commands}.pcap", "-f nvme.ibr")


def cost_in_check(rounds: int, work: str, file: str, count: int) -> Row:
    check = f"{IBRAW} check {file}"
    times = median_seconds(rounds, check, f"{check} --ignore io-error,stale-rkey")
    peer = "without the storage rules"
    return within(f"`check`, {work}", count / times[0], peer, count / times[1], 1.1)


def io(rounds: int) -> Iterator[Row]:
    file = record(COMMANDS)
    ours = f"{IBRAW} io {file}"
    tshark = f"tshark -n -r {file} -T fields -e nvme.cmd.slba -e nvme.cmd_latency"
    listed = [json.loads(line) for line in output(f"{ours} --format json").splitlines()]
    theirs = [line.split("\t")[0] for line in output(tshark).splitlines()]
    require(
        [command["lba"] for command in listed]
        == [int(lba, 0) for lba in theirs if lba],
        "tshark lists other commands",
    )
    require(
        len(listed) == COMMANDS
        and all(command["ok"] and not command["holes"] for command in listed),
        "a command is not whole",
    )
    count = COMMANDS * FRAMES_PER_COMMAND
    rates = [count / time for time in median_seconds(rounds, ours, tshark)]
    yield faster("`io`, NVMe reads of 4 KiB", rates[0], "`tshark`", rates[1], 50)

    yield cost_in_check(rounds, "the same", file, count)
    plain = frames.record("plain.pcap", frames.sweep(PLAIN_FRAMES))
    yield cost_in_check(rounds, "no storage traffic", plain, PLAIN_FRAMES)

    short, long = peak_bytes(f"{IBRAW} io {record(COMMANDS // 10)}"), peak_bytes(ours)
    yield Row(
        f"`io`, from {COMMANDS // 10:,} commands to {COMMANDS:,}",
        f"{rounded(long / 1e6)} MB",
        "",
        f"{rounded(long / short)}× the memory",
        "< 64 MB, ≤ 1.2×",
        long < LIMIT_BYTES and long / short <= 1.2,
    )
