"""Times contenders in turns, so that a machine's changes of speed meet them all alike."""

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


@dataclass(frozen=True)
class Contender:
    name: str
    # Makes so many calls, and returns the seconds that they took.
    take_turn: Callable[[int], float]
    # None if the contender checks its own.
    result: Array | None = None


@dataclass(frozen=True)
class Outcome:
    """One row of the table: Tenon's cost, and that of its best peer."""

    work: str
    tenon: float
    peer: float
    peer_name: str
    target: float
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.peer / self.tenon


def in_process(name: str, call: Callable[[], object], result: Array) -> Contender:
    def take_turn(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return time.perf_counter() - start

    return Contender(name, take_turn, result)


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


def check_agreement(contenders: Sequence[Contender]) -> None:
    ours, *peers = contenders
    for peer in peers:
        if ours.result is None or peer.result is None:
            continue
        if ours.result.shape != peer.result.shape:
            raise BenchmarkError(f"{peer.name} gives {peer.result.shape}, not {ours.result.shape}")
        error = np.linalg.norm(ours.result - peer.result) / np.linalg.norm(peer.result)
        if not error <= TOLERANCE:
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


def race(work: str, target: float, contenders: Sequence[Contender], share: float = 1) -> Outcome:
    """Compares the first contender with the best of the others, on a `share` of one call."""
    check_agreement(contenders)
    ours, *theirs = median_seconds(contenders)
    best = min(theirs)
    return Outcome(
        work, ours * share, best * share, contenders[1 + theirs.index(best)].name, target
    )
