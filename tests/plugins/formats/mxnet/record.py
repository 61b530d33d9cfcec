"""Records what MXNet 1.9.1 itself gives, so that the tests do not need it.

Run it in an environment of its own: pip install mxnet==1.9.1 "numpy<1.24".
"""

import gzip
import json
import multiprocessing
import os

import mxnet as mx
import numpy as np
from samples import MODELS, PUBLISHED, RECORDED, SHAPES, array_for, data_for, thinned

# Each case is the text of a call in mxnet.symbol, whose variables are the names in SHAPES.
UNARY = """abs ceil cos erf exp floor negative reciprocal relu sigmoid sign sin square tanh
    zeros_like ones_like softsign hard_sigmoid round rint fix trunc logical_not identity BlockGrad
    Flatten transpose softmax softmin log_softmax sort argsort topk shape_array"""
BROADCASTS = """add sub mul div mod maximum minimum equal not_equal greater greater_equal lesser
    lesser_equal logical_and logical_or logical_xor"""
POOLS = [
    f"Pooling(image, kernel=(3, 2), pool_type='{kind}', {options})"
    for kind in ("max", "avg", "sum")
    for options in (
        "",
        "stride=(2, 2), pad=(1, 0)",
        "stride=(3, 2), pad=(0, 1), pooling_convention='full'",
        "stride=(2, 2), pad=(1, 0), count_include_pad=False",
        "global_pool=True",
    )
]
REDUCTIONS = [
    f"{op}(x, {options})"
    for op in ("sum", "mean", "prod", "max", "min")
    for options in ("", "axis=1", "axis=(0, -1), keepdims=True", "axis=1, exclude=True")
]
CASES = {
    "arithmetic": [
        *(f"{op}(x)" for op in UNARY.split()),
        *(f"broadcast_{op}(floor(x), floor(row) + 3)" for op in BROADCASTS.split()),
        *(f"Activation(x * 30, act_type='{kind}')" for kind in ("softrelu", "softsign", "tanh")),
        *(f"LeakyReLU(x, act_type='{kind}')" for kind in ("leaky", "elu", "selu", "gelu", "prelu")),
        *"""x + y; x - y; x * y; x / y; x % y; x > y; x <= y; maximum(x, y); abs(x) ** y
        2 - x; 2 / x; x % 0.75; 2 ** x; x ** 2; x >= 0.5; minimum(x, 0); add_n(x, y, x)
        round(floor(x * 2) / 2); rint(floor(x * 2) / 2); log(abs(x)); sqrt(abs(x)); rsqrt(abs(x))
        clip(x, -0.5, 1); Cast(x * 9, dtype='int32') / 2; LeakyReLU(x, slope=0.1)
        where(x > 0, x, y); where(max(row, axis=(0, 2)) > 0, tokens, -tokens)""".split("\n"),
    ],
    "layout": """Reshape(x, shape=(-3, 0)); Reshape(x, shape=(0, -4, -1, 3, -2))
        Reshape(x, shape=(4, -1)); Reshape(x, shape=(-1, 0), reverse=True)
        Reshape(x, shape=(-2, 1)); Reshape(x, shape=(-4, 1, 2, -3)); Reshape(x, target_shape=(3, 0))
        reshape_like(x, Flatten(y)); transpose(x, axes=(1, 2, 0)); SwapAxis(x, dim1=0, dim2=2)
        expand_dims(x, axis=-1); squeeze(row); squeeze(row, axis=0); reverse(x, axis=(0, 2))
        tile(x, reps=(2,)); tile(row, reps=(2, 1, 1, 2)); repeat(x, 2, axis=1); repeat(row, 2)
        broadcast_to(row, shape=(2, 0, 3)); broadcast_axis(row, axis=(0, 2), size=(2, 3))
        broadcast_like(row, x); Concat(x, y); concat(x, y, dim=-1); stack(x, y, axis=1)
        SliceChannel(x, num_outputs=3); split(x, num_outputs=2, axis=0, squeeze_axis=True)
        slice(x, begin=(None, 1), end=(1, None)); slice_axis(x, axis=-1, begin=-3, end=None)
        slice(x, begin=(None, 2, 0), end=(None, None, 4), step=(-1, -2, 2))
        slice_like(image, small); slice_like(image, small, axes=(2, 3))
        take(matrix, tokens); take(matrix, tokens, axis=1, mode='wrap')
        pick(transpose(x, axes=(1, 0, 2)), tokens); pick(small, slice(x, begin=(0, 0, 0), end=(2, 3, 2)), axis=2, keepdims=True)
        x + zeros((0, 3, 4)); ones((2,)); full((1, 2), 7); arange(5); arange(1, 4, 0.5, repeat=2)
        Crop(image, h_w=(3, 4), offset=(1, 2)); Crop(image, small, center_crop=True, num_args=2)
        Pad(image, mode='constant', constant_value=3, pad_width=(0, 0, 0, 0, 1, 2, 0, 1))
        Pad(image, mode='reflect', pad_width=(0, 0, 0, 0, 1, 2, 2, 1))""".split("\n"),
    "reductions": [
        *REDUCTIONS,
        *"""norm(x); norm(x, ord=1, axis=1); argmax(x, axis=1); argmin(x, axis=-1, keepdims=True)
        argmax_channel(matrix); topk(x, k=2, ret_typ='both', axis=1); sort(x, axis=None)
        topk(x, k=2, ret_typ='value', is_ascend=True); argsort(x, is_ascend=False, dtype='int32')
        """.split("\n"),
    ],
    "layers": [
        *POOLS,
        *"""Pooling(abs(image), kernel=(2, 2), pool_type='lp', p_value=2)
        Convolution(image, kernel=(3, 2), num_filter=6, stride=(2, 1), pad=(1, 0), num_group=2)
        Convolution(image, kernel=(2, 2), num_filter=2, dilate=(2, 2), no_bias=True)
        Convolution(x, kernel=(2,), num_filter=2)
        Deconvolution(small, kernel=(3, 2), num_filter=2, stride=(2, 2), pad=(1, 0), adj=(1, 0))
        Deconvolution(small, kernel=(3, 3), num_filter=6, num_group=3, no_bias=False)
        Deconvolution(small, kernel=(3, 3), num_filter=2, stride=(2, 2), target_shape=(6, 3))
        FullyConnected(x, num_hidden=3); FullyConnected(x, num_hidden=2, flatten=False, no_bias=True)
        BatchNorm(image); BatchNorm(x, fix_gamma=False, eps=0.1, axis=-1); InstanceNorm(image)
        LayerNorm(x); LayerNorm(x, axis=1); LRN(image, nsize=3, alpha=0.5); Dropout(x)
        L2Normalization(x); L2Normalization(x, mode='channel'); L2Normalization(image, mode='spatial')
        softmax(x, axis=0, temperature=2); SoftmaxActivation(matrix); SoftmaxOutput(x)
        SoftmaxActivation(image, mode='channel'); SoftmaxOutput(x, multi_output=True)
        SoftmaxOutput(x, preserve_shape=True); LinearRegressionOutput(x); MakeLoss(x)
        LogisticRegressionOutput(x); Embedding(tokens, input_dim=5, output_dim=3)
        dot(x, matrix); dot(x, y, transpose_a=True); dot(matrix, x, transpose_a=True, transpose_b=True)
        batch_dot(x, y, transpose_b=True); UpSampling(small, scale=2, sample_type='nearest')
        UpSampling(tile(small, reps=(2, 2)), small, scale=2, sample_type='nearest', num_args=2)
        UpSampling(small, var('up_weight'), scale=2, sample_type='bilinear', num_filter=3, num_args=2)
        """.split("\n"),
    ],
    "recurrent": [
        *"""RNN(x, mode='lstm', state_size=3, num_layers=2, bidirectional=True, state_outputs=True)
        RNN(x, mode='gru', state_size=2, num_layers=2, state_outputs=True)
        RNN(x, state=zeros((1, 0, 2)), mode='rnn_tanh', state_size=2, num_layers=1)
        RNN(x, mode='rnn_relu', state_size=2, num_layers=1, bidirectional=True)""".split("\n"),
    ],
    "boxes": [
        f"contrib.box_nms(floor(abs(boxes) * 64) / 64 + tile(concat(zeros((4,)), ones((2,)), dim=0),"
        f" reps=(2, 12, 1)), {options})"
        for options in (
            "overlap_thresh=0.3",
            "overlap_thresh=0.2, valid_thresh=0.5, topk=6",
            "overlap_thresh=0.1, id_index=0",
            "overlap_thresh=0.1, id_index=0, force_suppress=True, out_format='center'",
            "overlap_thresh=0.4, in_format='center'",
        )
    ],
}


def evaluate(symbol, shapes, given):
    """The outputs, and the shape that MXNet infers for each variable."""
    argument_shapes, _, auxiliary_shapes = symbol.infer_shape(**shapes)
    names = symbol.list_arguments() + symbol.list_auxiliary_states()
    inferred = dict(zip(names, argument_shapes + auxiliary_shapes))
    arrays = {
        name: given[name] if name in given else mx.nd.array(array_for(name, shape))
        for name, shape in inferred.items()
    }
    executor = symbol.bind(
        mx.cpu(),
        {name: arrays[name] for name in symbol.list_arguments()},
        aux_states={name: arrays[name] for name in symbol.list_auxiliary_states()},
    )
    return [output.asnumpy() for output in executor.forward(is_train=False)], inferred


def describe(outputs, inferred, labels, keep=np.ravel):
    return {
        "variables": {name: shape for name, shape in inferred.items() if "label" not in name},
        "outputs": [
            {
                "label": label,
                "dtype": str(output.dtype),
                "shape": output.shape,
                "values": [float(f"{number:.7g}") for number in keep(output)],
            }
            for label, output in zip(labels, outputs)
        ],
    }


def record_operators(lines):
    scope = {**vars(mx.symbol), **{name: mx.symbol.var(name) for name in SHAPES}}
    texts = [text.strip() for line in lines for text in line.split(";") if text.strip()]
    symbols = [eval(text, scope) for text in texts]
    labels = [text for text, one in zip(texts, symbols) for _ in one.list_outputs()]

    group = mx.symbol.Group(symbols)
    shapes = {name: SHAPES[name] for name in group.list_arguments() if name in SHAPES}
    return {"symbol": json.loads(group.tojson()), **describe(*evaluate(group, shapes, {}), labels)}


def record_model(name):
    symbol_file, parameter_file, shape = MODELS[name]
    symbol = mx.symbol.load(str(PUBLISHED / symbol_file))
    stored = mx.nd.load(str(PUBLISHED / parameter_file)) if parameter_file else {}
    given = {key.split(":")[-1]: array for key, array in stored.items()}
    given["data"] = mx.nd.array(data_for(name, shape))

    shapes = {"data": shape, **({"softmax_label": shape} if name == "lstm" else {})}
    return describe(*evaluate(symbol, shapes, given), symbol.list_outputs(), thinned)


def record_arrays():
    """Files of arrays with the records that published models lack."""
    dense = mx.nd.array([[0, 0, 0], [1, 0, 2], [0, 0, 0], [0, 3, 0]])
    sparse = {"rows": dense.tostype("row_sparse"), "csr": dense.tostype("csr")}
    sparse["no_rows"] = mx.nd.sparse.zeros("row_sparse", (2, 3))
    sparse["no_entries"] = mx.nd.sparse.zeros("csr", (2, 3))
    mx.nd.waitall()
    mx.nd.save(str(RECORDED / "sparse.params"), sparse)

    dtypes = ("float64", "float16", "uint8", "int32", "int8", "int64")
    mx.nd.save(str(RECORDED / "unnamed.params"), [dense.astype(dtype) for dtype in dtypes])
    with mx.util.np_shape(True):
        scalar = mx.nd.ones(()) * 7
        mx.nd.save(str(RECORDED / "numpy.params"), {"scalar": scalar, "empty": mx.nd.ones((3, 0))})


def main():
    RECORDED.mkdir(exist_ok=True)
    record_arrays()
    operators = {}
    for group, lines in CASES.items():
        # MXNet's oneDNN kernels reject some options, and its own recurrent ones do not run.
        os.environ["MXNET_MKLDNN_ENABLED"] = "1" if group == "recurrent" else "0"
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            operators[group] = pool.apply(record_operators, (lines,))

    # Its fusion of a convolution with an addition gives wrong results on the LFFD model.
    os.environ.update(MXNET_MKLDNN_ENABLED="1", MXNET_SUBGRAPH_BACKEND="NONE")
    results = {
        "operators": operators,
        "models": {name: record_model(name) for name in MODELS},
    }
    (RECORDED / "results.json.gz").write_bytes(gzip.compress(json.dumps(results).encode(), mtime=0))


if __name__ == "__main__":
    main()
