"""An operator's gradient, or its decomposition, as its autograd formula.

PyTorch traces the backward pass, so the gradient is an operator too.
"""

from collections.abc import Sequence
from typing import Any

import torch

from ._overload import Overload, slot_at

# What the gradient takes after the inputs. There is a head for each output that is reached.
_PARAMETERS = ("Tensor[] _outputs", "Tensor[] _heads", "bool[] _reached", "bool[] _wanted")

_PLAIN_KEYS = (
    torch.DispatchKeySet(torch.DispatchKey.CPU).add(torch.DispatchKey.AutogradCPU).raw_repr()
)


def _type_alone(tensor: torch.Tensor) -> torch.Tensor:
    """Stands in for a tensor whose elements are not needed, so that it may be freed or changed."""
    return tensor.new_zeros(()).expand(tensor.shape)


def _spread(items: Sequence[Any], chosen: Sequence[bool]) -> list[Any]:
    """The items in the chosen places, and None in the others."""
    remaining = iter(items)
    return [next(remaining) if is_chosen else None for is_chosen in chosen]


class _Formula:
    def __init__(self, forward: Overload) -> None:
        self._forward = forward
        self._signature = forward.signature
        self.op = forward.define(
            f"_{forward.name.replace('.', '_')}_backward",
            self._signature.text(*_PARAMETERS),
            "Tensor[]",
            self._run,
            self._fake,
        )

    def save(self, ctx: Any, inputs: Any, output: Any, keyword_only_inputs: Any = None) -> None:
        schema = self._forward.schema
        tensors = self._signature.inputs_of(inputs)
        outputs = [output] if isinstance(output, torch.Tensor) else output

        decomposes = schema.has_decomposition and not schema.has_gradient
        needed = [decomposes or slot_at(schema.inputs, i).saved for i in range(len(tensors))]
        needed += [slot_at(schema.outputs, index).saved for index in range(len(outputs))]
        ctx.save_for_backward(
            *[
                tensor if is_needed or tensor is None else _type_alone(tensor)
                for tensor, is_needed in zip([*tensors, *outputs], needed, strict=True)
            ]
        )
        ctx.input_count = len(tensors)
        ctx.keywords = keyword_only_inputs or {}
        ctx.set_materialize_grads(False)

    def backward(self, ctx: Any, *heads: Any) -> tuple[Any, ...]:
        if isinstance(heads[0], list):
            heads = tuple(heads[0])
        saved = ctx.saved_tensors
        inputs, outputs = saved[: ctx.input_count], saved[ctx.input_count :]

        # It has an item for each argument that the call gave, which for a list is a list.
        needs = list(ctx.needs_input_grad)
        has_items = isinstance(needs[-1], list)
        wanted = [*needs[:-1], *needs[-1]] if has_items else needs[: len(inputs)]
        gradients = self.op(
            *self._signature.arguments_of(inputs),
            list(outputs),
            [head for head in heads if head is not None],
            [head is not None for head in heads],
            wanted,
            **ctx.keywords,
        )

        spread = _spread(gradients, wanted)
        if has_items:
            return tuple(self._signature.arguments_of(spread))
        return (*spread, *[None] * (len(needs) - len(spread)))

    def _run(self, /, *arguments: Any, **keywords: Any) -> list[torch.Tensor]:
        *given, outputs, heads, reached, wanted = arguments
        inputs = self._signature.inputs_of(given)
        attributes = self._signature.attributes_of(keywords)
        try:
            return self._forward.calls.differentiate(
                inputs, attributes, outputs, _spread(heads, reached), wanted
            )
        except Exception as error:
            self._forward.fail(error, inputs)

    def _fake(self, /, *arguments: Any, **keywords: Any) -> list[torch.Tensor]:
        inputs = self._signature.inputs_of(arguments[: -len(_PARAMETERS)])
        chosen = zip(inputs, arguments[-1], strict=False)
        return [x.new_empty(x.shape) for x, is_wanted in chosen if is_wanted]

    def refuse_again(self, ctx: Any, *heads: Any) -> None:
        raise NotImplementedError(
            f"{self._forward.schema.name} has no second derivative in PyTorch"
        )


def _add_shortcut(forward: Overload) -> None:
    """Spares a call that records nothing its second trip through the dispatcher, a third of the
    cost of a small one. A mode or a special tensor shows in the keys, and goes the long way."""
    recording = torch.library.get_kernel(forward.op, "AutogradCPU")
    needs_gradient, run = torch._C._any_requires_grad, forward.run

    def kernel(keys: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if keys.raw_repr() == _PLAIN_KEYS and not (
            needs_gradient(*arguments) and torch.is_grad_enabled()
        ):
            return run(*arguments, **keywords)
        return recording.call_boxed(keys, *arguments, **keywords)

    forward.library.impl(forward.name, kernel, "AutogradCPU", with_keyset=True)


def register_autograd(forward: Overload) -> None:
    formula = _Formula(forward)
    library = forward.library
    torch.library.register_autograd(
        forward.op.name(), formula.backward, setup_context=formula.save, lib=library
    )
    torch.library.register_autograd(formula.op.name(), formula.refuse_again, lib=library)
    _add_shortcut(forward)
