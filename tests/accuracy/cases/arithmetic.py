"""Elementwise arithmetic, elementary functions, rounding and comparisons."""

import math

import numpy as np
from harness.case import Case
from harness.formats import Real
from harness.inputs import hurt
from harness.subjects import Mxnet, Onnx, Operator

# Whole vectors of any width, and a rest.
X = hurt(211)
POSITIVE = hurt(211, adjust=np.abs)
WITHIN_ONE = hurt(211, adjust=np.tanh)


def erf(x):
    return np.vectorize(math.erf, otypes=[float])(x.astype(float)).astype(Real)


def named(operator=None, onnx=None, mxnet=""):
    return [
        *([Operator(operator)] if operator else []),
        *([Onnx(onnx)] if onnx else []),
        *map(Mxnet, mxnet.split()),
    ]


def floor_divide(x, y):
    return np.where(np.isinf(x) & (y != 0), np.nan, np.floor_divide(x, y))


def round_half_away(x):
    return np.sign(x) * np.where(np.abs(x) % 1 == 0.5, np.ceil(np.abs(x)), np.rint(np.abs(x)))


def round_half_down(x):
    return np.where(np.abs(x) % 1 == 0.5, np.floor(x), np.rint(x))


ELEMENTARY = [
    Case(np.sqrt, [POSITIVE], named("sqrt", "Sqrt", "sqrt")),
    Case(lambda x: 1 / np.sqrt(x), [POSITIVE], named(mxnet="rsqrt")),
    Case(np.exp, [X], named("exp", "Exp", "exp")),
    Case(np.expm1, [X], named("expm1")),
    Case(np.log, [POSITIVE], named("log", "Log", "log")),
    Case(np.log1p, [X], named("log1p")),
    Case(erf, [X], named("erf", "Erf", "erf")),
    Case(np.sin, [X], named("sin", "Sin", "sin"), doubt=np.zeros_like),
    Case(np.cos, [X], named("cos", "Cos", "cos"), doubt=np.zeros_like),
    Case(np.tan, [X], named("tan", "Tan"), doubt=np.zeros_like),
    Case(np.arcsin, [WITHIN_ONE], named("arcsin", "Asin")),
    Case(np.arccos, [WITHIN_ONE], named("arccos", "Acos")),
    Case(np.arctan, [X], named("arctan", "Atan")),
    Case(np.sinh, [X], named("sinh", "Sinh")),
    Case(np.cosh, [X], named("cosh", "Cosh")),
    Case(np.tanh, [X], named("tanh", "Tanh", "tanh")),
    Case(np.arcsinh, [X], named("arcsinh", "Asinh")),
    Case(np.arccosh, [POSITIVE], named("arccosh", "Acosh")),
    Case(np.arctanh, [WITHIN_ONE], named("arctanh", "Atanh")),
]

EXACT_UNARY = [
    Case(formula, [X], subjects, exact=True)
    for formula, subjects in [
        (np.abs, named("abs", "Abs", "abs")),
        (np.negative, named("negative", "Neg", "negative")),
        (np.sign, named("sign", "Sign", "sign")),
        (np.square, named("square", mxnet="square")),
        (np.floor, named("floor", "Floor", "floor")),
        (np.ceil, named("ceil", "Ceil", "ceil")),
        (np.rint, named("round", "Round")),
        (round_half_away, named(mxnet="round")),
        (round_half_down, named(mxnet="rint")),
        (np.trunc, named(mxnet="fix trunc")),
        (np.isnan, named("isnan", "IsNaN")),
        (np.isinf, named("isinf", "IsInf")),
        (lambda x: x == 0, named(mxnet="logical_not")),
        (
            lambda x: np.clip(x, -1, 6),
            [
                Operator("clip", -1.0, 6.0),
                Onnx("Clip", -1.0, 6.0),
                Mxnet("clip", a_min=-1, a_max=6),
            ],
        ),
    ]
]

# A formula, its subjects on two tensors, and MXNet's names with a number after and before.
OPERATIONS = [
    (
        np.add,
        named("add", "Add", "elemwise_add _Plus _plus _add _grad_add")
        + named(mxnet="broadcast_add broadcast_plus _npi_add"),
        "_plus_scalar _PlusScalar _npi_add_scalar",
        "",
    ),
    (
        np.subtract,
        named("subtract", "Sub", "elemwise_sub _Minus _minus _sub")
        + named(mxnet="broadcast_sub broadcast_minus _npi_subtract"),
        "_minus_scalar _MinusScalar _npi_subtract_scalar",
        "_rminus_scalar _RMinusScalar _npi_rsubtract_scalar",
    ),
    (
        np.multiply,
        named("multiply", "Mul", "elemwise_mul _Mul _mul broadcast_mul _npi_multiply"),
        "_mul_scalar _MulScalar _npi_multiply_scalar",
        "",
    ),
    (
        np.divide,
        named("divide", "Div", "elemwise_div _Div _div broadcast_div _npi_true_divide"),
        "_div_scalar _DivScalar",
        "_rdiv_scalar _RDivScalar",
    ),
    (
        np.remainder,
        named("remainder", mxnet="_mod _Mod broadcast_mod"),
        "_mod_scalar _ModScalar",
        "_rmod_scalar _RModScalar",
    ),
    (
        np.power,
        named("power", "Pow", "_power _Power broadcast_power"),
        "_power_scalar _PowerScalar",
        "_rpower_scalar _RPowerScalar",
    ),
    (
        np.maximum,
        named("maximum", "Max", "_maximum _Maximum broadcast_maximum"),
        "_maximum_scalar _MaximumScalar",
        "",
    ),
    (
        np.minimum,
        named("minimum", "Min", "_minimum _Minimum broadcast_minimum"),
        "_minimum_scalar _MinimumScalar",
        "",
    ),
    (np.fmod, [Operator("fmod"), Onnx("Mod", fmod=1)], "", ""),
    (floor_divide, named("floor_divide"), "", ""),
]

COMPARISONS = [
    (np.equal, named("equal", "Equal"), "equal"),
    (np.not_equal, named("not_equal"), "not_equal"),
    (np.greater, named("greater", "Greater"), "greater"),
    (np.greater_equal, named("greater_equal", "GreaterOrEqual"), "greater_equal"),
    (np.less, named("less", "Less"), "lesser"),
    (np.less_equal, named("less_equal", "LessOrEqual"), "lesser_equal"),
    (np.logical_and, [], "logical_and"),
    (np.logical_or, [], "logical_or"),
    (np.logical_xor, [], "logical_xor"),
]

# Neither fits a 16-bit float.
NUMBERS = (1 + 2.0**-13, 100003.0)


def with_number(formula, number, names, first=False):
    def applied(x):
        return formula(Real(number), x) if first else formula(x, Real(number))

    return Case(applied, [X], [Mxnet(name, scalar=number) for name in names.split()])


def binary_cases():
    for formula, subjects, after, before in OPERATIONS:
        yield Case(formula, [X, X], subjects)
        for number in NUMBERS:
            if after:
                yield with_number(formula, number, after)
            if before:
                yield with_number(formula, number, before, first=True)

    for formula, subjects, name in COMPARISONS:
        yield Case(formula, [X, X], subjects + named(mxnet=f"_{name} broadcast_{name}"))
        yield with_number(formula, 2, f"_{name}_scalar")


def near_one(x):
    return np.copysign(1 + np.tanh(x) / 64, x)


CASES = [
    *ELEMENTARY,
    *EXACT_UNARY,
    *binary_cases(),
    Case(np.reciprocal, [X], named("reciprocal", "Reciprocal", "reciprocal")),
    *(Case(lambda x, n=n: x**n, [X], [Operator("power", float(n))]) for n in (-1, 2, 3, 4)),
    # An exponent that a 16-bit float would round to an even number.
    Case(lambda x: x**2049, [hurt(211, adjust=near_one)], [Onnx("Pow", 2049)]),
    Case(lambda *x: sum(x), [X, X, X, X], named(None, "Sum", "add_n ElementWiseSum")),
    Case(lambda *x: sum(x) / 2, [X, X], named(onnx="Mean")),
    Case(lambda *x: sum(x) / 3, [X, X, X], named(onnx="Mean")),
]
