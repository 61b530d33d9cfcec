"""Corners that take several unusual operands at once, with results that are worked out by hand."""

import numpy as np
import onnx
import pytest
import tenon
from harness.case import MODES
from harness.subjects import opset_imports

EACH_DTYPE = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def graph_of(body, inputs, constants):
    """ONNX nodes that make `y`, in the dtype of the first input."""

    def described(name, array, shape):
        code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        return onnx.helper.make_tensor_value_info(name, code, shape)

    graph = onnx.helper.make_graph(
        [onnx.parser.parse_node(line) for line in body.split(";")],
        "corner",
        [described(name, array, array.shape) for name, array in inputs.items()],
        [described("y", next(iter(inputs.values())), None)],
        [onnx.numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = onnx.helper.make_model(graph, opset_imports=opset_imports(24), ir_version=10)
    return tenon.read_graph(model.SerializeToString())


def check(body, expected, dtype, x, **others):
    """In each mode, with the operands after `x` as constants and as inputs."""
    first = {"x": np.array(x, dtype)}
    rest = {name: np.array(each, getattr(each, "dtype", dtype)) for name, each in others.items()}
    for inputs, constants in ((first, rest), (first | rest, {})):
        graph = graph_of(body, inputs, constants)
        for mode in MODES:
            result = tenon.compile(graph, mode=mode)(inputs)["y"]
            np.testing.assert_allclose(
                np.asarray(result).ravel(), expected, rtol=8 * np.finfo(dtype).eps, err_msg=mode
            )


def huge(dtype):
    """A number that fits, though its double does not."""
    return 0.875 * float(np.finfo(dtype).max)


@EACH_DTYPE
@pytest.mark.parametrize(("op", "expected"), [("Add", 0.01), ("Sub", -0.01)])
def test_a_term_is_not_lost_in_a_bias_that_cancels(dtype, op, expected):
    body = f"c = Conv(x, w, b); y = {op}(c, k)"
    check(body, expected, dtype, [[[1e6, 1e6]]], w=[[[1]]], b=[-1e6], k=0.01)


@EACH_DTYPE
def test_an_integer_exponent_keeps_its_parity(dtype):
    odd = 2**53 + 1
    exponents = np.array([odd, -odd, odd + 1, odd, -3, 2**63 - 1], np.int64)
    bases = [-1, -1, -1, -2, -2, -1]
    check("y = Pow(x, e)", [-1, -1, 1, -np.inf, -0.125, -1], dtype, bases, e=exponents)
    check("y = Pow(x, e)", -1, dtype, [-1], e=np.array([2**64 - 1], np.uint64))


@pytest.mark.parametrize("mode", MODES)
def test_a_zeroth_power_is_flat_even_at_nan(mode):
    inputs = {"x": np.array([np.nan, np.inf, 0, 2], np.float32)}
    graph = graph_of("y = Pow(x, e)", inputs, {"e": np.zeros((), np.float32)})
    both = tenon.differentiate(graph, outputs="y", inputs=["x"], heads=True)
    results = tenon.compile(both, mode=mode)(inputs | {"y.head": np.ones(4, np.float32)})
    assert np.asarray(results["x.grad"]).tolist() == [0, 0, 0, 0]


@EACH_DTYPE
def test_a_batch_norm_keeps_its_steps_in_range(dtype):
    """The channels: a huge deviation, a huge factor, a tiny factor, and an everyday one."""
    far, big = huge(dtype), 2.0 ** (np.finfo(dtype).maxexp * 3 // 4)
    check(
        "y = BatchNormalization<epsilon = 0.0>(x, scale, bias, mean, variance)",
        [far / 5, big**0.5, big**-0.5, 7],
        dtype,
        [[far, 1 / big, big, 5]],
        scale=[1, big, 1 / big, 3],
        bias=[0, 0, 0, 1],
        mean=[-far, 0, 0, 1],
        variance=[100, 1 / big, big, 4],
    )


@EACH_DTYPE
def test_a_term_of_gemm_may_overflow(dtype):
    far = huge(dtype)
    check("y = Gemm<beta = 2.0>(x, b, c)", [-far, 7], dtype, [[far], [1]], b=[[1]], c=[[-far], [3]])
    check("y = Gemm<alpha = 2.0>(x, b, c)", far, dtype, [[far]], b=[[1]], c=[[-far]])


@pytest.mark.parametrize("equation", ["i,i,i->i", "i,i,i->", "i,j,k->ijk"])
def test_a_partial_product_of_einsum_may_overflow(equation):
    body = f'y = Einsum<equation = "{equation}">(x, b, c)'
    check(body, 1e20, np.float32, [1e20], b=[1e20], c=[1e-20])


@EACH_DTYPE
def test_a_partial_sum_of_a_depthwise_convolution_may_overflow(dtype):
    far = huge(dtype)
    x = [[[far, far, -far], [1, 2, 3], [np.inf, 1, 1], [-far, far, far]]]
    check("y = Conv<group = 4>(x, w)", [far, 6, np.inf, far], dtype, x, w=np.ones((4, 1, 3), dtype))


def test_a_partial_sum_of_a_float64_transposed_convolution_may_overflow():
    far = huge(np.float64)
    body = "y = ConvTranspose<pads = [2, 2]>(x, w)"
    for x in ([far, far, -far], [-far, far, far]):
        check(body, far, np.float64, [[x]], w=[[[1, 1, 1]]])


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("weight_dtype", ["float32", "float16", "bfloat16"])
def test_a_vocabulary_that_is_read_in_place_mends_an_overflow(rows, weight_dtype):
    signs = np.repeat(np.float32([2, -2]), 128)
    table = tenon.cast(tenon.asarray(np.tile(signs, (8200, 1))), dtype=getattr(tenon, weight_dtype))
    x = np.full((rows, 256), 2.0**126, np.float32)
    x[:, -1] = 0

    scores = tenon.compile(lambda x: x @ tenon.cast(table.T, dtype=tenon.float32))(x)
    assert np.array_equal(scores, np.full((rows, 8200), 2.0**127))
