"""The cases, by subject. A float attribute is a number that float32 holds, as ONNX's must be."""

from cases import activations, arithmetic, normalizations, products, reductions, training, windows

CASES = [
    case
    for module in (activations, arithmetic, normalizations, products, reductions, training, windows)
    for case in module.CASES
]
