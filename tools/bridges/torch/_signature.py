"""An operator's schema in PyTorch's terms, and PyTorch's arguments in Tenon's."""

import keyword
from collections.abc import Sequence
from typing import Any

import torch
from tenon._core import AttributeSchema, Schema

# PyTorch's type for each kind of attribute. A graph has none. Nor has a tensor, whose elements the
# hooks may read, while a fake kernel has no elements to give them.
_ATTRIBUTE_TYPES = {
    "bool": "bool",
    "int": "int",
    "float": "float",
    "string": "str",
    "dtype": "ScalarType",
    "ints": "int[]",
    "floats": "float[]",
    "sizes": "SymInt[]",
}


class Inexpressible(Exception):
    """PyTorch cannot have an operator. The message says why."""


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _parameter(name: str) -> str:
    """PyTorch's autograd wrapper has a parameter `keyset` of its own."""
    return name + "_" if keyword.iskeyword(name) or name == "keyset" else name


class Signature:
    """Inputs are positional. Attributes are keywords, and None stands for Tenon's default."""

    def __init__(self, schema: Schema) -> None:
        self._inputs = schema.inputs
        self.has_list = bool(schema.inputs) and schema.inputs[-1].variadic
        self._fixed_count = len(schema.inputs) - self.has_list

        # By PyTorch's name for them.
        self.attributes: dict[str, AttributeSchema] = {}
        for attribute in schema.attributes:
            if attribute.kind in _ATTRIBUTE_TYPES:
                self.attributes[_parameter(attribute.name)] = attribute
            elif attribute.required:
                raise Inexpressible(f"its attribute '{attribute.name}' is a {attribute.kind}")

    def text(self, *more: str) -> str:
        """The parameters in brackets, with `more` between the inputs and the attributes."""
        parameters = []
        may_have_default = not more
        for slot in reversed(self._inputs):
            kind = "Tensor" + "[]" * slot.variadic + "?" * slot.optional
            may_have_default = may_have_default and slot.optional
            parameters.append(f"{kind} {_parameter(slot.name)}{'=None' * may_have_default}")

        keywords = [
            f"{_ATTRIBUTE_TYPES[item.kind]} {name}"
            if item.required
            else f"{_ATTRIBUTE_TYPES[item.kind]}? {name}=None"
            for name, item in self.attributes.items()
        ]
        return f"({', '.join([*reversed(parameters), *more, *['*'] * bool(keywords), *keywords])})"

    def inputs_of(self, arguments: Sequence[Any]) -> Sequence[Any]:
        """One item for each tensor, or None. PyTorch drops the last arguments that are defaults."""
        if self.has_list and len(arguments) > self._fixed_count:
            return [*arguments[:-1], *(arguments[-1] or ())]
        return arguments

    def arguments_of(self, inputs: Sequence[Any]) -> list[Any]:
        """The reverse, for inputs that are all there."""
        fixed, rest = inputs[: self._fixed_count], inputs[self._fixed_count :]
        return [*fixed, list(rest)] if self.has_list else list(fixed)

    def attributes_of(self, keywords: dict[str, Any]) -> dict[str, Any]:
        return {
            self.attributes[name].name: dtype_name(value) if type(value) is torch.dtype else value
            for name, value in keywords.items()
            if value is not None
        }
