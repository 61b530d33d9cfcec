"""A formula, and all that should compute it."""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import tenon

from harness.inputs import PATTERNS, draw
from harness.judge import judge
from harness.subjects import inputs_for

MODES = ("eager", "graph", "compiled")
DEVICE = os.environ.get("TENON_TEST_DEVICE")


@dataclass
class Case:
    formula: Callable
    operands: list
    subjects: list

    # Whether the result is the formula's, rounded once.
    exact: bool = False

    # What the first input's roundings are relative to, where that is less than its elements' sizes.
    doubt: Callable | None = None

    # The patterns that it is not held to, each with the reason.
    spared: dict[str, str] = field(default_factory=dict)

    def __str__(self):
        return f"{self.subjects[0]}{list(self.operands[0].shape)}".replace(" ", "")

    def trials(self, format):
        """For each pattern: its name, the inputs, and the verdict on results."""
        for pattern in PATTERNS:
            if pattern not in self.spared:
                random = np.random.default_rng(zlib.crc32(f"{self}{format.name}{pattern}".encode()))
                numbers = draw(self.operands, pattern, format, random)
                yield pattern, numbers, judge(self, numbers, format, random)

    def complaints(self, format):
        trials = list(self.trials(format))
        kind = trials[0][2].expected.dtype.kind
        for subject in self.subjects:
            if subject.takes(format):
                graph = subject.graph(self.operands, format, kind)
                yield from (f"{subject}, {each}" for each in complaints_of(graph, trials, format))


def complaints_of(graph, trials, format):
    functions = {mode: tenon.compile(graph, mode=mode, device=DEVICE) for mode in MODES}
    for pattern, numbers, verdict in trials:
        inputs = inputs_for(graph, numbers, format)
        modes_by_complaint = {}
        for mode, function in functions.items():
            (result,) = function(inputs).values()
            if verdict.expected.dtype.kind == "f" and result.dtype != getattr(tenon, format.name):
                complaint = f"the dtype is {result.dtype}"
            else:
                complaint = verdict.complaint(np.asarray(result.to_device("cpu")))
            if complaint:
                modes_by_complaint.setdefault(complaint, []).append(mode)
        for complaint, modes in modes_by_complaint.items():
            yield f"{pattern}, {'/'.join(modes)}: {complaint}"
