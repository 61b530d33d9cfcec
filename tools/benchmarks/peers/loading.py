"""The rows on the time and memory that it takes to reach a first result."""

import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from engines import Setup
from turns import Outcome, report_of

FIRST_RESULT = Path(__file__).with_name("onnxruntime_first_result.py")
ROUNDS = 3


def load_rows(title: str, model: Path, inputs: Path, setup: Setup) -> Iterator[Outcome]:
    """Each load is a process of its own. ONNX Runtime is not charged for Python or its imports."""
    commands: list[list[object]] = [
        [setup.opctl, "bench", model, "--input", inputs, "--seconds", 0, "--json"],
        [sys.executable, FIRST_RESULT, model, inputs],
    ]
    rounds = [
        [report_of([*command, "--threads", setup.threads]) for command in commands]
        for _ in range(ROUNDS)
    ]

    def medians(key: str) -> list[float]:
        return [statistics.median(pair[side][key] for pair in rounds) for side in (0, 1)]

    ours, theirs = medians("first_result_ms")
    yield Outcome(f"{title}, first result", ours / 1e3, theirs / 1e3, "ONNX Runtime")
    ours, theirs = medians("peak_rss_bytes")
    yield Outcome(f"{title}, peak memory", ours, theirs, "ONNX Runtime", unit="B")
    ours = report_of(setup.python_host("tenon_host_memory.py", model, inputs))["peak_rss_bytes"]
    yield Outcome(f"{title}, peak memory of a host", ours, theirs, "ONNX Runtime", unit="B")
