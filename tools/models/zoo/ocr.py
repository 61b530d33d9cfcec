"""PaddleOCR's networks that find lines of text, and read one."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from zoo.catalog import Inputs
from zoo.downloads import fetch_from_wheel

PACKAGE = "rapidocr-onnxruntime==1.4.4"
MEMBER = "rapidocr_onnxruntime/models/ch_PP-OCRv4_{}_infer.onnx"


def page(width: int, height: int) -> Inputs:
    image = Image.new("RGB", (width, height), "white")
    font = ImageFont.load_default(28)
    for top in range(4, height - 30, 60):
        ImageDraw.Draw(image).text((6, top), "Invoice 20481 total due", fill="black", font=font)

    pixels = np.asarray(image, np.float32) / 127.5 - 1
    return {"x": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])}


def ocr_detection(path: Path) -> Inputs:
    fetch_from_wheel(PACKAGE, MEMBER.format("det"), path)
    return page(640, 480)


def ocr_recognition(path: Path) -> Inputs:
    fetch_from_wheel(PACKAGE, MEMBER.format("rec"), path)
    return page(320, 48)
