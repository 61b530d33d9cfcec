"""Fetches or exports the reference models as ONNX files."""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download

EXPORT_TOLERANCE = 1e-4


class TextModel(torch.nn.Module):
    """Gives a transformers model a plain signature and one output."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        return self.model(input_ids=input_ids, attention_mask=attention_mask)[0]


def export(
    module: torch.nn.Module, inputs: dict[str, torch.Tensor], axes: dict[int, str], path: Path
) -> None:
    """Exports with PyTorch's default exporter, and checks the file against the module."""
    module.eval()
    torch.onnx.export(
        module,
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=["output"],
        dynamic_shapes=tuple(axes for _ in inputs),
        verbose=False,
    )

    with torch.inference_mode():
        expected = module(*inputs.values()).numpy()
    feeds = {name: value.numpy() for name, value in inputs.items()}
    actual = onnxruntime.InferenceSession(path).run(None, feeds)[0]
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    if not error < EXPORT_TOLERANCE:
        path.unlink()
        raise SystemExit(f"error: the export {path.name} differs from PyTorch by {error:.1e}")


def export_vision(name: str, path: Path) -> None:
    """Exports a torchvision network with seeded weights and measured batch statistics."""
    module = torchvision.models.get_model(name)
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
    with torch.no_grad():
        module.train()(torch.randn(8, 3, 224, 224))

    export(module, {"image": torch.randn(2, 3, 224, 224)}, {0: "batch"}, path)


def export_text(model: torch.nn.Module, path: Path) -> None:
    tokens = torch.randint(1000, 20000, (2, 12))
    inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    export(TextModel(model), inputs, {0: "batch", 1: "sequence"}, path)


def fetch_minilm(path: Path) -> None:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def export_bert(path: Path) -> None:
    export_text(transformers.AutoModel.from_pretrained("google-bert/bert-base-uncased"), path)


def export_distilgpt2(path: Path) -> None:
    loader = transformers.AutoModelForCausalLM
    export_text(loader.from_pretrained("distilbert/distilgpt2", use_cache=False), path)


MAKERS: dict[str, Callable[[Path], None]] = {
    "minilm": fetch_minilm,
    "resnet18": lambda path: export_vision("resnet18", path),
    "resnet50": lambda path: export_vision("resnet50", path),
    "mobilenetv2": lambda path: export_vision("mobilenet_v2", path),
    "bert": export_bert,
    "distilgpt2": export_distilgpt2,
}


def ensure_model(name: str, folder: Path) -> Path:
    """Returns the model's file, making it first if the folder lacks it."""
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        MAKERS[name](path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the files go")
    parser.add_argument("--model", action="append", choices=list(MAKERS), help="default: all")
    arguments = parser.parse_args()

    for name in arguments.model or MAKERS:
        print(ensure_model(name, arguments.folder), flush=True)


if __name__ == "__main__":
    main()
