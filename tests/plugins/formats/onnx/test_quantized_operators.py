"""QOperator and QDQ models against ONNX Runtime, which may round a tie the other way.

Weights keep within 64 of their middle, as ONNX Runtime saturates beyond on some processors.
"""

import numpy as np
import pytest
from quantized_models import Model, assert_all_close, random_bytes, random_scales


class Quantized(Model):
    """Makes the operands of a model whose activations have one dtype."""

    def __init__(self, dtype):
        super().__init__()
        self.dtype = dtype
        self.random = np.random.default_rng(0)

    def step(self, about=0.05):
        return [
            random_scales(self.random, (), about),
            random_bytes(self.random, (), self.dtype, 20),
        ]

    def x(self, *shape):
        return [self.input(random_bytes(self.random, shape, self.dtype)), *self.step(0.02)]

    def weight(self, shape, columns=()):
        steps = random_bytes(self.random, shape, np.int8, 64)
        return [steps, random_scales(self.random, columns, 0.005), np.zeros(columns, np.int8)]

    def offsets(self, *shape):
        return self.random.integers(-3000, 3000, shape, np.int32)

    def real(self, operands, **attributes):
        return self.add("DequantizeLinear", *operands, **attributes)


def operators_on_bytes(dtype):
    m = Quantized(dtype)
    m.add("QLinearMatMul", *m.x(2, 5, 20), *m.weight((20, 7), 7), *m.step())
    for shape, group in [((10, 6, 3, 3), 1), ((6, 1, 3, 3), 6)]:
        rest = [*m.weight(shape, shape[0]), *m.step(), m.offsets(shape[0])]
        m.add("QLinearConv", *m.x(2, 6, 7, 7), *rest, group=group, pads=[1, 1, 1, 1])
        m.microsoft("QLinearConv", *m.x(2, 7, 7, 6), *rest, group=group, channels_last=1)
    m.microsoft("QGemm", *m.x(3, 20), *m.weight((7, 20), 7), m.offsets(7), *m.step(), transB=1)
    m.microsoft(
        "QGemm", *m.x(20, 3), *m.weight((20, 7)), m.offsets(3, 1), *m.step(), transA=1, alpha=0.5
    )
    m.microsoft("QLinearAdd", *m.x(2, 3, 9), *m.x(3, 1), *m.step())
    m.microsoft("QLinearMul", *m.x(2, 3, 9), *m.x(9), *m.step())
    m.microsoft("QLinearSigmoid", *m.x(40), *m.step(0.01))
    m.microsoft("QLinearLeakyRelu", *m.x(40), *m.step(), alpha=0.2)
    for opset in [11, 13]:
        step = [np.float32(1 / 256), dtype(np.iinfo(dtype).min)]
        m.microsoft("QLinearSoftmax", *m.x(2, 3, 4), *step, axis=1, opset=opset)
    for last in [0, 1]:
        m.microsoft("QLinearGlobalAveragePool", *m.x(2, 3, 4, 5), *m.step(0.01), channels_last=last)
        window = {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1], "count_include_pad": last}
        m.microsoft("QLinearAveragePool", *m.x(2, 3, 4, 5), *m.step(), channels_last=last, **window)
    m.microsoft("NhwcMaxPool", m.x(1, 5, 5, 3)[0], kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    m.microsoft("QLinearConcat", *m.step(), *m.x(2, 3), *m.x(2, 5), axis=-1)
    m.microsoft("QLinearWhere", np.array([True, False, True]), *m.x(2, 3), *m.x(3), *m.step())
    m.microsoft("QuantizeLinear", m.microsoft("DequantizeLinear", *m.x(2, 30)), *m.step())
    return m


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_operators_on_bytes(opctl, mode, dtype):
    model = operators_on_bytes(dtype)
    assert_all_close(model.run(opctl, "--mode", mode), model.reference(), 1)


def test_each_path_gives_the_same_bytes(opctl, instructions):
    model = operators_on_bytes(np.uint8)
    expected = model.run(opctl, "--option", "quant.instructions=baseline", "--mode", "eager")
    assert_all_close(model.run(opctl, *instructions), expected)


def test_written_products_mean_the_same(opctl):
    model = operators_on_bytes(np.int8)
    model.nodes = model.nodes[:11]
    assert_all_close(model.written(opctl), model.reference(), 1)


def test_a_mean_of_bytes(opctl):
    model, one = Model(), [np.float32(1), np.uint8(0)]
    x = model.input(np.uint8([[1, 3], [10, 20]]))
    model.microsoft(
        "QLinearReduceMean", x, *one, np.float32(0.5), np.uint8(1), axes=[1], keepdims=0
    )
    assert_all_close(model.run(opctl), [np.uint8([5, 31])])


def test_products_that_give_floats(opctl, mode):
    m = Quantized(np.uint8)
    x, scale, zero = m.x(2, 5, 20)
    weight, scales, zeros = m.weight((20, 7), 7)
    bias = m.random.standard_normal(7, np.float32)
    floats = m.input(m.random.standard_normal((5, 20), np.float32))
    m.microsoft("MatMulIntegerToFloat", x, weight, scale, scales, zero, zeros + 3, bias)
    m.microsoft("MatMulIntegerToFloat", x, weight, scale, scale)
    m.microsoft("DynamicQuantizeMatMul", floats, weight, scales, zeros - 2, bias)
    m.microsoft("DynamicQuantizeMatMul", floats, weight, scale)
    m.microsoft("QGemm", *m.x(3, 20), weight, scales, zeros, m.offsets(7), alpha=2.0)
    m.microsoft("MatMulInteger16", m.input(np.int16([[300, -2]])), np.int16([[400], [7]]))
    assert_all_close(m.run(opctl, "--mode", mode), m.reference(), 1e-6)


def test_quantised_layers_of_a_transformer(opctl):
    m = Quantized(np.uint8)
    (x, scale, zero), (weight, scales, zeros) = m.x(2, 5, 8), m.weight((8, 24), 24)
    bias, past = (m.random.standard_normal(shape, np.float32) for shape in [24, (2, 2, 2, 3, 4)])
    operands = [x, weight, bias, scale, scales]
    m.microsoft("QAttention", *operands, np.int32([5, 3]), zero, zeros, num_heads=2)
    m.microsoft(
        "QAttention", *operands, None, zero, zeros, past, outputs=2, num_heads=2, unidirectional=1
    )

    tensors = [random_bytes(m.random, shape, np.uint8) for shape in [(9, 8), (4, 8), (2, 8), 8, 8]]
    scales, zeros = zip(*(m.step() for _ in tensors), strict=True)
    ids, mask = m.input(np.int32([[8, 0, 3]])), np.int32([[1, 1, 0]])
    m.microsoft("QEmbedLayerNormalization", ids, mask, *tensors, mask, *scales, *zeros, outputs=2)
    assert_all_close(m.run(opctl), m.reference(), 1e-5)


def add_lstm(m, columns, direction, has_states=False, **attributes):
    ways = 2 if direction == "bidirectional" else 1
    count = (ways, *columns)
    (w, *w_step), (r, *r_step) = m.weight((ways, 5, 24), count), m.weight((ways, 6, 24), count)
    shapes = [(4, 3, 5), (ways, 48), (ways, 3, 6), (ways, 3, 6)]
    x, bias, *states = (m.random.standard_normal(shape, np.float32) for shape in shapes)
    states = states if has_states else [None, None]
    operands = [m.input(x), w, r, bias, None, *states, None, *w_step, *r_step]
    attributes |= {"hidden_size": 6, "direction": direction}
    m.microsoft("DynamicQuantizeLSTM", *operands, outputs=3, **attributes)


@pytest.mark.parametrize("columns", [(), (24,)])
def test_an_lstm_with_quantised_weights_quantises_its_activations(opctl, mode, columns):
    m = Quantized(np.uint8)
    add_lstm(m, columns, "bidirectional", has_states=True)
    add_lstm(m, columns, "reverse")
    assert_all_close(m.run(opctl, "--mode", mode), m.reference(), 1e-5)


def test_a_rare_kind_of_quantised_lstm_runs_in_floats(opctl):
    m = Quantized(np.uint8)
    add_lstm(m, (), "bidirectional", clip=0.5)
    assert_all_close(m.run(opctl), m.reference(), 1e-2)


def test_a_sum_of_bytes_is_one_step(opctl, instructions):
    m = Quantized(np.int8)
    m.add("QuantizeLinear", m.add("Add", m.real(m.x(3, 37)), m.real(m.x(3, 37))), *m.step())
    assert_all_close(m.run(opctl, *instructions), m.reference())
    assert "quantized_add" in m.steps(opctl)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_dequantised_operands_are_multiplied_as_integers(opctl, dtype):
    m = Quantized(dtype)
    bounds = [("Identity",), ("Relu",), ("Clip", np.float32(-0.5), np.float32(1))]
    for op, *limits in bounds:
        for shape, group in [((10, 6, 3, 3), 1), ((6, 1, 3, 3), 6)]:
            bias = m.real([m.offsets(shape[0]), random_scales(m.random, shape[0], 1e-4)], axis=0)
            factors = [m.real(m.x(2, 6, 7, 7)), m.real(m.weight(shape, shape[0]), axis=0), bias]
            y = m.add(op, m.add("Conv", *factors, group=group, pads=[1, 0, 1, 2]), *limits)
            step = m.step()
            pooled = m.add(
                "MaxPool", m.real([m.add("QuantizeLinear", y, *step), *step]), kernel_shape=[2, 2]
            )
            m.add("QuantizeLinear", pooled, *step)

    bias = m.random.standard_normal(7, np.float32)
    y = m.add("Gemm", m.real(m.x(3, 20)), m.real(m.weight((7, 20), 7), axis=0), bias, transB=1)
    m.add("QuantizeLinear", y, *m.step())
    m.add("QuantizeLinear", m.add("MatMul", m.real(m.x(2, 3, 8)), m.real(m.x(2, 8, 5))), *m.step())

    assert_all_close(m.run(opctl), m.reference(), 1)
    steps = m.steps(opctl)
    assert "quantized_conv" in steps
    assert "quantized_matmul" in steps
    assert "dequantize" not in steps
    assert "linear" not in steps


@pytest.mark.parametrize("bound", [("Relu",), ("Clip", np.float32(-0.5), np.float32(1))])
@pytest.mark.parametrize("is_constant", [False, True])
def test_a_nan_passes_the_bounds_of_a_product_and_is_quantised_to_zero(opctl, bound, is_constant):
    m = Quantized(np.uint8)
    nan = np.array(np.nan, np.float32)
    x = m.real([m.x(3, 20)[0], nan if is_constant else m.input(nan), np.uint8(3)])
    y = m.add(bound[0], m.add("MatMul", x, m.real(m.weight((20, 7)))), *bound[1:])
    m.add("QuantizeLinear", y, np.float32(0.25), np.uint8(100))
    assert_all_close(m.run(opctl), [np.zeros((3, 7), np.uint8)])


def test_scales_along_the_depth_are_not_taken_for_those_of_columns(opctl):
    m = Quantized(np.uint8)
    m.add("MatMul", m.real(m.x(3, 7)), m.real(m.weight((7, 7), 7), axis=0))
    m.add("Conv", m.real(m.x(1, 4, 5)), m.real(m.weight((4, 4, 2), 4), axis=1))
    rows = [m.x(7, 7)[0], random_scales(m.random, 7), np.zeros(7, np.uint8)]
    m.add("MatMul", m.real(rows, axis=1), m.real(m.weight((7, 7), 7), axis=1))
    assert_all_close(m.run(opctl), m.reference(), 1e-5)


def test_sums_that_could_pass_32_bits_stay_floats(opctl):
    m, step = Model(), [np.float32(1), np.uint8(0)]
    x = m.input(np.full((1, 40000), 255, np.uint8))
    weight = np.full((40000, 1), 255, np.uint8)
    m.add("MatMul", m.add("DequantizeLinear", x, *step), m.add("DequantizeLinear", weight, *step))
    assert_all_close(m.run(opctl), [np.float32([[40000 * 255 * 255]])], 1e-3)


@pytest.mark.parametrize("op", ["QLinearConv", "QGemm", "DequantizeLinear", "QLinearAdd"])
def test_scales_of_the_wrong_size_name_their_node(opctl, op):
    m = Quantized(np.uint8)
    if op == "QLinearConv":
        m.add(op, *m.x(1, 2, 4), *m.weight((3, 2, 1), 2), *m.step())
    elif op == "QGemm":
        m.microsoft(op, *m.x(3, 4), *m.weight((4, 5), 3))
    elif op == "DequantizeLinear":
        m.real(m.weight((4, 1), 4), axis=1)
    else:
        m.microsoft(op, *m.x(2), *m.x(2), np.float32([1, 2]))
    assert "node0" in m.error(opctl)
