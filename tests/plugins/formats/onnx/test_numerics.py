"""Einsum, DFT, Det and Unique against NumPy, beyond ONNX's own cases."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(0)


def model_of(opctl, node, count=1, outputs="double[] y"):
    inputs = ", ".join(f"double[] {name}" for name in "abc"[:count])
    return opctl.text_model(f"g ({inputs}) => ({outputs}) {{ {node} }}")


def einsum_model(opctl, equation, count):
    return model_of(
        opctl, f'y = Einsum<equation = "{equation}">({", ".join("abc"[:count])})', count
    )


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("ba, Ab", [(2, 3), (4, 2)]),
        ("iji->j", [(3, 2, 3)]),
        ("iii", [(3, 3, 3)]),
        ("...ij,...jk", [(5, 1, 2, 3), (4, 3, 2)]),
        ("i...,i->...i", [(2, 3, 4), (2,)]),
        ("ij,j,j->i", [(2, 3), (1,), (3,)]),
        ("ij,jk", [(2, 0), (0, 3)]),
        ("ii,j->j", [(0, 0), (2,)]),
        (",i", [(), (3,)]),
    ],
)
def test_einsum(opctl, equation, shapes):
    operands = [RANDOM.standard_normal(shape) for shape in shapes]
    (y,) = opctl.run(
        einsum_model(opctl, equation, len(shapes)), dict(zip("abc", operands, strict=False))
    )
    assert_allclose(y, np.einsum(equation, *operands), atol=1e-12, strict=True)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("i", "rank 2"),
        ("ii", "diagonal"),
        ("ij,j", "one term"),
        ("ij->k", "result"),
        ("i1", "letters"),
    ],
)
def test_a_wrong_equation_is_explained(opctl, equation, message):
    arguments = opctl.run_arguments(einsum_model(opctl, equation, 1), {"a": np.ones((2, 3))})
    assert message in opctl.error(*arguments)


@pytest.mark.parametrize("length", [1, 2, 7, 20, 64, 1009])
@pytest.mark.parametrize(
    ("attributes", "transform"),
    [
        ("inverse = 0", np.fft.fft),
        ("inverse = 1", np.fft.ifft),
        ("inverse = 1, onesided = 1", np.fft.irfft),
    ],
)
def test_dft_cuts_or_pads_to_any_length(opctl, length, attributes, transform):
    x = RANDOM.standard_normal((2, 9, 3, 2))
    node = f"n = Constant<value_int = {length}>() y = DFT<{attributes}>(a, n)"
    (y,) = opctl.run(model_of(opctl, node), {"a": x})

    expected = transform(x @ [1, 1j], length, axis=1)
    parts = [expected.real, expected.imag] if np.iscomplexobj(expected) else [expected]
    assert_allclose(y, np.stack(parts, -1), atol=1e-11, strict=True)


@pytest.mark.parametrize(
    "x", [RANDOM.standard_normal((3, 6, 6)), np.eye(3)[::-1], np.ones((3, 3)), np.ones((2, 0, 0))]
)
def test_det(opctl, x):
    (y,) = opctl.run(model_of(opctl, "y = Det(a)"), {"a": x})
    assert_allclose(y, np.linalg.det(x), atol=1e-12, strict=True)


@pytest.mark.parametrize("x", [[np.nan, 0, -np.inf, -0.0, -2, np.nan, -1], [], 3.0])
def test_unique_joins_nans_and_zeros(opctl, x):
    x = np.array(x)
    model = model_of(
        opctl, "y, i, j, n = Unique(a)", 1, "double[] y, int64[] i, int64[] j, int64[] n"
    )
    expected = np.unique(x.ravel(), return_index=True, return_inverse=True, return_counts=True)
    for actual, wanted in zip(opctl.run(model, {"a": x}), expected, strict=True):
        assert_array_equal(actual, wanted, strict=True)
