"""Activations and softmaxes, whose tails must keep their digits."""

import math

import numpy as np
from harness.case import Case
from harness.formats import Real
from harness.inputs import hurt, weights
from harness.subjects import Microsoft, Mxnet, Onnx, Operator

X = hurt(3, 71)
SELU_ALPHA, SELU_SCALE = Real("1.6732632423543772848"), Real("1.0507009873554804934")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softplus(x):
    return np.logaddexp(x, 0)


def elu(x, alpha):
    return np.where(x > 0, x, alpha * np.expm1(x))


def gated(x, gate):
    return np.where(gate == 0, 0, x * gate)


def gelu(x):
    erfc = np.vectorize(math.erfc, otypes=[float])
    return gated(x, erfc((-x / np.sqrt(Real(2))).astype(float)).astype(Real) / 2)


def tanh_gelu(x):
    return gated(x, sigmoid(np.sqrt(8 / Real(np.pi)) * (x + Real("0.044715") * x**3)))


def below_greatest(x, axis):
    return x - x.max(axis, keepdims=True)


def log_of_sum(shifted, axis):
    """log(sum(exp(shifted))), where the greatest is 0."""
    powers = np.sort(np.exp(shifted), axis)
    return np.log1p(
        np.delete(powers, -1, axis).sum(axis, keepdims=True) + 0 * powers.sum(axis, keepdims=True)
    )


def log_softmax(x, axis=-1):
    shifted = below_greatest(x, axis)
    return shifted - log_of_sum(shifted, axis)


def softmax(x, axis=-1):
    powers = np.exp(below_greatest(x, axis))
    return powers / powers.sum(axis, keepdims=True)


def softmax_cases(shape, axis):
    """A softmax depends only on differences, so its inputs count as exact but for those."""

    def case(formula, subjects, sign=1):
        def doubt(x):
            return np.abs(below_greatest(sign * x, axis))

        return Case(lambda x: formula(sign * x, axis), [hurt(*shape)], subjects, doubt=doubt)

    for formula, name, op_type in [
        (softmax, "softmax", "Softmax"),
        (log_softmax, "log_softmax", "LogSoftmax"),
    ]:
        subjects = [Operator(name, axis=axis), Onnx(op_type, axis=axis), Mxnet(name, axis=axis)]
        yield case(formula, subjects)
    if math.prod(shape) < 1000:
        yield case(softmax, [Mxnet("softmin", axis=axis)], sign=-1)


def leaky(kind, **settings):
    return Mxnet("LeakyReLU", act_type=kind, **settings)


def activation(kind):
    return Mxnet("Activation", act_type=kind)


CASES = [
    Case(
        lambda x: np.maximum(x, 0),
        [X],
        [Operator("relu"), Onnx("Relu"), Mxnet("relu"), activation("relu")],
        exact=True,
    ),
    Case(
        sigmoid,
        [X],
        [Operator("sigmoid"), Onnx("Sigmoid"), Mxnet("sigmoid"), Mxnet("LogisticRegressionOutput")],
    ),
    Case(softplus, [X], [Operator("softplus"), Onnx("Softplus"), activation("softrelu")]),
    Case(lambda x: gated(x, np.tanh(softplus(x))), [X], [Onnx("Mish")]),
    Case(
        lambda x: gated(x, sigmoid(1.75 * x)),
        [X],
        [Onnx("Swish", alpha=1.75), Microsoft("QuickGelu", alpha=1.75)],
    ),
    Case(lambda x: gated(x, sigmoid(-x)), [X], [Onnx("Swish", alpha=-1.0)]),
    Case(lambda a, b: a * sigmoid(a) * b, [X, weights(3, 71)], [Onnx("SwiGLU", opset=28)]),
    Case(gelu, [X], [Operator("gelu"), Onnx("Gelu"), Microsoft("Gelu"), leaky("gelu")]),
    Case(
        tanh_gelu,
        [X],
        [
            Operator("gelu", approximate=True),
            Onnx("Gelu", approximate="tanh"),
            Microsoft("FastGelu"),
        ],
    ),
    Case(lambda x: elu(x, 1.5), [X], [Onnx("Elu", alpha=1.5), leaky("elu", slope=1.5)]),
    Case(lambda x: 3 * elu(x, 1.5), [X], [Onnx("Selu", alpha=1.5, gamma=3.0)]),
    Case(lambda x: SELU_SCALE * elu(x, SELU_ALPHA), [X], [leaky("selu")]),
    Case(lambda x: np.where(x > 0, x, 3 * np.expm1(x / 3)), [X], [Onnx("Celu", alpha=3.0)]),
    Case(
        lambda x: np.where(x > 0, x, x * 3 * 2.0**-26),
        [X],
        [Onnx("LeakyRelu", alpha=3 * 2.0**-26), leaky("leaky", slope=3 * 2.0**-26)],
    ),
    Case(
        lambda x, slope: np.where(x > 0, x, x * slope),
        [X, weights(71)],
        [Onnx("PRelu"), leaky("prelu")],
    ),
    Case(
        lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x))),
        [X],
        [Onnx("Softsign"), Mxnet("softsign"), activation("softsign")],
    ),
    Case(
        lambda x: np.clip(x * 0.1875 + 0.5, 0, 1),
        [X],
        [Onnx("HardSigmoid", alpha=0.1875), Mxnet("hard_sigmoid", alpha=0.1875)],
    ),
    Case(
        lambda x: gated(x, np.clip((x + 3) / 6, 0, 1)),
        [X],
        [Onnx("HardSwish")],
        doubt=np.zeros_like,
    ),
    Case(
        lambda x: np.where(np.abs(x) > 0.5, x - np.sign(x) * (1 + 2.0**-13), 0),
        [X],
        [Onnx("Shrink", lambd=0.5, bias=1 + 2.0**-13)],
    ),
    Case(lambda x: np.where(x > 1, x, 0), [X], [Onnx("ThresholdedRelu")], exact=True),
    *softmax_cases((6, 5), -1),
    *softmax_cases((5, 19), 0),
    *softmax_cases((1, 8000), -1),
    *softmax_cases((1500, 2), 0),
    Case(
        softmax,
        [X],
        [Onnx("Softmax", opset=11), *map(Mxnet, ["SoftmaxActivation", "SoftmaxOutput", "Softmax"])],
    ),
    Case(lambda x: softmax(x * 8), [X], [Mxnet("softmax", temperature=0.125)]),
]
