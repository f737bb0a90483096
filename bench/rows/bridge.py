"""Forwarding between two veth pairs: veth0, veth1, the bridge, veth2, veth3."""

import shlex
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from bench import frames
from bench.measure import IBRAW, Row, faster, in_turn, require, rounded, seconds
from bench.recorder import cpu_seconds_to_record
from bench.rows.wire import SETTLING_SECONDS, arrivals

OURS = f"{IBRAW} bridge veth1 veth2"
THEIRS = "tcpbridge -i veth1 -I veth2"
# With its headers, a frame has 1 KiB.
PAYLOAD = 950
# The search halves the ratio between these rates in each of its steps.
SLOWEST, FASTEST, STEPS = 25_000, 1_600_000, 6
DELAYED_FRAMES = 1000


def lay_second_cable() -> None:
    if not Path("/sys/class/net/veth2").exists():
        seconds("ip link add veth2 mtu 9000 type veth peer name veth3 mtu 9000")
    for end in ("veth2", "veth3"):
        Path(f"/proc/sys/net/ipv6/conf/{end}/disable_ipv6").write_text("1")
        seconds(f"ip link set {end} up")


def sender(count: int, rate: int, port: str = "veth0") -> str:
    return f"{IBRAW} send {frames.sweep(count, PAYLOAD)} --rate {rate}pps -i {port}"


@contextmanager
def running(bridge: str) -> Iterator[None]:
    """tcpbridge does not say when it is ready, so both are tried until a frame passes."""
    quiet, before = subprocess.DEVNULL, arrivals("veth3")
    with subprocess.Popen(shlex.split(bridge), stdout=quiet, stderr=quiet) as process:
        try:
            while arrivals("veth3") == before:
                require(process.poll() is None, f"`{bridge}` did not start")
                seconds(sender(1, 1))
                time.sleep(SETTLING_SECONDS)
            yield
        finally:
            process.send_signal(signal.SIGINT)


def rate_without_loss(rate: int) -> float:
    """Offers `rate` frames for a second. Gives the rate that the sender reached, or 0 on loss."""
    before = arrivals("veth3")
    taken = seconds(sender(rate, rate, "xdp:veth0"))
    time.sleep(SETTLING_SECONDS)
    arrived = arrivals("veth3") - before
    require(arrived <= rate, f"{arrived} frames arrived, of {rate}")
    return rate / taken if arrived == rate else 0


def best_rate(bridge: str) -> float:
    low, high, best = SLOWEST, FASTEST, 0.0
    with running(bridge):
        for _ in range(STEPS):
            middle = round((low * high) ** 0.5)
            reached = rate_without_loss(middle)
            low, high = (middle, high) if reached else (low, middle)
            best = max(best, reached)
    return best


def delay(bridge: str) -> float:
    """The median, in seconds, from a frame's arrival at veth1 to its arrival at veth3."""
    tcpdump = (
        "tcpdump -n -Z root -i any -Q in --time-stamp-precision nano -w delay.pcap"
    )
    with running(bridge):
        cpu_seconds_to_record(tcpdump, sender(DELAYED_FRAMES, 1000))
    times_by_icrc: dict[bytes, list[float]] = {}
    for when, frame in frames.read("delay.pcap"):
        times_by_icrc.setdefault(frame[-4:], []).append(when)
    delays = [
        times[1] - times[0] for times in times_by_icrc.values() if len(times) == 2
    ]
    require(
        len(delays) == DELAYED_FRAMES, f"`{bridge}` passed {len(delays)} frames once"
    )
    return median(delays)


def forward(rounds: int) -> Iterator[Row]:
    lay_second_cable()
    ours, theirs = map(median, in_turn(rounds, best_rate, OURS, THEIRS))
    require(theirs > 0, f"`{THEIRS}` lost frames at every rate")
    yield faster("`bridge`, 1 KiB, without loss", ours, "`tcpbridge`", theirs, 2.0)

    ours, theirs = map(median, in_turn(rounds, delay, OURS, THEIRS))
    yield Row(
        "`bridge`, its delay at 1,000 frames/s",
        f"{rounded(ours * 1e6)} µs",
        f"`tcpbridge`: {rounded(theirs * 1e6)} µs",
        f"{rounded(ours / theirs)}× the delay",
        "≤ 1×",
        ours <= theirs,
    )
