"""The row that times a training step of the example network against its twin in PyTorch."""

import itertools
import re
import runpy
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from engines import Setup
from turns import Contender, Outcome, in_process, race

TWIN = Path(__file__).resolve().parents[3] / "tests" / "examples" / "train" / "pytorch_twin.py"
COMPARED_STEPS = 20
# The first step of each run of the example compiles it.
WARM_UP_STEPS = 3


def training_row(setup: Setup) -> Iterator[Outcome]:
    example = setup.build / "tests" / "bin" / "example_train"

    def reported(pattern: str, steps: int) -> list[float]:
        options = [f"--steps={steps}", "--report-every=1", f"--threads={setup.threads}"]
        output = subprocess.check_output([example, *options], text=True)
        return [float(number) for number in re.findall(pattern, output)]

    def take_turn(calls: int) -> float:
        return sum(reported(r"(\S+) ms per step", WARM_UP_STEPS + calls)[WARM_UP_STEPS:]) / 1e3

    twin = runpy.run_path(str(TWIN))
    step = twin["training_step"](example)
    batches = [twin["stripes"](number + 1) for number in range(COMPARED_STEPS)]
    losses = np.array([step(*batch).item() for batch in batches])
    endless = itertools.cycle(batches)

    tenon = Contender("Tenon", take_turn, np.array(reported(r"loss (\S+)", COMPARED_STEPS)))
    pytorch = in_process("PyTorch", lambda: step(*next(endless)), losses)
    yield race("a training step of the example network", [tenon, pytorch])
