"""Running and timing whole commands, and the rows that compare them."""

import os
import shlex
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from statistics import median
from typing import TypeVar

T = TypeVar("T")

IBRAW = shlex.quote(os.environ["IBRAW"])
# The words that hold a command to one core.
ONE_CORE = f"taskset -c {max(os.sched_getaffinity(0))}"

# A command that has used this much for each round that was asked for sits out the rest.
SECONDS_PER_ROUND = 4
# A command that takes longer is taken to hang.
PATIENCE_SECONDS = 300


class WrongOutput(Exception):
    """A command failed or did not do the work, so its time means nothing."""


def require(holds: bool, problem: str) -> None:
    if not holds:
        raise WrongOutput(problem)


def run(command: str, stdout: int, status: int = 0) -> bytes:
    """Runs a command without a shell, which would add to its time."""
    # `subprocess`'s own timeout polls, which would add to it too.
    signal.signal(signal.SIGALRM, lambda *_: require(False, f"`{command}` hangs"))
    signal.alarm(PATIENCE_SECONDS)
    try:
        done = subprocess.run(
            shlex.split(command), stdout=stdout, stderr=subprocess.PIPE, check=False
        )
    finally:
        signal.alarm(0)
    said = done.stderr.decode(errors="replace")
    require(done.returncode == status, f"`{command}` gave {done.returncode}: {said}")
    return done.stdout


def output(command: str, status: int = 0) -> str:
    return run(command, subprocess.PIPE, status).decode()


def seconds(command: str) -> float:
    """From start to exit, with the output thrown away."""
    start = time.perf_counter()
    run(command, subprocess.DEVNULL)
    return time.perf_counter() - start


def in_turn(rounds: int, measure: Callable[[str], T], *commands: str) -> list[list[T]]:
    """Each command's measurements. They take turns, so that noise hits all alike."""
    results: list[list[T]] = [[] for _ in commands]
    used = [0.0] * len(commands)
    for _ in range(rounds):
        for index, command in enumerate(commands):
            if used[index] < SECONDS_PER_ROUND * rounds:
                start = time.perf_counter()
                results[index].append(measure(command))
                used[index] += time.perf_counter() - start
    return results


def median_seconds(
    rounds: int, *commands: str, measure: Callable[[str], float] = seconds
) -> list[float]:
    return [median(times) for times in in_turn(rounds, measure, *commands)]


def rounded(number: float) -> str:
    """Three significant digits, written out."""
    return f"{float(f'{number:.3g}'):,.10g}"


def per_second(frames: float) -> str:
    return f"{rounded(frames)} frames/s"


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str
    result: str
    goal: str
    met: bool

    def __str__(self) -> str:
        cells = [self.work, self.ours, self.peer, self.result, self.goal]
        return f"| {' | '.join(cells)} | {'yes' if self.met else '**no**'} |"


FAILED = "failed"


def attempt(work: str, rows: Iterable[Row]) -> Iterator[Row]:
    """The rows, and in place of any that an error leaves unmeasured, one that says so."""
    try:
        yield from rows
    except Exception as error:  # noqa: BLE001 (whatever it is, the other rows go on)
        is_foreseen = isinstance(error, WrongOutput)
        print(
            f"{work}: {error if is_foreseen else traceback.format_exc()}",
            file=sys.stderr,
        )
        yield Row(work, "", "", FAILED, "", False)


def with_one_core(row: Row, on_one_core: Row) -> Row:
    """For a command that uses more cores than its peer. The goal holds for all cores."""
    ratio = on_one_core.result.split()[0]
    return replace(row, result=f"{row.result}; on one core {ratio}")


def faster(work: str, ours: float, peer: str, theirs: float, goal: float) -> Row:
    """Our rate should be at least `goal` times the peer's."""
    ratio = ours / theirs
    return Row(
        work,
        per_second(ours),
        f"{peer}: {per_second(theirs)}",
        f"{rounded(ratio)}× the rate",
        f"≥ {rounded(goal)}×",
        ratio >= goal,
    )


def within(work: str, ours: float, peer: str, theirs: float, goal: float) -> Row:
    """Given the same rates, our time should be at most `goal` times the peer's."""
    ratio = theirs / ours
    return Row(
        work,
        per_second(ours),
        f"{peer}: {per_second(theirs)}",
        f"{rounded(ratio)}× the time",
        f"≤ {rounded(goal)}×",
        ratio <= goal,
    )
