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


class Wrapper(torch.nn.Module):
    """Gives a transformers model a plain signature."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model


class TextModel(Wrapper):
    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        return self.model(input_ids=input_ids, attention_mask=attention_mask)[0]


class ImageModel(Wrapper):
    """Keeps the first `count` outputs of a model of images."""

    def __init__(self, model: torch.nn.Module, count: int) -> None:
        super().__init__(model)
        self.count = count

    def forward(self, image: torch.Tensor) -> Any:
        return tuple(self.model(pixel_values=image)[: self.count])


class EncoderDecoder(Wrapper):
    """Scores the next tokens of a transcript or translation."""

    def forward(self, source: torch.Tensor, decoder_input_ids: torch.Tensor) -> Any:
        return self.model(source, decoder_input_ids=decoder_input_ids, use_cache=False)[0]


class CachedDecoder(Wrapper):
    """One step of decoding. The cache has the axes (layer, 2, batch, head, token, feature)."""

    def forward(self, input_ids: torch.Tensor, past: torch.Tensor) -> Any:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(past):
            cache.update(keys, values, layer)

        positions = torch.arange(input_ids.shape[1])[None] + past.shape[4]
        logits = self.model(input_ids, past_key_values=cache, position_ids=positions)[0]
        present = [torch.stack([layer.keys, layer.values]) for layer in cache.layers]
        return logits, torch.stack(present)


Axes = dict[int, str]


def export(
    module: torch.nn.Module,
    inputs: dict[str, torch.Tensor],
    axes: Axes | list[Axes],
    path: Path,
    outputs: tuple[str, ...] = ("output",),
) -> None:
    """Exports with PyTorch's default exporter, and checks the file against the module.

    The axes whose sizes may vary are given once for all inputs, or for each.
    """
    module.eval()
    torch.onnx.export(
        module,
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_shapes=tuple(axes if isinstance(axes, list) else [axes] * len(inputs)),
        verbose=False,
    )

    with torch.inference_mode():
        results = module(*inputs.values())
    expected = (results[0] if isinstance(results, tuple) else results).numpy()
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


def export_vit(path: Path) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained(
        "google/vit-base-patch16-224"
    )
    export(ImageModel(model, 1), {"image": torch.randn(2, 3, 224, 224)}, {0: "batch"}, path)


def export_detr(path: Path) -> None:
    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    inputs = {"image": torch.randn(2, 3, 224, 224)}
    export(ImageModel(model, 2), inputs, {0: "batch"}, path, ("logits", "boxes"))


def export_whisper(path: Path) -> None:
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny")
    inputs = {
        "spectrogram": torch.randn(2, 80, 3000),
        "decoder_input_ids": torch.randint(1000, 20000, (2, 5)),
    }
    export(EncoderDecoder(model), inputs, [{0: "batch"}, {0: "batch", 1: "target"}], path)


def export_t5(path: Path) -> None:
    """Uses plain attention, as the exporter trips over the strides of the fused one."""
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        "google-t5/t5-small", attn_implementation="eager"
    )
    inputs = {
        "input_ids": torch.randint(1000, 20000, (2, 12)),
        "decoder_input_ids": torch.randint(1000, 20000, (2, 5)),
    }
    axes = [{0: "batch", 1: "sequence"}, {0: "batch", 1: "target"}]
    export(EncoderDecoder(model), inputs, axes, path)


def export_cached_gpt2(path: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    inputs = {
        "input_ids": torch.randint(1000, 20000, (2, 3)),
        "past": torch.randn(12, 2, 2, 12, 5, 64),
    }
    axes = [{0: "batch", 1: "sequence"}, {2: "batch", 4: "past_length"}]
    export(CachedDecoder(model), inputs, axes, path, ("logits", "present"))


MAKERS: dict[str, Callable[[Path], None]] = {
    "minilm": fetch_minilm,
    "resnet18": lambda path: export_vision("resnet18", path),
    "resnet50": lambda path: export_vision("resnet50", path),
    "mobilenetv2": lambda path: export_vision("mobilenet_v2", path),
    "bert": export_bert,
    "distilgpt2": export_distilgpt2,
    "vit": export_vit,
    "detr": export_detr,
    "whisper": export_whisper,
    "t5": export_t5,
    "gpt2_cached": export_cached_gpt2,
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
