"""The rows that run the zoo of tools/models, against ONNX Runtime and OpenVINO."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from comparable import CUTS, after_prompt, cut_model, nudged_model
from engines import Feeds, Setup, onnxruntime_on, open_session, tenon_on
from openvino_contender import openvino_on
from turns import (
    TOLERANCE,
    Array,
    BenchmarkError,
    Contender,
    Outcome,
    Refusal,
    relative_error,
    timed_race,
)

MAKE_ZOO = [sys.executable, str(Path(__file__).parents[2] / "models" / "make_zoo.py")]
NAMES = subprocess.check_output(MAKE_ZOO, text=True).split()
QUANTISED = [name for name in NAMES if name.endswith(("_int8", "_int4", "_qdq", "_qoperator"))]

FLOAT16_TOLERANCE = 5e-3
QUANTISED_TOLERANCE = 3e-2
# A result may also differ by this many times what ONNX Runtime differs from itself.
OWN_CHANGE_FACTOR = 3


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


def errors_of(outputs: Sequence[Array], peer: Contender) -> Array:
    assert peer.result is not None
    pairs = zip(outputs, [peer.result, *peer.further], strict=True)
    return np.array([relative_error(one.astype(float), two.astype(float)) for one, two in pairs])


def own_changes(name: str, model: Path, feeds: Feeds, peer: Contender, setup: Setup) -> Array:
    """What ONNX Runtime's optimiser changes in each output. With dynamic quantisation that is all
    or nothing, as a byte happens to round the other way or not, so such a model is nudged."""
    if name.endswith("_int8"):
        session = open_session(nudged_model(model, setup.scratch / "nudged.onnx"), setup.threads)
    else:
        session = open_session(model, setup.threads, optimises=False)
    return errors_of(session.run(None, feeds), peer)


def check_outputs(
    name: str, ours: Contender, peer: Contender, changes: Callable[[], Array]
) -> None:
    """`changes` takes long, and is asked only if the model's own tolerance is passed."""
    least = FLOAT16_TOLERANCE if name.endswith("_float16") else TOLERANCE
    least = QUANTISED_TOLERANCE if name in QUANTISED else least
    assert ours.result is not None
    for index, error in enumerate(errors_of([ours.result, *ours.further], peer)):
        if error <= least:
            continue
        difference = f"output {index} differs from {peer.name}'s by {error:.1e}"
        if not error <= OWN_CHANGE_FACTOR * changes()[index]:
            raise BenchmarkError(difference)
        own = f"ONNX Runtime's own changes by {changes()[index]:.1e}"
        print(f"note: {name}: {difference}, and {own}", file=sys.stderr)


def comparable_form(name: str, model: Path, setup: Setup) -> tuple[Path, Feeds]:
    if name in CUTS:
        model = cut_model(model, CUTS[name], setup.threads)
    feeds = dict(np.load(model.with_suffix(".npz")))
    if name in QUANTISED and name.startswith("smollm"):
        feeds = after_prompt(model, feeds, setup.threads)
    return model, feeds


def speed_row(name: str, setup: Setup) -> Iterator[Outcome]:
    """OpenVINO takes part where it runs the model, and agrees."""
    shipped = zoo_model(name, setup)
    check_supported(name, shipped, setup)
    model, feeds = comparable_form(name, shipped, setup)
    peers = [onnxruntime_on(setup, model, [feeds])]
    changes = cache(lambda: own_changes(name, model, feeds, peers[0], setup))

    with tenon_on(setup, model, [feeds]) as tenon:
        check_outputs(name, tenon, peers[0], changes)
        try:
            openvino = openvino_on(setup, model, feeds)
            check_outputs(name, tenon, openvino, changes)
            peers.append(openvino)
        except BenchmarkError as error:
            print(f"note: {name} runs without OpenVINO: {error}", file=sys.stderr)
        yield timed_race(work_of(name), [tenon, *peers])
