"""What ONNX's own cases leave out: older opsets, constant operands and numeric edges."""

import numpy as np
import pytest

X = np.random.default_rng(0).standard_normal((2, 3, 4)).astype("f4")
ROW = np.array([1, -2, 3], "f4")
ONNX_TYPES = {"float32": "float", "float64": "double"}


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True)


def pooled_sums(x, size):
    return np.add.reduceat(x, range(0, x.shape[-1], size), axis=-1)


def ints(*values):
    return np.array(values, "i8")


# The opset, the node, its inputs, and the result as NumPy computes it.
CASES = {
    "broadcast at an axis": (
        6,
        "Sub<broadcast = 1, axis = 1>(a, b)",
        [X, ROW],
        X - ROW[:, None],
    ),
    "slopes per channel": (6, "PRelu(a, b)", [X, ROW], np.where(X < 0, X * ROW[:, None], X)),
    "clip with one attribute": (6, "Clip<min = 0.5>(a)", [X], np.maximum(X, np.float32(0.5))),
    "slice by attributes": (9, "Slice<starts = [1], ends = [99], axes = [2]>(a)", [X], X[..., 1:]),
    "top k by attribute": (9, "TopK<k = 2>(a)", [X], -np.sort(-X)[..., :2]),
    "pad by attributes": (
        10,
        "Pad<pads = [1, -1], value = 7.0>(a)",
        [ROW],
        np.array([7, 1, -2], "f4"),
    ),
    "softmax over trailing axes": (
        11,
        "Softmax<axis = 1>(a)",
        [X],
        softmax(X.reshape(2, 12)).reshape(X.shape),
    ),
    "hardmax over trailing axes": (
        11,
        "Hardmax(a)",
        [X],
        (X.max(axis=(1, 2), keepdims=True) == X).astype("f4"),
    ),
    "unsqueeze by attribute": (11, "Unsqueeze<axes = [-1, 0]>(a)", [X], X[None, ..., None]),
    "integer sum keeps its dtype": (13, "ReduceSum(a)", [np.array([5, 6], "i4")], np.int32([11])),
    "integer mean is exact": (13, "ReduceMean(a)", [ints(2**40 + 1, 2**40 + 3)], ints(2**40 + 2)),
    "least of nothing": (18, "ReduceMin(a)", [np.zeros(0, "i4")], np.int32([2**31 - 1])),
    "log sum of huge terms": (
        18,
        "ReduceLogSumExp<keepdims = 0>(a)",
        [np.float32([1000, 1000])],
        np.float32(1000 + np.log(2)),
    ),
    "softplus of huge numbers": (18, "Softplus(a)", [np.float32([200])], np.float32([200])),
    "norm of large halves": (18, "ReduceL2(a)", [np.float16([300, 400])], np.float16([500])),
    "integer base with a real exponent": (
        18,
        "Pow(a, b)",
        [ints(16), np.float32([0.5])],
        ints(4),
    ),
    "indices smaller than the data": (
        18,
        "GatherElements<axis = 1>(a, b)",
        [X[0], ints([3, 0], [1, -1])],
        X[0][[[0, 0], [1, 1]], [[3, 0], [1, 3]]],
    ),
    "crop before reflecting": (
        18,
        'Pad<mode = "reflect">(a, b)',
        [np.float32([1, 2, 3, 4]), ints(-1, 2)],
        np.pad(np.float32([2, 3, 4]), (0, 2), "reflect"),
    ),
    "crop past the other end": (18, "Pad(a, b)", [ROW, ints(-5, 4)], np.zeros(2, "f4")),
    "layer norm with one scale": (
        18,
        "LayerNormalization<epsilon = 0.0>(a, b)",
        [X, np.float32([2])],
        2 * (X - X.mean(-1, keepdims=True)) / X.std(-1, keepdims=True),
    ),
    "norm of windows that overhang": (
        18,
        "LpPool<kernel_shape = [3], strides = [3], ceil_mode = 1>(a)",
        [X],
        np.sqrt(pooled_sums(X * X, 3)),
    ),
    "norm of whole images": (
        18,
        "GlobalLpPool<p = 1>(a)",
        [X],
        np.abs(X).sum(axis=2, keepdims=True),
    ),
    "zero points per row": (
        18,
        "MatMulInteger(a, b, c)",
        [np.uint8([[5, 6], [7, 8]]), np.int8([[1, 2], [3, 4]]), np.uint8([1, 9])],
        np.int32([[4, 5], [-2, -1]]) @ np.int32([[1, 2], [3, 4]]),
    ),
    "backward slice from before the start": (
        18,
        "Slice(a, b, c, , d)",
        [ROW, ints(-4), ints(-100), ints(-1)],
        ROW[:1],
    ),
    "aligned corners of a fractional length": (
        18,
        'Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(a, , b)',
        [np.arange(7, dtype="f4"), np.float32([0.5])],
        np.float32([0, 3, 6]),
    ),
    "a weight goes with its n-gram, not its column": (
        18,
        'TfIdfVectorizer<mode = "TFIDF", min_gram_length = 1, max_gram_length = 2, '
        "max_skip_count = 1, pool_int64s = [7, 7, 8], ngram_counts = [0, 1], "
        "ngram_indexes = [1, 0], weights = [10.0, 0.5]>(a)",
        [ints(7, 7, 8, 7)],
        np.float32([1, 30]),
    ),
    "outside an image lie zeros, whatever its border holds": (
        20,
        "GridSample(a, b)",
        [np.float32([[[[1, np.inf]]]]), np.float32([[[[3, 0], [-1, 0]]]])],
        np.float32([[[[0, 0.5]]]]),
    ),
    "a deformed tap outside the image reads zero": (
        19,
        "DeformConv(a, b, c)",
        [np.float32([[[[np.inf]]]]), np.float32([[[[2]]]]), np.float32([[[[0]], [[5]]]])],
        np.float32([[[[0]]]]),
    ),
    "shift past the width": (
        18,
        'BitShift<direction = "LEFT">(a, b)',
        [np.uint8([3, 3]), np.uint8([7, 8])],
        np.uint8([128, 0]),
    ),
}


def port(name, array):
    return f"{ONNX_TYPES.get(array.dtype.name, array.dtype.name)}[] {name}"


@pytest.mark.parametrize("name", CASES)
def test_result_is_numpys(opctl, mode, name):
    opset, call, operands, expected = CASES[name]
    inputs = dict(zip("abcd", operands, strict=False))
    results = "y, places" if call.startswith("TopK") else "y"
    ports = ", ".join(port(*item) for item in inputs.items())
    model = opctl.text_model(
        f"g ({ports}) => ({port('y', expected)}) {{ {results} = {call} }}", opset
    )

    (actual,) = opctl.run(model, inputs, "--mode", mode)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("flag", [False, True])
def test_branches_see_outer_values(opctl, mode, flag):
    model = opctl.text_model(
        """g (float[] x, bool c) => (float[] y) {
          twice = Add(x, x)
          y = If(c) <then_branch = t () => (float[] r) { r = Mul(twice, x) },
                     else_branch = e () => (float[] twice) {}> }"""
    )
    (actual,) = opctl.run(model, {"x": X, "c": np.bool_(flag)}, "--mode", mode)
    np.testing.assert_array_equal(actual, 2 * X * X if flag else 2 * X)


def test_one_start_does_not_serve_two_slices(opctl, mode):
    model = opctl.text_model(
        """g (float[] x, int64[] starts, int64[] ends, int64[] axes, int64[] steps) => (float[] y) {
          y = Slice(x, starts, ends, axes, steps) }"""
    )
    lists = {"starts": ints(1), "ends": ints(0, 0), "axes": ints(0, 1), "steps": ints(-1, -1)}
    error = opctl.error(*opctl.run_arguments(model, {"x": X} | lists), "--mode", mode)
    assert "must be as long as 'starts'" in error


def test_stft_takes_a_real_signal_without_its_last_axis(opctl, mode):
    signal = np.random.default_rng(0).standard_normal((2, 10)).astype("f4")
    model = opctl.text_model("""g (float[B, N] x) => (float[] y)
        <int64 step = {3}, int64 size = {4}> { y = STFT (x, step, "", size) }""")
    spectra = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(signal, 4, 1)[:, ::3])
    (y,) = opctl.run(model, {"x": signal}, "--mode", mode)
    np.testing.assert_allclose(y, np.stack([spectra.real, spectra.imag], -1), atol=1e-5)
