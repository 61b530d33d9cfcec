"""What is tested: an operator, an ONNX node or an MXNet node, each as a graph of one call."""

import json
import warnings

import numpy as np
import onnx
import tenon

from harness.inputs import Hurt, is_real

ONNX_OPSET = 24
NEWEST_ONNX_OPSET = 28


def as_tensor(numbers, format):
    if numbers.dtype.kind != "f":
        return tenon.asarray(numbers)
    carried = tenon.asarray(numbers.astype(format.carrier))
    return tenon.cast(carried, dtype=getattr(tenon, format.name))


def name_of(place):
    return f"x{place}"


class Subject:
    """`extra` are constant inputs after the case's own. Only the result `output` is judged."""

    def __init__(self, name, *extra, output=0, **attributes):
        self.name = name
        self.extra = [None if each is None else np.asarray(each) for each in extra]
        self.output = output
        self.attributes = attributes

    def __str__(self):
        settings = ",".join(f"{key}={value}" for key, value in self.attributes.items())
        return f"{self.kind}:{self.name}({settings})".replace(" ", "")

    def takes(self, format):
        return True

    def graph(self, operands, format, result_kind="f"):
        """Its inputs are the hurt operands, named by their places, and the rest are constants."""
        operands = [*operands, *self.extra]
        rounded = [
            format.round(each) if is_real(each) and not isinstance(each, Hurt) else each
            for each in operands
        ]
        return self.build(rounded, format, result_kind)


class Operator(Subject):
    kind = "operator"

    def build(self, operands, format, _):
        def call(**inputs):
            tensors = [
                inputs[name_of(place)] if isinstance(each, Hurt) else as_tensor(each, format)
                for place, each in enumerate(operands)
            ]
            operator = tenon.operator(self.name)
            positional = [tensors] if operator.schema.inputs[0].variadic else tensors
            results = operator(*positional, **self.attributes)
            return results[self.output] if isinstance(results, tuple | list) else results

        types = {
            name_of(place): (getattr(tenon, format.name), each.shape)
            for place, each in enumerate(operands)
            if isinstance(each, Hurt)
        }
        return tenon.trace(call, **types)


class Onnx(Subject):
    kind = "onnx"
    domain = ""

    def __init__(self, name, *extra, opset=ONNX_OPSET, outputs=1, **attributes):
        super().__init__(name, *extra, **attributes)
        self.opset = opset
        self.outputs = max(outputs, self.output + 1)

    def takes(self, format):
        if not onnx.defs.has(self.name, self.domain):
            return True
        spelling = {"float32": "float", "float64": "double"}.get(format.name, format.name)
        return f"tensor({spelling})" in onnx.defs.get_schema(self.name, self.opset).inputs[0].types

    def build(self, operands, format, result_kind):
        names = ["" if each is None else name_of(place) for place, each in enumerate(operands)]
        inputs, constants = [], []
        for name, operand in zip(names, operands, strict=True):
            if isinstance(operand, Hurt):
                inputs.append(
                    onnx.helper.make_tensor_value_info(name, format.onnx_code, operand.shape)
                )
            elif operand is not None:
                carrier = onnx.helper.tensor_dtype_to_np_dtype(format.onnx_code)
                array = operand.astype(float).astype(carrier) if is_real(operand) else operand
                constants.append(onnx.numpy_helper.from_array(array, name))

        outputs = [f"unused{place}" for place in range(self.outputs)]
        outputs[self.output] = "y"
        node = onnx.helper.make_node(
            self.name, names, outputs, domain=self.domain, **self.attributes
        )
        code = {"b": onnx.TensorProto.BOOL, "i": onnx.TensorProto.INT64}.get(result_kind)
        result = onnx.helper.make_tensor_value_info("y", code or format.onnx_code, None)
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], "case", inputs, [result], constants),
            opset_imports=opset_imports(self.opset),
            ir_version=10,
        )
        return tenon.read_graph(model.SerializeToString())


class Microsoft(Onnx):
    kind = "microsoft"
    domain = "com.microsoft"


def opset_imports(opset):
    return [onnx.helper.make_opsetid("", opset), onnx.helper.make_opsetid(Microsoft.domain, 1)]


class Mxnet(Subject):
    kind = "mxnet"

    def build(self, operands, format, _):
        variables = [
            {
                "op": "null",
                "name": name_of(place),
                "inputs": [],
                "attrs": {"__dtype__": str(format.mxnet_code), "__shape__": str(operand.shape)},
            }
            for place, operand in enumerate(operands)
        ]
        node = {
            "op": self.name,
            "name": "y",
            "inputs": [[place, 0, 0] for place in range(len(operands))],
            "attrs": {key: str(value) for key, value in self.attributes.items()},
        }
        return read_symbol([*variables, node])


def read_symbol(nodes):
    symbol = {
        "nodes": nodes,
        "heads": [[len(nodes) - 1, 0, 0]],
        "attrs": {"mxnet_version": ["int", 10901]},
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*no weights were given")
        return tenon.read_graph(json.dumps(symbol).encode())


def inputs_for(graph, numbers, format):
    """The tensors that a subject's graph takes, from numbers for all the operands."""
    named = {name_of(place): each for place, each in enumerate(numbers)}
    return {name: as_tensor(named[name], format) for name in graph.inputs}
