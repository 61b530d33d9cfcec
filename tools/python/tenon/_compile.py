"""Compiling a model, a graph, or a Python function by tracing it."""

import functools
import os
from collections.abc import Callable, Sequence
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
from tenon._nesting import Layout, put_together, take_apart

Mode: TypeAlias = Literal["eager", "graph", "compiled"]
Model: TypeAlias = Graph | str | bytes | os.PathLike[str]
ShapeLike: TypeAlias = int | Sequence[int | str | None] | None

# How many signatures of one function keep their graph.
_TRACES_KEPT = 64


class _Specialization(NamedTuple):
    compiled: Function
    result: Layout
    closure: Closure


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
    function: Callable[..., Any], mode: Mode, device: DeviceLike
) -> Callable[..., Any]:
    @functools.lru_cache(_TRACES_KEPT)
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
def compile(model: Model, /, *, mode: Mode = ..., device: DeviceLike = ...) -> Function: ...
@overload
def compile(
    model: Callable[..., Any], /, *, mode: Mode = ..., device: DeviceLike = ...
) -> Callable[..., Any]: ...
def compile(
    model: Model | Callable[..., Any], /, *, mode: Mode = "compiled", device: DeviceLike = None
) -> Callable[..., Any]:
    """Makes a model file, its bytes, a graph or a Python function ready to run.

    A function is traced once for each set of dtypes and shapes of its array arguments, which may
    lie in tuples, lists and dicts. Its other arguments must be hashable, and they and the tensors
    that it closes over become constants. It is traced again when a parameter or variable among
    those has changed.
    """
    if callable(model):
        return _compile_function(model, mode, device)
    if not isinstance(model, Graph | str | bytes | os.PathLike):
        raise TypeError(
            f"compile takes a function, graph, path or bytes, not {type(model).__name__}"
        )

    graph = model if isinstance(model, Graph) else read_graph(model)
    return Function(graph, mode, device)
