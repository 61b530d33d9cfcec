"""Times contenders in turns, so that a machine's changes of speed meet them all alike."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ROUNDS = 5
TURN_SECONDS = 0.1
# Longer than any contender's idle threads keep spinning.
REST_SECONDS = 0.08
# Work that takes longer gets no warm-up call in each turn, and fewer rounds.
LONG_CALL_SECONDS = 0.25
LONG_CALL_ROUNDS = 3
# The relative norm by which results may differ.
TOLERANCE = 1e-4


class BenchmarkError(Exception):
    """A row cannot be measured. The others go on."""


class Refusal(Exception):
    """Tenon lacks something that a model needs. The table says so."""

    def __init__(self, work: str, reason: str) -> None:
        super().__init__(reason)
        self.work = work


@dataclass(frozen=True)
class Contender:
    name: str
    # Makes so many calls, and returns the seconds that they took.
    take_turn: Callable[[int], float]
    # None if the contender checks its own.
    result: Array | None = None
    # A model's outputs after the first.
    further: Sequence[Array] = ()


@dataclass(frozen=True)
class Outcome:
    """One row of the table: Tenon's cost, and that of its best peer."""

    work: str
    tenon: float
    peer: float
    peer_name: str
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.peer / self.tenon


def in_process(
    name: str, call: Callable[[], object], result: Array | None = None, *further: Array
) -> Contender:
    def take_turn(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return time.perf_counter() - start

    return Contender(name, take_turn, result, further)


@contextmanager
def in_program(command: Sequence[object]) -> Iterator[Callable[[int], float]]:
    """Starts a program that serves turns (see turns.hpp), and waits until it is ready."""
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:

        def take_turn(calls: int) -> float:
            assert child.stdin and child.stdout
            try:
                child.stdin.write(b"%d\n" % calls)
                return float(child.stdout.readline())
            except (BrokenPipeError, ValueError):
                raise BenchmarkError(f"{words[0]} ended with status {child.wait()}") from None

        take_turn(0)
        yield take_turn


def report_of(command: Sequence[object]) -> dict[str, float]:
    """Runs a program that prints its measurements as JSON."""
    report: dict[str, float] = json.loads(subprocess.check_output([str(word) for word in command]))
    return report


def relative_error(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape:
        raise BenchmarkError(f"the results have the shapes {actual.shape} and {expected.shape}")
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def check_agreement(contenders: Sequence[Contender], tolerance: float = TOLERANCE) -> None:
    ours, *peers = contenders
    for peer in peers:
        if ours.result is None or peer.result is None:
            continue
        error = relative_error(ours.result, peer.result)
        if not error <= tolerance:
            raise BenchmarkError(f"{ours.name} differs from {peer.name} by {error:.1e}")


def calls_per_turn(contender: Contender) -> tuple[int, float]:
    """How many calls fill a turn, and about how long one takes."""
    calls = 1
    while (seconds := contender.take_turn(calls)) < TURN_SECONDS / 10:
        calls *= 10
    return max(1, round(calls * TURN_SECONDS / seconds)), seconds / calls


def median_seconds(contenders: Sequence[Contender]) -> list[float]:
    """Each contender's time per call, in the median of its turns."""
    counts, estimates = zip(*map(calls_per_turn, contenders), strict=True)
    is_long = min(estimates) > LONG_CALL_SECONDS

    samples: list[list[float]] = [[] for _ in contenders]
    for _ in range(LONG_CALL_ROUNDS if is_long else ROUNDS):
        for contender, calls, own in zip(contenders, counts, samples, strict=True):
            time.sleep(REST_SECONDS)
            contender.take_turn(0 if is_long else 1)
            own.append(contender.take_turn(calls) / calls)
    return [statistics.median(own) for own in samples]


def mean_seconds(contenders: Sequence[Contender], calls: int, turn: int) -> list[float]:
    """Each contender's mean time over so many calls, none of which is a warm-up."""
    means = [0.0] * len(contenders)
    for _ in range(calls // turn):
        for index, contender in enumerate(contenders):
            time.sleep(REST_SECONDS)
            means[index] += contender.take_turn(turn) / calls
    return means


def race(work: str, contenders: Sequence[Contender], share: float = 1) -> Outcome:
    check_agreement(contenders)
    return timed_race(work, contenders, share)


def timed_race(work: str, contenders: Sequence[Contender], share: float = 1) -> Outcome:
    """Compares the first contender with the best of the others, on a `share` of one call."""
    ours, *theirs = median_seconds(contenders)
    best = min(theirs)
    return Outcome(work, ours * share, best * share, contenders[1 + theirs.index(best)].name)
