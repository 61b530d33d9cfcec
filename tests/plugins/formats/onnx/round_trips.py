"""Each of ONNX's node cases that Tenon reads is written again, and must still pass.

There are too many to start opctl for each, so this needs the Python package.
"""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tenon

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
        "test_resize_downsample_scales_cubic_align_corners",
        "test_resize_downsample_scales_linear_align_corners",
    ]


def assert_same_in_onnx_runtime(function, folder, **inputs):
    """Writes a function with every size left open."""
    types = {
        name: (array.dtype, [f"{name}{axis}" for axis in range(array.ndim)])
        for name, array in inputs.items()
    }
    tenon.write_graph(folder / "model.onnx", tenon.trace(function, **types))
    onnx.checker.check_model(folder / "model.onnx", full_check=True)

    (output,) = onnxruntime.InferenceSession(folder / "model.onnx").run(None, inputs)
    expected = function(*map(tenon.asarray, inputs.values()))
    np.testing.assert_array_equal(output, np.asarray(expected), strict=True)


def doubled_thrice(x):
    types = {"step": ("int64", ()), "goes_on": ("bool", ()), "state": ("float32", ("N", "M"))}
    body = tenon.trace(lambda step, goes_on, state: (goes_on, state * 2), **types)
    return tenon.loop([3], [True], [x], body=body, states=1)[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tenon.tile(x, (2, 1, 3)),
        lambda x: tenon.tile(x, 2),
        lambda x: tenon.slice_update(x, -x[:, :2], [-1], [0], [1], [-1]),
        lambda x: tenon.slice_update(x[0, 0], x[1, 1], [], []),
        lambda x: tenon.scatter_add(x, [[2, 0, 2]], x[:, None] * 10, axis=-1),
        lambda x: tenon.argsort(-x),
        lambda x: tenon.arange(tenon.astype(x[1, 2], "uint8"), dtype="uint8"),
        doubled_thrice,
    ],
)
def test_operators_that_onnx_has_no_case_for(function, tmp_path):
    assert_same_in_onnx_runtime(function, tmp_path, x=np.arange(6, dtype="f4").reshape(2, 3))


@pytest.mark.parametrize("start", [None, -10, -3, 1, 10])
@pytest.mark.parametrize("stop", [None, -10, 0, 2**31 - 1, 2**63])
def test_backward_slices_keep_pythons_meaning(start, stop, tmp_path):
    assert_same_in_onnx_runtime(lambda x: x[start:stop:-1], tmp_path, x=np.float32([1, 2, 3]))


@pytest.mark.parametrize("function", [lambda x, y: x // y, lambda x, y: x % y])
def test_floored_division_of_floats_stays_exact(function, tmp_path):
    x = np.float32([[1], [-1], [0], [1e10], [7.5], [np.inf]])
    y = np.float32([[0.1, -0.1, 3, -3, 0, np.inf, -np.inf]])
    assert_same_in_onnx_runtime(function, tmp_path, x=x, y=y)
