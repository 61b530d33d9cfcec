"""Moving elements about: the Array API's and NumPy's functions that no one operator is."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tenon import _core
from tenon._arrays import ArrayLike, asarray, together
from tenon._core import DType, Tensor
from tenon._dtypes import isdtype
from tenon._errors import InvalidInputError
from tenon._indexing import LARGEST_INDEX
from tenon._operators import ops

Axes: TypeAlias = int | Sequence[int]


def axes_of(x: Tensor, axis: Axes | None) -> tuple[int, ...]:
    """Distinct axes from 0 up. None stands for all."""
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(cast(Any, axis), x.ndim)


def size_along(x: Tensor, axis: int) -> int | Tensor:
    """A number, or in a trace that has only a name for it, a tensor."""
    size = x.shape[normalize_axis_index(axis, x.ndim)]
    return size if isinstance(size, int) else ops.take(ops.shape(x), axis)


def part_along(x: Tensor, axis: int, start: int, stop: int = LARGEST_INDEX) -> Tensor:
    return ops.slice(x, [start], [stop], [axis])


def flat_unless(axis: int | None, x: ArrayLike) -> Tensor:
    return ops.reshape(x, -1) if axis is None else asarray(x)


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    """The shape that tensors of these shapes broadcast to."""
    return np.broadcast_shapes(*map(tuple, shapes))


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Tensor, ...]:
    """Views of the tensors, all of the shape that they broadcast to."""
    tensors = [asarray(array) for array in arrays]
    if any(tensor.is_symbolic for tensor in tensors):
        shape = ops.shape(functools.reduce(ops.logical_or, tensors))
    else:
        shape = broadcast_shapes(*(tensor.shape for tensor in tensors))
    return tuple(ops.broadcast_to(tensor, shape) for tensor in tensors)


def concat(arrays: Sequence[ArrayLike], /, axis: int | None = 0) -> Tensor:
    """Joins tensors along an axis, or with `axis=None` all their elements."""
    return ops.concat([flat_unless(axis, x) for x in together(*arrays)], axis or 0)


def expand_dims(
    x: ArrayLike, axes: ArrayLike | None = None, *, axis: Axes | None = None, **options: Any
) -> Tensor:
    """Inserts axes of size 1 at the given places of the result, or by default before the first."""
    if axes is not None and axis is not None:
        raise TypeError("expand_dims() got multiple values for argument 'axes'")
    return ops.expand_dims(x, next(one for one in (axes, axis, 0) if one is not None), **options)


def flip(x: ArrayLike, /, axis: Axes | None = None) -> Tensor:
    """Reverses the elements along some axes, or by default along all."""
    tensor = asarray(x)
    axes = axes_of(tensor, axis)
    backward = [-1] * len(axes)
    return ops.slice(tensor, backward, [-LARGEST_INDEX] * len(axes), axes, backward)


def permute_dims(x: ArrayLike, /, axes: Sequence[int]) -> Tensor:
    """Puts the axes in another order."""
    return ops.transpose(x, axes)


def moveaxis(x: ArrayLike, source: Axes, destination: Axes, /) -> Tensor:
    """Moves some axes to other places. The rest keep their order."""
    tensor = asarray(x)
    sources, places = axes_of(tensor, source), axes_of(tensor, destination)
    if len(sources) != len(places):
        raise InvalidInputError("moveaxis needs one destination for each source")
    order = [axis for axis in range(tensor.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return permute_dims(tensor, order)


def swapaxes(x: ArrayLike, axis1: int, axis2: int, /) -> Tensor:
    """Exchanges two axes."""
    tensor = asarray(x)
    order = list(range(tensor.ndim))
    first, second = (normalize_axis_index(axis, tensor.ndim) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return permute_dims(tensor, order)


def matrix_transpose(x: ArrayLike, /) -> Tensor:
    """Swaps the last two axes."""
    tensor = asarray(x)
    if tensor.ndim < 2:
        raise InvalidInputError(f"matrix_transpose needs two axes, but the shape is {tensor.shape}")
    return swapaxes(tensor, -2, -1)


def repeat(x: ArrayLike, repeats: ArrayLike, /, axis: int | None = None) -> Tensor:
    """Repeats each slice along an axis, or each element, by one count or by a count for each."""
    tensor, counts = flat_unless(axis, x), as_indices(repeats)
    size = size_along(tensor, axis or 0)
    if isinstance(size, int) and not counts.is_symbolic:
        return ops.take(tensor, np.repeat(np.arange(size), np.asarray(counts)), axis or 0)
    if counts.is_symbolic or counts.size != 1 or int(counts) < 0:
        raise InvalidInputError("in a trace with open sizes, repeat needs one known count from 0")
    places = ops.arange(0, size * int(counts), 1) // int(counts)
    return ops.take(tensor, places, axis or 0)


def reshape(x: ArrayLike, shape: ArrayLike, *, copy: bool | None = None, **options: Any) -> Tensor:
    """Gives the elements a new shape, in which one size may be -1. It is a view if it can be."""
    if copy is None:
        return ops.reshape(x, shape, **options)

    tensor = asarray(x)
    result = ops.reshape(tensor, shape, **options)
    if result.is_symbolic or result.size == 0:
        return result
    is_view = _core.start_together(tensor, result)
    if not copy and not is_view:
        raise InvalidInputError("copy=False, but these strides cannot take the new shape")
    return result.copy() if copy and is_view else result


def roll(x: ArrayLike, /, shift: Axes, axis: Axes | None = None) -> Tensor:
    """Shifts elements along axes, or by default in row-major order, and wraps them around."""
    tensor = asarray(x)
    if axis is None:
        return ops.reshape(roll(ops.reshape(tensor, -1), shift, 0), ops.shape(tensor))

    for distance, along in cast(Any, np.broadcast(shift, axis)):
        size = size_along(tensor, int(along))
        tensor = ops.take(tensor, (ops.arange(0, size, 1) - int(distance)) % size, int(along))
    return tensor


def split(x: ArrayLike, /, sections: int | Sequence[int], axis: int = 0) -> tuple[Tensor, ...]:
    """Cuts a tensor into a number of equal parts, or before each of a sequence of places."""
    if np.ndim(sections) > 0:
        places = list(cast(Sequence[int], sections))
        tensor = asarray(x)
        bounds = zip([0, *places], [*places, LARGEST_INDEX], strict=True)
        return tuple(part_along(tensor, axis, start, stop) for start, stop in bounds)
    return tuple(ops.split(x, count=operator.index(cast(int, sections)), axis=axis))


def unstack(x: ArrayLike, /, axis: int = 0) -> tuple[Tensor, ...]:
    """The slices along an axis, without that axis."""
    return tuple(moveaxis(x, axis, 0))


def as_indices(indices: ArrayLike) -> Tensor:
    """The operators take int32 and int64 alone, and the standard any integers."""
    is_empty_list = isinstance(indices, list | tuple) and not indices
    tensor = asarray(indices, DType.int64 if is_empty_list else None)
    if tensor.dtype == DType.uint64:
        tensor = ops.minimum(tensor, LARGEST_INDEX)
    is_other = tensor.dtype != DType.int32 and isdtype(tensor.dtype, "integral")
    return asarray(tensor, DType.int64) if is_other else tensor


def take(x: ArrayLike, indices: ArrayLike, /, axis: int | None = None) -> Tensor:
    """Picks slices along an axis, or by default among all elements."""
    return ops.take(flat_unless(axis, x), as_indices(indices), axis or 0)


def take_along_axis(x: ArrayLike, indices: ArrayLike, axis: int = -1, **options: Any) -> Tensor:
    """Picks one element along an axis for each index, and broadcasts on the other axes."""
    return ops.take_along_axis(x, as_indices(indices), axis, **options)
