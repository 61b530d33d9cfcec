"""The model that `tools/dev demo` shows."""

import json
from pathlib import Path

import numpy as np
import pytest

DEMO = Path(__file__).parents[3] / "examples" / "demo"


def test_batch_size_stays_symbolic(opctl):
    outputs = json.loads(opctl.output("infer", DEMO / "classifier.onnxtxt", "--json"))["outputs"]
    assert [output["shape"] for output in outputs] == [["batch", 3], ["batch"]]


@pytest.mark.parametrize(("file", "labels"), [("batch4.npy", [0, 1, 2, 1]), ("batch0.npy", [])])
def test_points_are_sorted_by_distance(opctl, mode, file, labels):
    model = DEMO / "classifier.onnxtxt"
    opctl.output("run", model, "-i", f"features={DEMO / file}", "-o", "out.npz", "--mode", mode)

    distances = np.abs(np.load(DEMO / file)).sum(axis=1, keepdims=True)
    weights = np.exp(distances * [-2, 0, 2] + [2, 0, -4])
    with np.load(opctl.folder / "out.npz") as outputs:
        expected = weights / weights.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(outputs["probabilities"], expected, rtol=1e-5)
        assert outputs["label"].tolist() == labels
