"""Runs Tenon and its peers in turns, checks that they agree, and writes a table and a chart."""

import argparse
import fnmatch
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import bridged
import callers
import classical
import decoding
import kernels
import listening
import models
import report
import shipped
import threadpoolctl
import torch
import training
import zoo_loading
from engines import Setup
from turns import BenchmarkError, Outcome, Refusal

ROOT = Path(__file__).resolve().parents[3]

ROWS: dict[str, Callable[[Setup], Iterator[Outcome]]] = {
    "eager": kernels.eager_row,
    "node": kernels.tiny_node_row,
    "gelu": kernels.gelu_rows,
    "third_party": kernels.third_party_row,
    **{name: partial(kernels.kernel_row, kernel) for name, kernel in kernels.KERNELS.items()},
    **{name: partial(models.model_row, work, 1) for name, work in models.WORKLOADS.items()},
    **{
        f"batch_{name}": partial(models.model_row, work, 8)
        for name, work in models.WORKLOADS.items()
    },
    "stream": models.stream_row,
    **{
        f"callers_{name}": partial(callers.callers_row, models.WORKLOADS[name])
        for name in callers.WORKLOADS
    },
    **{f"rows_{name}": partial(classical.classical_rows, name) for name in classical.NAMES},
    "training": training.training_row,
    "smollm_new_length": decoding.new_length_row,
    "smollm_many_lengths": decoding.many_lengths_row,
    **{
        f"session_{name}_token_{past}": partial(decoding.token_row, name, past)
        for name in decoding.MODELS
        for past in decoding.PASTS
    },
    **{
        f"session_{name}_prompt_{prompt}": partial(decoding.prompt_row, name, prompt)
        for name in decoding.MODELS
        for prompt in decoding.PROMPTS
    },
    "session_silero": listening.chunk_row,
    "session_silero_memory": listening.endurance_row,
    **{f"zoo_{name}": partial(shipped.speed_row, name) for name in shipped.NAMES},
    **{
        f"load_{work.model}": partial(models.model_load_rows, work)
        for work in models.WORKLOADS.values()
    },
    "load_zoo": zoo_loading.zoo_load_rows,
    "bridge_large": bridged.large_call_rows,
    "bridge_scalar": bridged.scalar_row,
    **{f"bridge_zoo_{name}": partial(bridged.provider_row, name) for name in shipped.NAMES},
}

# A mean follows the last of its rows, if all were chosen. It is of those that gave an outcome.
MEANS = {
    "these kernels": list(kernels.KERNELS),
    "the zoo's float models": [
        f"zoo_{name}" for name in shipped.NAMES if name not in shipped.QUANTISED
    ],
    "the zoo's quantised models": [f"zoo_{name}" for name in shipped.QUANTISED],
    "the zoo through the provider": [f"bridge_zoo_{name}" for name in shipped.NAMES],
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/dev bench", description=__doc__, epilog=f"rows: {', '.join(ROWS)}"
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="a name or pattern; default: all")
    parser.add_argument("--threads", type=int, default=2, help="for each contender; default: 2")
    parser.add_argument("--publish", action="store_true", help="update docs/performance.md")
    arguments = parser.parse_args()

    for pattern in arguments.rows:
        if not fnmatch.filter(ROWS, pattern):
            parser.error(f"no row matches '{pattern}'; the rows are {', '.join(ROWS)}")
    if arguments.threads < 1:
        parser.error("--threads must be at least 1")
    if arguments.publish and arguments.rows:
        parser.error("only a run of all rows can be published")
    return arguments


def measure(names: list[str], setup: Setup) -> tuple[list[Outcome | Refusal], list[str]]:
    """Prints each outcome as it comes, and returns them with the names of the rows that failed."""
    outcomes: list[Outcome | Refusal] = []
    by_name: dict[str, Outcome] = {}
    failed = []

    def record(outcome: Outcome | Refusal) -> None:
        outcomes.append(outcome)
        print(report.table_row(outcome), flush=True)

    print(report.HEADER, flush=True)
    for name in names:
        try:
            for outcome in ROWS[name](setup):
                by_name[name] = outcome
                record(outcome)
        except Refusal as refusal:
            print(f"note: {name}: {refusal}", file=sys.stderr)
            record(refusal)
        except (BenchmarkError, subprocess.CalledProcessError) as error:
            print(f"error: {name}: {error}", file=sys.stderr)
            failed.append(name)

        for title, rows in MEANS.items():
            timed = [by_name[row] for row in rows if row in by_name]
            if name == rows[-1] and set(rows) <= set(names) and timed:
                record(report.geometric_mean(f"{title}, geometric mean of {len(timed)}", timed))
    return outcomes, failed


def main() -> int:
    arguments = parse_arguments()
    patterns = arguments.rows or ["*"]
    names = [name for name in ROWS if any(fnmatch.fnmatch(name, each) for each in patterns)]

    build = ROOT / "build" / "release"
    os.environ["TENON_PLUGIN_PATH"] = str(build / "benchmarks")
    threadpoolctl.threadpool_limits(arguments.threads)
    torch.set_num_threads(arguments.threads)
    with tempfile.TemporaryDirectory() as scratch:
        setup = Setup(build, Path(os.environ["TENON_CACHE"]), Path(scratch), arguments.threads)
        outcomes, failed = measure(names, setup)

    if outcomes:
        written = report.write_report(outcomes, setup.threads, setup.programs)
        print(f"\nThe table and its chart: {written}")
        if arguments.publish and not failed:
            report.publish(written, ROOT / "docs" / "performance.md")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
