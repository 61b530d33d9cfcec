"""The places and forms in which a model keeps its weights' elements."""

import resource

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper


def model_of(node, initializers, dtype):
    output = helper.make_tensor_value_info("y", dtype, None)
    graph = helper.make_graph([node], "g", [], [output], initializers)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])


@pytest.fixture
def few_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.usefixtures("few_descriptors")
def test_there_may_be_more_data_files_than_descriptors(opctl):
    count = 200
    weights = [
        numpy_helper.from_array(np.array([index], "f4"), f"w{index}") for index in range(count)
    ]
    node = helper.make_node("Concat", [weight.name for weight in weights], ["y"], axis=0)
    onnx.save(
        model_of(node, weights, TensorProto.FLOAT),
        opctl.folder / "model.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=False,
        size_threshold=0,
    )

    assert len(list(opctl.folder.glob("w*"))) == count
    assert opctl.run("model.onnx", {})[0].tolist() == list(range(count))
    assert opctl.infer("model.onnx")["outputs"][0]["shape"] == [count]


@pytest.mark.parametrize("field", [{"raw_data": b"\0\1\2\xff"}, {"int32_data": [0, 1, 256, -1]}])
def test_any_number_but_zero_is_true(opctl, field):
    flags = TensorProto(name="flags", data_type=TensorProto.BOOL, dims=[4], **field)
    node = helper.make_node("Cast", ["flags"], ["y"], to=TensorProto.INT32)
    file = opctl.write("m.onnx", model_of(node, [flags], TensorProto.INT32).SerializeToString())
    assert opctl.run(file, {})[0].tolist() == [0, 1, 1, 1]


def test_a_name_is_not_cut_at_a_nul(opctl):
    weight = numpy_helper.from_array(np.ones(1, "f4"), "w")
    model = model_of(helper.make_node("Neg", ["w"], ["y\0z"]), [weight], TensorProto.FLOAT)
    model.graph.output[0].name = "y\0z"
    assert "NUL after 'y'" in opctl.error("infer", opctl.write("m.onnx", model.SerializeToString()))
