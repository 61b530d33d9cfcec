"""The rows that run the zoo of tools/models, against ONNX Runtime and OpenVINO."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from engines import Feeds, Setup, onnxruntime_on, open_session, tenon_on
from loading import load_rows
from openvino_contender import openvino_on
from turns import (
    TOLERANCE,
    BenchmarkError,
    Contender,
    Outcome,
    Refusal,
    check_agreement,
    race,
    relative_error,
)

MAKE_ZOO = [sys.executable, str(Path(__file__).parents[2] / "models" / "make_zoo.py")]
NAMES = subprocess.check_output(MAKE_ZOO, text=True).split()
QUANTISED = [name for name in NAMES if name.endswith(("_int8", "_int4", "_qdq", "_qoperator"))]

FLOAT16_TOLERANCE = 5e-3
QUANTISED_TOLERANCE = 3e-2
# A result may also differ by this many times what ONNX Runtime's own optimiser changes.
OPTIMISER_FACTOR = 3


def work_of(name: str) -> str:
    return f"the zoo's {name}"


def zoo_model(name: str, setup: Setup) -> Path:
    """Its inputs lie beside it."""
    command = [*MAKE_ZOO, str(setup.cache / "zoo"), "--model", name]
    return Path(subprocess.check_output(command, text=True).splitlines()[-1])


def check_supported(name: str, model: Path, setup: Setup) -> None:
    result = subprocess.run([setup.opctl, "infer", model], capture_output=True, text=True)
    if result.stderr.startswith("error: unsupported"):
        raise Refusal(work_of(name), result.stderr.splitlines()[0].removeprefix("error: "))


def tolerance_for(name: str, model: Path, feeds: Feeds, peer: Contender, setup: Setup) -> float:
    least = FLOAT16_TOLERANCE if name.endswith("_float16") else TOLERANCE
    unoptimised = open_session(model, setup.threads, optimises=False).run(None, feeds)[0]
    assert peer.result is not None
    changed = relative_error(peer.result, unoptimised)
    return max(QUANTISED_TOLERANCE if name in QUANTISED else least, OPTIMISER_FACTOR * changed)


def speed_row(name: str, setup: Setup) -> Iterator[Outcome]:
    """OpenVINO takes part where it runs the model, and agrees."""
    model = zoo_model(name, setup)
    check_supported(name, model, setup)
    feeds = dict(np.load(model.with_suffix(".npz")))
    peers = [onnxruntime_on(setup, model, [feeds])]
    tolerance = tolerance_for(name, model, feeds, peers[0], setup)

    with tenon_on(setup, model, [feeds]) as tenon:
        try:
            openvino = openvino_on(setup, model, feeds)
            check_agreement([tenon, openvino], tolerance)
            peers.append(openvino)
        except BenchmarkError as error:
            print(f"note: {name} runs without OpenVINO: {error}", file=sys.stderr)
        yield race(work_of(name), [tenon, *peers], tolerance=tolerance)


def zoo_load_rows(name: str, setup: Setup) -> Iterator[Outcome]:
    model = zoo_model(name, setup)
    check_supported(name, model, setup)
    yield from load_rows(work_of(name), model, model.with_suffix(".npz"), setup)
