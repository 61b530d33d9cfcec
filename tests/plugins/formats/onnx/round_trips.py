"""Each of ONNX's node cases that Tenon reads is written again, and must still pass.

There are too many to start opctl for each, so this needs the Python package.
"""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
import tenon
from onnx.reference import ReferenceEvaluator

CASES = Path(onnx.__file__).parent / "backend/test/data/node"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A folder of the rewritten cases, and the operators that have kept the others out."""
    folder = tmp_path_factory.mktemp("written")
    refusals = set()
    for case in sorted(CASES.iterdir()):
        try:
            graph = tenon.read_graph(case / "model.onnx")
        except NotImplementedError:
            continue

        try:
            tenon.write_graph(folder / "model.onnx", graph)
        except NotImplementedError as error:
            refusals.update(re.search(r"shapes: \((.*?),?\)", str(error))[1].split(", "))
            continue

        (folder / case.name).mkdir()
        (folder / "model.onnx").rename(folder / case.name / "model.onnx")
        for data in case.glob("test_data_set_*"):
            (folder / case.name / data.name).symlink_to(data)
    return folder, refusals


def test_only_the_documented_operators_are_refused(written):
    assert written[1] == {
        # Opset 20 has no such operator.
        "bit_cast",
        # These cases give axes, scales or the like as inputs, which must be constants.
        "onnx.accumulate",
        "onnx.aligned_sizes",
        "onnx.axes_or_rest",
        "onnx.idle_dropout",
        "onnx.resize",
        "onnx.split_sizes",
    }
    assert len(list(written[0].iterdir())) >= 1354


def test_the_checker_accepts_what_is_written(written):
    faults = {}
    for model in written[0].glob("*/model.onnx"):
        try:
            onnx.checker.check_model(model, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            faults[model.parent.name] = str(error)

    # Before opset 22 it counts a last window that starts in the padding, which runtimes drop.
    assert set(faults) == {
        "test_averagepool_2d_ceil_last_window_starts_on_pad",
        "test_maxpool_2d_ceil_output_size_reduce_by_one",
    }, faults


def test_what_is_written_gives_the_expected_outputs(opctl, written):
    cases = json.loads(opctl.call("verify", written[0], "--json").stdout)["cases"]
    # These are in known_failures.txt, and fail before they are written too.
    assert [case["name"] for case in cases if case["status"] != "passed"] == [
        "test_dft_inverse",
        "test_dft_inverse_opset19",
        "test_maxunpool_export_with_output_shape",
    ]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tenon.tile(x, (2, 1, 3)),
        lambda x: tenon.tile(x, 2),
        lambda x: tenon.slice_update(x, -x[:, :2], [-1], [0], [1], [-1]),
        lambda x: tenon.scatter_add(x, [[2, 0, 2]], x[:, None] * 10, axis=-1),
        lambda x: tenon.argsort(-x),
    ],
)
def test_operators_that_onnx_has_no_case_for(function, tmp_path):
    tenon.write_graph(tmp_path / "model.onnx", tenon.trace(function, x=("float32", ("N", 3))))
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)

    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    (output,) = ReferenceEvaluator(str(tmp_path / "model.onnx")).run(None, {"x": x})
    assert output.tolist() == function(tenon.asarray(x)).tolist()
