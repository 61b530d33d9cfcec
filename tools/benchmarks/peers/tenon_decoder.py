"""Tenon's side of the rows on SmolLM2."""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import tenon
from decoder import PROMPT, Decoder, Step, filled_cache, step_inputs
from memory import memory_bytes
from turns import in_process


def serve_tokens(step: Step, scores_file: Path) -> None:
    """Takes turns as turns.hpp does, and after each saves the scores of the latest token."""
    decoder = Decoder(step)
    contender = in_process("Tenon", decoder.advance)
    for line in sys.stdin:
        seconds = contender.take_turn(int(line))
        np.save(scores_file, decoder.scores)
        print(seconds, flush=True)


def time_lengths(step: Step, count: int) -> dict[str, float]:
    """Calls it twice at each length."""
    seconds: dict[str, list[float]] = {"new": [], "known": []}
    for length in range(len(PROMPT), len(PROMPT) + count):
        inputs = step_inputs(PROMPT[:1], filled_cache(length))
        for samples in seconds.values():
            start = time.perf_counter()
            step(inputs)
            samples.append(time.perf_counter() - start)
    return {kind: statistics.median(samples) for kind, samples in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--serve", type=Path, metavar="SCORES.npy")
    task.add_argument("--time", type=int, metavar="LENGTHS")
    task.add_argument("--memory", type=int, nargs=2, metavar=("SHORTEST", "LONGEST"))
    arguments = parser.parse_args()

    interpreter_bytes = memory_bytes("VmRSS")
    tenon.configure(threads=arguments.threads)
    step = tenon.compile(arguments.model)
    if arguments.serve:
        serve_tokens(step, arguments.serve)
    elif arguments.time:
        print(json.dumps(time_lengths(step, arguments.time)))
    else:
        shortest, longest = arguments.memory
        for length in range(shortest, longest + 1):
            step(step_inputs(PROMPT[:1], filled_cache(length)))
        print(json.dumps({"bytes": memory_bytes("VmRSS") - interpreter_bytes}))


if __name__ == "__main__":
    main()
