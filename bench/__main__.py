"""Runs the chosen groups of rows, and prints them as a Markdown table. Start it with run.sh."""

import argparse
import os
import platform
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.measure import Row, WrongOutput
from bench.rows import build, capture, files, load, memory, rate, storage, wire

GROUPS: dict[str, Callable[[int], Iterator[Row]]] = {
    "send": build.send,
    "library": build.library,
    "decode": files.decode,
    "check": files.check,
    "compare": files.compare,
    "io": storage.io,
    "replay": files.replay,
    "wire": wire.send,
    "load": load.write,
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
    for name in args.groups or GROUPS:
        try:
            for row in GROUPS[name](args.rounds):
                print(row, flush=True)
        except WrongOutput as error:
            print(f"{name}: {error}", file=sys.stderr)
            return 1
        for leftover in Path().glob("*.pcap"):
            leftover.unlink()
    return 0


sys.exit(main())
