"""Feeds SmolLM2 tokens on any engine: in a session, or with its cache fed back by hand."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from turns import Array

# Takes and gives values by name, as arrays or as the engine's own tensors.
Step = Callable[[dict[str, Any]], Mapping[str, Any]]

STATE = {
    f"past_key_values.{layer}.{part}": f"present.{layer}.{part}"
    for layer in range(30)
    for part in ("key", "value")
}

COMPARED_TOKENS = 128

# "The quick brown fox jumps over the lazy dog. A journey of a thousand miles begins with a step."
_WORDS = """504 2365 6354 16438 27003 690 260 23790 2767 30
    330 3444 282 253 7557 4158 5634 351 253 1833 30"""
SENTENCES = [int(word) for word in _WORDS.split()]


def filled_cache(length: int) -> dict[str, Any]:
    return dict.fromkeys(STATE, np.full((1, 3, length, 64), 0.1, np.float32))


def token_inputs(past: int, count: int, names: Collection[str]) -> dict[str, Any]:
    """For the next tokens of one text, so that engines which round differently do the same work."""
    places = np.arange(past, past + count)[None]
    inputs = {
        "input_ids": np.take(SENTENCES, places, mode="wrap"),
        "attention_mask": np.ones((1, past + count), np.int64),
        "position_ids": places,
    }
    return {name: value for name, value in inputs.items() if name in names}


def by_hand(step: Step) -> Step:
    """A stream of calls, like a session, of a step that takes and gives its cache."""
    cache = filled_cache(0)

    def call(inputs: dict[str, Any]) -> Mapping[str, Any]:
        outputs = step(inputs | cache)
        cache.update({past: outputs[present] for past, present in STATE.items()})
        return outputs

    return call


class Decoder:
    """`start` begins a stream of calls of a model whose inputs have these names."""

    def __init__(self, start: Callable[[], Step], names: Collection[str], prompt: int) -> None:
        self.start, self.names, self.prompt = start, names, prompt
        self.read_prompt()

    def feed(self, count: int) -> None:
        logits = self.stream(token_inputs(self.length, count, self.names))["logits"]
        self.logits.append(np.asarray(logits)[0])
        self.length += count

    def scores(self) -> Array:
        """Those of the latest tokens. With activations in bytes, any one may be far from another
        engine's, as ONNX Runtime's own are if it reads the same tokens in other portions."""
        return np.concatenate([rows[-COMPARED_TOKENS:] for rows in self.logits])[-COMPARED_TOKENS:]

    def read_prompt(self) -> None:
        self.stream, self.length = self.start(), 0
        self.logits: list[Array] = []
        self.feed(self.prompt)

    def advance(self) -> None:
        self.feed(1)
