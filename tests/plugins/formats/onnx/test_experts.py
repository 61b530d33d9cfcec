"""Mixtures of experts, against their formula and ONNX Runtime's kernels."""

import itertools

import numpy as np
import pytest
from quantized_models import Model, assert_all_close, packed, random_scales

EXPERTS, WIDTH, INNER = 5, 32, 48
SWIGLU = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "activation_alpha": 1.702,
    "activation_beta": 1.0,
    "swiglu_limit": 1.5,
}
SHAPES = [(EXPERTS, 2 * INNER, WIDTH), (EXPERTS, WIDTH, INNER)]


class Mixtures(Model):
    def __init__(self):
        super().__init__()
        self.random = np.random.default_rng(0)
        self.x, self.scores = self.floats(2, 9, WIDTH), self.floats(18, EXPERTS)
        self.tokens = [self.input(self.x), self.input(self.scores)]

    def floats(self, *shape):
        return self.random.standard_normal(shape, np.float32)

    def layer(self, shape, bits, size, has_zeros):
        """Its packed weights, scales and bias; its zero points; and the weights as floats."""
        blocks = (*shape[:2], shape[2] // size) if size else shape[:2]
        values, scales = self.random.integers(0, 2**bits, shape), random_scales(self.random, blocks)
        scales *= np.float32(16 / 2**bits)
        zeros = self.random.integers(0, 2**bits, blocks)
        zeros = zeros if has_zeros else np.full(blocks, 2 ** (bits - 1))
        runs = values.reshape(*blocks, -1)
        weights = ((runs - zeros[..., None]) * scales[..., None]).reshape(shape)
        operands = [packed(values, bits), scales, self.floats(*shape[:2])]
        return operands, packed(zeros, bits) if has_zeros else None, weights

    def quantized(self, bits=4, size=16, has_zeros=False, shares=None, **attributes):
        """Adds a QMoE, and returns what it must give."""
        first, second = (self.layer(shape, bits, size, has_zeros) for shape in SHAPES)
        operands = [*first[0], *second[0], None, None, None, first[1], second[1]]
        operands += [] if shares is None else [None, shares]
        attributes = SWIGLU | {"k": 2, "expert_weight_bits": bits} | attributes
        attributes |= {"block_size": size} if size else {}
        self.microsoft("QMoE", *self.tokens, *operands, **attributes)

        best = np.argsort(-self.scores)[:, :2]
        sums = np.einsum("tkih,th->tki", first[2][best], self.x.reshape(-1, WIDTH))
        sums += first[0][2][best]
        gate, linear = np.minimum(sums[..., ::2], 1.5), np.clip(sums[..., 1::2], -1.5, 1.5)
        hidden = gate / (1 + np.exp(-1.702 * gate)) * (linear + 1)
        results = np.einsum("tkhi,tki->tkh", second[2][best], hidden) + second[0][2][best]

        parts = np.take_along_axis(np.exp(self.scores) if shares is None else shares, best, 1)
        if shares is None or attributes.get("normalize_routing_weights"):
            parts = parts / parts.sum(1, keepdims=True)
        return np.float32(np.einsum("tkh,tk->th", results, parts)).reshape(self.x.shape)


def float_mixtures():
    m = Mixtures()
    kinds = [SWIGLU, *({"activation_type": name} for name in ["relu", "gelu", "silu", "identity"])]
    for index, kind in enumerate(kinds):
        rows = 2 * INNER if kind is SWIGLU else INNER
        first = [m.floats(EXPERTS, rows, WIDTH) / 4, m.floats(EXPERTS, rows)]
        second = [m.floats(EXPERTS, WIDTH, INNER), m.floats(EXPERTS, WIDTH) if index % 2 else None]
        first[0] = m.input(first[0]) if index == 2 else first[0]
        routing = {"k": 1 + index % 3, "normalize_routing_weights": index // 3}
        m.microsoft("MoE", *m.tokens, *first, *second, **kind, **routing)
    return m


def test_float_experts_agree_with_onnx_runtime(opctl, mode):
    m = float_mixtures()
    assert_all_close(m.run(opctl, "--mode", mode), m.reference(), 1e-5)


def test_a_tie_goes_to_the_expert_that_onnx_runtime_takes(opctl):
    m = Mixtures()
    scores = m.input(np.float32(m.scores > 0))
    weights = [m.floats(EXPERTS, INNER, WIDTH), None, m.floats(EXPERTS, WIDTH, INNER)]
    m.microsoft("MoE", m.tokens[0], scores, *weights, k=1)
    assert_all_close(m.run(opctl), m.reference(), 1e-5)


@pytest.mark.parametrize(
    ("operand", "shape"),
    [
        (1, (2 * EXPERTS, INNER)),
        (2, (2 * EXPERTS, WIDTH, INNER)),
        (2, (EXPERTS, 1, INNER)),
        (3, (EXPERTS, 1)),
    ],
)
def test_weights_and_biases_of_other_sizes_are_refused(opctl, operand, shape):
    shapes = [(EXPERTS, INNER, WIDTH), (EXPERTS, INNER), (EXPERTS, WIDTH, INNER), (EXPERTS, WIDTH)]
    shapes[operand] = shape
    m = Mixtures()
    m.microsoft("MoE", *m.tokens, *(m.floats(*sizes) for sizes in shapes))
    message = m.error(opctl)
    assert "node0" in message
    assert "the shapes must be equal" in message


def test_quantised_experts_follow_their_formula(opctl, instructions):
    m = Mixtures()
    forms = [(2, 16), (4, 16), (4, 0), (8, 0)]
    expected = [m.quantized(*form, zeros) for form, zeros in itertools.product(forms, [0, 1])]
    shares = np.abs(m.floats(18, EXPERTS))
    expected += [m.quantized(shares=shares, normalize_routing_weights=flag) for flag in (0, 1)]
    assert_all_close(m.run(opctl, *instructions), expected, 1e-5)


def test_quantised_experts_may_round_their_activations(opctl, instructions):
    m = Mixtures()
    expected = [m.quantized(8), m.quantized(4, has_zeros=True, accuracy_level=4)]
    assert_all_close(m.run(opctl, *instructions), expected, 2e-2)


def test_quantised_experts_are_laid_out_as_onnx_runtime_has_them(opctl):
    m = Mixtures()
    for size, has_zeros in itertools.product([0, 16], [False, True]):
        m.quantized(4, size, has_zeros, normalize_routing_weights=1)
    assert_all_close(m.run(opctl), m.reference(), 1e-4)


def test_written_experts_mean_the_same(opctl):
    m = Mixtures()
    expected = [m.quantized(has_zeros=True)]
    assert_all_close(m.written(opctl), expected, 1e-5)


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"k": EXPERTS + 1}, "node0"),
        ({"expert_weight_bits": 8}, "'block_size' is 16"),
        ({"swiglu_fusion": 2}, "unsupported form of SwiGLU"),
        ({"quant_type": "fp4"}, "unsupported 'quant_type' fp4"),
    ],
)
def test_experts_that_cannot_run_are_named(opctl, attributes, cause):
    m = Mixtures()
    m.quantized(**attributes)
    message = m.error(opctl)
    assert "node0" in message
    assert cause in message
