"""The rows on the time and memory that it takes to reach a first result, with default options."""

import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from engines import Setup
from turns import Outcome, report_of

FIRST_RESULT = Path(__file__).with_name("onnxruntime_first_result.py")
LOADS = 3


def median_report(command: list[object]) -> dict[str, float]:
    # NumPy's idle threads would spin for the first tenth of a second after its import.
    command = ["env", "OPENBLAS_NUM_THREADS=1", *command]
    reports = [report_of(command) for _ in range(LOADS)]
    return {key: statistics.median(report[key] for report in reports) for key in reports[0]}


def load_rows(title: str, model: Path, inputs: Path, setup: Setup) -> Iterator[Outcome]:
    """Each load is a Python process of its own, which is not charged for its imports."""
    ours = median_report(setup.python_host("tenon_first_result.py", model, inputs))
    theirs = median_report(
        [sys.executable, FIRST_RESULT, model, inputs, "--threads", setup.threads]
    )

    seconds = [report["first_result_ms"] / 1e3 for report in (ours, theirs)]
    yield Outcome(f"{title}, first result", seconds[0], seconds[1], "ONNX Runtime")
    peaks = [report["peak_rss_bytes"] for report in (ours, theirs)]
    yield Outcome(f"{title}, peak memory", peaks[0], peaks[1], "ONNX Runtime", unit="B")
