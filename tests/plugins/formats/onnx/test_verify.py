"""`opctl verify`, on cases in the layout of ONNX's backend tests."""

import json

import numpy as np
import pytest
from onnx import numpy_helper, parser

X = np.float32([1, -2])


def write_case(folder, op_type, expected):
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    text = f"""<ir_version: 9, opset_import: ["" : 18]>
               g (float[2] x) => (float[2] y) {{ y = {op_type}(x) }}"""
    (folder / "model.onnx").write_bytes(parser.parse_model(text).SerializeToString())
    for name, array in (("input_0", X), ("output_0", expected)):
        (data / f"{name}.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())


@pytest.fixture
def suite(opctl):
    write_case(opctl.folder / "suite/right", "Neg", -X)
    write_case(opctl.folder / "suite/wrong", "Abs", X)
    write_case(opctl.folder / "suite/lacking", "Imaginary", X)
    return "suite"


def test_each_case_is_reported_and_counted(opctl, suite):
    result = opctl.call("verify", suite)
    assert result.returncode == 1
    assert "wrong: element 1 of output 'y' is 2, but should be -2" in result.stdout
    assert result.stdout.endswith("3 cases: 1 passed, 1 failed, 1 unsupported\n")
    assert result.stderr == "error: 2 cases did not pass\n"


def test_one_case_may_be_named(opctl, suite):
    report = json.loads(opctl.output("verify", "suite/right/", "--json"))
    assert [(case["name"], case["status"]) for case in report["cases"]] == [("right", "passed")]


@pytest.mark.parametrize(
    "expected", [-X * 1.002, -X.astype("f8"), -X[None], np.float32([np.nan, 2])]
)
def test_any_difference_fails(opctl, expected):
    write_case(opctl.folder / "case", "Neg", expected)
    assert "1 case did not pass" in opctl.error("verify", "case")


def test_known_failures_are_excused(opctl, suite):
    (opctl.folder / "known.txt").write_text(
        "# Why.\n\nwrong  bad data\r\nlack*  no such operator\n"
    )
    assert "1 passed" in opctl.output("verify", suite, "--known-failures", "known.txt")


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ("wrong why", "1 case did not pass, beyond the known failures"),
        ("wrong why\nlacking why\nright why", "right is listed as a failure, but passes"),
        ("wrong why\nlacking why\ngone why", "gone is listed, but is no case"),
        ("wrong why\nlacking", "known.txt:2: 'lacking' has no reason"),
    ],
)
def test_list_must_be_exact(opctl, suite, entries, cause):
    (opctl.folder / "known.txt").write_text(entries)
    assert cause in opctl.error("verify", suite, "--known-failures", "known.txt")


def test_folder_without_cases_is_an_error(opctl):
    assert "no model.onnx" in opctl.error("verify", ".")
    assert "not a folder" in opctl.error("verify", "missing")
