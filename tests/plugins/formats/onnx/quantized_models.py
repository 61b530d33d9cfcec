"""Builds small quantised models, and runs them in Tenon and in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

MICROSOFT = "com.microsoft"


class Model:
    """Arrays given to a node become initializers. The outputs are what no other node uses."""

    def __init__(self):
        self.nodes = []
        self.initializers = []
        self.inputs = {}

    def input(self, array):
        name = f"input{len(self.inputs)}"
        self.inputs[name] = np.asarray(array)
        return name

    def name_of(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        tensor = TensorProto()
        is_tensor = isinstance(operand, TensorProto)
        tensor.CopyFrom(operand if is_tensor else numpy_helper.from_array(np.asarray(operand)))
        tensor.name = f"constant{len(self.initializers)}"
        self.initializers.append(tensor)
        return tensor.name

    def add(self, op, *operands, domain="", outputs=1, **attributes):
        name = f"node{len(self.nodes)}"
        results = [f"{name}_{index}" for index in range(outputs)]
        inputs = [self.name_of(operand) for operand in operands]
        self.nodes.append(helper.make_node(op, inputs, results, name, domain=domain, **attributes))
        return results[0] if outputs == 1 else results

    def microsoft(self, op, *operands, **attributes):
        return self.add(op, *operands, domain=MICROSOFT, **attributes)

    def proto(self):
        used = {name for node in self.nodes for name in node.input}
        results = [name for node in self.nodes for name in node.output if name not in used]
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in results]
        graph = helper.make_graph(self.nodes, "g", inputs, outputs, self.initializers)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)

    def save(self, opctl):
        return opctl.write("model.onnx", self.proto().SerializeToString())

    def run(self, opctl, *options):
        return opctl.run(self.save(opctl), self.inputs, *options)

    def error(self, opctl):
        return opctl.error(*opctl.run_arguments(self.save(opctl), self.inputs))

    def steps(self, opctl):
        """The profile of its compiled plan."""
        np.savez(opctl.folder / "in.npz", **self.inputs)
        words = ["--input", "in.npz", "--seconds", 0.001, "--threads", 1, "--profile"]
        return opctl.output("bench", self.save(opctl), *words)

    def reference(self):
        return in_onnx_runtime(self.proto(), self.inputs)

    def written(self, opctl):
        """What ONNX Runtime makes of the model once Tenon has written it."""
        opctl.output("convert", self.save(opctl), "written.onnx")
        return in_onnx_runtime(onnx.load(opctl.folder / "written.onnx"), self.inputs)


def in_onnx_runtime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def random_bytes(random, shape, dtype, reach=128):
    """Within `reach` of the middle of the dtype's range."""
    middle = 128 if np.dtype(dtype) == np.uint8 else 0
    return np.asarray(random.integers(middle - reach, middle + reach, shape)).astype(dtype)


def random_scales(random, shape=(), about=0.02):
    return np.asarray(random.uniform(about / 2, about * 2, shape), np.float32)


def packed(values, bits):
    """Packs the last axis into bytes, the first value lowest."""
    fields = 8 // bits
    widths = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % fields)]
    groups = np.pad(values.astype(np.int64) % 2**bits, widths)
    groups = groups.reshape(*values.shape[:-1], -1, fields)
    return (groups << (bits * np.arange(fields))).sum(-1).astype(np.uint8)


def four_bits(values, is_signed):
    return TensorProto(
        data_type=TensorProto.INT4 if is_signed else TensorProto.UINT4,
        dims=np.shape(values),
        raw_data=packed(np.ravel(values), 4).tobytes(),
    )


def assert_all_close(actual, expected, tolerance=0.0):
    """Integers may be that many steps apart, and floats that share of the largest element."""
    assert len(actual) == len(expected)
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), index
        is_float = wanted.dtype.kind == "f"
        limit = tolerance * np.abs(wanted).max(initial=0) if is_float else tolerance
        np.testing.assert_allclose(
            got.astype(np.float64), wanted, rtol=0, atol=limit, err_msg=f"output {index}"
        )
