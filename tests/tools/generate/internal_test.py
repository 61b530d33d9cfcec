"""An internal operator is no public interface, but it runs and is checked."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

PLUGIN = os.environ["FUSED_PLUGIN"]


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("kind", ["wrappers", "reference"])
def test_generated_files_leave_it_out(tmp_path, kind):
    output_of(os.environ["GENERATE"], kind, tmp_path / "file", PLUGIN)
    text = (tmp_path / "file").read_text()
    assert "twice" in text
    assert "fourfold" not in text


def test_opctl_checks_it():
    report = json.loads(output_of(os.environ["OPCTL"], "check", PLUGIN, "--cases", "0", "--json"))
    assert {op["name"] for op in report["operators"]} == {"fused.twice", "fused.fourfold"}


def test_a_rewrite_makes_it(tmp_path):
    model = tmp_path / "model.onnxtxt"
    model.write_text(
        '<ir_version: 10, opset_import: ["" : 21, "fused" : 1]>'
        "m (float[2] x) => (float[2] z) { y = fused.twice (x) z = fused.twice (y) }"
    )
    np.save(tmp_path / "x.npy", np.ones(2, np.float32))
    options = ["--plugin", PLUGIN, "--input", tmp_path / "x.npy", "--profile", "--seconds", "0.01"]
    assert "fused.fourfold" in output_of(os.environ["OPCTL"], "bench", model, *options)


@pytest.mark.skipif(not os.environ["PYTHONPATH"], reason="the Python package is not built")
def test_python_has_no_name_for_it():
    script = f"import tenon; tenon.load_plugin({PLUGIN!r}); print(dir(tenon.ops.fused))"
    assert output_of(sys.executable, "-c", script) == "['twice']\n"
