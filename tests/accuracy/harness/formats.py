"""The float dtypes, and rounding to them without Tenon's help."""

from dataclasses import dataclass

import numpy as np

# The references' numbers: 64 bits of precision, and exponents up to 16383.
Real = np.longdouble


@dataclass(frozen=True)
class Format:
    name: str
    precision: int
    greatest_exponent: int
    onnx_code: int
    mxnet_code: int

    @property
    def epsilon(self):
        return 2.0 ** (1 - self.precision)

    @property
    def working(self):
        """The 16-bit floats are computed in float32, and rounded once."""
        return FLOAT32 if self.precision < FLOAT32.precision else self

    @property
    def greatest(self):
        return (2 - self.epsilon) * 2.0**self.greatest_exponent

    @property
    def least_normal(self):
        return 2.0 ** (1 - self.greatest_exponent)

    @property
    def carrier(self):
        """The NumPy dtype that holds its numbers."""
        return np.dtype("float32" if self.name == "bfloat16" else self.name)

    def round(self, numbers):
        """The nearest of its numbers, with finite ones kept finite."""
        numbers = np.asarray(numbers, Real)
        bounded = np.clip(numbers, -self.greatest, self.greatest)
        exponents = np.maximum(np.frexp(bounded)[1], 2 - self.greatest_exponent) - self.precision
        rounded = np.ldexp(np.rint(np.ldexp(bounded, -exponents)), exponents)
        return np.where(np.isfinite(numbers), rounded, numbers)


FLOAT16 = Format("float16", 11, 15, onnx_code=10, mxnet_code=2)
BFLOAT16 = Format("bfloat16", 8, 127, onnx_code=16, mxnet_code=12)
FLOAT32 = Format("float32", 24, 127, onnx_code=1, mxnet_code=0)
FLOAT64 = Format("float64", 53, 1023, onnx_code=11, mxnet_code=1)
FORMATS = (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)
