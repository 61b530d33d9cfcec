"""Compiling a model, a graph, or a Python function by tracing it."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from operator import index
from typing import Any, Literal, NamedTuple, TypeAlias, overload

from tenon._arrays import ArrayLike, DeviceLike, DTypeLike, asarray
from tenon._core import (
    Closure,
    Function,
    Graph,
    GraphBuilder,
    Tensor,
    is_recording,
    is_tracing,
    read_graph,
)
from tenon._errors import InvalidInputError
from tenon._nesting import Layout, put_together, take_apart

Mode: TypeAlias = Literal["eager", "graph", "compiled"]
Model: TypeAlias = Graph | str | bytes | os.PathLike[str]
ShapeLike: TypeAlias = int | Sequence[int | str | None] | None


class _Specialization(NamedTuple):
    compiled: Function
    result: Layout
    closure: Closure


def _as_buffer(array: ArrayLike) -> Tensor:
    """The tensor through which a call writes an output into an array."""
    return asarray(array, copy=False)


def _add_outputs(builder: GraphBuilder, result: Any) -> None:
    if isinstance(result, dict):
        named = result
    elif isinstance(result, tuple | list):
        named = {f"output{place}": value for place, value in enumerate(result)}
    else:
        named = {"output": result}

    for name, value in named.items():
        builder.output(name, asarray(value))


def _type_of(given: Any) -> tuple[Any, ...]:
    if isinstance(given, tuple):
        return given
    example = asarray(given)
    return example.dtype, example.shape


def trace(
    function: Callable[..., Any], /, **inputs: tuple[DTypeLike, ShapeLike] | ArrayLike
) -> Graph:
    """The graph of a function, given an example or a type for each argument: x=(float32, ("N", 3)).

    The outputs are named by the keys of a dict, or else "output" or "output0", "output1" and so on.
    It holds the values of the parameters and variables that it reads, and will not run once they
    change.
    """
    builder = GraphBuilder()
    symbols = {name: builder.input(name, *_type_of(given)) for name, given in inputs.items()}
    closure = Closure(builder, lambda: _add_outputs(builder, function(**symbols)))
    graph = builder.finish()
    graph._closure = closure
    return graph


def _compile_function(
    function: Callable[..., Any], mode: Mode, device: DeviceLike, traces_kept: int
) -> Callable[..., Any]:
    @functools.lru_cache(traces_kept)
    def kept(arguments: Layout, types: tuple[Any, ...]) -> list[_Specialization]:
        """The place for a signature's trace."""
        return []

    def specialize(arguments: Layout, types: tuple[Any, ...]) -> _Specialization:
        builder = GraphBuilder()
        symbols = [builder.input(f"input{place}", *each) for place, each in enumerate(types)]
        positional, keywords = put_together(arguments, iter(symbols))
        layouts: list[Layout] = []

        def build() -> None:
            outputs: list[Tensor] = []
            layouts.append(take_apart(function(*positional, **keywords), outputs))
            _add_outputs(builder, outputs)

        closure = Closure(builder, build)
        return _Specialization(Function(builder.finish(), mode, device), layouts[0], closure)

    @functools.wraps(function)
    def run(*positional: Any, **keywords: Any) -> Any:
        tensors: list[Tensor] = []
        arguments = take_apart((positional, keywords), tensors)

        # Another trace, or a recording, has to see the calls one by one.
        if is_recording() or is_tracing() or any(tensor.is_symbolic for tensor in tensors):
            positional, keywords = put_together(arguments, iter(tensors))
            return function(*positional, **keywords)

        types = tuple(map(_type_of, tensors))
        place = kept(arguments, types)
        if not place or not place[0].closure.is_current():
            place[:] = [specialize(arguments, types)]
        compiled, result, _ = place[0]
        return put_together(result, iter(compiled(*tensors).values()))

    return run


@overload
def compile(
    model: Model,
    /,
    *,
    mode: Mode = ...,
    device: DeviceLike = ...,
    state: Mapping[str, str] | None = ...,
    plan_cache_size: int = ...,
) -> Function: ...
@overload
def compile(
    model: Callable[..., Any],
    /,
    *,
    mode: Mode = ...,
    device: DeviceLike = ...,
    plan_cache_size: int = ...,
) -> Callable[..., Any]: ...
def compile(
    model: Model | Callable[..., Any],
    /,
    *,
    mode: Mode = "compiled",
    device: DeviceLike = None,
    state: Mapping[str, str] | None = None,
    plan_cache_size: int = 64,
) -> Callable[..., Any]:
    """Makes a model file, its bytes, a graph or a Python function ready to run.

    `state` maps each input that a session gives to the output that is its next value.
    `plan_cache_size` is how many sets of input shapes keep their plan.

    A function is traced once for each set of dtypes and shapes of its array arguments, which may
    lie in tuples, lists and dicts. Its other arguments must be hashable, and they and the tensors
    that it closes over become constants. It is traced again when a parameter or variable among
    those has changed.
    """
    if index(plan_cache_size) < 0:
        raise InvalidInputError(f"plan_cache_size cannot be {plan_cache_size}")
    if callable(model):
        if state:
            raise TypeError("state needs named inputs and outputs: compile tenon.trace(function)")
        return _compile_function(model, mode, device, plan_cache_size)
    if not isinstance(model, Graph | str | bytes | os.PathLike):
        raise TypeError(
            f"compile takes a function, graph, path or bytes, not {type(model).__name__}"
        )

    pairs = list(dict(state or {}).items())
    if not all(isinstance(name, str) for pair in pairs for name in pair):
        raise TypeError("state must map the names of inputs to the names of outputs")
    graph = model if isinstance(model, Graph) else read_graph(model)
    return Function(graph, mode, device, pairs, plan_cache_size)
