"""An operator's hooks as its fake kernel: each SymInt is a symbol to them, and the expressions that
they give are worked out on the SymInts again."""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from tenon import _core, _errors
from torch.fx.experimental.symbolic_shapes import guard_or_false

from ._signature import dtype_name

# The name of the call. That of every symbol starts with it, and may go on as in `call:1[0]`.
_CALL = "call"
_SYMBOL = re.compile(_CALL + r"[^\s,()*]*")

# All that Tenon's sizes are made of, by Python's node or function for it.
_OPERATIONS: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.USub: operator.neg,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    "max": torch.sym_max,
    "min": torch.sym_min,
    "broadcast": lambda left, right: torch.broadcast_shapes([left], [right])[0],
}


class _Symbols:
    """The symbols of one call, and the SymInts that they stand for."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._values: dict[str, Any] = {}

    def name(self, size: Any) -> int | str:
        if isinstance(size, int):
            return size
        name = self._names.setdefault(str(size), f"{_CALL}_size{len(self._names)}")
        self._values[name] = size
        return name

    def name_attribute(self, attribute: str, sizes: Sequence[Any]) -> list[int | None]:
        """Inference makes its own symbol for each size that an attribute leaves open."""
        for axis, size in enumerate(sizes):
            self._values[f"{_CALL}.{attribute}[{axis}]"] = size
        return [size if isinstance(size, int) else None for size in sizes]

    def determine(self, size: int | str) -> bool:
        return all(symbol in self._values for symbol in _SYMBOL.findall(str(size)))

    def value(self, size: int | str) -> Any:
        quoted = _SYMBOL.sub(lambda symbol: repr(symbol[0]), str(size))
        return self._evaluate(ast.parse(quoted, mode="eval").body)

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(str(symbol)):
                if symbol not in self._values:
                    self._values[symbol] = torch.library.get_ctx().new_dynamic_size()
                return self._values[symbol]
            case ast.UnaryOp(sign, operand):
                return _OPERATIONS[type(sign)](self._evaluate(operand))
            case ast.BinOp(left, sign, right):
                return _OPERATIONS[type(sign)](self._evaluate(left), self._evaluate(right))
            case ast.Call(ast.Name(function), operands):
                return _OPERATIONS[function](*map(self._evaluate, operands))
        return ast.literal_eval(node)


class _Inference:
    """What the hooks make of a call, with its sizes as symbols or else as their numbers."""

    def __init__(
        self,
        schema: _core.Schema,
        calls: _core.TorchCalls,
        inputs: Sequence[Any],
        attributes: dict[str, Any],
        is_symbolic: bool,
    ) -> None:
        self.symbols = _Symbols()
        name = self.symbols.name if is_symbolic else int
        types = [
            None if x is None else (dtype_name(x.dtype), [name(size) for size in x.shape])
            for x in inputs
        ]

        attributes = dict(attributes)
        for item in schema.attributes:
            if item.kind == "sizes" and item.name in attributes:
                sizes = [size if is_symbolic else int(size) for size in attributes[item.name]]
                attributes[item.name] = self.symbols.name_attribute(item.name, sizes)
        self.inputs, self.outputs = calls.infer(types, attributes, _CALL)

    def has_ranks(self) -> bool:
        return all(shape is not None for _, shape in self.outputs)

    def has_sizes(self) -> bool:
        return self.has_ranks() and all(
            self.symbols.determine(size) for _, shape in self.outputs for size in shape
        )

    def equalities(self, inputs: Sequence[Any]) -> list[Any]:
        """What the hooks have required of the inputs' sizes."""
        return [
            size == self.symbols.value(required)
            for tensor, learnt in zip(inputs, self.inputs, strict=True)
            if tensor is not None
            for size, required in zip(tensor.shape, learnt[1], strict=True)
            if required != self.symbols.name(size) and self.symbols.determine(required)
        ]


def fake_outputs(
    schema: _core.Schema,
    calls: _core.TorchCalls,
    inputs: Sequence[Any],
    attributes: dict[str, Any],
) -> list[torch.Tensor]:
    found = _Inference(schema, calls, inputs, attributes, is_symbolic=True)
    equalities = found.equalities(inputs)

    # A hook may need numbers to work a size out, and a conflict is best told on numbers.
    reads = [
        slot.contents and x is not None for slot, x in zip(schema.inputs, inputs, strict=False)
    ]
    is_complete = found.has_ranks() if schema.data_dependent or any(reads) else found.has_sizes()
    conflicts = any(guard_or_false(torch.sym_not(equality)) for equality in equalities)
    if conflicts or not is_complete:
        found = _Inference(schema, calls, inputs, attributes, is_symbolic=False)
    for equality in equalities:
        torch._check(equality)

    if not found.has_ranks():
        raise _errors.UnsupportedError(
            f"{schema.name}: the rank of an output depends on data, which PyTorch cannot trace"
        )

    devices = [x.device for x in inputs if x is not None and x.device.type != "cpu"]
    return [
        torch.empty(
            [found.symbols.value(size) for size in shape],
            dtype=getattr(torch, dtype.name),
            device=devices[0] if devices else "cpu",
        )
        for dtype, shape in found.outputs
    ]
