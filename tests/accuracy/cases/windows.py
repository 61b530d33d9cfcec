"""Convolutions, pools and interpolation."""

from dataclasses import replace

import numpy as np
from harness.case import Case
from harness.inputs import hurt, weights
from harness.subjects import Mxnet, Onnx, Operator
from numpy.lib.stride_tricks import sliding_window_view

from cases.reductions import norm

IMAGES = hurt(2, 3, 5, 6)
TAPS = (-2, -1)

HUGE_PIXELS = {"huge": "a partial sum overflows within a small factor of the greatest number"}
ZERO_WEIGHTS = {"infinities": "a neighbour of weight 0 is still read, as in PyTorch"}


def windows(x, size=2, pad=0):
    """(images, channels, rows, columns, taps down, taps across)"""
    return sliding_window_view(
        np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)]), (size, size), (2, 3)
    )


def conv(x, weight, bias=0, pad=0):
    sums = np.einsum("ncijkl,ockl->noij", windows(x, weight.shape[-1], pad), weight)
    return sums + np.reshape(bias, (-1, 1, 1))


def conv_transpose(x, weight, bias=0):
    return conv(x, weight.swapaxes(0, 1)[..., ::-1, ::-1], bias, pad=weight.shape[-1] - 1)


def depthwise(x, weight):
    return np.einsum("ncijkl,ckl->ncij", windows(x, weight.shape[-1]), weight[:, 0])


def grouped(x, weight):
    groups = x.shape[1] // weight.shape[1]
    return np.concatenate(list(map(conv, np.split(x, groups, 1), np.split(weight, groups))), 1)


def spread(planes, step):
    """Puts zeros between the pixels, which then lie `step` apart."""
    sizes = [(size - 1) * step + 1 for size in planes.shape[2:]]
    result = np.zeros((*planes.shape[:2], *sizes), planes.dtype)
    result[..., ::step, ::step] = planes
    return result


def causal_swish(x, weight, bias):
    earlier = np.pad(x, [(0, 0), (0, 0), (1, 0)])[..., :-1]
    sums = earlier * weight[..., 0] + x * weight[..., 1] + bias[:, None]
    return sums / (1 + np.exp(-sums))


def doubled(x):
    """Linear interpolation between pixels whose corners are aligned, to 2n - 1 of them."""
    for axis in (2, 3):
        x = np.moveaxis(x, axis, 0)
        x = np.moveaxis(np.insert(x, range(1, len(x)), (x[:-1] + x[1:]) / 2, axis=0), 0, axis)
    return x


def folded(columns):
    """Adds up the 2 x 2 blocks of a 3 x 3 image."""
    blocks = columns.reshape(2, 2, 2, 2)
    image = np.zeros((1, 1, 3, 3), columns.dtype)
    for row, column in np.ndindex(2, 2):
        image[0, 0, row : row + 2, column : column + 2] += blocks[row, column]
    return image


def pooling(kind, **settings):
    return [Mxnet(name, pool_type=kind, **settings) for name in ("Pooling", "Pooling_v1")]


def global_cases(images):
    def case(formula, subjects):
        return Case(lambda x: formula(x, axis=(2, 3), keepdims=True), [images], subjects)

    whole = list(images.shape[2:])
    yield case(
        np.mean,
        [
            Operator("average_pool", kernel=whole),
            Onnx("GlobalAveragePool"),
            *pooling("avg", global_pool=True),
        ],
    )
    yield case(np.max, [Onnx("GlobalMaxPool")])
    yield case(
        lambda x, **options: norm(x, 2, **options),
        [
            Onnx("GlobalLpPool"),
            Onnx("LpPool", kernel_shape=whole),
            *pooling("lp", p_value=2, global_pool=True),
        ],
    )


# The middles of the squares between four pixels, in GridSample's coordinates for 5 x 5 pixels.
MIDDLES = np.stack(np.meshgrid(*[np.arange(-0.75, 1, 0.5)] * 2), -1)[None]

CONVOLUTIONS = [
    Case(
        causal_swish,
        [hurt(2, 3, 6), weights(3, 1, 2), weights(3)],
        [Onnx("CausalConvWithState", opset=27, outputs=2, activation="silu")],
    ),
    Case(
        conv,
        [IMAGES, weights(4, 3, 3, 3), weights(4)],
        [
            Operator("conv"),
            Onnx("Conv"),
            *(
                Mxnet(name, kernel=(3, 3), num_filter=4)
                for name in ("Convolution", "Convolution_v1")
            ),
        ],
    ),
    Case(
        lambda x, weight: conv(x, weight, pad=1),
        [hurt(1, 16, 6, 14), weights(16, 16, 3, 3, low=0)],
        [Operator("conv", pads=[1, 1, 1, 1])],
        # Winograd's transforms round a few times more than a direct sum does.
        doubt=lambda x: 4 * np.abs(x),
    ),
    Case(
        lambda x, weight: np.einsum("nclk,ock->nol", sliding_window_view(x, 11, 2), weight),
        [hurt(1, 24, 45), weights(16, 24, 11, low=0)],
        [Operator("conv")],
    ),
    Case(depthwise, [IMAGES, weights(3, 1, 3, 3)], [Operator("conv", groups=3)]),
    Case(
        grouped,
        [hurt(1, 8, 4, 5), weights(8, 2, 3, 3)],
        [Operator("conv", groups=4)],
    ),
    Case(
        lambda x, weight: conv(x, spread(weight, 2), pad=2),
        [weights(1, 70, 4, 5), weights(5, 70, 3, 3)],
        [Operator("conv", dilations=[2, 2], pads=[2, 2, 2, 2])],
    ),
    Case(
        lambda x, weight: conv_transpose(spread(x, 2), weight),
        [IMAGES, weights(3, 2, 3, 3)],
        [Operator("conv_transpose", strides=[2, 2])],
    ),
    Case(
        conv_transpose,
        [IMAGES, weights(3, 2, 2, 2), weights(2)],
        [
            Operator("conv_transpose"),
            Onnx("ConvTranspose"),
            Mxnet("Deconvolution", kernel=(2, 2), num_filter=2, no_bias=False),
        ],
    ),
    Case(
        conv_transpose,
        [IMAGES, weights(3, 2, 2, 2)],
        [Operator("conv_input_gradient", np.zeros((2, 2, 6, 7)))],
    ),
    Case(
        lambda upstream, x: np.einsum("noij,ncijkl->ockl", upstream, windows(x)),
        [hurt(2, 2, 4, 5), weights(2, 3, 5, 6)],
        [Operator("conv_weight_gradient", np.zeros((2, 3, 2, 2)))],
    ),
    Case(
        conv,
        [IMAGES, weights(4, 3, 2, 2)],
        [Onnx("DeformConv", np.zeros((2, 8, 4, 5)))],
        spared=ZERO_WEIGHTS,
    ),
]

POOLS = [
    Case(
        lambda x: windows(x).mean(TAPS),
        [IMAGES],
        [
            Operator("average_pool", kernel=[2, 2]),
            Onnx("AveragePool", kernel_shape=[2, 2]),
            *pooling("avg", kernel=(2, 2)),
        ],
    ),
    Case(
        lambda upstream: windows(upstream, pad=1).mean(TAPS),
        [IMAGES],
        [Operator("average_pool_gradient", np.zeros((2, 3, 6, 7)), kernel=[2, 2])],
    ),
    Case(
        lambda x: windows(x).max(TAPS),
        [IMAGES],
        [
            Operator("max_pool", kernel=[2, 2]),
            Onnx("MaxPool", kernel_shape=[2, 2]),
            *pooling("max", kernel=(2, 2)),
        ],
        exact=True,
    ),
    Case(lambda x: windows(x, 3).sum(TAPS), [IMAGES], pooling("sum", kernel=(3, 3))),
    Case(lambda x: norm(windows(x), 2, TAPS), [IMAGES], pooling("lp", p_value=2, kernel=(2, 2))),
    *(
        Case(
            lambda x, p=p: norm(windows(x, 3, pad=1), p, TAPS),
            [IMAGES],
            [Onnx("LpPool", kernel_shape=[3, 3], auto_pad="SAME_UPPER", p=p)],
        )
        for p in (1, 2, 9)
    ),
    *global_cases(IMAGES),
    *global_cases(hurt(1, 1, 1, 6000)),
]

INTERPOLATIONS = [
    Case(
        doubled,
        [IMAGES],
        [
            Onnx(
                "Resize",
                None,
                None,
                [2, 3, 9, 11],
                mode="linear",
                coordinate_transformation_mode="align_corners",
            )
        ],
        spared=ZERO_WEIGHTS,
    ),
    Case(
        lambda x: windows(x).mean(TAPS),
        [hurt(1, 3, 5, 5)],
        [
            Onnx("GridSample", MIDDLES, align_corners=1),
            Operator("roi_align", [[0.5, 0.5, 4.5, 4.5]], [0], height=4, width=4, samples=1),
            Onnx("RoiAlign", [[0.5, 0.5, 4.5, 4.5]], [0], output_height=4, output_width=4),
        ],
    ),
    Case(folded, [hurt(1, 4, 4)], [Onnx("Col2Im", [3, 3], [2, 2])]),
]

CASES = [
    *(replace(case, spared=case.spared | HUGE_PIXELS) for case in CONVOLUTIONS),
    *POOLS,
    *INTERPOLATIONS,
]
