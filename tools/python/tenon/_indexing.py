"""NumPy's indexing, as calls of operators. Basic indices give views, and arrays give copies."""

import operator
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np

from tenon._arrays import asarray
from tenon._core import DType, Tensor
from tenon._errors import InvalidInputError
from tenon._operators import ops

Part: TypeAlias = int | slice | Tensor | EllipsisType | None

_LARGEST = 2**63 - 1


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
        return default if value is None else max(-_LARGEST, min(operator.index(value), _LARGEST))

    step = bound(part.step, 1)
    first, last = (0, _LARGEST) if step > 0 else (-1, -_LARGEST)
    return bound(part.start, first), bound(part.stop, last), step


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

        coordinates = ops.nonzero(mask)
        for offset in range(mask.ndim):
            self.picks[axis + offset] = ops.take(coordinates, offset)
        return mask.ndim

    def narrowed(self) -> Tensor:
        """The view of a basic index, in which each integer has left an axis of size 1."""
        view = self.view
        for axis, place in self.picks.items():
            view = ops.slice(view, [place], [(place + 1) or _LARGEST], [axis])
        return view

    def gathered(self) -> Tensor:
        picked = list(self.picks)
        others = [axis for axis in range(self.view.ndim) if axis not in self.picks]
        try:
            zeros = sum(ops.zeros_like(pick) for pick in self.picks.values())
            points = ops.stack([zeros + pick for pick in self.picks.values()], axis=-1)
            result: Tensor = ops.gather_nd(ops.transpose(self.view, picked + others), points)
        except InvalidInputError as error:
            raise IndexError(error.cause) from error

        # The indices' axes come first, unless they can stand where the picked ones stood.
        before, rank = picked[0] if self.are_adjacent else 0, points.ndim - 1
        order = [*range(rank, rank + before), *range(rank), *range(rank + before, result.ndim)]
        result = ops.transpose(result, order)
        return result


def get_item(x: Tensor, index: Any) -> Tensor:
    selection = _Selection(x, index)
    if not selection.is_basic:
        return selection.gathered()
    view: Tensor = ops.squeeze(selection.narrowed(), list(selection.picks))
    return view


def set_item(x: Tensor, index: Any, value: Any) -> None:
    selection = _Selection(x, index)
    if not selection.is_basic:
        raise IndexError("assignment takes no array as an index: use where or scatter_add")

    view = selection.narrowed()
    shape = [size for axis, size in enumerate(view.shape) if axis not in selection.picks]
    source = ops.broadcast_to(asarray(value, x.dtype, copy=True), shape)
    view.assign(ops.expand_dims(source, list(selection.picks)))
