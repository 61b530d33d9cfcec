"""The Array API's and NumPy's functions, where an operator has another name or other arguments."""

import operator
from collections.abc import Sequence
from typing import cast

import numpy as np

from tenon._arrays import ArrayLike, asarray
from tenon._core import Tensor
from tenon._errors import InvalidInputError
from tenon._indexing import LARGEST_INDEX
from tenon._operators import ops

# The standard's name for each of these operators, which carry NumPy's.
ALIASES = {
    "acos": "arccos",
    "acosh": "arccosh",
    "asin": "arcsin",
    "asinh": "arcsinh",
    "atan": "arctan",
    "atanh": "arctanh",
    "bitwise_invert": "bitwise_not",
    "bitwise_left_shift": "left_shift",
    "bitwise_right_shift": "right_shift",
    "pow": "power",
}


def _flat_unless(axis: int | None, x: ArrayLike) -> ArrayLike:
    return ops.reshape(x, -1) if axis is None else x


def clip(x: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Tensor:
    """Limits each element to the bounds that are given."""
    if min is None:
        return asarray(x) if max is None else ops.minimum(asarray(x), max)
    return cast(Tensor, ops.maximum(asarray(x), min) if max is None else ops.clip(x, min, max))


def concat(arrays: Sequence[ArrayLike], /, axis: int | None = 0) -> Tensor:
    """Joins tensors along an axis, or with `axis=None` all their elements."""
    return cast(Tensor, ops.concat([_flat_unless(axis, x) for x in arrays], axis or 0))


def cumulative_sum(x: ArrayLike, /, axis: int | None = None) -> Tensor:
    """Running totals along an axis, or by default over all elements."""
    return cast(Tensor, ops.cumsum(_flat_unless(axis, x), axis or 0))


cumsum = cumulative_sum


def einsum(equation: str, /, *operands: ArrayLike) -> Tensor:
    """Sums products of the operands' elements, as an equation such as "ij,jk->ik" says."""
    return cast(Tensor, ops.einsum(operands, equation))


def matrix_transpose(x: ArrayLike, /) -> Tensor:
    """Swaps the last two axes."""
    tensor = asarray(x)
    rank = tensor.ndim
    if rank < 2:
        raise InvalidInputError(f"matrix_transpose needs two axes, but the shape is {tensor.shape}")
    return permute_dims(tensor, [*range(rank - 2), rank - 1, rank - 2])


def nonzero(x: ArrayLike, /) -> tuple[Tensor, ...]:
    """For each axis, the places along it of the elements that are not zero."""
    return tuple(ops.nonzero(x))


def permute_dims(x: ArrayLike, /, axes: Sequence[int]) -> Tensor:
    """Puts the axes in another order."""
    return cast(Tensor, ops.transpose(x, axes))


def split(x: ArrayLike, /, sections: int | Sequence[int], axis: int = 0) -> tuple[Tensor, ...]:
    """Cuts a tensor into a number of equal parts, or before each of a sequence of places."""
    if np.ndim(sections) > 0:
        places = list(cast(Sequence[int], sections))
        tensor = asarray(x)
        bounds = zip([0, *places], [*places, LARGEST_INDEX], strict=True)
        return tuple(ops.slice(tensor, [start], [stop], [axis]) for start, stop in bounds)
    return tuple(ops.split(x, count=operator.index(cast(int, sections)), axis=axis))


def take(x: ArrayLike, indices: ArrayLike, /, axis: int | None = None) -> Tensor:
    """Picks slices along an axis, or by default among all elements."""
    return cast(Tensor, ops.take(_flat_unless(axis, x), indices, axis or 0))
