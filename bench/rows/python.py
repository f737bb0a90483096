"""Building and parsing from Python, a call for each frame."""

import shlex
import sys
from collections.abc import Iterator
from statistics import median

from bench.measure import Row, faster, in_turn, output, require

OUR_FRAMES, SCAPY_FRAMES = 200_000, 1_000
WORK = {
    "build": "Python: building a WRITE from keywords",
    "parse": "Python: parsing one, and reading two fields",
}


def calls(rounds: int) -> Iterator[Row]:
    program = f"{shlex.quote(sys.executable)} -B -m bench.python_frames"
    for work, title in WORK.items():
        ours, theirs = in_turn(
            rounds,
            lambda command: output(command).split(),
            f"{program} ibraw {work} {OUR_FRAMES}",
            f"{program} scapy {work} {SCAPY_FRAMES}",
        )
        digests = {digest for _, digest in ours + theirs}
        require(len(digests) == 1, f"the results of {work} are not scapy's")
        our_time, their_time = (
            median(float(seconds) for seconds, _ in runs) for runs in (ours, theirs)
        )
        yield faster(
            title, OUR_FRAMES / our_time, "scapy", SCAPY_FRAMES / their_time, 200
        )
