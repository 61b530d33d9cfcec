"""What `opctl convert` writes means the same to other runtimes, with its sizes left open."""

import numpy as np
import onnx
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
