"""Operators and indexing against NumPy, over ranks 0 to 5, sizes from 0 and every dtype."""

import ml_dtypes
import numpy as np
import pytest
import tenon
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
NUMBERS = INTEGERS + FLOATS
EVERY = ["bool", *NUMBERS]

SIZES = {"min_dims": 0, "max_dims": 5, "min_side": 0, "max_side": 3}

# Mostly sizes above 0, or few tensors of a high rank would have elements.
sizes = st.sampled_from([2, 1, 3, 2, 3, 1, 2, 0])


def shapes(min_rank=0):
    return st.lists(sizes, min_size=min_rank, max_size=5).map(tuple)


def draw_array(data, dtype, shape, *, exact=False):
    """Seeded elements, in memory that may run backward or by columns.

    They include each dtype's extremes, unless sums and products of them must be exact.
    """
    rng = np.random.default_rng(data.draw(st.integers(0, 1000)))
    if dtype == "bool":
        pool = np.array([False, True])
    elif exact:
        pool = np.array([0, 1, 2] if dtype[0] == "u" else [-1, 0, 1], dtype)
    elif dtype in INTEGERS:
        limits = np.iinfo(dtype)
        pool = np.array([limits.min, limits.max, max(limits.min, -1), 0, 1, 2, 3, 7, 100], dtype)
    else:
        pool = np.array([0, -0.0, 1, 2.5, np.inf, -np.inf, np.nan, *rng.normal(0, 3, 20)], dtype)

    array = np.asarray(rng.choice(pool, shape), order=data.draw(st.sampled_from("CF")))
    return array[::-1] if shape and data.draw(st.booleans()) else array


def as_tensor(array):
    if array.dtype == ml_dtypes.bfloat16:
        return tenon.asarray(array.astype(np.float32), tenon.bfloat16)
    return tenon.asarray(array)


def wide(array):
    """NumPy's own arithmetic stands in for bfloat16's, and is rounded afterwards."""
    return array.astype(np.float32) if array.dtype == ml_dtypes.bfloat16 else array


def assert_same(actual, expected, dtype=None, ulps=0):
    expected = np.asarray(expected)
    if dtype in FLOATS and expected.dtype.kind == "f":
        expected = expected.astype(dtype)
    assert (actual.dtype.name, actual.shape) == (expected.dtype.name, expected.shape)

    if ulps and expected.dtype.name in FLOATS:
        limits = ml_dtypes.finfo(expected.dtype)
        np.testing.assert_allclose(
            np.asarray(actual, np.float64),
            expected.astype(np.float64),
            rtol=ulps * float(limits.eps),
            atol=float(limits.tiny),
        )
    else:
        np.testing.assert_array_equal(np.asarray(actual), wide(expected))


def cases(**names_by_kind):
    kinds = {"every": EVERY, "numbers": NUMBERS, "floats": FLOATS, "bools": ["bool"]}
    rows = [
        pytest.param(name, kinds[kind], id=name)
        for kind, names in names_by_kind.items()
        for name in names.split()
    ]
    return pytest.mark.parametrize(("name", "dtypes"), rows)


@cases(
    numbers="negative abs sign square",
    floats="sqrt exp log tanh sin cos reciprocal floor ceil round isnan isinf",
    bools="logical_not",
)
@given(st.data())
def test_unary(name, dtypes, data):
    dtype = data.draw(st.sampled_from(dtypes))
    x = draw_array(data, dtype, data.draw(shapes()))
    assert_same(getattr(tenon, name)(as_tensor(x)), getattr(np, name)(wide(x)), dtype, ulps=4)


@cases(
    numbers="add subtract multiply maximum minimum floor_divide remainder fmod"
    " less less_equal greater greater_equal",
    every="equal not_equal",
    floats="divide power",
    bools="logical_and logical_or logical_xor",
)
@given(st.data())
def test_binary(name, dtypes, data):
    dtype = data.draw(st.sampled_from(dtypes))
    shape = data.draw(shapes())
    other = data.draw(hnp.broadcastable_shapes(shape, **SIZES | {"max_dims": len(shape)}))
    x, y = (draw_array(data, dtype, each) for each in data.draw(st.permutations([shape, other])))
    expected = getattr(np, name)(wide(x), wide(y))
    assert_same(getattr(tenon, name)(as_tensor(x), as_tensor(y)), expected, dtype, ulps=4)


@pytest.mark.parametrize("kind", [INTEGERS[:7], ["float16", "float32", "float64"]])
def test_promotion_within_a_kind(kind):
    for left in kind:
        for right in kind:
            x, y = np.array([100], left), np.array(100, right)
            assert_same(as_tensor(x) + as_tensor(y), x + y)


@given(st.data(), st.sampled_from(EVERY), st.sampled_from(EVERY), shapes())
def test_astype(data, source, target, shape):
    x = np.abs(draw_array(data, source, shape, exact=True))
    assert_same(as_tensor(np.asarray(x)).astype(target), x.astype(target))


@cases(numbers="sum prod max min", floats="mean", every="any all")
@given(st.data())
def test_reduction(name, dtypes, data):
    dtype, shape = data.draw(st.sampled_from(dtypes)), data.draw(shapes())
    x = draw_array(data, dtype, shape, exact=name in ("sum", "prod", "mean"))
    options = {
        "axis": data.draw(st.none() | hnp.valid_tuple_axes(len(shape))),
        "keepdims": data.draw(st.booleans()),
    }
    try:
        expected = getattr(np, name)(wide(x), **options)
    except ValueError:
        with pytest.raises(ValueError, match=name):
            getattr(tenon, name)(as_tensor(x), **options)
    else:
        assert_same(getattr(tenon, name)(as_tensor(x), **options), expected, dtype, ulps=1)


@cases(numbers="argmax argmin cumsum sort argsort")
@given(st.data())
def test_along_an_axis(name, dtypes, data):
    dtype, shape = data.draw(st.sampled_from(dtypes)), data.draw(shapes(1))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    assume(shape[axis] > 0 or name not in ("argmax", "argmin"))
    x = draw_array(data, dtype, shape, exact=name == "cumsum")
    stable = {"stable": True} if "sort" in name else {}
    expected = getattr(np, name)(wide(x), axis=axis, **stable)
    assert_same(getattr(tenon, name)(as_tensor(x), axis=axis), expected, dtype)


@given(st.data(), st.sampled_from(EVERY), shapes())
def test_layout(data, dtype, shape):
    x, y = draw_array(data, dtype, shape), draw_array(data, dtype, shape)
    a, b = as_tensor(x), as_tensor(y)
    order = data.draw(st.permutations(range(len(shape))))
    place = data.draw(st.integers(-len(shape) - 1, len(shape)))

    assert_same(tenon.permute_dims(a, order), np.permute_dims(x, order))
    assert_same(tenon.reshape(a, shape[::-1]), x.reshape(shape[::-1]))
    assert_same(tenon.expand_dims(a, axis=place), np.expand_dims(x, place))
    assert_same(tenon.squeeze(a), np.squeeze(x))
    assert_same(tenon.broadcast_to(a, (2, *shape)), np.broadcast_to(x, (2, *shape)))
    assert_same(tenon.stack([a, b], axis=place), np.stack([x, y], axis=place))
    assert_same(tenon.zeros_like(a), np.zeros_like(x))
    assert_same(tenon.where(a == b, a, b), np.where(x == y, x, y))
    if shape:
        assert_same(tenon.concat([a, b], axis=order[0]), np.concat([x, y], axis=order[0]))
        assert_same(tenon.stack(tenon.nonzero(a)), np.stack(np.nonzero(wide(x))))
        assert_same(a[tenon.nonzero(a)], x[np.nonzero(wide(x))])


@pytest.mark.parametrize(
    "call",
    [
        "xp.acos(x / 8) + xp.asin(x / 8) + xp.atan(x)",
        "xp.acosh(x + 1) + xp.asinh(x) + xp.atanh(x / 8) + xp.pow(x, 2) * xp.pi",
        "xp.bitwise_invert(n) + xp.bitwise_left_shift(n, 2) + xp.bitwise_right_shift(n, 1)",
        "~n + (n << 2) + (n >> 1) + (1 << n) + (64 >> n)",
        "xp.clip(x, min=2) + xp.clip(x, max=3) * xp.clip(x, 1, 4) + xp.clip(x)",
        "xp.concat([x, x[0]], axis=None)",
        "xp.cumsum(x)",
        "xp.cumulative_sum(x, axis=1)",
        "xp.einsum('ij,kj->ik', x, x)",
        "xp.full_like(n, 2.5)",
        "xp.full_like(n, 2.5, dtype=xp.float64)",
        "xp.matrix_transpose(x[xp.newaxis]) + x.mT",
        "xp.stack(xp.split(x, 3, axis=1))",
        "xp.concat(xp.split(x, [1, -1, 9], axis=1)[::-1], axis=1)",
        "xp.take(x, [5, 0])",
        "xp.take(x, [2, 0], axis=1)",
        "xp.tile(x, 2)",
        "xp.tile(x, n[0, 1:])",
        "xp.stack(xp.split(x, n[1, 0], axis=1))",
        "xp.arange(0, 0.3, 0.1, dtype=xp.float32)",
        "xp.arange(2.5, dtype=xp.int64)",
        "xp.arange(256, dtype=xp.uint8)",
        "xp.arange(5, 0, -1, dtype=xp.uint8)",
        "xp.tile(x, (2, 1, 3))",
        "xp.asarray([[x[0, 1], x[1, 1]], x[1, 1:]])",
    ],
)
def test_a_call_means_what_it_does_in_numpy(call):
    n = np.arange(6).reshape(2, 3)
    x = n.astype(np.float64)
    actual = eval(call, {"xp": tenon, "n": as_tensor(n), "x": as_tensor(x)})
    assert_same(actual, eval(call, {"xp": np, "n": n, "x": x}), ulps=4)


@given(
    st.data(),
    st.sampled_from(NUMBERS),
    hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, **SIZES | {"max_dims": 3}),
)
def test_matmul(data, dtype, broadcast):
    x, y = (draw_array(data, dtype, shape, exact=True) for shape in broadcast.input_shapes)
    assert_same(as_tensor(x) @ as_tensor(y), wide(x) @ wide(y), dtype)


def assert_same_reading_and_writing(data, x, index):
    tensor = as_tensor(x.copy())
    assert_same(tensor[index], x[index])

    shape = np.shape(x[index])
    shape = shape[data.draw(st.integers(0, len(shape))) :]
    values = draw_array(data, x.dtype.name, shape)
    tensor[index], x[index] = as_tensor(values), values.copy()
    assert_same(tensor, x)


@given(st.data(), st.sampled_from(EVERY), shapes())
def test_basic_indexing(data, dtype, shape):
    index = data.draw(hnp.basic_indices(shape, allow_newaxis=True))
    assert_same_reading_and_writing(data, draw_array(data, dtype, shape), index)


@given(st.data(), shapes(1))
def test_indexing_with_arrays(data, shape):
    x = np.arange(np.prod(shape), dtype=np.int64).reshape(shape)
    index = []
    for size in shape:
        places = st.integers(-size, size - 1) if size else st.nothing()
        arrays = hnp.arrays(np.int32, st.sampled_from([(), (2,), (3, 1)]), elements=places)
        index.append(data.draw(st.slices(size) | places | arrays if size else st.slices(size)))
        index += data.draw(st.sampled_from([[], [], [None]]))
    assert_same_reading_and_writing(data, x, tuple(index))


@given(st.data(), st.sampled_from(EVERY), shapes())
def test_indexing_with_a_mask(data, dtype, shape):
    x = draw_array(data, dtype, shape)
    first, last = sorted(data.draw(st.integers(0, len(shape))) for _ in range(2))
    index = (*[slice(None)] * first, draw_array(data, "bool", shape[first:last]))
    assert_same_reading_and_writing(data, x, index)
