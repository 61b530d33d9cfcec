"""Sums and spreads along axes, with the Array API's arguments."""

import math
from collections.abc import Callable
from typing import Any

from tenon._arrays import ArrayLike, DTypeLike, asarray
from tenon._core import DType, Tensor
from tenon._dtypes import is_float, promoted
from tenon._errors import InvalidInputError
from tenon._manipulation import Axes, axes_of, flat_unless, part_along, size_along
from tenon._operators import ops


def _in_dtype(
    dtype: DTypeLike | None, reduce: Callable[..., Tensor], x: ArrayLike, **arguments: Any
) -> Tensor:
    given = {name: value for name, value in arguments.items() if value is not None}
    if dtype is None:
        return reduce(x, **given)
    return asarray(reduce(asarray(x, dtype), **given), dtype)


def sum(
    x: ArrayLike,
    axes: ArrayLike | None = None,
    keepdims: bool = False,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    **options: Any,
) -> Tensor:
    """Adds up the elements along the given axes, or else along all."""
    return _in_dtype(dtype, ops.sum, x, axes=axes, axis=axis, keepdims=keepdims or None, **options)


def prod(
    x: ArrayLike,
    axes: ArrayLike | None = None,
    keepdims: bool = False,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    **options: Any,
) -> Tensor:
    """Multiplies the elements along the given axes, or else along all."""
    return _in_dtype(dtype, ops.prod, x, axes=axes, axis=axis, keepdims=keepdims or None, **options)


def _after_initial(initial: int, totals: Tensor, axis: int) -> Tensor:
    (padded,) = axes_of(totals, axis)
    widths = [int(place == padded) for place in range(2 * totals.ndim)]
    return ops.pad(totals, widths, asarray(initial, totals.dtype))


def cumulative_sum(
    x: ArrayLike,
    /,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    include_initial: bool = False,
) -> Tensor:
    """Running totals along an axis, or by default over all elements."""
    totals = _in_dtype(dtype, ops.cumsum, flat_unless(axis, x), axis=axis)
    return _after_initial(0, totals, axis or 0) if include_initial else totals


def cumulative_prod(
    x: ArrayLike,
    /,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    include_initial: bool = False,
) -> Tensor:
    """Running products along an axis, or by default over all elements."""
    totals = _in_dtype(dtype, ops.cumprod, flat_unless(axis, x), axis=axis)
    return _after_initial(1, totals, axis or 0) if include_initial else totals


def _spread(
    measure: Callable[[Tensor], Tensor],
    x: ArrayLike,
    axis: Axes | None,
    correction: float,
    keepdims: bool,
) -> Tensor:
    """A measure of the variance, which is found in float64 so that no square overflows."""
    tensor = asarray(x)
    axes = axes_of(tensor, axis)
    wide = asarray(tensor, DType.float64)
    squares = ops.square(wide - ops.mean(wide, axes, keepdims=True))

    count: Any = math.prod(size_along(tensor, along) for along in axes)
    freedom = asarray(count, DType.float64) - correction
    variance = ops.sum(squares, axes, keepdims) / ops.where(freedom > 0, freedom, math.nan)
    return asarray(measure(variance), tensor.dtype if is_float(tensor.dtype) else DType.float32)


def var(
    x: ArrayLike, /, axis: Axes | None = None, *, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The variance: the squared deviations' sum, over their number less `correction`."""
    return _spread(asarray, x, axis, correction, keepdims)


def std(
    x: ArrayLike, /, axis: Axes | None = None, *, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The square root of `var`."""
    return _spread(ops.sqrt, x, axis, correction, keepdims)


def count_nonzero(x: ArrayLike, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not zero, along the given axes or else along all."""
    return sum(asarray(x, DType.bool), axis=axis, keepdims=keepdims)


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Tensor:
    """The differences of neighbours along an axis, taken `n` times."""
    if n < 0:
        raise InvalidInputError(f"diff cannot be taken {n} times")

    tensor = asarray(x)
    given = [part for part in (prepend, tensor, append) if part is not None]
    dtype = tensor.dtype if len(given) == 1 else promoted(*given)[0].dtype
    if len(given) > 1:
        # Large integers would lose their differences if they were rounded first.
        is_rounded = is_float(dtype) and not is_float(tensor.dtype)
        parts = [asarray(part, DType.float64 if is_rounded else dtype) for part in given]
        (along,) = axes_of(tensor, axis)
        edge = [1 if place == along else size_along(tensor, place) for place in range(tensor.ndim)]
        whole = [ops.broadcast_to(part, edge) if part.ndim == 0 else part for part in parts]
        tensor = ops.concat(whole, axis)

    subtract = ops.not_equal if tensor.dtype == DType.bool else ops.subtract
    for _ in range(n):
        tensor = subtract(part_along(tensor, axis, 1), part_along(tensor, axis, 0, -1))
    return asarray(tensor, dtype)
