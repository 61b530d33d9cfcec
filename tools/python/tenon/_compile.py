"""Compiling a model, a graph, or a Python function by tracing it."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, overload

from tenon._arrays import DeviceLike, DTypeLike, asarray
from tenon._core import Function, Graph, GraphBuilder, Tensor, read_graph

Mode: TypeAlias = Literal["eager", "graph", "compiled"]
Model: TypeAlias = Graph | str | bytes | os.PathLike[str]
ShapeLike: TypeAlias = int | Sequence[int | str | None] | None

# How many signatures of one function keep their graph.
_TRACES_KEPT = 64


def _finish(builder: GraphBuilder, result: Any) -> Graph:
    if isinstance(result, dict):
        named = result
    elif isinstance(result, tuple | list):
        named = {f"output{place}": value for place, value in enumerate(result)}
    else:
        named = {"output": result}

    for name, value in named.items():
        builder.output(name, asarray(value))
    return builder.finish()


def trace(function: Callable[..., Any], /, **inputs: tuple[DTypeLike, ShapeLike]) -> Graph:
    """The graph of a function, given each argument's dtype and shape: x=(float32, ("N", 3)).

    The outputs are named by the keys of a dict, or else "output" or "output0", "output1" and so on.
    """
    builder = GraphBuilder()
    symbols = {name: builder.input(name, *described) for name, described in inputs.items()}
    return _finish(builder, function(**symbols))


def _compile_function(
    function: Callable[..., Any], mode: Mode, device: DeviceLike
) -> Callable[..., Any]:
    @functools.lru_cache(_TRACES_KEPT)
    def specialize(signature: tuple[Any, ...]) -> tuple[Function, type]:
        builder = GraphBuilder()
        arguments = {
            key: builder.input(f"input_{key}", *value) if kind is Tensor else value
            for key, kind, value in signature
        }
        positional = [arguments.pop(key) for key in list(arguments) if isinstance(key, int)]
        result = function(*positional, **arguments)
        return Function(_finish(builder, result), mode, device), type(result)

    @functools.wraps(function)
    def run(*positional: Any, **keywords: Any) -> Any:
        tensors = []
        signature: list[tuple[object, type, Any]] = []
        for key, value in [*enumerate(positional), *keywords.items()]:
            if hasattr(value, "__dlpack__"):
                tensors.append(asarray(value))
                signature.append((key, Tensor, (tensors[-1].dtype, tensors[-1].shape)))
            else:
                signature.append((key, type(value), value))

        # Inside another trace, the calls belong to that graph.
        if any(tensor.is_symbolic for tensor in tensors):
            return function(*positional, **keywords)

        compiled, result_type = specialize(tuple(signature))
        outputs = compiled(*tensors)
        if issubclass(result_type, dict):
            return outputs
        return (
            tuple(outputs.values()) if issubclass(result_type, tuple | list) else outputs["output"]
        )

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

    A function is traced once for each set of dtypes and shapes of its array arguments. Its other
    arguments must be hashable, and they and the tensors that it closes over become constants.
    """
    if callable(model):
        return _compile_function(model, mode, device)
    return Function(model if isinstance(model, Graph) else read_graph(model), mode, device)
