"""What `opctl convert` writes means the same to other runtimes, with its sizes left open."""

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnx.reference import ReferenceEvaluator


def rewritten(opctl, text):
    opctl.output("convert", opctl.text_model(text, opset=20), "written.onnx")
    model = onnx.load(opctl.folder / "written.onnx")
    onnx.checker.check_model(model, full_check=True)
    return model


@pytest.mark.parametrize("batch", [1, 4])
def test_sizes_that_are_copied_stay_symbolic(opctl, batch):
    model = rewritten(
        opctl,
        """g (float[N, 2, 3] x) => (float[N, 6] y, float[M, 3] z) <int64[2] s = {0, -1}> {
             y = Reshape(x, s)
             z = Flatten <axis = 2> (x)
           }""",
    )
    x = np.arange(6 * batch, dtype=np.float32).reshape(batch, 2, 3)
    y, z = ReferenceEvaluator(model).run(None, {"x": x})
    assert_array_equal(y, x.reshape(batch, 6), strict=True)
    assert_array_equal(z, x.reshape(-1, 3), strict=True)


def test_quantisation_still_saturates(opctl):
    model = rewritten(
        opctl, "g (float[3] x) => (uint8[3] y) <float s = {1}> { y = QuantizeLinear(x, s) }"
    )
    (y,) = ReferenceEvaluator(model).run(None, {"x": np.float32([-5, 7, 300])})
    assert_array_equal(y, np.uint8([0, 7, 255]), strict=True)


@pytest.mark.parametrize("dtypes", [("uint8", "uint8"), ("int8", "int8"), ("uint8", "int8")])
@pytest.mark.parametrize("zero_points", ["", ", xz", ", xz, wz", ", , each"])
def test_conv_integer_is_exact_in_onnx_runtime(opctl, dtypes, zero_points):
    """The sums pass 2^24, which a float32 would round."""
    x_type, w_type = dtypes
    random = np.random.default_rng(0)
    x = random.integers(100, 128, (1, 4000, 3)).astype(x_type)
    w = random.integers(100, 128, (2, 2000, 2)).astype(w_type)
    model = rewritten(
        opctl,
        f"""g ({x_type}[N, 4000, 3] x, {w_type}[2, 2000, 2] w) => (int32[N, 2, 3] y)
            <{x_type} xz = {{3}}, {w_type} wz = {{5}}, {w_type}[2] each = {{1, 7}}> {{
          y = ConvInteger <group = 2, pads = [1, 0]> (x, w{zero_points})
        }}""",
    )

    centered = np.pad(np.int64(x[0]) - 3 * ("xz" in zero_points), [(0, 0), (1, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(centered.reshape(2, 2000, 4), 2, axis=-1)
    filters = (
        np.int64(w) - 5 * ("wz" in zero_points) - np.c_[[1, 7]][..., None] * ("each" in zero_points)
    )
    expected = np.int32(np.einsum("gcpk,gck->gp", windows, filters)[None])

    inputs = {"x": x, "w": w}
    (y,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    assert_array_equal(y, expected, strict=True)
    assert_array_equal(opctl.run("model.onnxtxt", inputs)[0], expected, strict=True)


def test_a_loop_declares_its_controls_and_uses_outer_values(opctl):
    model = rewritten(
        opctl,
        """g (int64 n, float[2] x, float[2] w) => (float[2] y) {
             y = Loop(n, "", x) <body = b (i, go, state) => (again, next) {
               again = Identity(go)
               next = Mul(state, w)
             }>
           }""",
    )
    (loop,) = (node for node in model.graph.node if node.op_type == "Loop")
    controls = loop.attribute[0].g.input[:2]
    assert all(control.type.tensor_type.HasField("shape") for control in controls)

    inputs = {"n": np.array(3), "x": np.float32([1, 2]), "w": np.float32([2, 3])}
    assert_array_equal(ReferenceEvaluator(model).run(None, inputs)[0], [8, 54])


def test_an_operator_that_onnx_lacks_is_named(opctl):
    model = opctl.text_model("g (float[2] x) => (int32[2] y) { y = BitCast <to = 6> (x) }", 26)
    error = opctl.error("convert", model, "written.onnx")
    assert error.startswith("error: unsupported") and "bit_cast" in error
    assert not (opctl.folder / "written.onnx").exists()
