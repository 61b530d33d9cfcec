"""The Array API's elementwise functions that are made of several operators."""

import math
from typing import Any

from tenon._arrays import ArrayLike, asarray
from tenon._core import DType, Tensor
from tenon._dtypes import bytes_of, iinfo, is_float, isdtype, promoted
from tenon._operators import ops


def _floats(x: Tensor) -> Tensor:
    """Integers and bools become float32, as they do for the operators."""
    return x if is_float(x.dtype) else ops.cast(x, DType.float32)


def _widened(x1: ArrayLike, x2: ArrayLike) -> tuple[Tensor, Tensor, DType]:
    """Both in float64, so that the result is rounded once, and that result's dtype."""
    first, second = promoted(x1, x2)
    dtype = first.dtype if is_float(first.dtype) else DType.float32
    return asarray(first, DType.float64), asarray(second, DType.float64), dtype


def _bits(x: Tensor) -> Tensor:
    return ops.bit_cast(x, f"int{8 * bytes_of(x.dtype)}")


def _negated_where(condition: Tensor, x: Tensor) -> Tensor:
    return ops.where(condition, -x, x)


def _in_order(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The lesser and the greater. At a tie, each still passes its gradient to just one."""
    return ops.where(x > y, y, x), ops.where(x > y, x, y)


def _ratio(lesser: Tensor, greater: Tensor) -> Tensor:
    """Of two magnitudes: 0 for two zeros, and 1 for two infinities."""
    are_infinite = ops.isinf(lesser) & ops.isinf(greater)
    divisor = ops.where(are_infinite | (greater == 0), 1, greater)
    return ops.where(are_infinite, 1, lesser) / divisor


def _logarithm(x: ArrayLike, base: float, highest_power: int) -> Tensor:
    """The nearest power of the base is taken out first, so that one gives a whole number."""
    tensor = asarray(x)
    wide, unit = asarray(tensor, DType.float64), math.log(base)
    power = ops.clip(ops.round(ops.log(wide) / unit), -highest_power, highest_power)
    whole = ops.cast(ops.cast(power, DType.int32), DType.float64)
    result = whole + ops.log(wide / base**whole) / unit
    return asarray(result, tensor.dtype if is_float(tensor.dtype) else DType.float32)


def log2(x: ArrayLike, /) -> Tensor:
    """The logarithm to the base 2."""
    return _logarithm(x, 2.0, 1022)


def log10(x: ArrayLike, /) -> Tensor:
    """The logarithm to the base 10."""
    return _logarithm(x, 10.0, 307)


def atan2(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The angle of the point whose y is `x1` and whose x is `x2`, from -pi to pi."""
    y, x, dtype = _widened(x1, x2)
    height, width = _negated_where(signbit(y), y), _negated_where(signbit(x), x)
    angle = ops.arctan(_ratio(*_in_order(height, width)))
    angle = ops.where(height > width, math.pi / 2 - angle, angle)
    angle = ops.where(signbit(x), math.pi - angle, angle)
    return asarray(_negated_where(signbit(y), angle), dtype)


def hypot(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """sqrt(x1**2 + x2**2), without overflow or underflow on the way."""
    x, y, dtype = _widened(x1, x2)
    lesser, greater = _in_order(abs(x), abs(y))
    length = greater * ops.sqrt(1 + ops.square(_ratio(lesser, greater)))
    return asarray(ops.where(ops.isinf(x) | ops.isinf(y), math.inf, length), dtype)


def logaddexp(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """log(exp(x1) + exp(x2)), without overflow or underflow on the way."""
    x, y, dtype = _widened(x1, x2)
    lesser, greater = _in_order(x, y)
    gap = ops.where(ops.isinf(x) & (x == y), 0, lesser - greater)
    return asarray(greater + ops.log1p(ops.exp(gap)), dtype)


def signbit(x: ArrayLike, /) -> Tensor:
    """Tells which elements have a minus sign, as -0.0 does."""
    return _bits(_floats(asarray(x))) < 0


def copysign(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The magnitudes of `x1` with the signs of `x2`."""
    x, y = promoted(x1, x2)
    return _negated_where(signbit(x) != signbit(y), _floats(x))


def nextafter(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The float next to `x1` in the direction of `x2`."""
    x, goal = map(_floats, promoted(x1, x2))
    start = ops.where(x == 0, copysign(x, goal), x)
    grows = (x == 0) | ((x < goal) == (x > 0))
    stepped = ops.bit_cast(ops.where(grows, _bits(start) + 1, _bits(start) - 1), x.dtype)
    return ops.where(ops.isnan(x) | ops.isnan(goal), math.nan, ops.where(x == goal, goal, stepped))


def isfinite(x: ArrayLike, /) -> Tensor:
    """Tells which elements are neither infinite nor NaN."""
    tensor = asarray(x)
    return ops.logical_not(ops.logical_or(ops.isnan(tensor), ops.isinf(tensor)))


def trunc(x: ArrayLike, /) -> Tensor:
    """Rounds each element toward 0."""
    tensor = asarray(x)
    return ops.where(tensor < 0, ops.ceil(tensor), ops.floor(tensor))


def _bitwise(name: str, *operands: ArrayLike, **options: Any) -> Tensor:
    """The operators of that name take integers, and the standard's functions bools too."""
    are_bools = all(asarray(operand).dtype == DType.bool for operand in operands)
    return getattr(ops, f"logical_{name}" if are_bools else f"bitwise_{name}")(*operands, **options)


def bitwise_and(x: ArrayLike, y: ArrayLike, **options: Any) -> Tensor:
    """Keeps the bits that are set in both x and y."""
    return _bitwise("and", x, y, **options)


def bitwise_or(x: ArrayLike, y: ArrayLike, **options: Any) -> Tensor:
    """Keeps the bits that are set in x or y."""
    return _bitwise("or", x, y, **options)


def bitwise_xor(x: ArrayLike, y: ArrayLike, **options: Any) -> Tensor:
    """Keeps the bits that are set in just one of x and y."""
    return _bitwise("xor", x, y, **options)


def bitwise_invert(x: ArrayLike, **options: Any) -> Tensor:
    """Flips every bit."""
    return _bitwise("not", x, **options)


def clip(x: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Tensor:
    """Limits each element to the bounds that are given."""
    tensor = asarray(x)
    if isdtype(tensor.dtype, "integral"):
        limits = iinfo(tensor.dtype)
        min = None if type(min) is int and min < limits.min else min
        max = None if type(max) is int and max > limits.max else max

    if min is None:
        return positive(tensor) if max is None else ops.minimum(tensor, max)
    return ops.maximum(tensor, min) if max is None else ops.clip(x, min, max)


def positive(x: ArrayLike, /) -> Tensor:
    """A copy of the elements."""
    tensor = asarray(x)
    return tensor if tensor.is_symbolic else tensor.copy()


def conj(x: ArrayLike, /) -> Tensor:
    """A copy, as every dtype is real."""
    return positive(x)


def real(x: ArrayLike, /) -> Tensor:
    """The tensor itself, as every dtype is real."""
    return asarray(x)
