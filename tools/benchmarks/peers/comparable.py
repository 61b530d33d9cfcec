"""Makes those models of the zoo comparable on which rounding alone sets two runtimes apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from engines import Feeds, open_session
from onnx import helper, numpy_helper
from turns import TOLERANCE

GENERATOR = "/decoder/decoder/generator"
PROMPT = np.arange(1000, 1128)[None]


@dataclass(frozen=True)
class Cuts:
    """Inner values at which every runtime goes on from ONNX Runtime's, and those to compare too."""

    given: Sequence[str]
    compared: Sequence[str]


# Kokoro takes a phase as atan(imag / real) of numbers near zero. Its quantised form also turns one
# byte that rounds the other way into other durations, and so into a sound of another length.
TEXT = "/encoder/bert_encoder/Add_output_0"
CUTS = {
    "kokoro": Cuts([f"{GENERATOR}/Where_1_output_0"], [f"{GENERATOR}/STFT_output_0"]),
    "kokoro_int8": Cuts(
        [TEXT, "/encoder/Round_output_0", f"{GENERATOR}/Concat_3_output_0"],
        [TEXT, "/encoder/predictor/ReduceSum_output_0", "/encoder/F0_proj/Conv_output_0"],
    ),
}


def with_outputs(model: onnx.ModelProto, names: Sequence[str]) -> onnx.ModelProto:
    kind = onnx.TensorProto.FLOAT
    model.graph.output.extend(helper.make_tensor_value_info(name, kind, None) for name in names)
    return model


def give_value(graph: onnx.GraphProto, name: str, port: str, rank: int) -> None:
    """Has the users of a value take an input. They add 0 times the value, so it is computed."""
    for node in graph.node:
        node.input[:] = [f"{port}/sum" if each == name else each for each in node.input]

    graph.input.append(helper.make_tensor_value_info(port, onnx.TensorProto.FLOAT, [None] * rank))
    graph.initializer.append(numpy_helper.from_array(np.zeros((), np.float32), f"{port}/zero"))
    place = next(index for index, node in enumerate(graph.node) if name in node.output) + 1
    graph.node.insert(place, helper.make_node("Add", [f"{port}/none", port], [f"{port}/sum"]))
    graph.node.insert(place, helper.make_node("Mul", [name, f"{port}/zero"], [f"{port}/none"]))


def cut_model(source: Path, cuts: Cuts, threads: int) -> Path:
    """Writes a model and its inputs beside the source, unless they are there already."""
    path = source.with_stem(f"{source.stem}_cut")
    if path.with_suffix(".npz").exists():
        return path

    feeds = dict(np.load(source.with_suffix(".npz")))
    onnx.save(with_outputs(onnx.load(source), cuts.given), path)
    values = open_session(path, threads).run(list(cuts.given), feeds)

    model = with_outputs(onnx.load(source), cuts.compared)
    for index, (name, value) in enumerate(zip(cuts.given, values, strict=True)):
        feeds[f"given{index}"] = value
        give_value(model.graph, name, f"given{index}", value.ndim)
    onnx.save(model, path)
    np.savez(path.with_suffix(".npz"), allow_pickle=False, **feeds)
    return path


def nudged_model(source: Path, path: Path) -> Path:
    """Writes a model whose biases and scales of norms are larger by the tolerance for floats."""
    model = onnx.load(source)
    for tensor in model.graph.initializer:
        is_float = tensor.data_type == onnx.TensorProto.FLOAT
        if is_float and tensor.name.endswith((".bias", "norm.weight")):
            values = numpy_helper.to_array(tensor) * np.float32(1 + TOLERANCE)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    onnx.save(model, path)
    return path


def after_prompt(model: Path, feeds: Feeds, threads: int) -> Feeds:
    """A decoder's inputs with the past that a prompt leaves. On a random past its attention is so
    sharp that ONNX Runtime differs from itself by 0.16 after a change in the last bit."""
    pasts = [name for name in feeds if name.startswith("past_key_values")]
    prompt = {"input_ids": PROMPT, "attention_mask": np.ones_like(PROMPT)}
    if "position_ids" in feeds:
        prompt["position_ids"] = PROMPT - PROMPT[0, 0]
    presents = open_session(model, threads).run(
        [name.replace("past_key_values", "present") for name in pasts],
        prompt | {name: feeds[name][:, :, :0] for name in pasts},
    )
    return feeds | dict(zip(pasts, presents, strict=True))
