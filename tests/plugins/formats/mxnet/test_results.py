"""Tenon gives what MXNet 1.9.1 gave, and so does ONNX Runtime on the files that Tenon writes."""

import numpy as np
import onnx
import onnxruntime
import pytest
from samples import MODELS, PUBLISHED, SHAPES, array_for, data_for, thinned

GROUPS = ["arithmetic", "layout", "reductions", "layers", "recurrent", "boxes"]
needs_published = pytest.mark.skipif(
    not PUBLISHED.is_dir(), reason="the published MXNet models are absent: set TENON_MXNET_MODELS"
)


def mismatches(outputs, expected, keep=np.ravel):
    assert len(outputs) == len(expected)
    wrong = []
    for output, one in zip(outputs, expected, strict=True):
        values = np.array(one["values"])
        if (str(output.dtype), list(output.shape)) != (one["dtype"], one["shape"]):
            wrong.append(f"{one['label']}: {output.dtype} {output.shape}")
        elif not np.linalg.norm(keep(output) - values) <= 1e-4 * np.linalg.norm(values):
            wrong.append(f"{one['label']}: {keep(output)[:6]} is not {values[:6]}")
    return wrong


def run_converted(opctl, inputs):
    onnx.checker.check_model(opctl.folder / "converted.onnx", full_check=True)
    session = onnxruntime.InferenceSession(opctl.folder / "converted.onnx")
    return session.run(None, inputs)


def prepare_operators(opctl, case):
    """The model's arguments, and its inputs. The weights are in the zip form of MXNet 2."""
    arrays = {name: array_for(name, shape) for name, shape in case["variables"].items()}
    inputs = {name: arrays.pop(name) for name in SHAPES if name in arrays}
    with (opctl.folder / "net-0007.params").open("wb") as file:
        np.savez(file, **{f"arg:{name}": array for name, array in arrays.items()})
    if not arrays:
        (opctl.folder / "net-0007.params").unlink()
    return opctl.write("net-symbol.json", case["symbol"]), inputs


def shape_options(inputs):
    return [f"--shape={name}={list(array.shape)}" for name, array in inputs.items()]


@pytest.mark.parametrize("mode", ["eager", "graph", "compiled"])
@pytest.mark.parametrize("group", GROUPS)
def test_operators_match_mxnet(opctl, recorded, group, mode):
    case = recorded["operators"][group]
    model, inputs = prepare_operators(opctl, case)
    assert mismatches(opctl.run(model, inputs, "--mode", mode), case["outputs"]) == []


@pytest.mark.parametrize("group", GROUPS)
def test_operators_convert_to_onnx(opctl, recorded, group):
    case = recorded["operators"][group]
    model, inputs = prepare_operators(opctl, case)
    opctl.output("convert", model, "converted.onnx", *shape_options(inputs))
    assert mismatches(run_converted(opctl, inputs), case["outputs"]) == []


def prepare_model(opctl, name, case):
    symbol, parameters, shape = MODELS[name]
    if parameters is None:
        weights = {key: array_for(key, size) for key, size in case["variables"].items()}
        del weights["data"]
        np.savez(opctl.folder / "weights.npz", **weights)
        options = ["--params", "weights.npz"]
    else:
        options = [] if symbol.endswith("-symbol.json") else ["--params", PUBLISHED / parameters]
    return [PUBLISHED / symbol, *options], {"data": data_for(name, shape)}


@needs_published
@pytest.mark.parametrize("name", MODELS)
def test_published_models_match_mxnet(opctl, recorded, name):
    case = recorded["models"][name]
    (symbol, *options), inputs = prepare_model(opctl, name, case)
    assert mismatches(opctl.run(symbol, inputs, *options), case["outputs"], thinned) == []


@needs_published
@pytest.mark.parametrize("name", MODELS)
def test_published_models_convert_with_a_symbolic_batch(opctl, recorded, name):
    case = recorded["models"][name]
    model, inputs = prepare_model(opctl, name, case)
    shapes = {"lstm": "time,batch", "legacy": "batch,20", "yolo": "batch,height,width,3"}
    options = ["--shape", shapes[name]] if name in shapes else []
    opctl.output("convert", *model, "converted.onnx", *options)

    assert mismatches(run_converted(opctl, inputs), case["outputs"], thinned) == []
    axis = 1 if name == "lstm" else 0
    tripled = run_converted(opctl, {"data": np.repeat(inputs["data"], 3, axis)})
    assert len(tripled[0]) == 3 * case["outputs"][0]["shape"][0]


@needs_published
@pytest.mark.parametrize("name", MODELS)
def test_every_weight_gets_its_shape_from_the_data(opctl, recorded, name):
    symbol, _, shape = MODELS[name]
    (opctl.folder / "alone.json").write_bytes((PUBLISHED / symbol).read_bytes())
    inference = opctl.infer("alone.json", f"--shape=data={list(shape)}")

    assert inference["complete"]
    shapes = {one["name"]: one["shape"] for one in inference["inputs"]}
    assert shapes == recorded["models"][name]["variables"]


@needs_published
def test_the_lstms_first_state_gets_its_batch_size_from_its_consumer(opctl):
    inference = opctl.infer(PUBLISHED / MODELS["lstm"][0], "--shape", "data=35,N")
    shapes = {one["name"]: one["shape"] for one in inference["values"]}
    assert shapes["lstm_begin_state_0_output"] == [2, "N", 200]
    assert inference["outputs"][0]["shape"] == ["35*N", 10000]
