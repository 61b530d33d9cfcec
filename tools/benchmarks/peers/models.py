"""The rows that time whole models against ONNX Runtime."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from engines import Feeds, Setup, onnxruntime_on, tenon_on
from loading import load_rows
from turns import Outcome, check_agreement, mean_seconds, race

EXPORTER = Path(__file__).parents[2] / "models" / "export.py"
STREAM_CALLS = 160
STREAM_TURN = 20


@dataclass(frozen=True)
class Workload:
    title: str
    model: str
    # None for a model of images.
    tokens: int | None = None

    @property
    def work(self) -> str:
        return self.title if self.tokens is None else f"{self.title}, {self.tokens} tokens"

    def file(self, setup: Setup) -> Path:
        path = setup.cache / "models" / f"{self.model}.onnx"
        if not path.exists():
            command = [sys.executable, str(EXPORTER), str(path.parent), "--model", self.model]
            subprocess.run(command, check=True)
        return path


WORKLOADS = {
    "resnet18": Workload("ResNet-18", "resnet18"),
    "resnet50": Workload("ResNet-50", "resnet50"),
    "mobilenetv2": Workload("MobileNetV2", "mobilenetv2"),
    "minilm16": Workload("MiniLM-L6", "minilm", tokens=16),
    "minilm128": Workload("MiniLM-L6", "minilm", tokens=128),
    "bert": Workload("BERT base", "bert", tokens=128),
    "distilgpt2": Workload("distilgpt2", "distilgpt2", tokens=64),
}


def stream_for(model: Path, batch: int, lengths: list[int | None]) -> list[Feeds]:
    """Seeded inputs for each length: images for None, and otherwise so many tokens."""
    generator = np.random.default_rng(0)
    names = [value.name for value in onnx.load(model, load_external_data=False).graph.input]

    def feeds(tokens: int | None) -> Feeds:
        if tokens is None:
            return {names[0]: generator.standard_normal((batch, 3, 224, 224), np.float32)}
        ids = generator.integers(1000, 20000, (batch, tokens))
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        return {name: known.get(name, np.zeros_like(ids)) for name in names}

    return [feeds(tokens) for tokens in lengths]


def model_row(workload: Workload, batch: int, setup: Setup) -> Iterator[Outcome]:
    model = workload.file(setup)
    stream = stream_for(model, batch, [workload.tokens])
    with tenon_on(setup, model, stream) as tenon:
        contenders = [tenon, onnxruntime_on(setup, model, stream)]
        yield race(workload.work + ("" if batch == 1 else f", batch {batch}"), contenders)


def stream_row(setup: Setup) -> Iterator[Outcome]:
    """Goes through the stream once, so the mean includes what a new length costs."""
    model = WORKLOADS["minilm16"].file(setup)
    lengths = np.random.default_rng(1).integers(4, 256, STREAM_CALLS, endpoint=True)
    stream = stream_for(model, 1, lengths.tolist())
    with tenon_on(setup, model, stream) as tenon:
        contenders = [tenon, onnxruntime_on(setup, model, stream)]
        check_agreement(contenders)
        ours, theirs = mean_seconds(contenders, STREAM_CALLS, STREAM_TURN)
    yield Outcome("MiniLM-L6, random lengths 4 to 256", ours, theirs, "ONNX Runtime")


def model_load_rows(workload: Workload, setup: Setup) -> Iterator[Outcome]:
    model = workload.file(setup)
    inputs = setup.save(stream_for(model, 1, [workload.tokens])[0])
    yield from load_rows(workload.title, model, inputs, setup)
