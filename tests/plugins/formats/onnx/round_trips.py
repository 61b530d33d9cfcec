"""Each of ONNX's node cases that Tenon reads is written again, and must still pass.

There are too many to start opctl for each, so this needs the Python package.
"""

import fnmatch
import itertools
import json
import os
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tenon

CASES = Path(os.environ["NODE_CASES"])


def is_known_failure(name):
    lists = Path(__file__).parent.glob("*_failures.txt")
    lines = [line for path in lists for line in path.read_text().splitlines()]
    return any(fnmatch.fnmatchcase(name, line.split()[0]) for line in lines if line)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A folder of the rewritten cases, and the operators that have kept the others out."""
    folder = tmp_path_factory.mktemp("written")
    refusals = set()
    for case in sorted(CASES.glob("test_*")):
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
        "tree_ensemble",
        # Only the ONNX reader makes it.
        "onnx.count_grams",
        # Other runtimes would draw other numbers.
        "onnx.draw_counter",
        "random_uniform",
        # These cases give axes, scales or the like as inputs, which must be constants.
        "onnx.accumulate",
        "onnx.aligned_sizes",
        "onnx.axes_or_rest",
        "onnx.idle_dropout",
        "onnx.resize",
        "onnx.split_sizes",
    }
    assert len(list(written[0].iterdir())) >= 1500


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
    failed = {case["name"] for case in cases if case["status"] != "passed"}
    assert not {name for name in failed if not is_known_failure(name)}


def runs_in_onnx_runtime(case):
    """The outputs for a case's first inputs, or the error."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(case / "model.onnx", options)
        files = (case / f"test_data_set_0/input_{index}.pb" for index in itertools.count())
        arrays = (onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files)
        names = [port.name for port in session.get_inputs()]
        return session.run(None, dict(zip(names, arrays, strict=False)))
    except Exception as error:
        return error


def test_onnx_runtime_runs_what_is_written_if_it_runs_the_original(written):
    faults = {}
    for case in written[0].iterdir():
        result = runs_in_onnx_runtime(case)
        if isinstance(result, Exception) and isinstance(
            runs_in_onnx_runtime(CASES / case.name), list
        ):
            faults[case.name] = str(result)
    assert not faults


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


UNARY = """abs negative sign relu square floor bitwise_not logical_not sqrt isnan sum prod mean max
    min any argmax argmin cumsum nonzero sort"""
BINARY = """add subtract multiply divide floor_divide remainder fmod maximum minimum equal less
    greater_equal bitwise_xor logical_and left_shift right_shift matmul"""
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16"

CALLS = {
    **{name: lambda x, y, name=name: getattr(tenon, name)(x) for name in UNARY.split()},
    **{name: getattr(tenon, name) for name in BINARY.split()},
    "power": lambda x, y: tenon.power(x[:1], tenon.minimum(y, x[0, 2])),
    "clip": lambda x, y: tenon.clip(x, y[0, 0], y[0, 1]),
    "where": lambda x, y: tenon.where(x < y, x, y),
    "pad": lambda x, y: tenon.pad(x, [1, 0, 0, 2], y[0, 0]),
    "tile": lambda x, y: tenon.tile(x, (2, 1)),
    "unique": lambda x, y: tenon.unique(x),
    "arange": lambda x, y: tenon.arange(y[0, 0], y[2, 2], y[0, 0]),
    "scatter_add": lambda x, y: tenon.scatter_add(x, [2, 0, 2], y),
    "slice_update": lambda x, y: tenon.slice_update(x, y[:1], [1], [2], [0]),
    "max_pool": lambda x, y: (
        tenon.max_pool(x[None], kernel=[2]) if "int64" not in str(x.dtype) else x
    ),
}

# ONNX takes these, but ONNX Runtime has no kernel, and no other dtype holds them.
LACKING_FOR_UINT64 = {"max", "min", "argmax", "argmin", "sort", "unique"}


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_each_dtype_is_written_as_onnx_runtime_takes_it(dtype, tmp_path):
    """NumPy has no bfloat16, so operands and results travel as other dtypes."""
    inputs = {
        "x": np.int32([[-3, 0, 2], [100, -100, 7], [1, 5, 5]]),
        "y": np.int32([[1, 3, 2], [2, 1, 70], [3, 1, 9]]),
    }
    if dtype.startswith("u"):
        inputs["x"] = abs(inputs["x"])

    compared = 0
    for name, call in CALLS.items():

        def function(x, y, call=call):
            result = call(tenon.astype(x, dtype), tenon.astype(y, dtype))
            return tenon.astype(result[0] if isinstance(result, tuple) else result, "float64")

        try:
            expected = np.asarray(function(*map(tenon.asarray, inputs.values())))
        except (TypeError, ValueError):
            continue

        graph = tenon.trace(function, x=("int32", (3, 3)), y=("int32", (3, 3)))
        tenon.write_graph(tmp_path / "model.onnx", graph)
        onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
        if dtype != "uint64" or name not in LACKING_FOR_UINT64:
            (output,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, inputs)
            tolerance = {"float16": 1e-3, "bfloat16": 1e-2}.get(dtype, 1e-6)
            np.testing.assert_allclose(output, expected, tolerance, err_msg=name, strict=True)
            compared += 1
    assert compared >= 30
