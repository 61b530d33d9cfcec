"""Making tensors, and converting them."""

import reprlib
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

import numpy as np
import numpy.typing as npt

from tenon import _core
from tenon._core import Device, DType, Tensor
from tenon._errors import InvalidInputError
from tenon._operators import ops

ArrayLike: TypeAlias = Tensor | npt.ArrayLike | Sequence[Any]
DTypeLike: TypeAlias = DType | npt.DTypeLike
DeviceLike: TypeAlias = Device | str | None


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """A tensor that shares the memory of a NumPy array, a PyTorch tensor or the like."""
    # The producer orders its work before the stream that it is told of.
    kind, index = x.__dlpack_device__()
    stream = _core.stream_number((int(kind), index))
    told = {} if stream is None else {"stream": stream}
    try:
        capsule = x.__dlpack__(max_version=(1, 0), **told)
    except TypeError:
        capsule = x.__dlpack__(**told)
    return _converted(_core.from_capsule(capsule, stream), None, device, copy)


def _converted(x: Tensor, dtype: DType | None, device: DeviceLike, copy: bool | None) -> Tensor:
    result = x if dtype in (None, x.dtype) else ops.cast(x, dtype)
    if device is not None and result.device != Device(device):
        result = result.to_device(device)
    if copy is False and result is not x:
        raise InvalidInputError("copy=False, but another dtype or device needs a copy")
    return x.copy() if copy and result is x else result


def _holds(value: Any, is_wanted: Callable[[Any], bool]) -> bool:
    """Whether a value, or any item of nested lists, is wanted."""
    if isinstance(value, list | tuple):
        return any(_holds(item, is_wanted) for item in value)
    return is_wanted(value)


def _has_float64_dtype(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.dtype is DType.float64
    return hasattr(value, "dtype") and np.asarray(value).dtype.name == "float64"


def _numpy_array(value: Any, dtype: DType | None) -> npt.NDArray[Any]:
    """A new array. Python's floats are float32, unless a dtype is asked for."""
    array = np.array(value, dtype=None if dtype in (None, DType.bfloat16) else dtype.name)
    if array.dtype.kind == "U":
        raise TypeError(
            "a tensor cannot be made of text; for a size that has only a name, use tenon.shape(x)"
        )
    if array.dtype.kind == "O":
        raise TypeError(f"a tensor needs numbers of at most 64 bits, not {reprlib.repr(value)}")
    if array.dtype.kind not in "biuf":
        raise TypeError(f"a tensor cannot be made of {array.dtype.name} elements")
    if dtype is None and array.dtype == np.float64 and not _holds(value, _has_float64_dtype):
        return array.astype(np.float32)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _is_shareable(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        is_whole_elements = all(stride % value.itemsize == 0 for stride in value.strides)
        is_plain = value.dtype.kind in "biuf" and value.dtype.isnative
        return is_plain and value.flags.aligned and is_whole_elements
    return hasattr(value, "__dlpack__")


def asarray(
    obj: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> Tensor:
    """A tensor of a number, nested lists or an array. An array's memory is shared if it can be."""
    wanted = None if dtype is None else _core.as_dtype(dtype)
    if isinstance(obj, Tensor):
        return _converted(obj, wanted, device, copy)
    if _is_shareable(obj):
        return _converted(from_dlpack(obj), wanted, device, copy)
    if copy is False:
        raise InvalidInputError("copy=False, but the value's memory cannot be shared")
    if _holds(obj, lambda item: isinstance(item, Tensor)):
        # Through NumPy, they would lose their gradients and their device.
        parts = cast(Sequence[Any], obj)
        items = together(*parts) if wanted is None else [asarray(part, wanted) for part in parts]
        return _converted(ops.stack(items), wanted, device, None)
    return _converted(from_dlpack(_numpy_array(obj, wanted)), wanted, device, None)


def unrounded(value: ArrayLike) -> Tensor:
    """As `asarray`, but Python's floats stay float64."""
    has_floats = _holds(value, lambda item: type(item) is float)
    return asarray(value, DType.float64 if has_floats else None)


def together(*values: ArrayLike) -> list[Tensor]:
    """Tensors that are to be combined. If one holds float64, Python's floats are not rounded."""
    tensors = [asarray(value) if hasattr(value, "dtype") else value for value in values]
    convert = unrounded if _holds(tensors, _has_float64_dtype) else asarray
    return [convert(value) for value in tensors]


def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> Tensor:
    """The elements in another dtype."""
    tensor = unrounded(x)
    return asarray(tensor, dtype, device=device, copy=(copy and not tensor.is_symbolic) or None)


def arange(
    start: ArrayLike,
    /,
    stop: ArrayLike | None = None,
    step: ArrayLike = 1,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """Evenly spaced numbers from `start` up to `stop`, or from 0 up to the only argument."""
    bounds = (0, start, step) if stop is None else (start, stop, step)
    if not all(type(bound) in (int, float) for bound in bounds):
        given = together(*bounds) if dtype is None else [asarray(one, dtype) for one in bounds]
        return cast(Tensor, ops.arange(*given, device=device))

    # Python's numbers are counted before they are narrowed, which could change how many there are.
    is_real = any(isinstance(bound, float) for bound in bounds)
    exact = [asarray(bound, DType.float64 if is_real else None) for bound in bounds]
    numbers = ops.arange(*exact, device=device)
    return asarray(numbers, DType.float32 if dtype is None and is_real else dtype)


def full(
    shape: ArrayLike,
    fill_value: ArrayLike,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """A tensor whose elements are all `fill_value`."""
    return cast(Tensor, ops.full(shape, asarray(fill_value, dtype), device=device))


def full_like(
    x: ArrayLike,
    /,
    fill_value: ArrayLike,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """The same with the shape of `x`, and by default its dtype and device."""
    like = asarray(x)
    device = like.device if device is None and not like.is_symbolic else device
    return full(
        ops.shape(like), fill_value, dtype=like.dtype if dtype is None else dtype, device=device
    )
