"""The methods of NumPy's arrays, with their arguments. Importing this adds them to Tensor."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tenon import _elementwise, _manipulation, _products, _searching, _statistics
from tenon._arrays import DTypeLike, asarray
from tenon._core import DType, Tensor
from tenon._dtypes import bytes_of, is_float
from tenon._manipulation import Axes
from tenon._operators import ops


def _total(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(
        x: Tensor,
        axis: Axes | None = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
    ) -> Tensor:
        return function(x, axis=axis, dtype=dtype, keepdims=keepdims)

    method.__doc__ = function.__doc__
    return method


def _reduction(name: str) -> Callable[..., Tensor]:
    def method(x: Tensor, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
        return getattr(ops, name)(x, axis, keepdims=keepdims)

    method.__doc__ = f"See tenon.{name}."
    return method


def _spread(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(
        x: Tensor, axis: Axes | None = None, *, ddof: float = 0, keepdims: bool = False
    ) -> Tensor:
        return function(x, axis, correction=ddof, keepdims=keepdims)

    method.__doc__ = f"See tenon.{function.__name__}, whose `correction` is `ddof` here."
    return method


def _mean(x: Tensor, axis: Axes | None, dtype: DTypeLike | None, keepdims: bool) -> Tensor:
    """Averages the elements along the given axes, or else along all."""
    return asarray(ops.mean(asarray(x, dtype), axis, keepdims), dtype)


def _one_or_many(items: tuple[Any, ...]) -> Any:
    """`reshape(2, 3)` means `reshape((2, 3))`."""
    return items[0] if len(items) == 1 else items


def _reshape(x: Tensor, *shape: Any, copy: bool | None = None) -> Tensor:
    """The elements in a new shape, given as a sequence or size by size. One size may be -1."""
    return _manipulation.reshape(x, _one_or_many(shape), copy=copy)


def _transpose(x: Tensor, *axes: Any) -> Tensor:
    """The axes in the given order, or by default reversed."""
    return ops.transpose(x, _one_or_many(axes) if axes else None)


def _round(x: Tensor, decimals: int = 0) -> Tensor:
    """Rounds to a number of decimal places, and a half to the even digit."""
    if decimals == 0 or (decimals > 0 and not is_float(x.dtype)):
        return ops.round(x)
    wide, scale = asarray(x, DType.float64), 10.0 ** abs(decimals)
    if decimals < 0:
        return asarray(ops.round(wide / scale) * scale, x.dtype)
    scaled = wide * scale
    return asarray(ops.where(ops.isinf(scaled), wide, ops.round(scaled) / scale), x.dtype)


def _builtin_round(x: Tensor, ndigits: int | None = None) -> Tensor | int:
    """Without `ndigits`, one number gives an int, as Python's and NumPy's numbers do."""
    if ndigits is None and x.ndim == 0 and not x.is_symbolic:
        return round(x.item())
    return _round(x, ndigits or 0)


def _sort(
    x: Tensor, axis: int = -1, kind: _searching.SortKind = None, *, stable: bool = True
) -> None:
    """Sorts in place. Every `kind` is stable."""
    x[...] = ops.sort(x, axis)


def _fill(x: Tensor, value: Any) -> None:
    """Sets every element."""
    x[...] = value


_METHODS: dict[str, Callable[..., Any]] = {
    **{name: _reduction(name) for name in ("all", "any", "argmax", "argmin", "max", "min")},
    "sum": _total(_statistics.sum),
    "prod": _total(_statistics.prod),
    "mean": _total(_mean),
    "std": _spread(_statistics.std),
    "var": _spread(_statistics.var),
    "cumsum": _statistics.cumulative_sum,
    "cumprod": _statistics.cumulative_prod,
    "reshape": _reshape,
    "ravel": lambda x: ops.reshape(x, -1),
    "flatten": lambda x: _manipulation.reshape(x, -1, copy=True),
    "squeeze": lambda x, axis=None: ops.squeeze(x, axis),
    "transpose": _transpose,
    "swapaxes": _manipulation.swapaxes,
    "repeat": _manipulation.repeat,
    "take": _manipulation.take,
    "clip": _elementwise.clip,
    "round": _round,
    "dot": _products.dot,
    "argsort": _searching.argsort,
    "nonzero": _searching.nonzero,
    "searchsorted": _searching.searchsorted,
    "sort": _sort,
    "fill": _fill,
}

# NumPy's functions of these names would call a method, with arguments that only its own take.
_DELEGATING = {*_METHODS, "amax", "amin", "around", "moveaxis", "rollaxis"}


def _call_numpy(x: Tensor, function: Any, types: Any, positional: Any, keywords: Any) -> Any:
    """NumPy's functions treat a tensor as any array-like, and give NumPy's results."""

    def plain(value: Any) -> Any:
        return np.asarray(value) if isinstance(value, Tensor) else value

    if function.__name__ in _DELEGATING:
        positional = (*map(plain, positional[:1]), *positional[1:])
        keywords = {
            name: plain(value) if name == "a" else value for name, value in keywords.items()
        }
    others = tuple(kind for kind in types if kind is not Tensor)
    return np.empty(0).__array_function__(function, others, positional, keywords)


_MEMBERS: dict[str, Any] = {
    **_METHODS,
    "__array_function__": _call_numpy,
    "__round__": _builtin_round,
    "itemsize": property(lambda x: bytes_of(x.dtype)),
    "nbytes": property(lambda x: x.size * bytes_of(x.dtype)),
}

for _name, _member in _MEMBERS.items():
    # Python's errors about arguments name a function by this.
    if getattr(_member, "__module__", None) == __name__:
        _member.__name__, _member.__qualname__ = _name, f"Tensor.{_name}"
    setattr(Tensor, _name, _member)
