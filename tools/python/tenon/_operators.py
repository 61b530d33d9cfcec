"""Operators from the registry, with the signatures and docstrings that their schemas give."""

import keyword
from inspect import Parameter, Signature
from typing import Any

from tenon import _core
from tenon._core import AttributeSchema, Operator, Schema, Slot

# The Array API's name for each of these operators, which carry NumPy's.
ALIASES = {
    "acos": "arccos",
    "acosh": "arccosh",
    "asin": "arcsin",
    "asinh": "arcsinh",
    "atan": "arctan",
    "atanh": "arctanh",
    "bitwise_left_shift": "left_shift",
    "bitwise_right_shift": "right_shift",
    "pow": "power",
}

# Python's type for each kind of attribute.
_ATTRIBUTE_TYPES = {
    "string": "str",
    "dtype": "DTypeLike",
    "ints": "int | Sequence[int]",
    "floats": "float | Sequence[float]",
    "sizes": "int | Sequence[int | None]",
    "tensor": "ArrayLike",
    "graph": "Graph",
}


class Source(str):
    """Text that a signature shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def _parameter(name: str, annotation: str, default: Any, kind: Any) -> Parameter:
    if default is None:
        annotation += " | None"
    elif isinstance(default, _core.DType):
        default = Source(f"DType.{default.name}")
    name += "_" if keyword.iskeyword(name) else ""
    return Parameter(name, kind, default=default, annotation=Source(annotation))


def _type_and_default(item: Slot | AttributeSchema) -> tuple[str, Any]:
    if isinstance(item, Slot):
        annotation = "Sequence[ArrayLike]" if item.variadic else "ArrayLike"
        return annotation, None if item.optional else Parameter.empty
    annotation = _ATTRIBUTE_TYPES.get(item.kind, item.kind)
    return annotation, Parameter.empty if item.required else item.default


def _result_type(outputs: list[Slot]) -> str:
    if outputs[-1].variadic:
        return "tuple[Tensor, ...]"
    if outputs[-1].optional:
        return "Any"
    return "Tensor" if len(outputs) == 1 else f"tuple[{', '.join(['Tensor'] * len(outputs))}]"


def signature_of(schema: Schema) -> Signature:
    """Inputs, then attributes. What is required after something optional is keyword-only."""
    parameters: list[Parameter] = []
    kind: Any = Parameter.POSITIONAL_OR_KEYWORD
    items: list[Slot | AttributeSchema] = [*schema.inputs, *schema.attributes]
    for item in items:
        annotation, default = _type_and_default(item)
        if default is Parameter.empty and any(p.default is not p.empty for p in parameters):
            kind = Parameter.KEYWORD_ONLY
        parameters.append(_parameter(item.name, annotation, default, kind))

    names = {item.name for item in items}
    extras = {"axis": "int | Sequence[int]"} if "axes" in names else {}
    extras["device"] = "Device | str"
    if schema.outputs[-1].optional:
        extras["outputs"] = "int"
    parameters += [
        _parameter(name, annotation, None, Parameter.KEYWORD_ONLY)
        for name, annotation in extras.items()
        if name not in names
    ]
    return Signature(parameters, return_annotation=Source(_result_type(schema.outputs)))


def docstring_of(schema: Schema) -> str:
    lines = [schema.doc, ""]
    lines += [f"{slot.name}: {slot.dtypes}" for slot in schema.inputs]
    lines += [
        f"{item.name}: {' or '.join(item.choices) or item.kind}" for item in schema.attributes
    ]
    lines.append("returns " + ", ".join(slot.name for slot in schema.outputs))
    if schema.example_results:
        lines += ["", f"{schema.name}({schema.example_arguments}) = {schema.example_results}"]
    return "\n".join(lines)


def operator(name: str, version: int = 0) -> Operator:
    """An operator by its full name, in the highest version not above `version` (0 for any)."""
    found = _core.require_operator(name, version)
    vars(found).update(
        __name__=name,
        __doc__=docstring_of(found.schema),
        __signature__=signature_of(found.schema),
    )
    return found


def operators() -> list[str]:
    """The full names of the operators of the opened plugins."""
    return sorted({found.schema.name for found in _core.operators()})


class Namespace:
    """The operators whose names start with a prefix, such as "acme."."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def __dir__(self) -> list[str]:
        inside = [name for name in operators() if name.startswith(self._prefix)]
        return sorted({name.removeprefix(self._prefix).partition(".")[0] for name in inside})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)

        full_name = self._prefix + name.removesuffix("_")
        # One that was refused gives its reason again, unless it has been mended.
        namesakes = [plugin for plugin in _core.plugins() if plugin.name == full_name]
        if namesakes and all(plugin.status != "loaded" for plugin in namesakes):
            _core.load_plugin(min(namesakes, key=lambda plugin: plugin.status == "refused").path)

        if full_name in operators():
            found: Operator | Namespace = operator(full_name)
        elif name in dir(self):
            found = Namespace(full_name + ".")
        else:
            hint = _core.did_you_mean(name, dir(self))
            raise AttributeError(f"tenon has no operator or attribute '{full_name}'{hint}")
        setattr(self, name, found)
        return found


ops = Namespace("")
