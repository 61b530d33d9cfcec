"""A plugin's operators as PyTorch's, made from their schemas and hooks alone."""

import os
import warnings
from collections.abc import Callable
from typing import Any

import tenon
import torch
from tenon import _core

from ._autograd import register_autograd
from ._overload import Overload, overloads_of
from ._signature import Inexpressible

__all__ = ["load_plugin", "onnx_translations"]

# By the name of their operator.
_bridged: dict[str, list[Overload]] = {}


def load_plugin(path: str | os.PathLike[str]) -> tenon.PluginInfo:
    """Loads a plugin, and makes each of its operators `torch.ops.NAMESPACE.NAME`.

    An operator that PyTorch cannot express is left out, with a warning that says why.
    """
    if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        raise RuntimeError(f"Tenon needs PyTorch 2.10 or later, but this is {torch.__version__}")

    plugin = tenon.load_plugin(path)
    schemas = [operator.schema for operator in _core.operators()]
    for name in sorted({schema.name for schema in schemas if schema.plugin == plugin.name}):
        if name not in _bridged:
            try:
                _bridged[name] = _bridge(_core.require_operator(name, 0))
            except Inexpressible as refusal:
                warnings.warn(f"{name} is left out of PyTorch: {refusal}", RuntimeWarning, 2)
    return plugin


def _bridge(operator: _core.Operator) -> list[Overload]:
    overloads = overloads_of(operator)
    for overload in overloads:
        overload.register()
        register_autograd(overload)
    return overloads


def onnx_translations() -> dict[Any, Callable[..., Any]]:
    """For `torch.onnx.export`'s `custom_translation_table`: each operator that has been loaded, as
    one node in its own domain."""
    from ._onnx import translations

    return translations([overload for overloads in _bridged.values() for overload in overloads])
