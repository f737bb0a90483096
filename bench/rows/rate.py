"""Holding a rate for a second, as tcpdump sees it at the far end."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median, quantiles

from bench import frames
from bench.measure import IBRAW, Row, attempt, require, rounded
from bench.recorder import cpu_seconds_to_record

RATES = [1_000, 10_000, 50_000, 200_000]
# How much wider than tcpreplay's the spread of our gaps may be.
SPREAD_GOAL = 1.1
FILE = "paced.pcap"
TCPDUMP = f"tcpdump -n -Z root -B 65536 --time-stamp-precision nano -i veth1 -w {FILE}"


@dataclass(frozen=True)
class Pace:
    error_percent: float
    # The 1st and 99th percentiles of the gaps between frames.
    short_gap: float
    long_gap: float

    @property
    def spread(self) -> float:
        return self.long_gap - self.short_gap

    def __str__(self) -> str:
        gaps = " to ".join(
            rounded(gap * 1e6) for gap in (self.short_gap, self.long_gap)
        )
        return f"{self.error_percent:.3f}% off, gaps {gaps} µs"


def judge(times: list[float]) -> Pace:
    gaps = quantiles((later - earlier for earlier, later in pairwise(times)), n=100)
    return Pace(abs(1 / (times[-1] - times[0]) - 1) * 100, gaps[0], gaps[-1])


def typical(paces: list[Pace]) -> Pace:
    return Pace(
        median(pace.error_percent for pace in paces),
        median(pace.short_gap for pace in paces),
        median(pace.long_gap for pace in paces),
    )


def hold(rounds: int, work: str, rate: int) -> Iterator[Row]:
    count = rate + 1
    second = frames.sweep(count)
    file = frames.record("second.pcap", second)
    senders = rounds * [
        f"{IBRAW} send {second} --rate {rate}pps -i veth0",
        f"tcpreplay -q -K --pps {rate} -i veth0 {file}",
    ]
    cpu_seconds_to_record(TCPDUMP, *senders)
    times = [time for time, _ in frames.read(FILE)]
    sent = count * len(senders)
    require(len(times) == sent, f"{len(times)} of {sent} frames were recorded")
    paces = [judge(times[start : start + count]) for start in range(0, sent, count)]
    ours, theirs = typical(paces[::2]), typical(paces[1::2])
    spread = ours.spread / theirs.spread
    yield Row(
        work,
        str(ours),
        f"`tcpreplay`: {theirs}",
        f"{ours.error_percent:.3f}% off, {rounded(spread)}× the spread",
        f"≤ 1%, ≤ {SPREAD_GOAL}×",
        ours.error_percent <= 1 and spread <= SPREAD_GOAL,
    )


def pace(rounds: int) -> Iterator[Row]:
    for rate in RATES:
        work = f"`--rate {rate // 1000}kpps`"
        yield from attempt(work, hold(rounds, work, rate))
