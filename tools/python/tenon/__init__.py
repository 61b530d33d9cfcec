"""Tensors, graphs and gradients. Every operator of every loaded plugin is an attribute."""

from typing import Any

import tenon._tensor  # noqa: F401
from tenon._arrays import (
    ArrayLike,
    DTypeLike,
    arange,
    asarray,
    astype,
    from_dlpack,
    full,
    permute_dims,
)
from tenon._compile import compile, trace
from tenon._core import (
    Device,
    DType,
    Function,
    Graph,
    GraphBuilder,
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
from tenon._training import recording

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
    "GraphBuilder",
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
    "compile",
    "configure",
    "detach",
    "differentiate",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "full",
    "grad",
    "gradients",
    "int8",
    "int16",
    "int32",
    "int64",
    "load_plugin",
    "operator",
    "operators",
    "ops",
    "permute_dims",
    "plugins",
    "read_graph",
    "read_tensors",
    "recording",
    "trace",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "write_graph",
    "write_tensors",
    "zero_grad",
]


def __getattr__(name: str) -> Any:
    globals()[name] = found = getattr(ops, name)
    return found


def __dir__() -> list[str]:
    return sorted({*__all__, *dir(ops)})
