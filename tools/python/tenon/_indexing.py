"""NumPy's indexing, as calls of operators. Basic indices give views, and arrays give copies."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from types import EllipsisType
from typing import Any, TypeAlias, cast

import numpy as np

from tenon import _core
from tenon._arrays import asarray
from tenon._core import DType, Tensor
from tenon._errors import InvalidInputError
from tenon._operators import ops

Part: TypeAlias = int | slice | Tensor | EllipsisType | None

LARGEST_INDEX = 2**63 - 1


def _read_part(part: Any) -> Part:
    if part is None or part is ... or isinstance(part, slice):
        return part
    if isinstance(part, int | np.integer) and not isinstance(part, bool):
        return int(part)

    is_empty_list = isinstance(part, list | tuple) and np.size(part) == 0
    array = asarray(part, DType.int64 if is_empty_list else None)
    if "float" in array.dtype.name:
        raise IndexError("an index must be an integer, a slice, None, ..., integers or bools")
    return array


def _is_mask(part: Part) -> bool:
    return isinstance(part, Tensor) and part.dtype == DType.bool


def _axes_taken(part: Part) -> int:
    if isinstance(part, Tensor) and _is_mask(part):
        return part.ndim
    return 0 if part is None or part is ... else 1


def _slice_bounds(part: slice) -> tuple[int, int, int]:
    def bound(value: Any, default: int) -> int:
        return (
            default
            if value is None
            else max(-LARGEST_INDEX, min(operator.index(value), LARGEST_INDEX))
        )

    step = bound(part.step, 1)
    first, last = (0, LARGEST_INDEX) if step > 0 else (-1, -LARGEST_INDEX)
    return bound(part.start, first), bound(part.stop, last), step


def _fitted(source: Tensor, shape: list[int]) -> Tensor:
    """Broadcasts a value that is assigned. It may have more axes, if the first have size 1."""
    spare_axes = [axis for axis in range(source.ndim - len(shape)) if source.shape[axis] == 1]
    return cast(Tensor, ops.broadcast_to(ops.squeeze(source, spare_axes), shape))


@contextmanager
def _as_index_error() -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise IndexError(error.cause) from error


class _Selection:
    """What an index picks: `view` has an axis for each part, of which `picks` have yet to go."""

    def __init__(self, x: Tensor, index: Any) -> None:
        parts = [_read_part(part) for part in (index if isinstance(index, tuple) else (index,))]
        spare_axes = x.ndim - sum(map(_axes_taken, parts))
        if spare_axes < 0:
            raise IndexError(f"too many indices for a tensor of rank {x.ndim}")
        if sum(part is ... for part in parts) > 1:
            raise IndexError("an index may have only one ellipsis")

        self.view = x
        self.picks: dict[int, int | Tensor] = {}
        axis = 0
        for part in parts:
            axis += spare_axes if part is ... else self._apply(part, axis)

        places = [place for place, part in enumerate(parts) if isinstance(part, int | Tensor)]
        self.are_adjacent = not places or places[-1] - places[0] == len(places) - 1
        self.is_basic = not any(isinstance(part, Tensor) for part in parts)

    def _apply(self, part: Part, axis: int) -> int:
        """Returns how many axes of the view the part covers."""
        if part is None:
            self.view = ops.expand_dims(self.view, axis)
        elif isinstance(part, slice):
            start, stop, step = _slice_bounds(part)
            self.view = ops.slice(self.view, [start], [stop], [axis], [step])
        elif isinstance(part, int):
            size = self.view.shape[axis]
            if isinstance(size, int) and not -size <= part < size:
                raise IndexError(f"index {part} is out of range for an axis of size {size}")
            self.picks[axis] = part
        elif isinstance(part, Tensor):
            if _is_mask(part):
                return self._apply_mask(part, axis)
            self.picks[axis] = asarray(part, DType.int64)
        return 1

    def _apply_mask(self, mask: Tensor, axis: int) -> int:
        if mask.ndim == 0:
            self.view, mask = ops.expand_dims(self.view, axis), ops.expand_dims(mask, 0)
        sizes = self.view.shape[axis : axis + mask.ndim]
        pairs = zip(sizes, mask.shape, strict=True)
        if any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs):
            raise IndexError(f"a mask of shape {mask.shape} does not match the sizes {sizes}")
        if sizes != mask.shape:
            # Inference, or else the run, holds the symbols to each other.
            wanted = ops.slice(ops.shape(self.view), [axis], [axis + mask.ndim])
            mask = ops.any(ops.stack([mask, ops.full(wanted, False)]), axis=0)

        coordinates = ops.nonzero(mask)
        for offset in range(mask.ndim):
            self.picks[axis + offset] = ops.take(coordinates, offset)
        return mask.ndim

    def narrowed(self) -> Tensor:
        """The view of a basic index, in which each integer has left an axis of size 1."""
        view = self.view
        for axis, place in self.picks.items():
            view = ops.slice(view, [place], [(place + 1) or LARGEST_INDEX], [axis])
        return view

    def _picked_first(self) -> Tensor:
        others = [axis for axis in range(self.view.ndim) if axis not in self.picks]
        return cast(Tensor, ops.transpose(self.view, [*self.picks, *others]))

    def _points(self) -> Tensor:
        """The picks, broadcast together and stacked along a last axis."""
        with _as_index_error():
            zeros = sum(ops.zeros_like(pick) for pick in self.picks.values())
            return cast(Tensor, ops.stack([zeros + pick for pick in self.picks.values()], axis=-1))

    def _result_order(self, index_rank: int) -> list[int]:
        """The indices' axes come first, unless they can stand where the picked ones stood."""
        before = next(iter(self.picks)) if self.are_adjacent else 0
        rank = index_rank + self.view.ndim - len(self.picks)
        after = range(index_rank + before, rank)
        return [*range(index_rank, index_rank + before), *range(index_rank), *after]

    def gathered(self) -> Tensor:
        points = self._points()
        with _as_index_error():
            result = ops.gather_nd(self._picked_first(), points)
        return cast(Tensor, ops.transpose(result, self._result_order(points.ndim - 1)))

    def scatter(self, source: Tensor) -> None:
        """Writes to what `gathered` reads. Of two values for one place, the later stays."""
        target, points = self._picked_first(), self._points()
        sizes = points.shape[:-1] + target.shape[len(self.picks) :]
        order = self._result_order(points.ndim - 1)
        updates = _fitted(source, [sizes[axis] for axis in order])
        updates = ops.transpose(updates, [order.index(axis) for axis in range(len(order))])
        with _as_index_error():
            scattered = ops.scatter_nd(target, points, updates)
        _core.assign(target, scattered)


def get_item(x: Tensor, index: Any) -> Tensor:
    selection = _Selection(x, index)
    if not selection.is_basic:
        return selection.gathered()
    return cast(Tensor, ops.squeeze(selection.narrowed(), list(selection.picks)))


def set_item(x: Tensor, index: Any, value: Any) -> None:
    if x.is_symbolic:
        raise TypeError("a traced tensor cannot be assigned to: use where or scatter_nd")

    selection = _Selection(x, index)
    source = asarray(value, x.dtype, device=x.device, copy=True)
    if not selection.is_basic:
        selection.scatter(source)
        return

    view = selection.narrowed()
    shape = [size for axis, size in enumerate(view.shape) if axis not in selection.picks]
    _core.assign(view, ops.expand_dims(_fitted(source, shape), list(selection.picks)))
