"""The rows that time whole models against ONNX Runtime."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from engines import Feeds, Setup, onnxruntime_on, tenon_on
from turns import REST_SECONDS, Outcome, check_agreement, race

EXPORTER = Path(__file__).parents[2] / "models" / "export.py"
FIRST_RESULT = Path(__file__).with_name("onnxruntime_first_result.py")
LOAD_ROUNDS = 3
STREAM_CALLS = 160
STREAM_TURN = 20


@dataclass(frozen=True)
class Workload:
    title: str
    model: str
    target: float
    # None for a model of images.
    tokens: int | None = None

    @property
    def work(self) -> str:
        return self.title if self.tokens is None else f"{self.title}, {self.tokens} tokens"

    def file(self, setup: Setup) -> Path:
        path = setup.models / f"{self.model}.onnx"
        if not path.exists():
            command = [sys.executable, str(EXPORTER), str(setup.models), "--model", self.model]
            subprocess.run(command, check=True)
        return path


WORKLOADS = {
    "resnet18": Workload("ResNet-18", "resnet18", 1.5),
    "resnet50": Workload("ResNet-50", "resnet50", 1.15),
    "mobilenetv2": Workload("MobileNetV2", "mobilenetv2", 1.2),
    "minilm16": Workload("MiniLM-L6", "minilm", 1.25, tokens=16),
    "minilm128": Workload("MiniLM-L6", "minilm", 1.15, tokens=128),
    "bert": Workload("BERT base", "bert", 1, tokens=128),
    "distilgpt2": Workload("distilgpt2", "distilgpt2", 1.05, tokens=64),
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
        if batch == 1:
            yield race(workload.work, workload.target, contenders)
        else:
            yield race(f"{workload.work}, batch {batch}", 1, contenders)


def stream_row(setup: Setup) -> Iterator[Outcome]:
    """Goes through the stream once, so the mean includes what a new length costs."""
    model = WORKLOADS["minilm16"].file(setup)
    lengths = np.random.default_rng(1).integers(4, 256, STREAM_CALLS, endpoint=True)
    stream = stream_for(model, 1, lengths.tolist())
    with tenon_on(setup, model, stream) as tenon:
        contenders = [tenon, onnxruntime_on(setup, model, stream)]
        check_agreement(contenders)

        means = [0.0, 0.0]
        for _ in range(STREAM_CALLS // STREAM_TURN):
            for index, contender in enumerate(contenders):
                time.sleep(REST_SECONDS)
                means[index] += contender.take_turn(STREAM_TURN) / STREAM_CALLS
    yield Outcome("MiniLM-L6, random lengths 4 to 256", means[0], means[1], "ONNX Runtime", 1)


def load_rows(workload: Workload, setup: Setup) -> Iterator[Outcome]:
    """Each load is a process of its own. ONNX Runtime is not charged for Python or its imports."""
    model = workload.file(setup)
    inputs = setup.save(stream_for(model, 1, [workload.tokens])[0])
    commands: list[list[object]] = [
        [
            setup.build / "bin" / "opctl",
            "bench",
            model,
            "--input",
            inputs,
            "--seconds",
            0,
            "--json",
        ],
        [sys.executable, FIRST_RESULT, model, inputs],
    ]

    def report_of(command: list[object]) -> dict[str, float]:
        words = [str(word) for word in [*command, "--threads", setup.threads]]
        report: dict[str, float] = json.loads(subprocess.check_output(words))
        return report

    rounds = [[report_of(command) for command in commands] for _ in range(LOAD_ROUNDS)]

    def medians(key: str) -> list[float]:
        return [statistics.median(pair[side][key] for pair in rounds) for side in (0, 1)]

    ours, theirs = medians("first_result_ms")
    yield Outcome(f"{workload.title}, first result", ours / 1e3, theirs / 1e3, "ONNX Runtime", 2)
    ours, theirs = medians("peak_rss_bytes")
    yield Outcome(f"{workload.title}, peak memory", ours, theirs, "ONNX Runtime", 1, unit="B")
