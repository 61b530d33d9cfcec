"""SmolLM2-135M, as one step of decoding with a cache of keys and values."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
import transformers
from onnxruntime import quantization

from zoo.catalog import Inputs, derive

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = [f"past_key_values.{layer}.{part}" for layer in range(30) for part in ("key", "value")]
HEADS = 3
HEAD_WIDTH = 64
PAST_TOKENS = 128


def one_token() -> Inputs:
    random = np.random.default_rng(0)
    shape = (1, HEADS, PAST_TOKENS, HEAD_WIDTH)
    return {
        "input_ids": np.array([[1000]]),
        "attention_mask": np.ones((1, PAST_TOKENS + 1), np.int64),
        **{name: random.normal(size=shape).astype(np.float32) for name in CACHE},
    }


class DecoderStep(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        ids: torch.Tensor,
        mask: torch.Tensor,
        positions: torch.Tensor,
        past: list[torch.Tensor],
    ) -> list[torch.Tensor]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)

        logits = self.model(
            input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache
        ).logits
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]


def export_step(step: DecoderStep, path: Path) -> None:
    three_tokens_after_five = (
        torch.tensor([[5, 6, 7]]),
        torch.ones(1, 8, dtype=torch.long),
        torch.arange(5, 8)[None],
        [torch.randn(1, HEADS, 5, HEAD_WIDTH) for _ in CACHE],
    )
    torch.onnx.export(
        step.eval(),
        three_tokens_after_five,
        path,
        input_names=["input_ids", "attention_mask", "position_ids", *CACHE],
        output_names=["logits", *(name.replace("past_key_values", "present") for name in CACHE)],
        dynamic_shapes=({1: "new"}, {1: "total"}, {1: "new"}, [{2: "past"} for _ in CACHE]),
        verbose=False,
    )


def smollm(path: Path) -> Inputs:
    model = transformers.AutoModelForCausalLM.from_pretrained(REPOSITORY, dtype=torch.float32)
    export_step(DecoderStep(model), path)
    return one_token() | {"position_ids": np.array([[PAST_TOKENS]])}


def smollm_int8(path: Path) -> Inputs:
    def quantize(source: Path) -> None:
        model = onnx.load(source)
        del model.graph.value_info[:]
        quantization.quantize_dynamic(
            model, path, per_channel=True, reduce_range=True, op_types_to_quantize=["MatMul"]
        )

    return derive(path, "smollm", quantize)


def smollm_int4(path: Path) -> Inputs:
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *(sys.executable, "-m", "onnxruntime_genai.models.builder"),
            *("-m", REPOSITORY, "-p", "int4", "-e", "cpu"),
            *("-o", f"{folder}/out", "-c", f"{folder}/cache"),
            *("--extra_options", "hf_token=false", f"filename={path.name}"),
        ]
        subprocess.run(command, check=True, capture_output=True)
        for file in Path(folder, "out").glob(f"{path.name}*"):
            shutil.move(file, path.with_name(file.name))
    return one_token()
