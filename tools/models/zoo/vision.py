"""Networks on photographs. ResNet-18 has trained weights, and the others seeded ones."""

from collections.abc import Callable
from pathlib import Path

import timm
import torch
from onnxruntime import quantization
from sklearn import datasets
from torchvision import models, transforms

from zoo.catalog import Inputs, derive

USUAL_SIDE = 224


def photos(count: int, side: int = USUAL_SIDE) -> torch.Tensor:
    samples = datasets.load_sample_images().images
    images = [torch.tensor(image).permute(2, 0, 1) / 255 for image in samples]
    crop = transforms.RandomResizedCrop(side, scale=(0.3, 1))
    crops = [crop(images[index % len(images)]) for index in range(count)]
    return (torch.stack(crops) - 0.45) / 0.225


def measure_statistics(model: torch.nn.Module, side: int) -> None:
    """Real statistics keep the activations of seeded weights away from overflow and denormals."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
            layer.train()
    with torch.no_grad():
        model(photos(4, side))


def export(
    path: Path, build: Callable[[], torch.nn.Module], side: int = USUAL_SIDE, trained: bool = False
) -> Inputs:
    torch.manual_seed(0)
    model = build().eval()
    image = photos(1, side)
    if not trained:
        measure_statistics(model, side)

    torch.onnx.export(
        model.eval(), (image,), path, input_names=["x"], dynamo=False, opset_version=17
    )
    return {"x": image.numpy()}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        torch.manual_seed(0)
        self.samples = iter([{"x": photo[None].numpy()} for photo in photos(8)])

    def get_next(self) -> Inputs | None:
        return next(self.samples, None)


def quantize_resnet18(path: Path, form: str, activations: str) -> Inputs:
    def quantize(source: Path) -> None:
        quantization.quantize_static(
            source,
            path,
            Calibration(),
            quant_format=quantization.QuantFormat[form],
            activation_type=quantization.QuantType[activations],
            per_channel=True,
            reduce_range=True,
        )

    return derive(path, "resnet18", quantize)


def resnet18(path: Path) -> Inputs:
    return export(
        path, lambda: timm.create_model("resnet18.a1_in1k", pretrained=True), trained=True
    )


def resnet18_qdq(path: Path) -> Inputs:
    return quantize_resnet18(path, "QDQ", "QInt8")


def resnet18_qoperator(path: Path) -> Inputs:
    return quantize_resnet18(path, "QOperator", "QUInt8")


def efficientnet_b0(path: Path) -> Inputs:
    return export(path, models.efficientnet_b0)


def mobilenet_v3(path: Path) -> Inputs:
    return export(path, models.mobilenet_v3_small)


def convnext_tiny(path: Path) -> Inputs:
    return export(path, lambda: models.convnext_tiny(layer_scale=0.1))


def deeplabv3(path: Path) -> Inputs:
    build = models.segmentation.deeplabv3_mobilenet_v3_large
    return export(path, lambda: build(weights_backbone=None), side=320)
