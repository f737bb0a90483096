"""Runs the chosen groups of rows, and prints them as a Markdown table. Start it with run.sh."""

import argparse
import os
import platform
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.measure import FAILED, Row, attempt
from bench.rows import (
    bridge,
    build,
    capture,
    files,
    load,
    memory,
    python,
    rate,
    storage,
    wire,
)

GROUPS: dict[str, Callable[[int], Iterator[Row]]] = {
    "send": build.send,
    "sweeps": build.sweeps,
    "library": build.library,
    "python": python.calls,
    "decode": files.decode,
    "check": files.check,
    "compare": files.compare,
    "io": storage.io,
    "replay": files.replay,
    "wire": wire.send,
    "load": load.write,
    "bridge": bridge.forward,
    "capture": capture.record,
    "rate": rate.pace,
    "memory": memory.growth,
}


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, Linux {platform.release()}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run.sh")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each command")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    args = parser.parse_args()
    if unknown := set(args.groups) - set(GROUPS):
        parser.error(f"no group {', '.join(unknown)}; there are {', '.join(GROUPS)}")
    if args.rounds < 1:
        parser.error("--rounds starts at 1")

    print(f"{machine()}; the median of {args.rounds} rounds\n")
    print("| Work | ibraw | Peer | Result | Goal | Met |\n|---|---|---|---|---|---|")
    has_failed, times = False, []
    for name in args.groups or GROUPS:
        start = time.perf_counter()
        for row in attempt(f"The rest of `{name}`", GROUPS[name](args.rounds)):
            print(row, flush=True)
            has_failed |= row.result == FAILED
        for leftover in Path().glob("*.pcap"):
            leftover.unlink()
        times.append(f"{name} {time.perf_counter() - start:.0f} s")
    print(f"\n{', '.join(times)}", file=sys.stderr)
    return int(has_failed)


sys.exit(main())
