"""Writes recorded.json: PyTorch's first and second derivatives at points that invite mistakes.

Run it with a Python that has PyTorch. test_gradients.py says what should give the same.
"""

import json
from pathlib import Path

import torch
import torch.nn.functional as F

INF = float("inf")

# Zero, where formulas through abs, max or where have a kink, and both tails.
LINE = [0.0, -0.5, 0.5, -6.0, 6.0, -12.0, 12.0, -200.0, 200.0]

# Rows of zeros, of ties, and far from zero.
ROWS = [[0.0, 0.0, 0.0], [0.0, 3.0, -4.0], [2.0, 2.0, 1.0], [240.0, 241.0, 243.0]]
IMAGES = [[[[0.0, 0.0, 0.0]], [[0.0, 0.0, 3.0]], [[240.0, 241.0, 243.0]], [[2.0, 2.0, -2.0]]]]
MASKED = [[0.0, -INF, 0.0], [1.0, 2.0, -INF]]
ONES, ZEROS = [1.0] * 4, [0.0] * 4

# (batch, heads, tokens, features), and a mask that hides every key from the second query.
TOKENS = [[[[0.5, -1.0], [2.0, 0.25]]]]
MASK = torch.tensor([[0, 0.5], [-INF, -INF]], dtype=torch.float64)


def attend(query, key, value):
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return F.scaled_dot_product_attention(query, key, value, MASK)


def attend_tokens_first(*inputs):
    return attend(*(each.transpose(1, 2) for each in inputs)).transpose(1, 2)


def exponential_unit(x, alpha):
    """Like F.elu, but with the second derivative at 0 from the same side as the first."""
    return torch.where(x > 0, x, alpha * (torch.where(x > 0, 0, x).exp() - 1))


def unit_or_zero(x):
    length = torch.linalg.vector_norm(x, dim=1, keepdim=True)
    return x / torch.where(length == 0, 1, length)


def mean_variance_normalized(x):
    return (x - x.mean(1, keepdim=True)) / (x.std(1, correction=0, keepdim=True) + 1e-9)


POINTS = {
    "softplus": (lambda x: F.softplus(x, threshold=500), LINE),
    "mish": (F.mish, LINE),
    "swish": (F.silu, LINE),
    "gelu": (lambda x: x * torch.special.erfc(-x / 2**0.5) / 2, LINE),
    "tanh_gelu": (lambda x: x * torch.sigmoid((8 / torch.pi) ** 0.5 * (x + 0.044715 * x**3)), LINE),
    "sigmoid": (torch.sigmoid, LINE[:-2]),
    "tanh": (torch.tanh, LINE[:-4]),
    "elu": (lambda x: exponential_unit(x, 1), LINE),
    "celu": (lambda x: exponential_unit(2 * x, 1) / 2, LINE),
    "selu": (lambda x: 1.0507009873554805 * exponential_unit(x, 1.6732632423543772), LINE),
    "leaky_relu": (lambda x: F.leaky_relu(x, 0.25), LINE),
    "relu": (F.relu, LINE),
    "abs": (torch.abs, LINE),
    "softsign": (F.softsign, LINE[:-2]),
    "hard_swish": (F.hardswish, LINE),
    "shrink": (lambda x: F.softshrink(x, 1), LINE),
    "expm1": (lambda x: torch.exp(x) - 1, LINE[:-1]),
    "log1p": (torch.log1p, [0.0, -0.5, 6.0]),
    "arcsinh": (torch.asinh, [*LINE, 2.0**15]),
    "arccosh": (torch.acosh, [1 + 2.0**-7, 6.0, 2.0**15]),
    "arctanh": (torch.atanh, [0.0, 1 - 2.0**-8]),
    "erf": (torch.erf, LINE),
    **{f"power_{n}": (lambda x, n=n: x**n, [0.0, -0.5, 3.0]) for n in range(4)},
    "power": (torch.pow, [0.0, 0.0, 0.0, 2.0], [1.0, 2.0, 3.0, 0.5]),
    "maximum": (torch.maximum, [1.0, 2.0, -INF], [1.0, 0.0, 3.0]),
    "max": (lambda x: x.amax(1), ROWS),
    "prod": (lambda x: x.prod(1), [*ROWS[:3], [0.0, 0.0, 5.0]]),
    "cumprod": (lambda x: x.cumprod(1), [*ROWS[:3], [0.0, 0.0, 5.0]]),
    "norm_1": (lambda x: torch.linalg.vector_norm(x, 1, dim=1), ROWS),
    "norm_2": (lambda x: torch.linalg.vector_norm(x, dim=1), ROWS),
    "norm_3": (lambda x: torch.linalg.vector_norm(x, 3, dim=1), ROWS),
    "log_sum": (lambda x: x.sum(1).log(), ROWS[2:]),
    "logsumexp": (lambda x: x.logsumexp(1), ROWS + MASKED),
    "softmax": (lambda x: x.softmax(1), ROWS + MASKED),
    "cold_softmax": (lambda x: (2 * x).softmax(1), ROWS + MASKED),
    "log_softmax": (lambda x: x.log_softmax(1), ROWS + MASKED),
    "mean_of_three": (lambda *x: sum(x) / 3, LINE, LINE, LINE),
    "layer_norm": (lambda x, *affine: F.layer_norm(x, [3], *affine), ROWS, ONES[:3], ZEROS[:3]),
    "rms_norm": (lambda x, scale: F.rms_norm(x, [3], scale, 1e-5), ROWS, ONES[:3]),
    "group_norm": (lambda x, *affine: F.group_norm(x, 2, *affine), IMAGES, ONES, ZEROS),
    "instance_norm": (lambda x, *affine: F.group_norm(x, 4, *affine), IMAGES, ONES, ZEROS),
    "batch_norm": (
        lambda x, *affine: F.batch_norm(x, None, None, *affine, True),
        IMAGES,
        ONES,
        ZEROS,
    ),
    "mean_variance": (mean_variance_normalized, ROWS[1:]),
    "unit_vector": (unit_or_zero, ROWS),
    "padded_unit_vector": (lambda x: x / (x.square().sum(1, keepdim=True) + 2.0**-10).sqrt(), ROWS),
    "local_response": (lambda x: F.local_response_norm(x, 3, 0.125, 0.75, 2), IMAGES),
    "lp_pool": (lambda x: torch.linalg.vector_norm(x.unfold(3, 2, 1), dim=4), IMAGES),
    "global_lp_pool": (lambda x: torch.linalg.vector_norm(x, dim=(2, 3), keepdim=True), IMAGES),
    "gemm": (lambda a, b: 0.25 * a @ b.T, ROWS[:3], ROWS[:3]),
    "attention": (attend, TOKENS, TOKENS, TOKENS),
    "attention_tokens_first": (attend_tokens_first, *[[[[[0.5, -1.0]], [[2.0, 0.25]]]]] * 3),
}


def head_for(tensor):
    return ((torch.arange(tensor.numel()) * 3 % 5 + 1) / 4).double().reshape(tensor.shape)


def gradients(result, inputs):
    if not result.requires_grad:
        return [torch.zeros_like(each) for each in inputs]
    return torch.autograd.grad(
        result, inputs, head_for(result), create_graph=True, materialize_grads=True
    )


def record(function, *points):
    """`second` holds the gradients of the first input's gradient. Both have the heads given."""
    inputs = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in points]
    result = function(*inputs)
    first = gradients(result, inputs)
    return {
        "inputs": points,
        "heads": [head_for(result).tolist(), head_for(first[0]).tolist()],
        "first": [each.tolist() for each in first],
        "second": [each.clone().tolist() for each in gradients(first[0], inputs)],
    }


if __name__ == "__main__":
    lines = [f'"{name}": {json.dumps(record(*point))}' for name, point in POINTS.items()]
    Path(__file__).with_name("recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
