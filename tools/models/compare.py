"""Runs the reference models through `opctl run`, and compares the outputs with ONNX Runtime's."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

TOLERANCE = 1e-4
DEFAULT_OPCTL = Path(__file__).resolve().parents[2] / "build/release/bin/opctl"

IMAGE_BATCHES = [(1,), (3,)]
TEXT_BATCHES = [(1, 1), (1, 16), (3, 37), (2, 128)]
BATCHES: dict[str, list[tuple[int]] | list[tuple[int, int]]] = {
    "minilm": TEXT_BATCHES,
    "resnet18": IMAGE_BATCHES,
    "resnet50": IMAGE_BATCHES,
    "mobilenetv2": IMAGE_BATCHES,
    "bert": TEXT_BATCHES,
    "distilgpt2": TEXT_BATCHES,
    "vit": IMAGE_BATCHES,
    "detr": IMAGE_BATCHES,
    "whisper": [(1, 1), (2, 9)],
    "t5": TEXT_BATCHES,
}

# GPT-2 with its cache is compared by decoding greedily from "The meaning of life is".
DECODER = "gpt2_cached"
PROMPT = [464, 3616, 286, 1204, 318]
DECODED_TOKENS = 32
EMPTY_CACHE_SHAPE = (12, 2, 1, 12, 0, 64)

Tensors = dict[str, NDArray[np.generic]]


def model_file(name: str, folder: Path) -> Path:
    """Returns a model's file. Only a missing one needs PyTorch, which is slow to import."""
    path = folder / f"{name}.onnx"
    if not path.exists():
        from export import ensure_model

        ensure_model(name, folder)
    return path


def make_inputs(names: list[str], sizes: tuple[int, ...]) -> Tensors:
    """Seeded images, or tokens of which each row has fewer than the one before."""
    generator = np.random.default_rng(sizes)
    if len(sizes) == 1:
        return {names[0]: generator.standard_normal((*sizes, 3, 224, 224), np.float32)}

    batch, length = sizes
    lengths = length - np.arange(batch) * length // batch
    inputs: Tensors = {
        "input_ids": generator.integers(1000, 20000, sizes),
        "attention_mask": (np.arange(length) < lengths[:, None]).astype(np.int64),
        "token_type_ids": generator.integers(0, 2, sizes),
        "decoder_input_ids": generator.integers(1000, 20000, (batch, (length + 1) // 2)),
        "spectrogram": generator.standard_normal((batch, 80, 3000), np.float32),
    }
    return {name: inputs[name] for name in names}


def run_opctl(command: list[str], model: Path, inputs: Tensors) -> Tensors:
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "in.npz"), Path(scratch, "out.npz")
        np.savez(source, allow_pickle=False, **inputs)
        arguments = [str(model), "--input", str(source), "--output", str(target)]
        if subprocess.call([*command, *arguments], stdout=subprocess.DEVNULL) != 0:
            raise SystemExit(f"error: opctl could not run {model.name}")
        with np.load(target) as outputs:
            return dict(outputs)


def relative_error(actual: NDArray[np.generic], expected: NDArray[np.generic]) -> float:
    """The norm of the difference over that of `expected`; infinite if the types differ."""
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return float("inf")
    wanted = expected.astype(np.float64)
    return float(np.linalg.norm(actual.astype(np.float64) - wanted) / np.linalg.norm(wanted))


def decode(step: Callable[[Tensors], Iterable[NDArray[np.generic]]]) -> list[int]:
    """The likeliest tokens after the prompt, from a model that starts with an empty cache."""
    inputs: Tensors = {
        "input_ids": np.array([PROMPT]),
        "past": np.zeros(EMPTY_CACHE_SHAPE, np.float32),
    }
    tokens: list[int] = []
    while len(tokens) < DECODED_TOKENS:
        logits, present = step(inputs)
        tokens.append(int(logits[0, -1].argmax()))
        inputs = {"input_ids": np.array([tokens[-1:]]), "past": present}
    return tokens


def compare(command: list[str], name: str, folder: Path) -> bool:
    """Prints one line for each batch, and tells whether all were within the tolerance."""
    model = model_file(name, folder)
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])

    if name == DECODER:
        tokens = decode(lambda inputs: run_opctl(command, model, inputs).values())
        is_same = tokens == decode(lambda inputs: session.run(None, inputs))
        print(f"{name:12} {len(tokens)} tokens  {'ok' if is_same else 'DIFFERS'}", flush=True)
        return is_same

    agrees = True
    for sizes in BATCHES[name]:
        inputs = make_inputs([port.name for port in session.get_inputs()], sizes)
        pairs = zip(
            run_opctl(command, model, inputs).values(), session.run(None, inputs), strict=True
        )
        error = np.max([relative_error(actual, expected) for actual, expected in pairs])
        is_close = bool(error < TOLERANCE)
        print(f"{name:12} {sizes!s:9} {error:.1e}  {'ok' if is_close else 'DIFFERS'}", flush=True)
        agrees = agrees and is_close
    return agrees


def main() -> int:
    names = [*BATCHES, DECODER]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models are, or are exported to")
    parser.add_argument("--model", action="append", choices=names, help="default: all")
    parser.add_argument("--opctl", type=Path, default=DEFAULT_OPCTL)
    parser.add_argument("--mode", choices=["eager", "graph", "compiled"], default="compiled")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()

    command = [str(arguments.opctl), "run", "--mode", arguments.mode, "--device", arguments.device]
    results = [compare(command, name, arguments.folder) for name in arguments.model or names]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
