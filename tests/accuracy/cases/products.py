"""Matrix products, determinants, transforms and attention."""

import itertools

import numpy as np
from harness.case import Case
from harness.formats import Real
from harness.inputs import hurt, weights
from harness.subjects import Microsoft, Mxnet, Onnx, Operator

from cases.activations import gelu, softmax

SPREAD_INFINITIES = {"infinities": "whether they give infinities or NaN depends on the method"}


def product_cases(rows, depth, columns, least_weight=-2):
    x, weight, bias = hurt(rows, depth), weights(depth, columns, low=least_weight), weights(columns)
    yield Case(
        np.matmul,
        [x, weight],
        [
            *(Operator("matmul"), Operator("einsum", equation="ij,jk")),
            *(Onnx("MatMul"), Onnx("Einsum", equation="ij,jk"), Mxnet("dot")),
        ],
    )
    yield Case(lambda x, w, b: x @ w + b, [x, weight, bias], [Operator("linear"), Onnx("Gemm")])


def scaled_gemm(alpha):
    return Case(
        lambda a, b, c: alpha * (a @ b.T) + 0.375 * c,
        [hurt(3, 7), hurt(5, 7), weights(3, 5)],
        [Onnx("Gemm", alpha=alpha, beta=0.375, transB=1)],
    )


def determinant(x):
    """Leibniz's formula."""
    size = x.shape[-1]
    return sum(
        round(np.linalg.det(np.eye(size)[list(order)])) * x[..., range(size), order].prod(-1)
        for order in itertools.permutations(range(size))
    )


def fourier_transform(x):
    length = x.shape[-2]
    turns = np.outer(np.arange(length), np.arange(length)) % length / Real(length)
    angles = 8 * np.arctan(Real(1)) * turns
    real, imaginary, cos, sin = x[..., 0], x[..., 1], np.cos(angles), np.sin(angles)
    return np.stack([real @ cos + imaginary @ sin, imaginary @ cos - real @ sin], -1)


def attend(query, key, value):
    """On (batch, heads, tokens, features)."""
    return softmax(query @ key.swapaxes(2, 3) * 0.25) @ value


def rotated(x, cos, sin):
    first, second = np.split(x, 2, -1)
    cos, sin = cos[:, None], sin[:, None]
    return np.concatenate([first * cos - second * sin, first * sin + second * cos], -1)


def short_time_transform(x):
    frames = np.stack([x[:, start : start + 4] for start in range(0, 9, 2)], 1)
    return fourier_transform(frames)


def greatest_part(x):
    """A fast transform mixes all the elements of a signal, and errs by a share of the greatest."""
    return np.abs(x).max((1, 2), keepdims=True) + np.zeros_like(x)


def linear_attention(query, key, value):
    return np.tril(query @ key.swapaxes(1, 2)) @ value * 0.25


def affine_grid(theta):
    ends = np.array([-1, 1])
    corners = np.stack([*np.meshgrid(ends, ends), np.ones((2, 2))], -1)
    return np.einsum("ijk,nlk->nijl", corners, theta)


def mild(x):
    return np.tanh(x) * 2


def rooted(x):
    """Queries and keys whose scores are in range."""
    return np.sign(x) * np.sqrt(np.abs(x) / 2)


def tokens_first(formula):
    return lambda *inputs: formula(*(x.swapaxes(1, 2) for x in inputs)).swapaxes(1, 2)


CASES = [
    *product_cases(3, 7, 19),
    *product_cases(1, 6000, 2, least_weight=0),
    Case(
        lambda x, w, routes: (x[:, None] * w[routes]).sum(-1),
        [hurt(3, 7), weights(2, 19, 7), np.int64([1, 1, 0])],
        [Operator("routed_matmul")],
    ),
    Case(np.matmul, [hurt(2, 3, 7), hurt(2, 7, 5)], [Operator("matmul"), Mxnet("batch_dot")]),
    Case(
        lambda x, w, b: gelu(x @ w + b),
        [hurt(3, 7), weights(7, 19), weights(19)],
        [Operator("linear", activation="gelu")],
    ),
    Case(
        lambda x, w, b: x @ w.T + b,
        [hurt(3, 7), weights(5, 7), hurt(5)],
        [Mxnet("FullyConnected", num_hidden=5), Onnx("Gemm", transB=1)],
    ),
    Case(
        lambda a, b: a @ b / 64,
        [hurt(3, 7), weights(7, 5)],
        [Microsoft(name, alpha=1 / 64) for name in ("FusedMatMul", "TransposeMatMul")],
        spared={"huge": "but for float16, the product must fit before it is scaled"},
    ),
    *map(scaled_gemm, [3 * 2.0**-9, 2.0**-100, 2.0**100]),
    Case(determinant, [hurt(4, 3, 3)], [Operator("det"), Onnx("Det")], spared=SPREAD_INFINITIES),
    Case(
        lambda x: x.diagonal().prod(),
        [hurt(6, 6, adjust=lambda x: np.diag(np.diag(x)))],
        [Operator("det")],
    ),
    Case(
        fourier_transform,
        [hurt(2, 12, 2)],
        [Operator("fft"), Onnx("DFT")],
        doubt=greatest_part,
        spared=SPREAD_INFINITIES,
    ),
    Case(
        tokens_first(attend),
        [hurt(1, 3, 2, 8, adjust=rooted), hurt(1, 5, 2, 8, adjust=rooted), hurt(1, 5, 2, 8)],
        [Operator("attention", scale=0.25)],
    ),
    Case(
        tokens_first(attend),
        [hurt(1, 1, 1, 2, adjust=mild), hurt(1, 3000, 1, 2, adjust=mild), hurt(1, 3000, 1, 2)],
        [Operator("attention", scale=0.25)],
    ),
    Case(
        tokens_first(attend),
        [hurt(1, 3, 2, 8, adjust=rooted), hurt(1, 5, 1, 8, adjust=rooted), hurt(1, 5, 1, 8)],
        [Operator("masked_attention", scale=0.25)],
    ),
    Case(
        attend,
        [hurt(1, 2, 3, 8, adjust=rooted), hurt(1, 2, 5, 8, adjust=rooted), hurt(1, 2, 5, 8)],
        [Onnx("Attention", scale=0.25)],
    ),
    Case(
        rotated,
        [hurt(1, 2, 3, 8), np.cos(weights(1, 3, 4)), np.sin(weights(1, 3, 4))],
        [Onnx("RotaryEmbedding")],
    ),
    Case(
        short_time_transform,
        [hurt(2, 12, 2)],
        [Onnx("STFT", 2, None, 4, onesided=0)],
        doubt=greatest_part,
        spared=SPREAD_INFINITIES,
    ),
    Case(
        linear_attention,
        [weights(1, 3, 4), weights(1, 3, 4, low=0), hurt(1, 3, 4, adjust=lambda x: x / 8)],
        [
            Onnx(
                "LinearAttention",
                opset=27,
                outputs=2,
                q_num_heads=1,
                kv_num_heads=1,
                scale=0.25,
                update_rule="linear",
            )
        ],
        spared=SPREAD_INFINITIES,
    ),
    Case(
        affine_grid,
        [hurt(2, 2, 3, adjust=lambda x: x / 2)],
        [Onnx("AffineGrid", [2, 1, 2, 2], align_corners=1)],
    ),
]
