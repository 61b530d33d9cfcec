"""The reference architectures with seeded weights, their inputs, and their export to ONNX."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers
from transformers import BertModel, GPT2LMHeadModel

Inputs = dict[str, torch.Tensor]

IMAGE_SIZE = 224
TOKEN_COUNT = 128
BFLOAT16_CONV_OPSET = 22


class TextModel(torch.nn.Module):  # type: ignore[misc]
    """Gives a transformers model a plain signature and one output."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        return self.model(input_ids=input_ids, attention_mask=attention_mask)[0]


def vision_network(name: str) -> torch.nn.Module:
    """A torchvision network whose batch norms keep values in the range of a trained one's."""
    module = torchvision.models.get_model(name)
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
            torch.nn.init.uniform_(layer.weight, 0.25, 0.5)
            torch.nn.init.uniform_(layer.bias, 0.25, 0.75)

    with torch.no_grad():
        module.train()(torch.randn(2, 3, IMAGE_SIZE, IMAGE_SIZE))
    return module


def text_network(model: torch.nn.Module) -> torch.nn.Module:
    """Moves biases and scales off their initial 0 and 1, which an exporter would drop."""
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.02 * torch.randn_like(parameter)
    return TextModel(model)


def minilm() -> torch.nn.Module:
    config = transformers.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    return text_network(BertModel(config, add_pooling_layer=False))


def distilgpt2() -> torch.nn.Module:
    return text_network(GPT2LMHeadModel(transformers.GPT2Config(n_layer=6, use_cache=False)))


NETWORKS: dict[str, Callable[[], torch.nn.Module]] = {
    "resnet50": lambda: vision_network("resnet50"),
    "mobilenetv2": lambda: vision_network("mobilenet_v2"),
    "minilm": minilm,
    "distilgpt2": distilgpt2,
}


def build(name: str, dtype: torch.dtype) -> torch.nn.Module:
    torch.manual_seed(0)
    return NETWORKS[name]().eval().requires_grad_(False).to(dtype)


def make_inputs(module: torch.nn.Module, batch: int) -> Inputs:
    """Inputs in the module's dtype. Each text but the first ends in padding."""
    if not isinstance(module, TextModel):
        dtype = next(module.parameters()).dtype
        return {"image": torch.randn(batch, 3, IMAGE_SIZE, IMAGE_SIZE).to(dtype)}

    tokens = torch.randint(1000, 20000, (batch, TOKEN_COUNT))
    mask = torch.ones_like(tokens)
    mask[1:, -9:] = 0
    return {"input_ids": tokens, "attention_mask": mask}


def export(module: torch.nn.Module, path: Path) -> None:
    """Writes a file for any batch size. Tracing is the quicker exporter, but cannot follow text."""
    inputs = make_inputs(module, batch=2)
    if isinstance(module, TextModel):
        options: dict[str, Any] = {"dynamic_shapes": tuple({0: "batch"} for _ in inputs)}
    else:
        axes = {"image": {0: "batch"}, "output": {0: "batch"}}
        options = {"dynamic_axes": axes, "opset_version": BFLOAT16_CONV_OPSET}

    torch.onnx.export(
        module,
        tuple(inputs.values()),
        str(path),
        input_names=list(inputs),
        output_names=["output"],
        dynamo=isinstance(module, TextModel),
        verbose=False,
        **options,
    )
