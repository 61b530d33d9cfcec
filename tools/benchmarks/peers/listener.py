"""Feeds Silero chunks of sound on any engine: in a session, or with its state fed back by hand."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from turns import Array

CHECKED_CHUNKS = 50

# Takes the inputs that are no state, and gives the probability of speech.
Stream = Callable[[dict[str, Any]], Any]


def by_hand(step: Callable[[dict[str, Any]], Sequence[Any]]) -> Stream:
    state = np.zeros((2, 1, 128), np.float32)

    def call(inputs: dict[str, Any]) -> Any:
        nonlocal state
        probability, state = step(inputs | {"state": state})
        return probability

    return call


class Listener:
    def __init__(self, stream: Stream) -> None:
        noise = np.random.default_rng(0).normal(0, 0.1, (CHECKED_CHUNKS, 1, 576))
        self.stream, self.chunks = stream, itertools.cycle(noise.astype(np.float32))
        self.rate = np.array(16000)

    def listen(self) -> float:
        return float(self.stream({"input": next(self.chunks), "sr": self.rate}).item())

    def probabilities(self, count: int) -> Array:
        return np.array([self.listen() for _ in range(count)])
