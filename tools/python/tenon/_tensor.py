"""Python's protocols for Tensor, and its conversions. Importing this adds them to the class."""

import operator
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt

from tenon._arrays import asarray, astype
from tenon._core import DType, Tensor, detach
from tenon._elementwise import bitwise_and, bitwise_invert, bitwise_or, bitwise_xor, positive
from tenon._errors import InvalidInputError
from tenon._indexing import get_item, set_item
from tenon._manipulation import matrix_transpose
from tenon._operators import operators, ops

# The editions of the Array API standard whose programs work. The package follows the last.
API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


def _to_numpy(x: Tensor, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
    """NumPy has no bfloat16, so that becomes float32."""
    readable = DType.float32 if x.dtype == DType.bfloat16 else x.dtype
    on_host = asarray(x, readable, device="cpu", copy=False if copy is False else None)
    return np.array(np.from_dlpack(on_host), dtype=dtype, copy=copy)


def _namespace(x: Tensor, /, *, api_version: str | None = None) -> ModuleType:
    if api_version not in (None, *API_VERSIONS):
        raise InvalidInputError(f"the Array API {api_version} is none of {', '.join(API_VERSIONS)}")
    return sys.modules["tenon"]


def _item(x: Tensor) -> Any:
    if x.size != 1:
        raise InvalidInputError(f"a tensor of shape {x.shape} is not one number")
    return _to_numpy(detach(x)).item()


def _index(x: Tensor) -> int:
    if x.ndim != 0 or "int" not in x.dtype.name:
        raise TypeError("only an integer tensor of rank 0 is an index")
    return operator.index(_item(x))


def _length(x: Tensor) -> int:
    if x.ndim == 0:
        raise TypeError("a tensor of rank 0 has no length")
    if isinstance(x.shape[0], str):
        raise TypeError(f"the length {x.shape[0]} is not known in this trace: use tenon.shape(x)")
    return operator.index(x.shape[0])


def _rows(x: Tensor) -> Iterator[Tensor]:
    return (x[row] for row in range(len(x)))


def _represent(x: Tensor) -> str:
    if x.is_symbolic:
        return f"Tensor(symbolic, shape={x.shape}, dtype={x.dtype.name})"
    elements = np.array2string(_to_numpy(detach(x)), separator=", ", prefix="Tensor(")
    shape = f", shape={x.shape}" if x.size == 0 else ""
    device = "" if x.device.name == "cpu" else f", device='{x.device.name}'"
    return f"Tensor({elements}{shape}, dtype={x.dtype.name}{device})"


def _missing(x: Tensor, name: str) -> NoReturn:
    is_operator = not name.startswith("_") and name in operators()
    hint = f"; operators are functions, as in tenon.{name}(x)" if is_operator else ""
    raise AttributeError(f"a Tensor has no attribute '{name}'{hint}")


_METHODS: dict[str, Any] = {
    "__array__": _to_numpy,
    "__array_namespace__": _namespace,
    # Makes `array + tensor` Tensor's business.
    "__array_priority__": 100,
    "__reduce__": lambda x: (asarray, (_to_numpy(x), x.dtype.name)),
    "__repr__": _represent,
    "__format__": lambda x, spec: format(_item(x), spec) if spec else str(x),
    "__getattr__": _missing,
    # As `==` compares elements, a set or a cache would confuse or miss tensors.
    "__hash__": None,
    "__bool__": lambda x: bool(_item(x)),
    "__int__": lambda x: int(_item(x)),
    "__float__": lambda x: float(_item(x)),
    "__complex__": lambda x: complex(_item(x)),
    "__index__": _index,
    "__len__": _length,
    "__iter__": _rows,
    "__contains__": lambda x, value: bool(ops.any(ops.equal(x, value))),
    "__getitem__": get_item,
    "__setitem__": set_item,
    "__pos__": positive,
    "__neg__": lambda x: ops.negative(x),
    "__abs__": lambda x: ops.abs(x),
    "__divmod__": lambda x, y: (x // y, x % y),
    "__rdivmod__": lambda x, y: (y // x, y % x),
    "__invert__": bitwise_invert,
    **dict.fromkeys(["__and__", "__rand__"], bitwise_and),
    **dict.fromkeys(["__or__", "__ror__"], bitwise_or),
    **dict.fromkeys(["__xor__", "__rxor__"], bitwise_xor),
    "T": property(lambda x: ops.transpose(x)),
    "mT": property(matrix_transpose),
    "astype": astype,
    "item": _item,
    "numpy": _to_numpy,
    "tolist": lambda x: _to_numpy(detach(x)).tolist(),
}

for _name, _method in _METHODS.items():
    setattr(Tensor, _name, _method)
