"""Normalisations. Those that subtract a mean must not depend on how far from 0 their input lies."""

import numpy as np
from harness.case import Case
from harness.inputs import hurt, weights
from harness.subjects import Microsoft, Mxnet, Onnx, Operator

from cases.reductions import norm

EPSILON = 2.0**-16


def centered(x, axes):
    near = x - x.mean(axes, keepdims=True)
    return near - near.mean(axes, keepdims=True)


def variance(x, axes):
    return np.square(centered(x, axes)).mean(axes, keepdims=True)


def standardized(x, axes, epsilon=EPSILON):
    return centered(x, axes) / np.sqrt(variance(x, axes) + epsilon)


def spread(axes):
    return lambda x: np.sqrt(variance(x, axes)) + np.zeros_like(x)


def per_channel(vector, x):
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def channel_affine(y, scale, bias):
    return y * per_channel(scale, y) + per_channel(bias, y)


def rms_normalized(x, scale):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPSILON) * scale


def layer_cases(rows, length):
    x, scale, bias = hurt(rows, length), weights(length), weights(length, low=0)
    yield Case(
        lambda x, scale, bias: standardized(x, 1) * scale + bias,
        [x, scale, bias],
        [
            Operator("layer_norm", epsilon=EPSILON),
            Onnx("LayerNormalization", epsilon=EPSILON),
            Mxnet("LayerNorm", eps=EPSILON),
            Mxnet("LayerNorm", eps=EPSILON, axis=1),
        ],
        doubt=spread(1),
    )
    yield Case(
        rms_normalized,
        [x, scale],
        [
            Operator("rms_norm", epsilon=EPSILON),
            Onnx("RMSNormalization", epsilon=EPSILON),
            Onnx("SimplifiedLayerNormalization", epsilon=EPSILON),
        ],
    )


def standardize_cases(shape, axes):
    """Groups that are columns, or in pieces, take the decomposition that other devices use."""

    def case(formula, output, epsilon=EPSILON, **options):
        subject = Operator("standardize", axes, epsilon=epsilon, output=output)
        return Case(formula, [hurt(*shape)], [subject], **options)

    yield case(lambda x: standardized(x, axes), 0, doubt=spread(axes))
    yield case(lambda x: standardized(x, axes, 0), 0, epsilon=0.0, doubt=spread(axes))
    yield case(lambda x: x.mean(axes, keepdims=True), 1)
    yield case(lambda x: variance(x, axes), 2, doubt=spread(axes))
    yield case(lambda x: 1 / np.sqrt(variance(x, axes) + EPSILON), 3, doubt=spread(axes))


def by_groups(function):
    return lambda x: function(x.reshape(2, 2, -1)).reshape(x.shape)


def lp_normalized(x, order):
    length = norm(x, order, 1, keepdims=True)
    return x / np.where(length == 0, 1, length)


def local_response(x, size, alpha, beta, bias):
    squares = np.pad(x * x, [(0, 0), ((size - 1) // 2, size // 2), (0, 0), (0, 0)])
    sums = sum(squares[:, first : first + x.shape[1]] for first in range(size))
    return x / (bias + x.dtype.type(alpha) / size * sums) ** beta


IMAGES = hurt(2, 4, 3, 7)
SCALE, BIAS = weights(4), weights(4, low=0)
STORED = [weights(4, high=1), weights(4, low=0.1)]
BATCH_AXES = (0, 2, 3)

CASES = [
    *layer_cases(4, 37),
    *layer_cases(1, 8000),
    Case(
        lambda x, skip, scale: standardized(x + skip, -1) * scale,
        [hurt(1, 4, 9), weights(1, 4, 9), weights(9)],
        [Microsoft("SkipLayerNormalization", epsilon=EPSILON)],
    ),
    Case(
        lambda x, skip, scale: rms_normalized(x + skip, scale),
        [hurt(1, 4, 9), weights(1, 4, 9), weights(9)],
        [Microsoft("SkipSimplifiedLayerNormalization", epsilon=EPSILON)],
    ),
    *standardize_cases((2, 3, 21), (0, 2)),
    *standardize_cases((21, 3), (0,)),
    Case(
        lambda x, scale, bias: standardized(x, 1) * scale + bias,
        [hurt(4, 9), weights(4, 1), weights(4, 9)],
        [Onnx("LayerNormalization", epsilon=EPSILON)],
        doubt=spread(1),
    ),
    Case(
        lambda x, scale, bias: channel_affine(standardized(x, (2, 3)), scale, bias),
        [IMAGES, SCALE, BIAS],
        [Onnx("InstanceNormalization", epsilon=EPSILON), Mxnet("InstanceNorm", eps=EPSILON)],
        doubt=spread((2, 3)),
    ),
    Case(
        lambda x, scale, bias: channel_affine(
            by_groups(lambda x: standardized(x, 2))(x), scale, bias
        ),
        [IMAGES, SCALE, BIAS],
        [Onnx("GroupNormalization", num_groups=2, epsilon=EPSILON)],
        doubt=by_groups(spread(2)),
    ),
    Case(
        lambda x: centered(x, BATCH_AXES) / (np.sqrt(variance(x, BATCH_AXES)) + 1e-9),
        [IMAGES],
        [Onnx("MeanVarianceNormalization")],
        doubt=spread(BATCH_AXES),
    ),
    Case(
        lambda x, scale, bias, mean, variance: channel_affine(
            x - per_channel(mean, x), scale / np.sqrt(variance + EPSILON), bias
        ),
        [IMAGES, SCALE, BIAS, *STORED],
        [
            Operator("batch_norm", epsilon=EPSILON),
            Onnx("BatchNormalization", epsilon=EPSILON),
            *(
                Mxnet(name, eps=EPSILON, fix_gamma=False)
                for name in [
                    "BatchNorm",
                    "BatchNorm_v1",
                    "CuDNNBatchNorm",
                    "_contrib_SyncBatchNorm",
                ]
            ),
        ],
    ),
    Case(
        lambda x, scale, bias, *_: channel_affine(standardized(x, BATCH_AXES), scale, bias),
        [IMAGES, SCALE, BIAS, *STORED],
        [
            Operator("batch_norm_training", epsilon=EPSILON),
            Onnx("BatchNormalization", epsilon=EPSILON, training_mode=1, outputs=3),
        ],
        doubt=spread(BATCH_AXES),
    ),
    *(
        Case(lambda x, p=p: lp_normalized(x, p), [hurt(*shape)], [Onnx("LpNormalization", p=p)])
        for p, shape in [(1, (4, 9)), (2, (4, 9)), (2, (2, 3000))]
    ),
    Case(
        lambda x: x / np.sqrt((x * x).sum((1, 2, 3), keepdims=True) + EPSILON),
        [IMAGES],
        [Mxnet("L2Normalization", eps=EPSILON)],
    ),
    Case(
        lambda x: local_response(x, 3, 2.0**-13, 0.75, 2),
        [hurt(2, 7, 2, 3)],
        [
            Onnx("LRN", size=3, alpha=2.0**-13, beta=0.75, bias=2.0),
            Mxnet("LRN", nsize=3, alpha=2.0**-13),
        ],
    ),
    Case(
        lambda x: local_response(x, 4, 1, 0.625, 0),
        [hurt(2, 7, 2, 3)],
        [Onnx("LRN", size=4, alpha=1.0, beta=0.625, bias=0.0)],
    ),
]
