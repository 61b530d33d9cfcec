"""What a contender's script for a first result does around its load and its run."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from memory import memory_bytes
from turns import Array


def report_first_result(reach: Callable[[Path, dict[str, Array], int], object]) -> None:
    """`reach` loads a model and runs it once, on these inputs and so many threads. It returns
    what it has made, so that freeing that is not timed."""
    parser = argparse.ArgumentParser()
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    arguments = parser.parse_args()
    feeds = dict(np.load(arguments.inputs))

    interpreter_bytes = memory_bytes("VmRSS")
    start = time.perf_counter()
    kept = reach(arguments.model, feeds, arguments.threads)
    milliseconds = (time.perf_counter() - start) * 1e3

    peak_bytes = memory_bytes("VmHWM") - interpreter_bytes
    print(json.dumps({"first_result_ms": milliseconds, "peak_rss_bytes": peak_bytes}))
    del kept
