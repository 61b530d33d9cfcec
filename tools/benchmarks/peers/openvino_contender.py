"""Enters OpenVINO as a contender, with fixed shapes and with floats kept at 32 bits."""

from pathlib import Path
from typing import Any

import openvino
from engines import Feeds, Setup
from turns import BenchmarkError, Contender, in_process


def openvino_request(setup: Setup, model: Path, feeds: Feeds) -> Any:
    options = {"INFERENCE_NUM_THREADS": setup.threads, "INFERENCE_PRECISION_HINT": "f32"}
    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape({name: list(value.shape) for name, value in feeds.items()})
    return core.compile_model(graph, "CPU", options).create_infer_request()


def openvino_on(setup: Setup, model: Path, feeds: Feeds) -> Contender:
    try:
        request = openvino_request(setup, model, feeds)
        results = request.infer(feeds).to_tuple()
    except RuntimeError as error:
        raise BenchmarkError(str(error).strip().splitlines()[-1]) from None

    return in_process("OpenVINO", lambda: request.infer(share_outputs=True), *results)
