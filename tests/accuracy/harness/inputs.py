"""Inputs chosen to hurt."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from harness.formats import Real


def ordinary(random, shape, _):
    return random.normal(size=shape).astype(Real) * 2


def large(random, shape, format):
    """Numbers whose squares overflow."""
    return ordinary(random, shape, format) * format.greatest**0.7


def huge(random, shape, format):
    """Numbers whose sums overflow."""
    return random.uniform(0.5, 1, shape) * random.choice([-1, 1, 1], shape) * Real(format.greatest)


def tiny(random, shape, format):
    """Numbers whose squares underflow."""
    return ordinary(random, shape, format) * format.least_normal**0.8


def far_from_zero(random, shape, format):
    return ordinary(random, shape, format) + format.epsilon**-0.6


def flat(_, shape, __):
    """Rounding errors that all lean one way, and no variance."""
    return np.full(shape, 200.7, Real)


def zeros(random, shape, format):
    """Scattered ones, after a first half that has nothing else."""
    numbers = ordinary(random, shape, format) * random.integers(2, size=shape)
    numbers.flat[: numbers.size // 2] = 0
    return numbers


def every_magnitude(random, shape, format):
    exponents = random.uniform(-1, 1, shape) * (format.greatest_exponent - 1)
    return random.choice([-1, 1], shape) * np.exp2(exponents.astype(Real))


def tails(random, shape, format):
    """Up to where an exponential leaves the range, and more densely near 0."""
    reach = 1.2 * np.log(format.greatest)
    return (random.choice([-1, 1], shape) * reach * random.random(shape) ** 2).astype(Real)


def infinities(random, shape, format):
    numbers = ordinary(random, shape, format)
    numbers.flat[[0, -1]] = -np.inf, np.inf
    return numbers


PATTERNS = {
    pattern.__name__: pattern
    for pattern in (
        *(ordinary, large, huge, tiny, far_from_zero),
        *(flat, zeros, every_magnitude, tails, infinities),
    )
}


@dataclass(frozen=True)
class Hurt:
    """An input that follows each pattern, after `adjust` has brought it into the domain."""

    shape: tuple[int, ...]
    adjust: Callable = np.positive


def hurt(*shape, adjust=np.positive):
    return Hurt(shape, adjust)


def weights(*shape, low=-2.0, high=2.0):
    """A constant of everyday numbers."""
    return np.random.default_rng(shape).uniform(low, high, shape)


def is_real(operand):
    return isinstance(operand, Hurt) or (operand is not None and operand.dtype.kind == "f")


def draw(operands, pattern, format, random):
    """Numbers of the format for each float operand. The others stay as they are."""

    def numbers_for(operand):
        if isinstance(operand, Hurt):
            return format.round(operand.adjust(PATTERNS[pattern](random, operand.shape, format)))
        return format.round(operand) if is_real(operand) else operand

    return [numbers_for(operand) for operand in operands]
