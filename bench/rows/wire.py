"""Sending as fast as possible, on the lab's veth pair."""

import time
from collections.abc import Iterator
from pathlib import Path

from bench import frames
from bench.measure import IBRAW, Row, faster, median_seconds, require, seconds

COUNT = 2_000_000
# Several QPs, since each stays on one thread.
LOAD = frames.write(f"0..{COUNT - 1}", qp="0x10..0x1f")
# The kernel frees an AF_XDP queue a moment after its process has gone.
SETTLING_SECONDS = 0.2


def arrivals(interface: str = "veth1") -> int:
    return int(Path(f"/sys/class/net/{interface}/statistics/rx_packets").read_text())


def seconds_to_deliver(command: str) -> float:
    time.sleep(SETTLING_SECONDS)
    before = arrivals()
    taken = seconds(command)
    arrived = arrivals() - before
    require(arrived == COUNT, f"`{command}` delivered {arrived} of {COUNT} frames")
    return taken


def give_each_thread_a_queue() -> None:
    """As a card would have."""
    for end in ("veth0", "veth1"):
        seconds(f"ethtool -L {end} tx 2 rx 2")


def send(rounds: int) -> Iterator[Row]:
    give_each_thread_a_queue()
    # A small file in a loop is tcpreplay's fastest way: it loads little, and stays in the cache.
    loop = 1000
    file = frames.record("loop.pcap", f"{LOAD} -c {loop}")
    first = ", ".join(map(hex, frames.contents(file)[0]))
    Path("frame.cfg").write_text(f"{{ {first} }}\n")
    peers = {
        "`tcpreplay -t -K`": f"tcpreplay -q -t -K --loop {COUNT // loop} -i veth0 {file}",
        "`trafgen`": f"trafgen -P1 --no-sock-mem -Q -C -n {COUNT} -i frame.cfg -o veth0",
    }
    goals = {"-i veth0": 1.1, "-i xdp:veth0": 1.4, "-i xdp:veth0 --threads 2": 2.4}

    commands = [f"{IBRAW} send {LOAD} {flags}" for flags in goals]
    times = median_seconds(
        rounds, *commands, *peers.values(), measure=seconds_to_deliver
    )
    best, peer = min(zip(times[len(goals) :], peers, strict=True))
    for (flags, goal), taken in zip(goals.items(), times, strict=False):
        yield faster(f"`send {flags}`", COUNT / taken, peer, COUNT / best, goal)
