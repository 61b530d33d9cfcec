"""Sums, products, norms and extremes, along rows, down columns and over long axes."""

import numpy as np
from harness.case import Case
from harness.inputs import hurt
from harness.subjects import Mxnet, Onnx, Operator

from cases.activations import log_of_sum

LAYOUTS = [((8, 4), 1), ((5, 19), 0), ((1, 8000), 1), ((1500, 2), 0)]


def norm(x, order, axis, **options):
    return (np.abs(x) ** order).sum(axis, **options) ** (1 / x.dtype.type(order))


def logsumexp(x, axis):
    greatest = x.max(axis, keepdims=True)
    result = np.where(np.isinf(greatest), greatest, greatest + log_of_sum(x - greatest, axis))
    return result.squeeze(axis)


def along(shape, axis):
    def subjects(operator=None, onnx=None, mxnet="", **settings):
        return [
            *([Operator(operator, [axis], **settings)] if operator else []),
            *([Onnx(onnx, [axis], keepdims=0)] if onnx else []),
            *(Mxnet(name, axis=axis) for name in mxnet.split()),
        ]

    def case(formula, subjects, adjust=np.positive, **options):
        return Case(lambda x: formula(x, axis), [hurt(*shape, adjust=adjust)], subjects, **options)

    yield case(np.sum, subjects("sum", "ReduceSum", "sum sum_axis"))
    yield case(np.mean, subjects("mean", "ReduceMean", "mean"))
    yield case(lambda x, axis: norm(x, 2, axis), subjects("norm", "ReduceL2", "norm"))
    yield case(logsumexp, subjects("logsumexp", "ReduceLogSumExp"))
    yield case(lambda x, axis: np.log(x.sum(axis)), subjects(onnx="ReduceLogSum"), adjust=np.abs)
    yield case(lambda x, axis: (x * x).sum(axis), subjects(onnx="ReduceSumSquare"))
    yield case(np.cumsum, [Operator("cumsum", axis=axis), Onnx("CumSum", axis)])
    if max(shape) > 100:
        return

    yield case(np.prod, subjects("prod", "ReduceProd", "prod"))
    yield case(np.cumprod, [Operator("cumprod", axis=axis), Onnx("CumProd", axis, opset=26)])
    yield case(lambda x, axis: norm(x, 3, axis), subjects("norm", order=3.0))
    yield case(
        lambda x, axis: norm(x, 1, axis),
        [*subjects("norm", "ReduceL1", order=1.0), Mxnet("norm", axis=axis, ord=1)],
    )
    yield case(np.max, subjects("max", "ReduceMax", "max max_axis"), exact=True)
    yield case(np.min, subjects("min", "ReduceMin", "min min_axis"), exact=True)
    yield case(np.any, subjects("any"))
    yield case(np.all, subjects("all"))
    for formula, op_type in [(np.argmax, "ArgMax"), (np.argmin, "ArgMin")]:
        name = op_type.lower()
        yield case(
            formula,
            [
                Operator(name, axis=axis),
                Onnx(op_type, axis=axis, keepdims=0),
                Mxnet(name, axis=axis),
            ],
        )


def scatter_add(x, indices, updates):
    sums = x.copy()
    np.add.at(sums, indices, updates)
    return sums


def scatter_cases(count):
    indices = np.arange(count) % 2
    operands = [hurt(3), indices, hurt(count)]
    yield Case(
        scatter_add, operands, [Operator("scatter_add"), Onnx("ScatterElements", reduction="add")]
    )
    yield Case(
        lambda x, indices, updates: scatter_add(x, indices[:, 0], updates),
        [hurt(3), indices[:, None], hurt(count)],
        [Operator("scatter_nd", combine="add"), Onnx("ScatterND", reduction="add")],
    )


CASES = [
    *(case for shape, axis in LAYOUTS for case in along(shape, axis)),
    Case(lambda x: x.sum((0, 2)), [hurt(3, 4, 5)], [Operator("sum", [0, 2])]),
    Case(lambda x: x.sum(0), [hurt(300, 5)], [Operator("sum_like", np.zeros(5))]),
    *scatter_cases(6),
    *scatter_cases(4000),
]
