"""`load` into `respond` across a veth pair, and the requester against the peer in memory."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from bench.measure import IBRAW, Row, in_turn, output, require, rounded
from bench.rows.memory import peak_bytes

NEAR, FAR = "10.99.0.1", "10.99.0.2"
# Room for a payload of 4,096 bytes, which TCP's segments may pass a little.
INTERFACE_MTU = 4200
OFFLOADS = "tso off gso off gro off tx off rx off sg off"
TOTAL = 4 << 30
FEW, MANY = 4, 1000


@contextmanager
def serving(command: str, ready: str) -> Iterator[int]:
    """Runs a server until the block ends, which starts once it has said `ready`."""
    log = Path("server.log")
    with log.open("w") as sink:
        server = subprocess.Popen(shlex.split(command), stdout=sink, stderr=sink)
    try:
        while ready not in log.read_text():
            try:
                server.wait(0.01)
            except subprocess.TimeoutExpired:
                continue
            require(False, f"`{command}` ended: {log.read_text()}")
        log.unlink()
        yield server.pid
    finally:
        server.terminate()
        server.wait()


@contextmanager
def far_host() -> Iterator[str]:
    """A second namespace behind `near`, since TCP within one would skip the link. Gives the words
    that run a command there."""
    with serving("unshare --net sh -c 'echo made; exec sleep infinity'", "made") as pid:
        there = f"nsenter --target {pid} --net"
        output(f"ip link add near type veth peer name far netns {pid}")
        for place, end, address in (("", "near", NEAR), (there, "far", FAR)):
            output(f"{place} ip link set {end} mtu {INTERFACE_MTU} up")
            output(f"{place} ip address add {address}/24 dev {end}")
            output(f"{place} ethtool -K {end} {OFFLOADS}")
        yield there


def load(qps: int, total: int = TOTAL) -> str:
    work = f"--qps {qps} --size 64K --mtu 4096 --total {total}"
    return f"{IBRAW} load write -i near --peer {FAR} {work} --format json"


def goodput(command: str) -> float:
    said = output(command)
    if command.startswith("iperf3"):
        return float(json.loads(said)["end"]["sum_received"]["bits_per_second"])
    totals = json.loads(said.splitlines()[-1])
    require(totals["bytes"] == TOTAL, f"`{command}` moved {totals['bytes']} bytes")
    return float(totals["goodput_bps"])


def gigabits(rate: float) -> str:
    return f"{rounded(rate / 1e9)} Gb/s"


def at_least(work: str, ours: float, peer: str, theirs: float, goal: float) -> Row:
    result = f"{rounded(ours / theirs)}× the goodput"
    peer = f"{peer}: {gigabits(theirs)}"
    return Row(work, gigabits(ours), peer, result, f"≥ {goal}×", ours >= goal * theirs)


def on_a_link(rounds: int) -> Iterator[Row]:
    with (
        far_host() as there,
        serving(f"{there} {IBRAW} respond -i far --cm-port 7175", "responding on"),
        serving(f"{there} iperf3 --server --forceflush", "listening"),
    ):
        output(f"{load(FEW, 64 << 20)} --verify")
        tcp = f"iperf3 --client {FAR} --bytes {TOTAL} --json"
        results = in_turn(rounds, goodput, load(FEW), load(MANY), tcp)
        few, many, theirs = map(median, results)
        short, long = peak_bytes(load(MANY, TOTAL // 16)), peak_bytes(load(MANY))
    yield at_least("`load write` into `respond`", few, "`iperf3`, TCP", theirs, 1)
    yield at_least(f"The same on {MANY:,} QPs", many, f"{FEW} QPs", few, 0.7)
    yield Row(
        f"`load` on {MANY:,} QPs, from {TOTAL >> 24} MiB to {TOTAL >> 20:,}",
        f"{rounded(long / 1e6)} MB",
        "",
        f"{rounded(long / short)}× the memory",
        "≤ 1.1×",
        long <= 1.1 * short,
    )


def in_memory(rounds: int) -> Row:
    example = Path(os.environ["IBRAW"]).parent / "examples" / "load_speed"
    runs = [output(shlex.quote(str(example))).split() for _ in range(rounds)]
    size, writing, copying = (median(map(float, column)) for column in zip(*runs))
    return Row(
        "`Requester` against `Peer`, in memory",
        gigabits(8 * size / writing),
        f"`memcpy`: {gigabits(8 * size / copying)}",
        f"{rounded(writing / copying)}× the time",
        "≤ 4×",
        writing <= 4 * copying,
    )


def write(rounds: int) -> Iterator[Row]:
    yield from on_a_link(rounds)
    yield in_memory(rounds)
