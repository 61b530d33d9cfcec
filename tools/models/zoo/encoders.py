"""MiniLM-L6, as it is published and as ONNX Runtime's tools convert it."""

from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime.transformers.optimizer import optimize_model
from tokenizers import Tokenizer

from zoo.catalog import Inputs, derive
from zoo.downloads import fetch_from_hub

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
HEADS = 12
WIDTH = 384
SENTENCE = (
    "A joiner cuts the mortise first, and then pares the tenon until it slides home by hand. "
)
TOKENS = 128


def tokens() -> Inputs:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_truncation(TOKENS)
    ids = np.array([tokenizer.encode(SENTENCE * 12).ids])
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


def minilm(path: Path) -> Inputs:
    fetch_from_hub(REPOSITORY, "onnx/model.onnx", path)
    return tokens()


def minilm_int8(path: Path) -> Inputs:
    fetch_from_hub(REPOSITORY, "onnx/model_quantized.onnx", path)
    return tokens()


def minilm_int4(path: Path) -> Inputs:
    def quantize(source: Path) -> None:
        quantizer = MatMulNBitsQuantizer(
            onnx.load(source), block_size=32, is_symmetric=True, accuracy_level=4
        )
        quantizer.process()
        quantizer.model.save_model_to_file(str(path))

    return derive(path, "minilm", quantize)


def minilm_float16(path: Path) -> Inputs:
    def narrow(source: Path) -> None:
        model = OnnxModel(onnx.load(source))
        model.convert_float_to_float16(keep_io_types=True)
        model.save_model_to_file(str(path))

    return derive(path, "minilm", narrow)


def minilm_optimized(path: Path) -> Inputs:
    def optimize(source: Path) -> None:
        optimize_model(str(source), "bert", HEADS, WIDTH).save_model_to_file(str(path))

    return derive(path, "minilm", optimize)
