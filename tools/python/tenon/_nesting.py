"""Taking the arrays out of nested tuples, lists and dicts, and putting others in their places."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from tenon._arrays import asarray
from tenon._core import Tensor


class Layout(NamedTuple):
    """A value without its arrays. It is hashable if all else in the value is."""

    kind: type
    contents: Any = None
    # Tells -0.0 from 0.0, which compare equal.
    sign: float = 1


def take_apart(value: Any, tensors: list[Tensor]) -> Layout:
    """Appends the value's arrays to `tensors`."""
    if hasattr(value, "__dlpack__"):
        tensors.append(asarray(value))
        return Layout(Tensor)
    if isinstance(value, dict):
        return Layout(dict, tuple((key, take_apart(item, tensors)) for key, item in value.items()))
    if isinstance(value, tuple | list):
        return Layout(type(value), tuple(take_apart(item, tensors) for item in value))
    return Layout(type(value), value, math.copysign(1, value) if isinstance(value, float) else 1)


def put_together(layout: Layout, tensors: Iterator[Tensor]) -> Any:
    kind, contents = layout.kind, layout.contents
    if kind is Tensor:
        return next(tensors)
    if kind is dict:
        return {key: put_together(item, tensors) for key, item in contents}
    if issubclass(kind, tuple | list):
        # A named tuple is made by its `_make`.
        return getattr(kind, "_make", kind)([put_together(item, tensors) for item in contents])
    return contents
