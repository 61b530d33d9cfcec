"""Each bridged operator as one node of an exported model, which Tenon reads by its name."""

from collections.abc import Callable, Sequence
from typing import Any

import onnx
import onnxscript
from onnxscript import ir
from tenon import _core

from ._overload import Overload

_Type = ir.AttributeType
_TYPES = {
    "bool": _Type.INT,
    "int": _Type.INT,
    "float": _Type.FLOAT,
    "string": _Type.STRING,
    "dtype": _Type.STRING,
    "ints": _Type.INTS,
    "floats": _Type.FLOATS,
    "sizes": _Type.INTS,
}

_TENSOR_TYPES = onnx.defs.get_schema("Shape", 13).type_constraints[0].allowed_type_strs


def _attributes_of(overload: Overload, keywords: dict[str, Any]) -> dict[str, Any]:
    """The exporter has made ONNX's number of each dtype, and -1 of a `dtype` that is None."""
    attributes = {}
    for name, value in keywords.items():
        item = overload.signature.attributes[name]
        if item.kind == "dtype" and value is not None:
            value = ir.DataType(value).numpy().name if value > 0 else None
        if item.kind == "sizes" and any(isinstance(size, ir.Value) for size in value or ()):
            raise NotImplementedError(
                f"{overload.schema.name}: attribute '{item.name}' holds a size that varies, "
                "which an attribute cannot in ONNX"
            )
        if value is not None:
            attributes[item.name] = value
    return attributes


def _node_schema(
    overload: Overload, version: int, input_count: int, output_count: int
) -> onnx.defs.OpSchema:
    """The exporter needs a schema, and takes the number of outputs from it."""
    schema = onnx.defs.OpSchema
    names = [f"_{place}" for place in range(input_count + output_count)]
    kinds = {kind: getattr(schema.AttrType, onnx_type.name) for kind, onnx_type in _TYPES.items()}
    optional = schema.FormalParameterOption.Optional
    slots = [schema.FormalParameter(name, "T" + name, param_option=optional) for name in names]
    return schema(
        overload.op_type,
        overload.domain,
        version,
        inputs=slots[:input_count],
        outputs=slots[input_count:],
        type_constraints=[("T" + name, _TENSOR_TYPES, "") for name in names],
        attributes=[
            schema.Attribute(item.name, kinds[item.kind], required=False)
            for item in overload.signature.attributes.values()
        ],
    )


def _translation(overload: Overload, version: int) -> Callable[..., Any]:
    kinds = {item.name: item.kind for item in overload.signature.attributes.values()}

    def translate(*arguments: Any, **keywords: Any) -> Any:
        inputs = overload.signature.inputs_of(arguments)
        attributes = _attributes_of(overload, keywords)
        unknown = [None if x is None else (_core.DType.unknown, None) for x in inputs]
        count = len(overload.calls.infer(unknown, attributes, overload.op_type)[1])

        op = onnxscript.values.Op(
            onnxscript.values.Opset(overload.domain, version),
            overload.op_type,
            _node_schema(overload, version, len(inputs), count),
        )
        typed = {
            name: ir.Attr(name, _TYPES[kinds[name]], int(value) if kinds[name] == "bool" else value)
            for name, value in attributes.items()
        }
        outputs = op(*inputs, **typed)
        return overload.result_of([outputs] if count == 1 else list(outputs))

    return translate


def translations(overloads: Sequence[Overload]) -> dict[Any, Callable[..., Any]]:
    """A model has one version of a domain, which means each operator's highest up to that."""
    versions: dict[str, int] = {}
    for overload in overloads:
        versions[overload.domain] = max(versions.get(overload.domain, 1), overload.schema.version)
    return {
        overload.op: _translation(overload, versions[overload.domain]) for overload in overloads
    }
