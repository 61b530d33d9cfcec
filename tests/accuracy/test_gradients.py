"""First and second derivatives are PyTorch's, where those are finite. See gradients/record.py."""

import json
from pathlib import Path

import numpy as np
import pytest
import tenon
from harness.case import MODES
from harness.formats import FORMATS, Real
from harness.inputs import hurt
from harness.subjects import Mxnet, Onnx, Operator, as_tensor, inputs_for, name_of

RECORDED = json.loads((Path(__file__).parent / "gradients/recorded.json").read_text())
MASK = [[0, 0.5], [-np.inf, -np.inf]]
STORED = [np.zeros(4), np.ones(4)]


def leaky(kind, **settings):
    return Mxnet("LeakyReLU", act_type=kind, **settings)


def reduction(operator, op_type, mxnet=None):
    return [
        Operator(operator, [1]),
        Onnx(op_type, [1], keepdims=0),
        *([Mxnet(mxnet, axis=1)] if mxnet else []),
    ]


SUBJECTS = {
    "softplus": [Operator("softplus"), Onnx("Softplus"), Mxnet("Activation", act_type="softrelu")],
    "mish": [Onnx("Mish")],
    "swish": [Onnx("Swish")],
    "gelu": [Operator("gelu"), Onnx("Gelu"), leaky("gelu")],
    "tanh_gelu": [Operator("gelu", approximate=True)],
    "sigmoid": [Operator("sigmoid")],
    "tanh": [Operator("tanh")],
    "elu": [Onnx("Elu"), leaky("elu", slope=1)],
    "celu": [Onnx("Celu", alpha=0.5)],
    "selu": [Onnx("Selu"), leaky("selu")],
    "leaky_relu": [Onnx("LeakyRelu", alpha=0.25), Onnx("PRelu", [0.25]), leaky("leaky")],
    "relu": [Operator("relu")],
    "abs": [Operator("abs")],
    "softsign": [Onnx("Softsign"), Mxnet("softsign")],
    "hard_swish": [Onnx("HardSwish")],
    "shrink": [Onnx("Shrink", lambd=1.0, bias=1.0)],
    **{
        name: [Operator(name)]
        for name in ("expm1", "log1p", "arcsinh", "arccosh", "arctanh", "erf")
    },
    **{
        f"power_{n}": [
            Operator("power", float(n)),
            Onnx("Pow", n),
            Mxnet("_power_scalar", scalar=n),
        ]
        for n in range(4)
    },
    "power": [Operator("power"), Onnx("Pow")],
    "maximum": [Operator("maximum"), Onnx("Max")],
    "max": reduction("max", "ReduceMax", "max"),
    "prod": reduction("prod", "ReduceProd", "prod"),
    "cumprod": [Onnx("CumProd", 1, opset=26)],
    "norm_1": [Operator("norm", [1], order=1.0), Onnx("ReduceL1", [1], keepdims=0)],
    "norm_2": reduction("norm", "ReduceL2", "norm"),
    "norm_3": [Operator("norm", [1], order=3.0)],
    "log_sum": [Onnx("ReduceLogSum", [1], keepdims=0)],
    "logsumexp": reduction("logsumexp", "ReduceLogSumExp"),
    "softmax": [Operator("softmax"), Onnx("Softmax"), Onnx("Softmax", opset=11)],
    "cold_softmax": [Mxnet("softmax", temperature=0.5)],
    "log_softmax": [Operator("log_softmax"), Onnx("LogSoftmax")],
    "mean_of_three": [Onnx("Mean")],
    "layer_norm": [Operator("layer_norm"), Onnx("LayerNormalization"), Mxnet("LayerNorm", axis=1)],
    "rms_norm": [Onnx("RMSNormalization")],
    "group_norm": [Onnx("GroupNormalization", num_groups=2)],
    "instance_norm": [Onnx("InstanceNormalization"), Mxnet("InstanceNorm", eps=1e-5)],
    "batch_norm": [Operator("batch_norm_training", *STORED)],
    "mean_variance": [Onnx("MeanVarianceNormalization", axes=[1])],
    "unit_vector": [Onnx("LpNormalization")],
    "padded_unit_vector": [Mxnet("L2Normalization", eps=2.0**-10)],
    "local_response": [
        Onnx("LRN", size=3, alpha=0.125, bias=2.0),
        Mxnet("LRN", nsize=3, alpha=0.125),
    ],
    "lp_pool": [
        Onnx("LpPool", kernel_shape=[1, 2]),
        Mxnet("Pooling", pool_type="lp", p_value=2, kernel=(1, 2)),
    ],
    "global_lp_pool": [Onnx("GlobalLpPool")],
    "gemm": [Onnx("Gemm", alpha=0.25, transB=1)],
    "attention": [Onnx("Attention", MASK)],
    "attention_tokens_first": [Operator("attention", MASK, zero_masked_rows=True)],
}


def differentiated(graph, inputs):
    """A graph with the gradients of the first output after the outputs, and its new input."""
    output = (
        f"{inputs[0]}.grad" if f"{inputs[0]}.grad" in graph.outputs else next(iter(graph.outputs))
    )
    both = tenon.differentiate(graph, outputs=output, inputs=inputs, heads=True)
    return both, f"{output}.head"


def assert_close(actual, expected, format, mixes_rows):
    """Where a row's terms cancel, its greatest element or a head's size sets the scale."""
    is_known = np.abs(expected) < format.greatest
    sizes = np.where(is_known, np.abs(expected), 0)
    if mixes_rows:
        sizes = sizes.max(-1, keepdims=True) + 0.125

    # ONNX's default attributes are rounded to float32, and PyTorch's own tails cancel at 1e-15.
    precision = 4 * format.epsilon + 256 * format.working.epsilon + 1e-7
    errors = np.abs(np.asarray(actual) - expected)
    assert np.all(~is_known | (errors <= precision * sizes + max(format.least_normal, 1e-14))), (
        f"{format.name} {np.asarray(actual).tolist()} is not {expected.tolist()}"
    )


def test_each_recorded_point_has_subjects():
    assert set(SUBJECTS) == set(RECORDED)


@pytest.mark.parametrize(
    ("point", "subject"), [(name, each) for name in SUBJECTS for each in SUBJECTS[name]], ids=str
)
def test_derivatives_are_pytorchs(point, subject):
    recorded = RECORDED[point]
    numbers = [np.array(each, Real) for each in recorded["inputs"]]
    names = [name_of(place) for place in range(len(numbers))]

    for format in filter(subject.takes, FORMATS):
        graph = subject.graph([hurt(*each.shape) for each in numbers], format)
        inputs = inputs_for(graph, numbers, format)
        for order, head in zip(("first", "second"), recorded["heads"], strict=True):
            graph, head_name = differentiated(graph, names)
            inputs[head_name] = as_tensor(np.array(head), format)
            for mode in MODES:
                results = tenon.compile(graph, mode=mode)(inputs)
                for actual, expected in zip(
                    list(results.values())[-len(names) :], recorded[order], strict=True
                ):
                    assert_close(actual, np.array(expected), format, numbers[0].ndim > 1)
