"""An operator's hooks as its fake kernel: each SymInt is a symbol to them, and the expressions that
they give are worked out on the SymInts again."""

import ast
import operator
import re
from collections.abc import Callable, Collection, Sequence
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
    """The symbols of one call, and the SymInts that they stand for. Those whose text is in `fixed`
    are shown as their present numbers."""

    def __init__(self, fixed: Collection[str]) -> None:
        self._fixed = fixed
        self._names: dict[str, str] = {}
        self._values: dict[str, Any] = {}

    def _number(self, size: Any) -> int | None:
        if str(size).isdigit():
            return int(size)
        return int(size.node.hint) if str(size) in self._fixed else None

    def name(self, size: Any) -> int | str:
        if (number := self._number(size)) is not None:
            return number
        name = self._names.setdefault(str(size), f"{_CALL}_size{len(self._names)}")
        self._values[name] = size
        return name

    def name_attribute(self, attribute: str, sizes: Sequence[Any]) -> list[int | None]:
        """Inference makes its own symbol for each size that an attribute leaves open."""
        for axis, size in enumerate(sizes):
            self._values[f"{_CALL}.{attribute}[{axis}]"] = size
        return [self._number(size) for size in sizes]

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
    """What the hooks make of a call, with symbols for all sizes but the `fixed` ones."""

    def __init__(
        self,
        schema: _core.Schema,
        calls: _core.TorchCalls,
        inputs: Sequence[Any],
        attributes: dict[str, Any],
        fixed: Collection[str],
    ) -> None:
        self.symbols = _Symbols(fixed)
        name = self.symbols.name
        types = [
            None if x is None else (dtype_name(x.dtype), [name(size) for size in x.shape])
            for x in inputs
        ]

        attributes = dict(attributes)
        for item in schema.attributes:
            if item.kind == "sizes" and item.name in attributes:
                attributes[item.name] = self.symbols.name_attribute(
                    item.name, attributes[item.name]
                )
        self.inputs, self.outputs = calls.infer(types, attributes, _CALL)
        self.equalities = self._equalities(inputs)

    def has_ranks(self) -> bool:
        return all(shape is not None for _, shape in self.outputs)

    def has_sizes(self) -> bool:
        return self.has_ranks() and all(
            self.symbols.determine(size) for _, shape in self.outputs for size in shape
        )

    def _equalities(self, inputs: Sequence[Any]) -> list[Any]:
        """What the hooks have required of the inputs' sizes."""
        return [
            size == self.symbols.value(required)
            for tensor, learnt in zip(inputs, self.inputs, strict=True)
            if tensor is not None
            for size, required in zip(tensor.shape, learnt[1], strict=True)
            if required != self.symbols.name(size) and self.symbols.determine(required)
        ]


def _inference_of(
    schema: _core.Schema,
    calls: _core.TorchCalls,
    inputs: Sequence[Any],
    attributes: dict[str, Any],
) -> _Inference:
    """Fixes as few sizes as the hooks need to work out the outputs'."""

    def infer(fixed: Collection[str]) -> _Inference:
        return _Inference(schema, calls, inputs, attributes, fixed)

    def is_complete(found: _Inference) -> bool:
        slots = zip(schema.inputs, inputs, strict=False)
        reads = any(slot.contents and x is not None for slot, x in slots)
        return found.has_ranks() if schema.data_dependent or reads else found.has_sizes()

    lists = [x.shape for x in inputs if x is not None]
    lists += [attributes.get(item.name, ()) for item in schema.attributes if item.kind == "sizes"]
    numbered = {
        str(size): size
        for sizes in lists
        for size in sizes
        if not isinstance(size, int) and size.node.hint is not None
    }

    found = infer(())
    if any(guard_or_false(torch.sym_not(equality)) for equality in found.equalities):
        infer(numbered)  # It raises, and a conflict is best told on numbers.
    if is_complete(found):
        return found

    fixed = set(numbered)
    for name in numbered:
        if is_complete(infer(fixed - {name})):
            fixed.remove(name)
    found = infer(fixed)
    for name in fixed:
        int(numbered[name])  # PyTorch now guards the graph on this size.
    return found


def fake_outputs(
    schema: _core.Schema,
    calls: _core.TorchCalls,
    inputs: Sequence[Any],
    attributes: dict[str, Any],
) -> list[torch.Tensor]:
    found = _inference_of(schema, calls, inputs, attributes)
    for equality in found.equalities:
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
