"""Tensors, graphs and gradients. Every operator of every loaded plugin is an attribute."""

from math import e, inf, nan, pi
from typing import Any as _Any

from tenon import _spellings, _tensor  # noqa: F401
from tenon._arrays import (
    ArrayLike,
    DTypeLike,
    arange,
    asarray,
    astype,
    from_dlpack,
    full,
    full_like,
)
from tenon._compile import compile, trace
from tenon._core import (
    Device,
    DType,
    Function,
    Graph,
    Inference,
    Operator,
    Parameter,
    Parameters,
    PluginInfo,
    Tensor,
    __version__,
    attach_grad,
    backward,
    configure,
    detach,
    differentiate,
    grad,
    gradients,
    load_plugin,
    plugins,
    read_graph,
    read_tensors,
    write_graph,
    write_tensors,
    zero_grad,
)
from tenon._errors import (
    CancelledError,
    DeviceError,
    Error,
    FileError,
    InvalidInputError,
    OutOfMemoryError,
    PluginError,
    UnsupportedError,
)
from tenon._operators import operator, operators, ops
from tenon._spellings import (
    clip,
    concat,
    cumsum,
    cumulative_sum,
    einsum,
    matrix_transpose,
    nonzero,
    permute_dims,
    split,
    take,
)
from tenon._training import recording

newaxis = None

bool = DType.bool
int8 = DType.int8
int16 = DType.int16
int32 = DType.int32
int64 = DType.int64
uint8 = DType.uint8
uint16 = DType.uint16
uint32 = DType.uint32
uint64 = DType.uint64
float16 = DType.float16
bfloat16 = DType.bfloat16
float32 = DType.float32
float64 = DType.float64

__all__ = [
    "ArrayLike",
    "CancelledError",
    "DType",
    "DTypeLike",
    "Device",
    "DeviceError",
    "Error",
    "FileError",
    "Function",
    "Graph",
    "Inference",
    "InvalidInputError",
    "Operator",
    "OutOfMemoryError",
    "Parameter",
    "Parameters",
    "PluginError",
    "PluginInfo",
    "Tensor",
    "UnsupportedError",
    "__version__",
    "arange",
    "asarray",
    "astype",
    "attach_grad",
    "backward",
    "bfloat16",
    "bool",
    "clip",
    "compile",
    "concat",
    "configure",
    "cumsum",
    "cumulative_sum",
    "detach",
    "differentiate",
    "e",
    "einsum",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "full",
    "full_like",
    "grad",
    "gradients",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "load_plugin",
    "matrix_transpose",
    "nan",
    "newaxis",
    "nonzero",
    "operator",
    "operators",
    "ops",
    "permute_dims",
    "pi",
    "plugins",
    "read_graph",
    "read_tensors",
    "recording",
    "split",
    "take",
    "trace",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "write_graph",
    "write_tensors",
    "zero_grad",
]

# Tracebacks and pickles name a class by its public place.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__


def __getattr__(name: str) -> _Any:
    globals()[name] = found = getattr(ops, _spellings.ALIASES.get(name, name))
    return found


def __dir__() -> list[str]:
    return sorted({*__all__, *_spellings.ALIASES, *dir(ops)})
