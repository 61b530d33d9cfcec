"""Sorting, searching and sets, with the Array API's arguments and results."""

from typing import Any, Literal, NamedTuple, TypeAlias

from tenon._arrays import ArrayLike, asarray
from tenon._core import DType, Tensor
from tenon._dtypes import comparable
from tenon._errors import InvalidInputError
from tenon._manipulation import flat_unless, take
from tenon._operators import ops
from tenon._statistics import diff

SortKind: TypeAlias = Literal["quicksort", "mergesort", "heapsort", "stable"] | None


class UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def sort(
    x: ArrayLike,
    axis: int | None = -1,
    descending: bool = False,
    *,
    stable: bool = True,
    kind: SortKind = None,
    **options: Any,
) -> Tensor:
    """Sorts along an axis, or with None all elements. NaN is greatest. Every `kind` is stable."""
    return ops.sort(flat_unless(axis, x), axis or 0, descending, **options)


def argsort(
    x: ArrayLike,
    axis: int | None = -1,
    descending: bool = False,
    *,
    stable: bool = True,
    kind: SortKind = None,
    **options: Any,
) -> Tensor:
    """The indices that `sort` takes, which keep equal elements in their order."""
    return ops.argsort(flat_unless(axis, x), axis or 0, descending, **options)


def nonzero(x: ArrayLike, /) -> tuple[Tensor, ...]:
    """For each axis, the places along it of the elements that are not zero."""
    return tuple(ops.nonzero(x))


def _sorts_before(x: Tensor, y: Tensor) -> Tensor:
    return (x < y) | (ops.isnan(y) & ~ops.isnan(x))


def searchsorted(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
) -> Tensor:
    """Where each of `x2` would go in the sorted vector `x1`: before its equals, or after them."""
    if side not in ("left", "right"):
        raise InvalidInputError(f"side must be 'left' or 'right', not {side!r}")
    ordered, sought = comparable(x1, x2)
    if sorter is not None:
        ordered = take(ordered, sorter, 0)
    if ordered.ndim != 1:
        raise InvalidInputError(f"searchsorted needs a vector, but the shape is {ordered.shape}")

    # All are bisected at once. Each step settles one bit of how many elements come first.
    length = len(ordered)
    places = ops.zeros_like(sought, DType.int64)
    for bit in reversed(range(length.bit_length())):
        further = ops.minimum(places + (1 << bit), length)
        last = ops.take(ordered, further - 1)
        is_passed = _sorts_before(last, sought) if side == "left" else ~_sorts_before(sought, last)
        places = ops.where(is_passed, further, places)
    return places


def isin(x1: ArrayLike, x2: ArrayLike, /, *, invert: bool = False) -> Tensor:
    """Tells which elements of `x1` equal one of `x2`, or with `invert` equal none."""
    sought, members = comparable(x1, x2)
    ordered = ops.sort(ops.reshape(members, -1))
    if len(ordered) == 0:
        found = ops.zeros_like(sought, DType.bool)
    else:
        found = (
            take(ordered, ops.minimum(searchsorted(ordered, sought), len(ordered) - 1)) == sought
        )
    return ~found if invert else found


def _runs(x: ArrayLike) -> tuple[Tensor, Tensor, Tensor]:
    """The order that sorts all elements, the result, and where that differs from the one before."""
    flat = ops.reshape(x, -1)
    order = ops.argsort(flat)
    ordered = ops.take(flat, order)
    first = ops.ones_like(ordered[:1], DType.bool)
    return order, ordered, ops.concat([first, ordered[1:] != ordered[:-1]])


def _lengths(is_first: Tensor) -> Tensor:
    return diff(nonzero(is_first)[0], append=ops.shape(is_first))


def unique_values(x: ArrayLike, /) -> Tensor:
    """The distinct elements, sorted. Unlike for the operator `unique`, no NaN equals another."""
    _, ordered, is_first = _runs(x)
    return ordered[is_first]


def unique_counts(x: ArrayLike, /) -> UniqueCounts:
    """The distinct elements, and how often each occurs."""
    _, ordered, is_first = _runs(x)
    return UniqueCounts(ordered[is_first], _lengths(is_first))


def unique_all(x: ArrayLike, /) -> UniqueAll:
    """The distinct elements, where each first occurs, which of them each element is, and counts."""
    tensor = asarray(x)
    order, ordered, is_first = _runs(tensor)
    numbers = ops.cumsum(ops.cast(is_first, DType.int64)) - 1
    inverse = ops.reshape(ops.scatter_add(ops.zeros_like(order), order, numbers), ops.shape(tensor))
    return UniqueAll(ordered[is_first], order[is_first], inverse, _lengths(is_first))


def unique_inverse(x: ArrayLike, /) -> UniqueInverse:
    """The distinct elements, and which of them each element is."""
    everything = unique_all(x)
    return UniqueInverse(everything.values, everything.inverse_indices)
