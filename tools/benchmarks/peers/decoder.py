"""Decodes greedily with SmolLM2 on any engine, and feeds its cache back by hand."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

# Takes and gives values by name, as arrays or as the engine's own tensors.
Step = Callable[[dict[str, Any]], Mapping[str, Any]]

PARTS = [f"{layer}.{part}" for layer in range(30) for part in ("key", "value")]
PROMPT = list(range(1000, 1128))


def filled_cache(length: int) -> dict[str, Any]:
    values = np.full((1, 3, length, 64), 0.1, np.float32)
    return {f"past_key_values.{part}": values for part in PARTS}


def step_inputs(tokens: list[int], cache: dict[str, Any]) -> dict[str, Any]:
    past = next(iter(cache.values())).shape[2]
    return cache | {
        "input_ids": np.array([tokens]),
        "attention_mask": np.ones((1, past + len(tokens)), np.int64),
        "position_ids": np.arange(past, past + len(tokens))[None],
    }


class Decoder:
    def __init__(self, step: Step) -> None:
        self.step = step
        self.cache = filled_cache(0)
        self.feed(PROMPT)
        self.advance()

    def feed(self, tokens: list[int]) -> None:
        outputs = self.step(step_inputs(tokens, self.cache))
        self.cache = {f"past_key_values.{part}": outputs[f"present.{part}"] for part in PARTS}
        self.scores = np.asarray(outputs["logits"])[0, -1]

    def advance(self) -> None:
        self.feed([int(self.scores.argmax())])
