"""Tenon's operators in other frameworks: `tenon.bridges.torch` and `tenon.bridges.onnxruntime`."""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """Imports a bridge on first use, so that only those who use PyTorch need it."""
    if name not in ("onnxruntime", "torch"):
        raise AttributeError(f"there is no bridge to '{name}', only to onnxruntime and torch")
    return import_module(f"{__name__}.{name}")
