"""Sums of products, with the Array API's and NumPy's arguments."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon._arrays import ArrayLike, together
from tenon._core import Tensor
from tenon._errors import InvalidInputError
from tenon._manipulation import Axes, axes_of, moveaxis, size_along
from tenon._operators import ops


def einsum(equation: str, /, *operands: ArrayLike) -> Tensor:
    """Sums products of the operands' elements, as an equation such as "ij,jk->ik" says."""
    return ops.einsum(operands, equation)


def _as_matrix(x: Tensor, rows: Sequence[int], columns: Sequence[int]) -> Tensor:
    sizes: list[Any] = [1, 1]
    for side, axes in enumerate((rows, columns)):
        for axis in axes:
            sizes[side] *= size_along(x, axis)
    return ops.reshape(ops.transpose(x, [*rows, *columns]), sizes)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: int | Sequence[Axes] = 2) -> Tensor:
    """Sums products over pairs of axes: the last of `x1` and first of `x2`, or two lists' own."""
    left, right = together(x1, x2)
    if isinstance(axes, int | np.integer):
        if axes < 0:
            raise InvalidInputError(f"tensordot cannot sum over {axes} axes")
        axes = (range(-axes, 0), range(axes))
    left_axes, right_axes = axes
    summed = axes_of(left, left_axes), axes_of(right, right_axes)

    sizes = [[x.shape[axis] for axis in own] for x, own in zip((left, right), summed, strict=True)]
    if len(sizes[0]) != len(sizes[1]) or any(
        isinstance(a, int) and isinstance(b, int) and a != b for a, b in zip(*sizes, strict=True)
    ):
        raise InvalidInputError(f"tensordot cannot pair the sizes {sizes[0]} with {sizes[1]}")

    rows = [axis for axis in range(left.ndim) if axis not in summed[0]]
    columns = [axis for axis in range(right.ndim) if axis not in summed[1]]
    product = _as_matrix(left, rows, summed[0]) @ _as_matrix(right, summed[1], columns)
    shape = [size_along(left, axis) for axis in rows] + [size_along(right, a) for a in columns]
    return ops.reshape(product, shape)


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Tensor:
    """The dot products of the vectors along an axis. The other axes broadcast."""
    left, right = together(x1, x2)
    rows = ops.expand_dims(moveaxis(left, axis, -1), -2)
    columns = ops.expand_dims(moveaxis(right, axis, -1), -1)
    return ops.squeeze(rows @ columns, [-2, -1])


def dot(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """NumPy's: sums over the last axis of `x1`, and the only or second to last of `x2`."""
    left, right = together(x1, x2)
    if left.ndim == 0 or right.ndim == 0:
        return ops.multiply(x1, x2)
    return left @ right if right.ndim <= 2 else tensordot(left, right, (-1, -2))
