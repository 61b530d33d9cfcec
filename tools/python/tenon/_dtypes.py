"""What the Array API standard lets a program ask about dtypes and devices."""

import functools
from typing import Any, NamedTuple

import numpy as np

from tenon import _core
from tenon._arrays import ArrayLike, DeviceLike, DTypeLike, asarray, together, unrounded
from tenon._core import Device, DType, Tensor, as_dtype
from tenon._errors import InvalidInputError
from tenon._operators import ops

_SIGNED = (DType.int8, DType.int16, DType.int32, DType.int64)
_UNSIGNED = (DType.uint8, DType.uint16, DType.uint32, DType.uint64)

# The bits of each float's exponent, and of its fraction.
_FLOAT_FIELDS = {
    DType.float16: (5, 10),
    DType.bfloat16: (8, 7),
    DType.float32: (8, 23),
    DType.float64: (11, 52),
}

_KINDS: dict[str, tuple[DType, ...]] = {
    "bool": (DType.bool,),
    "signed integer": _SIGNED,
    "unsigned integer": _UNSIGNED,
    "integral": (*_SIGNED, *_UNSIGNED),
    "real floating": tuple(_FLOAT_FIELDS),
    "complex floating": (),
    "numeric": (*_SIGNED, *_UNSIGNED, *_FLOAT_FIELDS),
}

_HIGHEST_RANK = 32


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(value: Any) -> DType:
    is_array = hasattr(value, "shape") and not isinstance(value, type | np.dtype)
    return asarray(value).dtype if is_array or isinstance(value, list | tuple) else as_dtype(value)


def _is_plain_number(value: Any) -> bool:
    return type(value) in (bool, int, float)


def is_float(dtype: DType) -> bool:
    return dtype in _FLOAT_FIELDS


def bytes_of(dtype: DType) -> int:
    """The size of one element."""
    return 2 if dtype == DType.bfloat16 else np.dtype(dtype.name).itemsize


def isdtype(dtype: DTypeLike, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Whether a dtype is a given one, of a kind such as "integral", or any of several."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return as_dtype(dtype) == as_dtype(kind)
    if kind not in _KINDS:
        raise InvalidInputError(f"'{kind}' is no kind of dtype; there are {', '.join(_KINDS)}")
    return as_dtype(dtype) in _KINDS[kind]


def finfo(type: DTypeLike | Tensor, /) -> FloatInfo:
    """The limits of a floating-point dtype."""
    dtype = _dtype_of(type)
    if not is_float(dtype):
        raise InvalidInputError(f"finfo needs a floating-point dtype, not {dtype.name}")
    exponent_bits, fraction_bits = _FLOAT_FIELDS[dtype]
    bias = 2 ** (exponent_bits - 1) - 1
    eps = 2.0**-fraction_bits
    largest = (2 - eps) * 2.0**bias
    return FloatInfo(8 * bytes_of(dtype), eps, largest, -largest, 2.0 ** (1 - bias), dtype)


def iinfo(type: DTypeLike | Tensor, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    dtype = _dtype_of(type)
    if not isdtype(dtype, "integral"):
        raise InvalidInputError(f"iinfo needs an integer dtype, not {dtype.name}")
    limits = np.iinfo(dtype.name)
    return IntegerInfo(limits.bits, limits.max, limits.min, dtype)


def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, /) -> bool:
    """Whether a conversion is safe, as NumPy has it."""
    source, target = _dtype_of(from_), as_dtype(to)
    if target == DType.bfloat16:
        return source == target or bytes_of(source) == 1
    return np.can_cast("float32" if source == DType.bfloat16 else source.name, target.name)


def result_type(*arrays_and_dtypes: ArrayLike | DTypeLike) -> DType:
    """The dtype in which the operators combine these tensors, dtypes and Python numbers."""
    if not arrays_and_dtypes:
        raise TypeError("result_type() needs at least one argument")
    operands: list[Any] = [
        value if _is_plain_number(value) else ops.zeros(0, _dtype_of(value))
        for value in sorted(arrays_and_dtypes, key=_is_plain_number)
    ]
    return asarray(functools.reduce(ops.add, operands)).dtype


def promoted(*values: ArrayLike) -> list[Tensor]:
    """All in the dtype in which an operator would combine them."""
    operands: list[Any] = [
        value if _is_plain_number(value) else tensor
        for value, tensor in zip(values, together(*values), strict=True)
    ]
    dtype = result_type(*operands)
    return [asarray(operand, dtype) for operand in operands]


def comparable(x: ArrayLike, y: ArrayLike) -> list[Tensor]:
    """Both in one dtype, to be compared. Only a tensor of floats rounds Python's floats."""
    pair = [unrounded(x), unrounded(y)]
    dtypes = [tensor.dtype for tensor in pair]
    is_array = [hasattr(value, "dtype") for value in (x, y)]
    if all(map(is_float, dtypes)):
        return promoted(x, y) if any(is_array) else pair
    if any(map(is_float, dtypes)):
        return [asarray(tensor, DType.float64) for tensor in pair]

    # Python's integers are int64, which beside uint64 would become a float.
    if DType.uint64 in dtypes and all(
        tensor.dtype is DType.uint64 or (not is_own and np.all(np.asarray(tensor) >= 0))
        for tensor, is_own in zip(pair, is_array, strict=True)
    ):
        return [asarray(tensor, DType.uint64) for tensor in pair]
    return promoted(*pair)


def _is_same_dtype(dtype: DType, other: object) -> Any:
    """A dtype equals its name, and NumPy's dtype and scalar type."""
    if not isinstance(other, str | type | np.dtype):
        return dtype is other or NotImplemented
    try:
        return dtype is as_dtype(other)
    except (TypeError, ValueError):
        return False


setattr(DType, "__eq__", _is_same_dtype)  # noqa: B010


class NamespaceInfo:
    """What `__array_namespace_info__` gives."""

    def capabilities(self) -> dict[str, bool | int]:
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": _HIGHEST_RANK,
        }

    def default_device(self) -> Device:
        return Device()

    def devices(self) -> tuple[Device, ...]:
        return tuple(map(Device, _core.device_names()))

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        return {"real floating": DType.float32, "integral": DType.int64, "indexing": DType.int64}

    def dtypes(
        self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """Only those that the standard has."""
        standard = (DType.bool, *_SIGNED, *_UNSIGNED, DType.float32, DType.float64)
        return {dtype.name: dtype for dtype in standard if kind is None or isdtype(dtype, kind)}
