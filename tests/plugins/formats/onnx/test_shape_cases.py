"""Small graphs on the edges of shapes, each suggested by a bug report about some framework."""

import json
from pathlib import Path

import numpy as np
import pytest

LINES = Path(__file__).with_name("shape_cases.jsonl").read_text().splitlines()
CASES = {case["name"]: case for case in map(json.loads, LINES)}
MODES = ["eager", "graph", "compiled"]

# The words by which an error names what a case gives as its reason.
CAUSES = {
    "add_zero_against_two": "do not broadcast",
    "expand_with_minus_one": "no negative number",
    "reshape_allowzero_with_zero_and_minus_one": "both 0 and -1",
    "reshape_empty_to_nonempty": "number of elements",
    "where_condition_with_one_flag_per_row": "do not broadcast",
    "where_condition_transposed": "do not broadcast",
    "add_rectangle_to_its_transpose": "do not broadcast",
    "squeeze_symbolic_axis_that_is_not_one": "axis of size 1",
    "gemm_on_unflattened_input": "must be matrices",
    "tile_with_negative_repeat": "must not be negative",
    "concat_zero_against_one_off_axis": "differ only on 'axis'",
    "split_sizes_exceed_empty_axis": "must add up",
    "topk_with_negative_k": "'k' must lie between",
    "gather_index_one_past_the_end": "index 3 is out of range",
    "gather_nd_with_unequal_batch_dims": "one batch shape",
    "transpose_with_repeated_axis": "given twice",
    "subtract_bool_from_float": "may not be bool",
    "declared_output_type_is_wrong": "declared as float32",
}


def array_of(tensor):
    return np.array(tensor["values"], tensor["dtype"]).reshape(tensor["shape"])


def model_and_inputs(opctl, case):
    inputs = {name: array_of(tensor) for name, tensor in case["inputs"].items()}
    return opctl.text_model(case["model"]), inputs


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "outputs" in case])
def test_outputs_are_exact(opctl, name, mode):
    outputs = opctl.run(*model_and_inputs(opctl, CASES[name]), "--mode", mode)
    for actual, expected in zip(outputs, CASES[name]["outputs"], strict=True):
        np.testing.assert_array_equal(actual, array_of(expected), strict=True)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "error" in case])
def test_every_mode_rejects_it_for_the_same_cause(opctl, name):
    arguments = opctl.run_arguments(*model_and_inputs(opctl, CASES[name]))
    first_lines = {opctl.error(*arguments, "--mode", mode).splitlines()[0] for mode in MODES}

    assert len(first_lines) == 1
    assert CAUSES[name] in first_lines.pop()
