"""Tenon's side of the rows on SmolLM2."""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import tenon
from decoder import STATE, Decoder, filled_cache, token_inputs
from memory import memory_bytes
from turns import in_process

FIRST_TIMED_LENGTH = 128


def serve(model: tenon.Function, work: str, prompt: int, scores_file: Path) -> None:
    """Takes turns as turns.hpp does, and at the end saves the latest scores."""
    decoder = Decoder(model.session, model.graph.inputs, prompt)
    contender = in_process("Tenon", getattr(decoder, work))
    for line in sys.stdin:
        print(contender.take_turn(int(line)), flush=True)
    np.save(scores_file, decoder.scores())


def inputs_after(model: tenon.Function, length: int) -> dict[str, Any]:
    return token_inputs(length, 1, model.graph.inputs) | filled_cache(length)


def time_lengths(model: tenon.Function, count: int) -> dict[str, float]:
    """Calls it twice at each length."""
    seconds: dict[str, list[float]] = {"new": [], "known": []}
    for length in range(FIRST_TIMED_LENGTH, FIRST_TIMED_LENGTH + count):
        inputs = inputs_after(model, length)
        for samples in seconds.values():
            start = time.perf_counter()
            model(inputs)
            samples.append(time.perf_counter() - start)
    return {kind: statistics.median(samples) for kind, samples in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--serve", nargs=3, metavar=("METHOD", "PROMPT", "SCORES.npy"))
    task.add_argument("--time", type=int, metavar="LENGTHS")
    task.add_argument("--memory", type=int, nargs=2, metavar=("SHORTEST", "LONGEST"))
    arguments = parser.parse_args()

    interpreter_bytes = memory_bytes("VmRSS")
    tenon.configure(threads=arguments.threads)
    model = tenon.compile(arguments.model, state=STATE if arguments.serve else None)
    if arguments.serve:
        work, prompt, scores = arguments.serve
        serve(model, work, int(prompt), Path(scores))
    elif arguments.time:
        print(json.dumps(time_lengths(model, arguments.time)))
    else:
        shortest, longest = arguments.memory
        for length in range(shortest, longest + 1):
            model(inputs_after(model, length))
        print(json.dumps({"bytes": memory_bytes("VmRSS") - interpreter_bytes}))


if __name__ == "__main__":
    main()
