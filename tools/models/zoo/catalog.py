"""The zoo's models by name.

Each is a function of that name in its family's module, which writes the model to a path and returns
inputs for it. A family is imported only when it is needed, as its tools take seconds to load.
"""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]

FAMILIES = {
    "encoders": "minilm minilm_int8 minilm_int4 minilm_float16 minilm_optimized",
    "decoders": "smollm smollm_int8 smollm_int4",
    "vision": "resnet18 resnet18_qdq resnet18_qoperator efficientnet_b0 mobilenet_v3 convnext_tiny "
    "deeplabv3",
    "ocr": "ocr_detection ocr_recognition",
    "speech": "piper kokoro kokoro_int8 silero silero_sequence",
    "classical": "logistic forest",
}
FAMILY_OF = {name: family for family, names in FAMILIES.items() for name in names.split()}


def ensure_model(name: str, folder: Path) -> Path:
    """Returns a model's file, making it first if need be. Its inputs are written last."""
    path = folder / f"{name}.onnx"
    if not path.with_suffix(".npz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        make = getattr(importlib.import_module(f"zoo.{FAMILY_OF[name]}"), name)
        np.savez(path.with_suffix(".npz"), **make(path))
    return path


def derive(path: Path, name: str, convert: Callable[[Path], object]) -> Inputs:
    """Has `convert` write `path` from the file of the model `name`, whose inputs it shares."""
    source = ensure_model(name, path.parent)
    convert(source)
    return dict(np.load(source.with_suffix(".npz")))
