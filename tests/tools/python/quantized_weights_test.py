"""A weight that a quantised kernel has packed, and so freed, comes back as it was."""

import numpy as np
import onnx
import pytest
import tenon
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(0)


def graph_of(node, x, weights):
    dtype = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        [node],
        "g",
        [helper.make_tensor_value_info("x", dtype, x.shape)],
        [onnx.ValueInfoProto(name="y")],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return tenon.read_graph(helper.make_model(graph, opset_imports=opsets).SerializeToString())


def random_bytes(*shape, dtype=np.uint8):
    return RANDOM.integers(0, 256, shape).astype(dtype)


BLOCKS = {"domain": "com.microsoft", "K": 1500, "N": 70, "block_size": 12}


@pytest.mark.parametrize(
    ("op", "attributes", "x", "weights"),
    [
        ("MatMulInteger", {}, random_bytes(2, 301), {"w": random_bytes(301, 130)}),
        ("MatMulInteger", {}, random_bytes(3, 2, 99), {"w": random_bytes(3, 99, 130, dtype="i1")}),
        (
            "ConvInteger",
            {"group": 2},
            random_bytes(1, 62, 4, 4),
            {"w": random_bytes(140, 31, 3, 3)},
        ),
        (
            "MatMulNBits",
            BLOCKS,
            RANDOM.random((2, 1500), np.float32),
            {"w": random_bytes(70, 125, 6), "scales": RANDOM.random((70, 125), np.float32)},
        ),
        (
            "MatMulNBits",
            BLOCKS | {"accuracy_level": 4},
            RANDOM.random((2, 1500), np.float32),
            {"w": random_bytes(70, 125, 6), "scales": random_bytes(70, 125, dtype=np.float32)},
        ),
    ],
)
def test_packed_weights_are_written_as_they_were_read(tmp_path, op, attributes, x, weights):
    graph = graph_of(helper.make_node(op, ["x", *weights], ["y"], **attributes), x, weights)
    function = tenon.compile(graph)
    function(x=x)

    tenon.write_graph(tmp_path / "model.onnx", graph)
    written = onnx.load(tmp_path / "model.onnx").graph
    tensors = [*written.initializer, *(a.t for n in written.node for a in n.attribute if a.t.dims)]
    contents = {numpy_helper.to_array(tensor).tobytes() for tensor in tensors}
    for name, array in weights.items():
        assert array.tobytes() in contents, name
