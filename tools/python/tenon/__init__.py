"""Tensors, graphs and gradients. Every operator of every loaded plugin is an attribute."""

from importlib import import_module as _import_module
from math import e, inf, nan, pi
from typing import Any as _Any

from tenon import _dtypes, _methods, _operators, _tensor  # noqa: F401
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
    Session,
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
    trim,
    write_graph,
    write_tensors,
    zero_grad,
)
from tenon._creation import empty, empty_like, eye, linspace, meshgrid, tril, triu
from tenon._dtypes import can_cast, finfo, iinfo, isdtype, result_type
from tenon._elementwise import (
    atan2,
    bitwise_and,
    bitwise_invert,
    bitwise_or,
    bitwise_xor,
    clip,
    conj,
    copysign,
    hypot,
    isfinite,
    log2,
    log10,
    logaddexp,
    nextafter,
    positive,
    real,
    signbit,
    trunc,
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
from tenon._manipulation import (
    broadcast_arrays,
    broadcast_shapes,
    concat,
    expand_dims,
    flip,
    matrix_transpose,
    moveaxis,
    permute_dims,
    repeat,
    reshape,
    roll,
    split,
    swapaxes,
    take,
    take_along_axis,
    unstack,
)
from tenon._operators import operator, operators, ops
from tenon._products import dot, einsum, tensordot, vecdot
from tenon._searching import (
    argsort,
    isin,
    nonzero,
    searchsorted,
    sort,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
)
from tenon._statistics import (
    count_nonzero,
    cumulative_prod,
    cumulative_sum,
    diff,
    prod,
    std,
    var,
)
from tenon._statistics import sum as sum  # Not in __all__, where it would hide the builtin.
from tenon._training import recording

__array_api_version__ = _tensor.API_VERSIONS[-1]
__array_namespace_info__ = _dtypes.NamespaceInfo

newaxis = None

# NumPy's names.
arctan2 = atan2
concatenate = concat
cumsum = cumulative_sum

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
    "Session",
    "Tensor",
    "UnsupportedError",
    "__version__",
    "arange",
    "arctan2",
    "argsort",
    "asarray",
    "astype",
    "atan2",
    "attach_grad",
    "backward",
    "bfloat16",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_or",
    "bitwise_xor",
    "bool",
    "broadcast_arrays",
    "broadcast_shapes",
    "can_cast",
    "clip",
    "compile",
    "concat",
    "concatenate",
    "configure",
    "conj",
    "copysign",
    "count_nonzero",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "detach",
    "diff",
    "differentiate",
    "dot",
    "e",
    "einsum",
    "empty",
    "empty_like",
    "expand_dims",
    "eye",
    "finfo",
    "flip",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "full",
    "full_like",
    "grad",
    "gradients",
    "hypot",
    "iinfo",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "isfinite",
    "isin",
    "linspace",
    "load_plugin",
    "log2",
    "log10",
    "logaddexp",
    "matrix_transpose",
    "meshgrid",
    "moveaxis",
    "nan",
    "newaxis",
    "nextafter",
    "nonzero",
    "operator",
    "operators",
    "ops",
    "permute_dims",
    "pi",
    "plugins",
    "positive",
    "prod",
    "read_graph",
    "read_tensors",
    "real",
    "recording",
    "repeat",
    "reshape",
    "result_type",
    "roll",
    "searchsorted",
    "signbit",
    "sort",
    "split",
    "std",
    "swapaxes",
    "take",
    "take_along_axis",
    "tensordot",
    "trace",
    "tril",
    "trim",
    "triu",
    "trunc",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "unstack",
    "var",
    "vecdot",
    "write_graph",
    "write_tensors",
    "zero_grad",
]

# Tracebacks and pickles name a class by its public place.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__


def __getattr__(name: str) -> _Any:
    if name == "bridges":
        return _import_module("tenon.bridges")
    globals()[name] = found = getattr(ops, _operators.ALIASES.get(name, name))
    return found


def __dir__() -> list[str]:
    return sorted({*__all__, *_operators.ALIASES, *dir(ops)})
