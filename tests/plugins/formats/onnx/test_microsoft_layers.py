"""ONNX Runtime's activations, products and layer norms, against its own kernels."""

import itertools

import numpy as np
import pytest
from single_node import Node, floats


def microsoft(op_type, *arguments, **options):
    return Node(f"com.microsoft.{op_type}", *arguments, **options)


@pytest.mark.parametrize(
    ("op_type", "has_bias", "attributes"),
    [
        ("Gelu", False, {}),
        ("BiasGelu", True, {}),
        ("FastGelu", False, {}),
        ("FastGelu", True, {}),
        ("QuickGelu", False, {}),
        ("QuickGelu", False, {"alpha": 0.5}),
    ],
)
def test_gelus(opctl, op_type, has_bias, attributes):
    microsoft(op_type, [3 * floats(2, 3, 5)] + [floats(5)] * has_bias, **attributes).agrees(opctl)


@pytest.mark.parametrize(
    ("inputs", "attributes", "cause"),
    [
        ([floats(2)], {"beta": 1.0}, "no attribute 'beta'"),
        ([floats(2)], {"alpha": 1}, "'alpha' must be FLOAT"),
        ([floats(2), floats(2)], {}, "input size 2"),
        ([np.int32([1])], {}, "'X' may not be int32"),
    ],
)
def test_a_node_is_checked_against_its_signature(opctl, inputs, attributes, cause):
    microsoft("QuickGelu", inputs, **attributes).is_refused(opctl, cause)


def test_a_required_attribute_is_missed(opctl):
    microsoft("MultiHeadAttention", [floats(1, 1, 2)] * 3).is_refused(opctl, "num_heads")


@pytest.mark.parametrize("flags", list(itertools.product([0, 1], repeat=2)))
@pytest.mark.parametrize("side", "AB")
def test_fused_matmul_transposes_rows_and_batches(opctl, side, flags):
    attributes = dict(zip([f"trans{side}", f"transBatch{side}"], flags, strict=True))
    factors = [floats(3, 3, 3, 3), floats(3, 3, 3, 3)]
    microsoft("FusedMatMul", factors, alpha=0.5, **attributes).agrees(opctl)


@pytest.mark.parametrize("op_type", ["FusedMatMul", "TransposeMatMul"])
def test_a_vector_is_not_transposed(opctl, op_type):
    microsoft(op_type, [floats(4), floats(2, 5, 4)], transA=1, transB=1).agrees(opctl)


@pytest.mark.parametrize(
    "activation",
    [
        {},
        {"activation": "Relu"},
        {"activation": "Tanh"},
        {"activation": "Sigmoid"},
        {"activation": "LeakyRelu", "activation_params": [0.3]},
        {"activation": "Clip", "activation_params": [-0.5, 2.0]},
        {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
    ],
)
def test_fused_conv_adds_before_it_activates(opctl, activation):
    inputs = [floats(2, 4, 5, 5), floats(6, 2, 3, 3), floats(6), floats(2, 6, 3, 3)]
    window = {"group": 2, "pads": [1, 1, 1, 1], "strides": [2, 2]}
    microsoft("FusedConv", inputs, constants=[1, 2], **window, **activation).agrees(opctl)


@pytest.mark.parametrize(
    ("activation", "cause"),
    [({"activation": "Abs"}, "unsupported activation"), ({"activation": "Clip"}, "length 2")],
)
def test_fused_conv_refuses_a_wrong_activation(opctl, activation, cause):
    microsoft("FusedConv", [floats(1, 1, 2, 2)] * 2, **activation).is_refused(opctl, cause)


@pytest.mark.parametrize(
    "activation",
    [
        {"activation": "Softsign"},
        {"activation": "Elu", "activation_alpha": 0.3},
        {"activation": "Selu", "activation_alpha": 0.3, "activation_gamma": 2.0},
        {"activation": "HardSigmoid", "activation_alpha": 0.3, "activation_beta": 0.1},
    ],
)
def test_fused_gemm(opctl, activation):
    inputs = [floats(3, 4), floats(5, 4), floats(5)]
    microsoft("FusedGemm", inputs, transB=1, alpha=0.5, beta=2.0, **activation).agrees(opctl)


@pytest.mark.parametrize("op_type", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
@pytest.mark.parametrize(
    ("skip", "has_biases", "dtype"),
    [((2, 3, 8), True, "f4"), ((3, 8), False, "f4"), ((1, 3, 8), True, "f2")],
)
def test_skip_norms(opctl, op_type, skip, has_biases, dtype):
    vectors = 1 + has_biases * (1 if "Simplified" in op_type else 2)
    inputs = [floats(*shape, dtype=dtype) for shape in [(2, 3, 8), skip] + [(8,)] * vectors]
    node = microsoft(op_type, inputs, ["y", "", "", "sum"], epsilon=0.01)
    node.agrees(opctl, 5e-3 if dtype == "f2" else 2e-5)


def test_a_skip_norm_gives_its_statistics(opctl):
    x, skip = floats(2, 3, 8), floats(2, 3, 8)
    mean = (x + skip).mean(-1, keepdims=True)
    factor = 1 / (x + skip).std(-1, keepdims=True)
    node = microsoft("SkipLayerNormalization", [x, skip, np.ones(8, "f4")], ["y", "mean", "factor"])
    node.gives(opctl, [(x + skip - mean) * factor, mean, factor])


def test_squares_of_float16_do_not_overflow(opctl):
    node = Node("SimplifiedLayerNormalization", [np.float16([[300, -300]]), np.float16([1, 2])])
    node.gives(opctl, [np.float16([[1, -2]])])


@pytest.mark.parametrize("axis", [-1, 1])
@pytest.mark.parametrize("op", ["SimplifiedLayerNormalization", "LayerNormalization"])
def test_norms_that_onnx_runtime_keeps_in_the_default_domain(opctl, op, axis):
    x = floats(2, 3, 8)
    Node(op, [x, floats(*x.shape[axis:])], opset=12, axis=axis, epsilon=0.01).agrees(opctl)


def embedding_inputs(words=((1, 6, 0), (2, 2, 5))):
    tables = [floats(7, 8), floats(4, 8), floats(2, 8), floats(8), floats(8)]
    return [np.int32(words), np.int32([[0, 0, 1], [0, 1, 1]]), *tables]


@pytest.mark.parametrize("places", [None, [[3, 0, 1]], [[3, 0, 1], [1, 2, 3]]])
def test_embedding_norm(opctl, places):
    inputs = [*embedding_inputs(), np.int32([[1, 1, 0], [1, 1, 1]]), places and np.int32(places)]
    microsoft("EmbedLayerNormalization", inputs, ["y", "lengths", "sum"], range(2, 7)).agrees(opctl)


def test_embedding_norm_needs_no_segments_and_no_mask(opctl):
    inputs = embedding_inputs()
    inputs[1] = inputs[4] = None
    microsoft("EmbedLayerNormalization", inputs, ["y", "lengths"], [2, 3, 5, 6]).agrees(opctl)


@pytest.mark.parametrize("word", [-1, 7])
def test_embedding_norm_refuses_a_word_outside_its_table(opctl, word):
    node = microsoft("EmbedLayerNormalization", embedding_inputs([[0, 0, 0], [0, word, 0]]))
    node.is_refused(opctl, f"{word} is not from 0 to 6")
