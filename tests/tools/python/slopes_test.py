"""Gradients under combinations of options that `opctl check` does not try together."""

import numpy as np
import pytest
import tenon


def assert_slopes(function, x):
    weights = np.random.default_rng(1).normal(size=function(tenon.asarray(x)).shape)

    def loss(point):
        return tenon.sum(function(point) * tenon.asarray(weights))

    tracked = tenon.asarray(x)
    tenon.attach_grad(tracked)
    with tenon.recording():
        (gradient,) = tenon.gradients([loss(tracked)], [tracked])

    steps = 1e-5 * np.eye(x.size).reshape(-1, *x.shape)
    rises = [(loss(tenon.asarray(x + s)) - loss(tenon.asarray(x - s))).item() for s in steps]
    np.testing.assert_allclose(np.asarray(gradient).ravel(), np.divide(rises, 2e-5), atol=1e-7)


@pytest.mark.parametrize("length", [3, 4, 9, 12])
@pytest.mark.parametrize("onesided", [False, True])
@pytest.mark.parametrize(("inverse", "parts"), [(False, 1), (False, 2), (True, 2)])
def test_fft(length, onesided, inverse, parts):
    x = np.random.default_rng(0).normal(size=(2, 5, parts))
    assert_slopes(lambda x: tenon.fft(x, length, inverse=inverse, onesided=onesided), x)


def test_det_of_a_singular_matrix():
    assert_slopes(tenon.det, np.arange(18.0).reshape(2, 3, 3))


@pytest.mark.parametrize("combine", ["replace", "add", "multiply", "max", "min"])
def test_scatter_nd_with_a_repeated_index(combine):
    x, indices = np.array([1.0, -2, 3]), tenon.asarray([[2], [0], [2], [0]])
    updates = np.array([0.0, 4, 5, -6])
    assert_slopes(
        lambda x: tenon.scatter_nd(x, indices, tenon.asarray(updates), combine=combine), x
    )
    assert_slopes(
        lambda u: tenon.scatter_nd(tenon.asarray(x), indices, u, combine=combine), updates
    )
