"""What record.py gives to MXNet and the tests give to Tenon: the same arrays, made from names."""

import os
import zlib
from pathlib import Path

import numpy as np

RECORDED = Path(__file__).parent / "recorded"
PUBLISHED = Path(
    os.environ.get("TENON_MXNET_MODELS", Path(__file__).resolve().parents[5] / "shared" / "mxnet")
)

# The inputs of the operators' cases.
SHAPES = {
    "x": (2, 3, 4),
    "y": (2, 3, 4),
    "row": (1, 3, 1),
    "image": (2, 4, 7, 6),
    "small": (2, 3, 3, 2),
    "matrix": (4, 5),
    "tokens": (3, 2),
    "boxes": (2, 12, 6),
}

# Published models: the symbol, its parameters if there are any, and a shape for its data.
MODELS = {
    "det1": ("mtcnn/det1-symbol.json", "mtcnn/det1-0001.params", (2, 3, 15, 18)),
    "det2": ("mtcnn/det2-symbol.json", "mtcnn/det2-0001.params", (2, 3, 24, 24)),
    "det3": ("mtcnn/det3-symbol.json", "mtcnn/det3-0001.params", (2, 3, 48, 48)),
    "mobileface": (
        "mobileface/MobileFace_Identification_V3-symbol.json",
        "mobileface/MobileFace_Identification_V3-0000.params",
        (2, 3, 112, 112),
    ),
    "lffd": (
        "lffd-plate/symbol_64_512_16L_3scales_v1_small_deploy.json",
        "lffd-plate/train_64_512_16L_3scales_v1_small_iter_1000000.params",
        (2, 3, 160, 192),
    ),
    "legacy": ("mxnet-legacy/save_000800.json", None, (2, 20)),
    "lstm": ("graphs/lstm-ptb-symbol.json", None, (3, 2)),
    "squeezenet": ("graphs/squeezenet1.1-symbol.json", None, (1, 3, 224, 224)),
    "inception": ("graphs/inception-bn-symbol.json", None, (1, 3, 224, 224)),
    "caffenet": ("graphs/caffenet-symbol.json", None, (1, 3, 227, 227)),
    "resnet101": ("graphs/resnet101-symbol.json", None, (1, 3, 224, 224)),
    "yolo": ("graphs/mobilefacedet-yolo-gluon-symbol.json", None, (1, 256, 256, 3)),
}

# Only this many elements of a large result are kept, evenly spaced.
KEPT = 600


def array_for(name, shape):
    """Seeded by its name, and scaled so that a deep network neither dies nor explodes."""
    random = np.random.RandomState(zlib.crc32(name.encode()))
    uniform = random.random_sample(min(int(np.prod(shape)), 100_003)).astype(np.float32)
    uniform = np.resize(uniform, shape)
    if name.endswith("weight") and len(shape) > 1:
        return (uniform - 0.5) * np.float32(np.sqrt(12 / np.prod(shape[1:])))
    if name.endswith(("gamma", "var", "std", "anchor_0", "anchor_1", "anchor_2")):
        return uniform + 0.5
    if name == "tokens":
        return np.floor(uniform * 7) - 1
    return (uniform - 0.5) * (0.2 if name.endswith(("bias", "beta", "mean", "parameters")) else 4)


def data_for(model, shape):
    data = array_for("data", shape)
    if model == "lstm":
        return np.floor(np.abs(data) * 4000)
    return data * 60 + 128 if model in ("mobileface", "lffd") else data


def thinned(array):
    return array.ravel()[:: array.size // KEPT + 1]
