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


def read_cases():
    groups = {}
    for line in (RECORDED.parent / "cases.txt").read_text().splitlines():
        if line.startswith("["):
            calls = groups[line.strip("[]")] = []
        elif line and not line.startswith("#"):
            calls.append(line)
    return groups


def evaluate(symbol, shapes, given):
    """The outputs, and the shape that MXNet infers for each variable."""
    argument_shapes, _, auxiliary_shapes = symbol.infer_shape(**shapes)
    names = symbol.list_arguments() + symbol.list_auxiliary_states()
    inferred = dict(zip(names, argument_shapes + auxiliary_shapes, strict=True))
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
            for label, output in zip(labels, outputs, strict=True)
        ],
    }


def record_operators(texts):
    scope = {**vars(mx.symbol), **{name: mx.symbol.var(name) for name in SHAPES}}
    symbols = [eval(text, scope) for text in texts]
    labels = [text for text, one in zip(texts, symbols, strict=True) for _ in one.list_outputs()]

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
    for group, calls in read_cases().items():
        # MXNet's oneDNN kernels reject some options, and its own recurrent ones do not run.
        os.environ["MXNET_MKLDNN_ENABLED"] = "1" if group == "recurrent" else "0"
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            operators[group] = pool.apply(record_operators, (calls,))

    # Its fusion of a convolution with an addition gives wrong results on the LFFD model.
    os.environ.update(MXNET_MKLDNN_ENABLED="1", MXNET_SUBGRAPH_BACKEND="NONE")
    results = {
        "operators": operators,
        "models": {name: record_model(name) for name in MODELS},
    }
    (RECORDED / "results.json.gz").write_bytes(gzip.compress(json.dumps(results).encode(), mtime=0))


if __name__ == "__main__":
    main()
