"""The Array API standard and NumPy's methods, against NumPy, which follows that standard."""

import builtins
import itertools
import math

import numpy as np
import pytest
import tenon

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

RNG = np.random.default_rng(0)
ARRAYS = {
    "a": RNG.normal(size=(2, 3, 4)),
    "v": np.array([3.0, np.nan, 1.0, 3.0, np.nan, -0.0, 0.0, -np.inf]),
    "m": np.array([[3, 1, 3], [-2, 0, 100]], np.int8),
    "u": np.array([2, 0, 1], np.uint8),
    "b": np.array([[True, False], [True, True]]),
    "e": np.zeros((0, 3)),
    "s": np.array(2.5),
    "t": np.array([1700000000, 1700000010, 1700000020]),
    "d": np.array([0.1, 0.2, 0.3]),
    "h": np.array([2**63, 2**63 + 1, 5], np.uint64),
}

FUNCTIONS = """
xp.empty((2, 0), dtype=xp.int8); xp.empty_like(e); xp.eye(2, 3, k=1, dtype=xp.int8)
xp.linspace(0, 1, 4, dtype=xp.float64); xp.linspace(2, -1, 3, endpoint=False, dtype=xp.float32)
xp.meshgrid(u, u[:2], u[:1]); xp.meshgrid(u, u[:2], indexing="ij"); xp.meshgrid(u); xp.meshgrid()
xp.tril(a); xp.triu(m, k=1); xp.tril(b, k=-1); xp.triu(e); xp.astype(m, xp.bool, device=None)
xp.broadcast_arrays(m, u, s); xp.broadcast_shapes((2, 1), (3,)); xp.broadcast_to(u, shape=(2, 3))
xp.flip(a); xp.flip(a, axis=(0, -1)); xp.flip(s); xp.flip(e); xp.moveaxis(a, (0, 1), (-1, 0))
xp.repeat(m, 2); xp.repeat(m, u, axis=1); xp.repeat(m, 0, axis=0); xp.repeat(e, 2, axis=0)
xp.roll(a, 5); xp.roll(a, (1, -2), axis=(0, 2)); xp.roll(a, 1, axis=(0, 1)); xp.roll(e, 1)
xp.roll(s, 1); xp.reshape(a, (4, -1), copy=True); xp.reshape(a, shape=(24,), copy=False)
xp.unstack(a, axis=1); xp.take(m, u, axis=1); xp.take_along_axis(m, u[None], axis=1)
xp.expand_dims(m, axis=(0, -1)); xp.squeeze(m[None], axis=0); xp.tile(m, (2, 1, 2))
xp.concat([m, m], axis=None); xp.sum(m); xp.sum(u); xp.sum(b, axis=0); xp.sum(m, dtype=xp.int8)
xp.sum(a, axis=()); xp.prod(m, axis=0); xp.prod(m, axis=1, dtype=xp.float64, keepdims=True)
xp.max(a, axis=(0, 2)); xp.mean(a, axis=None); xp.cumulative_sum(m, axis=0)
xp.cumulative_sum(u, include_initial=True); xp.cumulative_prod(u)
xp.cumulative_prod(a, axis=-2, include_initial=True)
xp.cumulative_sum(e, axis=0, include_initial=True); xp.var(a)
xp.std(a, axis=(0, 2), correction=1, keepdims=True); xp.var(e, axis=0); xp.std(s)
xp.var(s, correction=1); xp.var(a + 1e6, axis=1); xp.count_nonzero(v); xp.count_nonzero(m, axis=0)
xp.diff(a, n=2); xp.diff(m, axis=0, prepend=m, append=m[:1]); xp.diff(b); xp.diff(u, n=5)
xp.diff(a, append=s); xp.sort(v, stable=True); xp.argsort(v, stable=True); xp.nonzero(m)
xp.where(b, 1, m[:, :2]); xp.searchsorted(xp.sort(v), v)
xp.searchsorted(v, a, side="right", sorter=xp.argsort(v))
xp.searchsorted(xp.sort(v), v, side="right"); xp.searchsorted(e[:, 0], 1.0)
xp.searchsorted(xp.sort(u), 2); xp.isin(v, v[:3]); xp.isin(m, u, invert=True); xp.isin(m, 3)
xp.isin(v, e); xp.isin(b, b[1]); xp.unique_all(v); xp.unique_all(m); xp.unique_all(e)
xp.unique_all(s); xp.unique_counts(b); xp.unique_inverse(m); xp.sort(xp.unique_values(m))
xp.tensordot(a, a, axes=((0, 2), (0, 2))); xp.tensordot(m, m.T, axes=1); xp.tensordot(u, u, axes=0)
xp.tensordot(a, a[0]); xp.tensordot(e, e, axes=((0,), (0,))); xp.vecdot(a, a[0], axis=-2)
xp.dot(a, a.mT); xp.trunc(m); xp.isfinite(m); xp.positive(m); xp.real(a); xp.conj(m)
xp.bitwise_invert(b); xp.bitwise_and(b, b[0]); xp.bitwise_or(b, False); xp.bitwise_xor(True, b)
xp.bitwise_or(m, 4); xp.hypot(a, 2); xp.atan2(1.0, a); xp.copysign(2, a); xp.clip(m, max=2)
xp.pow(m, 2); xp.can_cast(xp.int8, xp.int16); xp.can_cast(xp.uint8, xp.int8)
xp.can_cast(xp.float64, xp.float32); xp.result_type(m, xp.uint8) == xp.int16
xp.result_type(1.0, xp.float64, 2) == xp.float64; xp.isdtype(m.dtype, "integral")
xp.isdtype(b.dtype, ("numeric", xp.int8)); xp.iinfo(xp.uint64).max
"""

METHODS = """
a.sum(); a.sum(1); m.sum(axis=0, keepdims=True); m.sum(0, xp.int8); a.prod((0, 1)); a.mean()
a.mean(-1); m.mean(dtype=xp.float64); a.std(); a.var(0, ddof=1); a.max(); a.min(axis=(0, 1))
v.max(); a.argmax(); a.argmin(1, keepdims=True); b.all(); b.any(axis=1); m.cumsum(); m.cumprod(1)
a.reshape(6, 4); a.reshape((2, -1)); a.reshape(-1); s.reshape(()); a.T.ravel(); a.flatten()
m[None].squeeze(); m[None].squeeze(0); a.transpose(); a.transpose(1, 0, 2); a.transpose((2, 0, 1))
a.swapaxes(0, -1); m.repeat(2, axis=1); m.take([0, 5]); a.clip(0, 1); a.clip(max=0); a.round()
a.round(2); (a * 100).round(-1); m.round(1); m.dot(m.T); m.argsort(); m.nonzero()
u[1:].searchsorted(1); a.astype("int8"); a.itemsize; m.nbytes; divmod(m, 2); divmod(7, d)
round(a.mean(), 2); round(d.sum()); m.argsort(axis=None, kind="stable"); xp.sort(m, axis=None)
a.astype("f4"); a.astype("<i2"); m.astype("double"); xp.tensordot(m, m.T, axes=np.int64(1))
u.clip(-1, 300); u.clip(1, 300); u.clip(min=-1); a.dtype == np.float64; a.dtype != "float64"
a.dtype == "float32"; np.dtype("f8") == a.dtype; m.dtype in (np.int8, np.int16); a.dtype == "?!"
"""

# Python's floats have no width, so none may be rounded to float32 on its way to these answers.
PYTHONS_FLOATS = """
xp.searchsorted(t, 1700000015.0); xp.searchsorted(t, [1700000005.5]); xp.isin(t, [1700000010.0])
xp.searchsorted(d, [0.1, 0.2, 0.3]); xp.searchsorted([0.1, 0.2], d); xp.isin(d, [0.1, 0.2])
xp.searchsorted([1.0, 1.00000001], 1.000000005); xp.isin(u, 300); xp.isin(h[:1], 2**63 + 1)
xp.searchsorted(t, xp.asarray(1.7e9, dtype=xp.float32), side="right"); xp.isin(h, [5, 7])
xp.diff(d, prepend=0.1); xp.diff(d, append=[0.3]); d == [0.1, 0.2, 0.4]; d - (0.1, 0.2, 0.3)
t == 1700000010.0; t < [1700000005.0]; xp.greater(1700000015.0, t); xp.equal(np.asarray(d), 0.1)
1700000015.0 in t; xp.where(u > 0, d, [0.7]); xp.clip(d, [0.15], [0.25]); xp.hypot(d, [0.1])
xp.concat([d, [0.1]]); xp.stack([d[0], 0.1]); xp.asarray([d[0], 0.1]); xp.dot(d, [0.1, 0.2, 0.7])
xp.vecdot(d, [0.1, 0.2, 0.7]); xp.einsum("i,i", d, [0.1, 0.2, 0.7]); xp.arange(d[0], 0.45, 0.1)
"""


def expressions(text):
    return [part.strip() for line in text.strip().splitlines() for part in line.split(";")]


def assert_equivalent(actual, expected):
    if isinstance(expected, tuple):
        assert getattr(actual, "_fields", None) == getattr(expected, "_fields", None)
        for pair in zip(actual, expected, strict=True):
            assert_equivalent(*pair)
    elif isinstance(actual, tenon.Tensor):
        np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), 1e-9, strict=True)
    else:
        assert not isinstance(expected, np.ndarray)
        assert actual == expected


@pytest.mark.parametrize(
    "expression", expressions(FUNCTIONS + METHODS.lstrip() + PYTHONS_FLOATS.lstrip())
)
def test_it_gives_what_numpy_does(expression):
    tensors = {name: tenon.asarray(array) for name, array in ARRAYS.items()}
    actual = eval(expression, {"xp": tensors["a"].__array_namespace__(), "np": np, **tensors})
    assert_equivalent(actual, eval(expression, {"xp": np, "np": np, **ARRAYS}))


def test_pythons_numbers_take_the_dtype_of_a_tensor_beside_them():
    steps = tenon.diff(tenon.asarray([1, 3], tenon.uint8), prepend=0)
    assert (steps.dtype, steps.tolist()) == (tenon.uint8, [1, 2])
    assert tenon.diff(ARRAYS["t"], prepend=1699999999.5).tolist() == [0.5, 10, 10]
    assert tenon.isin(tenon.asarray([0.1, 0.2]), [0.1]).tolist() == [True, False]
    assert tenon.astype([0.1], tenon.float64).item() == 0.1


def test_work_that_is_cut_into_stretches_for_a_cancellation_joins_up():
    numbers = RNG.integers(0, 5000, 100_000)
    assert_equivalent(tenon.unique(numbers, outputs=4), np.unique(numbers, True, True, True))

    signal = RNG.normal(size=(40_000, 1))
    spectrum = np.asarray(tenon.fft(signal)) @ [1, 1j]
    np.testing.assert_allclose(spectrum, np.fft.fft(signal[:, 0]), atol=1e-9)

    matrix = RNG.normal(size=(200, 200)) / 8
    assert_equivalent(tenon.det(matrix), np.linalg.det(matrix))


def test_the_older_editions_expand_the_first_axis():
    assert tenon.expand_dims(tenon.zeros(3)).shape == (1, 3)


def test_a_wrong_keyword_names_the_method():
    with pytest.raises(TypeError, match=r"^Tensor\.max\(\) .* 'dim'"):
        tenon.zeros(3).max(dim=0)


def test_importing_everything_hides_no_more_builtins_than_it_ever_did():
    assert set(tenon.__all__) & set(dir(builtins)) == {"bool", "compile"}


def awkward_floats(dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.3, 1, 1.001, 1.5, 90, limits.max, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("name", "arity", "ulps"),
    [
        *((name, 1, 0) for name in ("isfinite", "signbit", "trunc")),
        *((name, 1, 4) for name in ("log2", "log10")),
        *((name, 2, 0) for name in ("copysign", "nextafter")),
        *((name, 2, 4) for name in ("atan2", "hypot", "logaddexp")),
    ],
)
def test_composed_functions_keep_the_special_cases(name, arity, ulps, dtype):
    x = awkward_floats(dtype)
    operands = [x, x[:, None]][:arity]
    actual = np.asarray(getattr(tenon, name)(*operands))
    precise = [operand.astype(np.float64 if ulps else dtype) for operand in operands]
    expected = getattr(np, name)(*precise).astype(
        bool if name in ("isfinite", "signbit") else dtype
    )

    limits = np.finfo(dtype)
    tolerances = float(limits.eps) * ulps, float(limits.smallest_subnormal) * ulps
    np.testing.assert_allclose(actual, expected, *tolerances, strict=True)

    # Between two zeros, the standard has nextafter give the second, and NumPy's float16 does not.
    is_signed = ~np.isnan(expected) & ((name, dtype) != ("nextafter", "float16"))
    np.testing.assert_array_equal(np.signbit(actual)[is_signed], np.signbit(expected)[is_signed])


def test_the_logarithm_of_a_power_of_its_base_is_whole():
    for function, base, powers in [
        (tenon.log2, 2, range(-1074, 1024)),
        (tenon.log10, 10, range(23)),
    ]:
        numbers = np.array([float(base) ** power for power in powers])
        assert function(numbers).tolist() == list(powers)


@pytest.mark.parametrize(
    ("function", "point", "slopes"),
    [
        (tenon.atan2, (0, 2), (0.5, 0)),
        (tenon.atan2, (1, -1), (-0.5, -0.5)),
        (tenon.hypot, (1, 1), (math.sqrt(0.5), math.sqrt(0.5))),
        (tenon.logaddexp, (3, 3), (0.5, 0.5)),
        (tenon.copysign, (3, -1), (-1, 0)),
        (tenon.log2, (8,), (1 / (8 * math.log(2)),)),
        (lambda x, y: tenon.stack([x, y]).std(), (1, 3), (-0.5, 0.5)),
    ],
)
def test_composed_functions_have_gradients(function, point, slopes):
    variables = [tenon.asarray(value, tenon.float64) for value in point]
    for variable in variables:
        tenon.attach_grad(variable)
    with tenon.recording():
        result = function(*variables)
    assert [slope.item() for slope in tenon.gradients(result, variables)] == pytest.approx(slopes)


@pytest.mark.parametrize(
    "expression",
    expressions("""
        x.std(0, ddof=1); x.flatten(); xp.roll(x, 1, axis=0); xp.tril(x); x.repeat(2, axis=0)
        xp.tensordot(x, x, axes=((1,), (1,))); xp.unique_counts(x).counts; xp.hypot(x, x[0])
        xp.diff(x, axis=0); xp.broadcast_arrays(x[0], x)[0]
    """),
)
def test_a_trace_with_an_open_size_gives_the_same(expression):
    graph = tenon.trace(lambda x: eval(expression, {"xp": tenon, "x": x}), x=("float64", ("N", 4)))
    x = ARRAYS["a"][0]
    assert_equivalent(tenon.compile(graph)(x)["output"], eval(expression, {"xp": np, "x": x}))


def test_limits_and_the_namespaces_description():
    for name, field in itertools.product(
        ["float16", "float32", "float64"], tenon.finfo("float32")._fields[:-1]
    ):
        assert getattr(tenon.finfo(name), field) == getattr(np.finfo(name), field)
    assert tenon.finfo(tenon.zeros(1, tenon.bfloat16)).eps == 2**-7

    info = tenon.__array_namespace_info__()
    assert info.default_device() in info.devices()
    assert info.default_dtypes()["real floating"] == tenon.asarray(1.0).dtype
    assert list(info.dtypes(kind="real floating")) == ["float32", "float64"]
    assert tenon.zeros([1] * info.capabilities()["max dimensions"]).size == 1
    with pytest.raises(ValueError, match=r"2020\.12"):
        tenon.zeros(1).__array_namespace__(api_version="2020.12")


def test_copies_and_views_are_as_asked():
    x = tenon.asarray([[3, 1], [2, 0]])
    for copy in (x.flatten(), x.reshape(4, copy=True), +x, tenon.clip(x), *tenon.meshgrid(x)):
        copy.fill(9)
    x.reshape(4, copy=False)[0] = 4
    x.sort()
    assert x.tolist() == [[1, 4], [0, 2]]
    with pytest.raises(ValueError, match="copy=False"):
        x.T.reshape(4, copy=False)


def test_numpys_functions_still_give_numpys_results():
    x = tenon.asarray([[3, 1], [2, 0]])
    assert {0: "first"}[np.argmax(x)] == "first"
    assert np.mean(a=x).dtype == np.float64
    assert np.max(x, initial=7) == 7
    assert np.sort(x).tolist() == [[1, 3], [0, 2]]
    assert type(np.moveaxis(x, 0, 1)) is type(np.concatenate([x, np.asarray(x)])) is np.ndarray
