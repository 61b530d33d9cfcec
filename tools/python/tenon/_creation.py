"""Tensors of a regular pattern."""

from typing import Literal

import numpy as np

from tenon._arrays import ArrayLike, DeviceLike, DTypeLike, asarray
from tenon._core import DType, Tensor
from tenon._errors import InvalidInputError
from tenon._manipulation import broadcast_arrays, size_along
from tenon._operators import ops


def empty(shape: ArrayLike, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """A tensor that is yet to be filled. It holds zeros."""
    return ops.zeros(shape, dtype, device=device)


def empty_like(
    x: ArrayLike, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> Tensor:
    """The same with the shape of `x`, and by default its dtype and device."""
    return ops.zeros_like(x, dtype, device=device)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """A matrix with ones on its diagonal `k`, and zeros elsewhere."""
    ones = np.eye(n_rows, n_cols, k, dtype=np.bool_)
    return asarray(ones, DType.float32 if dtype is None else dtype, device=device)


def linspace(
    start: float,
    stop: float,
    /,
    num: int = 50,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    endpoint: bool = True,
) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`."""
    numbers = np.linspace(float(start), float(stop), num, endpoint=endpoint)
    return asarray(numbers, DType.float32 if dtype is None else dtype, device=device)


def meshgrid(*arrays: ArrayLike, indexing: Literal["xy", "ij"] = "xy") -> tuple[Tensor, ...]:
    """The coordinates of each point of a grid. "xy" swaps the grid's first two axes."""
    if indexing not in ("xy", "ij"):
        raise InvalidInputError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    lines = [
        ops.reshape(array, [-1 if other == axis else 1 for other in range(len(axes))])
        for array, axis in zip(arrays, axes, strict=True)
    ]
    # A view would show an assignment to one element in a whole row.
    return tuple(grid if grid.is_symbolic else grid.copy() for grid in broadcast_arrays(*lines))


def _diagonals_of(x: Tensor) -> Tensor:
    """The diagonal that each element of a matrix lies on: 0 is the main one, and 1 is above it."""
    if x.ndim < 2:
        raise InvalidInputError(f"a triangle needs two axes, but the shape is {x.shape}")
    rows, columns = (ops.arange(0, size_along(x, axis), 1) for axis in (-2, -1))
    return columns - ops.expand_dims(rows, 1)


def tril(x: ArrayLike, /, k: int = 0) -> Tensor:
    """Zeros the elements of each matrix above its diagonal `k`."""
    matrices = asarray(x)
    return ops.where(_diagonals_of(matrices) <= k, matrices, False)


def triu(x: ArrayLike, /, k: int = 0) -> Tensor:
    """Zeros the elements of each matrix below its diagonal `k`."""
    matrices = asarray(x)
    return ops.where(_diagonals_of(matrices) >= k, matrices, False)
