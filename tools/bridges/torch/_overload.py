"""An operator's kernel and fake kernel in PyTorch's dispatcher."""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from tenon import _core, _errors
from tenon._core import Slot
from torch._library.effects import EffectType
from torch.autograd import forward_ad

from ._fake import fake_outputs
from ._signature import Inexpressible, Signature, dtype_name

# The dispatch key of a kernel that takes the tensors of any device.
ANY_DEVICE = "CompositeExplicitAutograd"


def slot_at(slots: Sequence[Slot], index: int) -> Slot:
    return slots[min(index, len(slots) - 1)]


class Overload:
    """An operator with a fixed choice of its optional outputs."""

    def __init__(self, operator: _core.Operator, name: str, output_count: int | None) -> None:
        self.schema = operator.schema
        self.signature = Signature(self.schema)
        self.calls = _core.TorchCalls(
            operator, torch.Tensor.__dlpack_c_exchange_api__, output_count
        )

        domain, _, self.op_type = self.schema.name.rpartition(".")
        self.domain = domain or "tenon"
        self.namespace = self.domain.replace(".", "_")
        self.name = f"{self.op_type}.{name}" if name else self.op_type
        self._output_count = output_count

    def register(self) -> None:
        # What a library has defined ends with it.
        try:
            self.library = torch.library.Library(self.namespace, "FRAGMENT")
        except ValueError as error:
            raise Inexpressible(f"PyTorch reserves the namespace '{self.namespace}'") from error

        if self.op_type in vars(torch._ops._OpNamespace(self.namespace)):
            raise Inexpressible(f"PyTorch reserves the name '{self.op_type}'")

        count = self._output_count
        returns = "Tensor[]" if count is None else f"({', '.join(['Tensor'] * count)})"
        self.op = self.define(self.name, self.signature.text(), returns, self.run, self._fake)
        if self.schema.side_effects:
            self.library._register_effectful_op(self.op.name(), EffectType.ORDERED)

    def define(self, name: str, parameters: str, returns: str, kernel: Any, fake: Any) -> Any:
        try:
            self.library.define(
                f"{name}{parameters} -> {returns}", tags=[torch.Tag.pt2_compliant_tag]
            )
        except RuntimeError as error:
            raise Inexpressible(str(error).strip()) from error

        self.library.impl(name, kernel, ANY_DEVICE)
        torch.library.register_fake(f"{self.namespace}::{name}", fake, lib=self.library)
        packet, _, overload = name.partition(".")
        return getattr(getattr(getattr(torch.ops, self.namespace), packet), overload or "default")

    def result_of(self, outputs: list[Any]) -> Any:
        if self._output_count is None:
            return outputs
        return outputs[0] if self._output_count == 1 else tuple(outputs)

    def _inputs_of(self, arguments: Sequence[Any]) -> Sequence[Any]:
        # A kernel is not shown the tangents, and PyTorch would take the result's to be zero.
        if forward_ad._current_level >= 0:
            raise NotImplementedError(f"{self.schema.name} has no forward-mode derivative")
        return self.signature.inputs_of(arguments)

    def run(self, /, *arguments: Any, **keywords: Any) -> Any:
        inputs = self._inputs_of(arguments)
        try:
            outputs = self.calls.run(inputs, keywords and self.signature.attributes_of(keywords))
        except Exception as error:
            self.fail(error, inputs)
        return self.result_of(outputs)

    def _fake(self, /, *arguments: Any, **keywords: Any) -> Any:
        if self.schema.side_effects and torch.onnx.is_in_onnx_export():
            raise NotImplementedError(
                f"{self.schema.name} has side effects, which PyTorch's exporter to ONNX cannot keep"
            )

        inputs = self._inputs_of(arguments)
        attributes = self.signature.attributes_of(keywords)
        try:
            return self.result_of(fake_outputs(self.schema, self.calls, inputs, attributes))
        except _errors.Error as error:
            self.fail(error, inputs)

    def fail(self, error: Exception, inputs: Sequence[Any]) -> NoReturn:
        """Raises an error as PyTorch's own operators would, and names what Tenon cannot take."""
        for index, tensor in enumerate(inputs):
            if tensor is not None and (lack := _lack_in(tensor)):
                name = slot_at(self.schema.inputs, index).name
                message = f"{self.schema.name}: input '{name}' has the unsupported {lack}"
                raise NotImplementedError(message) from None

        if isinstance(error, _errors.OutOfMemoryError):
            raise torch.OutOfMemoryError(str(error)) from None
        if isinstance(error, _errors.UnsupportedError):
            raise NotImplementedError(str(error)) from None
        if isinstance(error, _errors.Error):
            raise RuntimeError(str(error)) from None
        raise error


def _lack_in(tensor: torch.Tensor) -> str:
    if dtype_name(tensor.dtype) not in _core.DType.__members__:
        return f"dtype {dtype_name(tensor.dtype)}"
    if tensor.layout != torch.strided:
        return f"layout {tensor.layout}"
    return "" if tensor.device.type in ("cpu", "cuda", "meta") else f"device {tensor.device}"


def overloads_of(operator: _core.Operator) -> list[Overload]:
    """The default one gives the required outputs, and `all_outputs` the optional ones too."""
    outputs = operator.schema.outputs
    if outputs[-1].variadic:
        return [Overload(operator, "", None)]

    overloads = [Overload(operator, "", sum(not slot.optional for slot in outputs))]
    if outputs[-1].optional:
        overloads.append(Overload(operator, "all_outputs", len(outputs)))
    return overloads
