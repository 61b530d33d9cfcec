"""From PyTorch to an ONNX file, and on to Tenon and ONNX Runtime."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tenon
import torch
from torch import ops

EXAMPLE = Path(__file__).parents[3] / "examples" / "swish" / "train_and_ship.py"


class EveryKind(torch.nn.Module):
    def forward(self, x):
        peak, place = ops.gauge.peak.all_outputs(x)
        kept = ops.acme.keep_rows(ops.gauge.affine(x, None, x, lambda_=0.25), peak, threshold=0.5)
        spread = ops.gauge.spread(peak.sum(), shape=[2], dtype=torch.float64)
        halves = ops.tenon.split(ops.tenon.concat([x, x], axis=1), count=2, axis=1)
        return kept, place, spread, halves[1], ops.org_gauge.edition(x)


def test_each_operator_is_one_node_of_its_domain(tmp_path, plugin_folder, monkeypatch):
    path = tmp_path / "model.onnx"
    torch.onnx.export(
        EveryKind().eval(),
        (torch.randn(4, 3),),
        path,
        dynamic_shapes=[{0: "rows"}],
        custom_translation_table=tenon.bridges.torch.onnx_translations(),
    )
    model = onnx.load(path)
    assert {("acme", "keep_rows"), ("gauge", "peak"), ("org.gauge", "edition")} <= {
        (node.domain, node.op_type) for node in model.graph.node
    }

    monkeypatch.setenv("TENON_PLUGIN_PATH", str(plugin_folder))
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(tenon.bridges.onnxruntime.library_path())
    x = np.array([[0, 0.25, -1], [4, 2, 0]], np.float32)
    expected = [[[2, 1, 0]], [1, 0], [4.25, 4.25], x.tolist(), 2]
    for results in (
        onnxruntime.InferenceSession(path, options).run(None, {"x": x}),
        tenon.compile(path)(x).values(),
    ):
        assert [result.tolist() for result in results] == expected


def test_side_effects_are_refused_by_name():
    class Ticking(torch.nn.Module):
        def forward(self, x):
            return ops.gauge.tick(x)

    table = tenon.bridges.torch.onnx_translations()
    with pytest.raises(torch.onnx.OnnxExporterError, match=r"gauge\.tick has side effects"):
        torch.onnx.export(Ticking().eval(), (torch.ones(2),), custom_translation_table=table)


def test_the_example_learns_and_every_host_agrees(tmp_path, plugin_folder):
    (tmp_path / "libgates.so").symlink_to(plugin_folder / "libgates.so")
    command = [sys.executable, EXAMPLE, tmp_path / "libgates.so", tmp_path / "sine.onnx"]
    lines = subprocess.check_output(command, text=True).splitlines()
    printed = dict(line.split(": ") for line in lines[-4:])
    results = {host: np.array(text.split(), float) for host, text in printed.items()}

    np.testing.assert_allclose(results["PyTorch"], np.sin([-2, 0.5, 1.5]), atol=0.05)
    for host in ("Tenon", "custom operators", "provider"):
        np.testing.assert_allclose(results[host], results["PyTorch"], atol=1e-5)
