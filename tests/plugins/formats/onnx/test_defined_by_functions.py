"""The operators that ONNX defines by functions, where those functions fail."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def result(opctl, mode, node, outputs, opset=20, **inputs):
    types = {"float32": "float", "float64": "double"}
    ports = ", ".join(f"{types.get(x.dtype.name, x.dtype)}[] {name}" for name, x in inputs.items())
    model = opctl.text_model(f"g ({ports}) => ({outputs}) {{ {node} }}", opset)
    return opctl.run(model, inputs, "--mode", mode)


@pytest.mark.parametrize("align", [0, 1])
@pytest.mark.parametrize("size", [(1, 3, 2, 2), (2, 1, 1, 3), (1, 1, 2, 1, 4), (2, 1, 0, 2)])
def test_an_affine_grid_may_have_one_image_or_one_row(opctl, mode, align, size):
    """As in PyTorch, a single pixel lies at 0."""
    rank = len(size) - 2
    theta = np.random.default_rng(0).standard_normal((size[0], rank, rank + 1))
    centres = [
        np.linspace(-1, 1, n) * (n > 1) * (1 if align or not n else 1 - 1 / n) for n in size[2:]
    ]
    places = np.stack([*np.meshgrid(*centres, indexing="ij")[::-1], np.ones(size[2:])], -1)

    node = f"y = AffineGrid <align_corners = {align}> (theta, size)"
    (y,) = result(opctl, mode, node, "double[] y", theta=theta, size=np.int64(size))
    assert_allclose(y, np.einsum("nij,...j->n...i", theta, places), atol=1e-14, strict=True)


@pytest.mark.parametrize(
    ("x", "expected", "scale", "zero_point"),
    [
        ([0, 0], [0, 0], 1, 0),
        ([], [], 1, 0),
        ([1e-45, 0], [0, 0], 1, 0),
        ([-255, -51], [0, 204], 1, 255),
        ([-3e38, 2.1e38], [0, 255], 2e36, 150),
    ],
)
def test_dynamic_quantisation_has_a_scale_for_any_range(
    opctl, mode, x, expected, scale, zero_point
):
    node, outputs = "y, s, z = DynamicQuantizeLinear(x)", "uint8[] y, float s, uint8 z"
    y, s, z = result(opctl, mode, node, outputs, x=np.float32(x))
    assert_array_equal(y, np.uint8(expected), strict=True)
    assert_allclose(s, scale, rtol=1e-6)
    assert z == zero_point


@pytest.mark.parametrize("size", [0, 1, 2, 1001])
@pytest.mark.parametrize(("op", "window"), [("Hann", np.hanning), ("Blackman", np.blackman)])
def test_a_window_of_doubles_has_their_precision(opctl, op, window, size):
    node = f"y = {op}Window <periodic = 0, output_datatype = 11> (n)"
    (y,) = result(opctl, "compiled", node, "double[] y", n=np.int32(size))
    assert_allclose(y, window(size), rtol=0, atol=1e-15, strict=True)


def test_center_crop_pad_takes_int32_sizes(opctl, mode):
    x, sizes = np.arange(1.0, 6).reshape(1, 5), np.int32([4, 2])
    (y,) = result(opctl, mode, "y = CenterCropPad(x, sizes)", "double[] y", x=x, sizes=sizes)
    assert y.tolist() == [[0, 0], [2, 3], [0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("op", "expected"),
    [("NegativeLogLikelihoodLoss", 20), ("SoftmaxCrossEntropyLoss", np.log(2))],
)
def test_a_mean_loss_of_many_halves_does_not_overflow(opctl, mode, op, expected):
    x, targets = np.full((100_000, 2), -20, "f2"), np.arange(100_000) % 3
    node = f"y = {op} <ignore_index = 2> (x, targets)"
    (y,) = result(opctl, mode, node, "float16 y", x=x, targets=targets)
    assert_allclose(y, expected, rtol=1e-3)


def test_a_loss_needs_a_target_for_each_row(opctl, mode):
    model = opctl.text_model(
        "g (float[] x, int64[] t) => (float y) { y = NegativeLogLikelihoodLoss(x, t) }"
    )
    arguments = opctl.run_arguments(model, {"x": np.ones((3, 2), "f4"), "t": np.int64([0, 1])})
    assert "broadcast" in opctl.error(*arguments, "--mode", mode)
