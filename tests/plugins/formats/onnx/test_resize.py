"""Resize picks and mixes the pixels that ONNX Runtime does."""

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SCALES = [0.1, 0.2, 0.3, 1 / 3, 0.4, 0.6, 2 / 3, 0.7, 0.8, 0.9, 1.01, 1.1, 1.2, 4 / 3, 1.6, 2.4, 3]


def peer_result(model, inputs):
    serialized = onnx.parser.parse_model(model.read_text()).SerializeToString()
    return onnxruntime.InferenceSession(serialized).run(None, inputs)[0]


def compare(opctl, length, attributes, scales=(), sizes=()):
    """Resizes the numbers of `length` pixels in each way, and joins the results."""
    lists = [f"float[1] s{index} = {{{scale}}}" for index, scale in enumerate(scales)]
    lists += [f"int64[1] s{index} = {{{size}}}" for index, size in enumerate(sizes)]
    gap = ", , " if scales else ", , , "
    nodes = [f"y{index} = Resize <{attributes}> (x{gap}s{index})" for index in range(len(lists))]
    joined = ", ".join(f"y{index}" for index in range(len(lists)))
    model = opctl.text_model(
        f"""g (float[N] x) => (float[M] y) <{", ".join(lists)}> {{
          {" ".join(nodes)}  y = Concat <axis = 0> ({joined}) }}""",
        opset=19,
    )

    inputs = {"x": np.arange(length, dtype="f4")}
    assert_array_equal(opctl.run(model, inputs)[0], peer_result(model, inputs), strict=True)


@pytest.mark.parametrize("rounding", ["floor", "ceil"])
@pytest.mark.parametrize("coordinates", ["asymmetric", "half_pixel", "align_corners"])
def test_scales_and_sizes_pick_the_same_pixels(opctl, coordinates, rounding):
    attributes = f'coordinate_transformation_mode = "{coordinates}", nearest_mode = "{rounding}"'
    compare(opctl, 90, attributes, scales=SCALES)
    compare(opctl, 42, attributes, sizes=range(1, 100))


@pytest.mark.parametrize(("rounding", "offset"), [("floor", 0), ("ceil", 1)])
def test_a_tie_is_one_although_the_scale_is_rounded(opctl, rounding, offset):
    """Each new pixel lies midway between two old ones."""
    model = opctl.text_model(f"""g (float[N] x) => (float[M] y) <float[1] s = {{0.1}}> {{
      y = Resize <nearest_mode = "round_prefer_{rounding}"> (x, , s) }}""")
    (y,) = opctl.run(model, {"x": np.arange(20, dtype="f4")})
    assert y.tolist() == [4 + offset, 14 + offset]


@pytest.mark.parametrize(
    ("attributes", "scales"),
    [
        ('mode = "nearest"', "1, 1, 2, 3"),
        ('mode = "linear"', "1, 1, 2.5, 700"),
        ('mode = "linear", antialias = 1', "1, 1, 0.25, 0.5"),
        ('mode = "linear"', "1, 1, 1.5, 1"),
        ('mode = "cubic"', "1, 1, 3, 0.5"),
    ],
)
@pytest.mark.parametrize("last", ["Relu (r)", "Identity (r)"])
def test_images_are_resized_alike_in_either_layout(opctl, attributes, scales, last):
    """After a convolution the channels are last, unless the result is the graph's."""
    model = opctl.text_model(
        f"""g (float[2, 3, 8, 12] x, float[5, 3, 1, 1] w) => (float[N, C, H, W] y)
          <float[4] s = {{{scales}}}> {{
          c = Conv (x, w)  r = Resize <{attributes}> (c, , s)  y = {last} }}""",
        opset=19,
    )
    random = np.random.default_rng(0)
    inputs = {"x": random.random((2, 3, 8, 12), "f4"), "w": random.random((5, 3, 1, 1), "f4")}
    assert_allclose(opctl.run(model, inputs)[0], peer_result(model, inputs), atol=1e-5)


def test_a_region_that_ends_with_the_image_keeps_its_last_pixel(opctl):
    sizes = range(2, 20)
    lists = ", ".join(f"int64[1] s{size} = {{{size}}}" for size in sizes)
    crop = 'Resize <mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize">'
    nodes = " ".join(f"y{size} = {crop} (x, r, , s{size})" for size in sizes)
    outputs = ", ".join(f"float[{size}] y{size}" for size in sizes)
    model = opctl.text_model(
        f"g (float[N] x) => ({outputs}) <float[2] r = {{-0.21, 1}}, {lists}> {{ {nodes} }}"
    )
    for length in (3, 5):
        results = opctl.run(model, {"x": np.arange(length, dtype="f4")})
        assert [y[-1] for y in results] == [length - 1] * len(sizes)
