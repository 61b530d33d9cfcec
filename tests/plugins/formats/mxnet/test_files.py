"""Symbols and arrays as each release wrote them, and as they get damaged."""

import io
import json
import struct
import zipfile

import numpy as np
import pytest
from samples import PUBLISHED, RECORDED

MODES = ["eager", "graph", "compiled"]
DENSE = np.array([[0, 0, 0], [1, 0, 2], [0, 0, 0], [0, 3, 0]], np.float32)
V1, V2, V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA


def symbol(variables, *calls, section="attrs", heads=None, **graph_attributes):
    """Each call is (op, settings, input nodes...). The last node is the head."""
    nodes = [{"op": "null", "name": name, "inputs": []} for name in variables]
    for op, settings, *inputs in calls:
        name = f"{op.lower()}{len(nodes)}"
        nodes.append(
            {"op": op, "name": name, section: settings, "inputs": [[i, 0] for i in inputs]}
        )
    return {
        "nodes": nodes,
        "heads": [[head, 0] for head in heads or [len(nodes) - 1]],
        "attrs": {key: ["int", value] for key, value in graph_attributes.items()},
    }


def record(version, shape, values):
    stype = b"" if version == V1 else struct.pack("<i", 0)
    head = struct.pack("<I", version) + stype + struct.pack(f"<i{len(shape)}q", len(shape), *shape)
    return head + struct.pack("<3i", 2, 0, 0) + np.float32(values).tobytes()


def array_list(records):
    names = b"".join(struct.pack("<Q", len(name)) + name.encode() for name in records)
    count = struct.pack("<Q", len(records))
    return struct.pack("<QQ", 0x112, 0) + count + b"".join(records.values()) + count + names


def read_arrays(opctl, file, names):
    model = opctl.write("arrays.json", symbol(names, heads=range(len(names))))
    return opctl.run(model, {}, "--params", file)


def assert_same(arrays, expected):
    for array, one in zip(arrays, expected, strict=True):
        np.testing.assert_array_equal(array, one, strict=True)


def test_sparse_arrays_become_dense(opctl):
    arrays = read_arrays(
        opctl, RECORDED / "sparse.params", ["rows", "csr", "no_rows", "no_entries"]
    )
    assert_same(arrays, [DENSE, DENSE, *np.zeros((2, 2, 3), np.float32)])


def test_a_sparse_array_that_was_saved_before_it_was_ready(opctl):
    content = bytearray((RECORDED / "sparse.params").read_bytes())
    struct.pack_into("<q", content, 36, 0)  # How many rows the first record says that it stores.
    assert_same(read_arrays(opctl, opctl.write("early.params", bytes(content)), ["rows"]), [DENSE])


def test_a_hinted_shape_holds_only_until_another_is_given(opctl):
    graph = symbol(["data"], ("relu", {}, 0))
    graph["nodes"][0]["attrs"] = {"__shape__": "(32, 2)"}
    model = opctl.write("hinted.json", graph)
    assert opctl.infer(model)["outputs"][0]["shape"] == [32, 2]
    assert opctl.run(model, {"data": np.ones((1, 5), np.float32)})[0].shape == (1, 5)


def test_unnamed_arrays_of_each_dtype_are_numbered(opctl):
    dtypes = ["float64", "float16", "uint8", "int32", "int8", "int64"]
    arrays = read_arrays(opctl, RECORDED / "unnamed.params", [f"arr_{i}" for i in range(6)])
    assert_same(arrays, [DENSE.astype(dtype) for dtype in dtypes])


def test_numpy_records_hold_scalars_and_empties(opctl):
    arrays = read_arrays(opctl, RECORDED / "numpy.params", ["scalar", "empty"])
    assert_same(arrays, [np.array(7, np.float32), np.ones((3, 0), np.float32)])


def test_each_record_is_read_by_its_own_version(opctl):
    records = {
        "arg:old": struct.pack("<3I3i", 2, 1, 2, 1, 0, 0) + np.float32([1, 2]).tobytes(),
        "no_array": struct.pack("<I2i", V2, 0, 0),
        "aux:first": record(V1, (1,), [3]),
        "unknown": struct.pack("<I2iq", V3, 0, 1, -1),
        "empty": record(V2, (0, 2), []),
        "scalar": record(V3, (), [4]),
    }
    file = opctl.write("mixed.params", array_list(records))
    expected = [[[1, 2]], [3], np.zeros((0, 2)), 4]
    assert_same(
        read_arrays(opctl, file, ["old", "first", "empty", "scalar"]),
        [np.array(one, np.float32) for one in expected],
    )


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="the published MXNet files are absent")
def test_a_published_file_from_before_the_magic_number(opctl):
    arrays = read_arrays(opctl, PUBLISHED / "mxnet-legacy/legacy_ndarray.v0", ["arr_0", "arr_5"])
    assert_same(arrays, [np.arange(128, dtype=np.float32)] * 2)


def test_the_zip_form_holds_sparse_arrays_in_folders(opctl):
    members = {
        "arg:csr/data": np.float32([1, 2, 3]),
        "arg:csr/indices": np.int64([0, 2, 1]),
        "arg:csr/indptr": np.int64([0, 0, 2, 2, 3]),
        "arg:csr/shape": np.int64([4, 3]),
        "rows/data": DENSE[[1, 3]],
        "rows/indices": np.int64([1, 3]),
        "rows/shape": np.int64([4, 3]),
    }
    buffer = io.BytesIO()
    np.savez(buffer, **members)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr("arg:csr/format.npy", b"\x93NUMPY\x01\x00\x02\x00{}csr")
        archive.writestr("rows/format.npy", b"\x93NUMPY\x01\x00\x02\x00{}row_sparse")
    file = opctl.write("zip.params", buffer.getvalue())
    assert_same(read_arrays(opctl, file, ["csr", "rows"]), [DENSE, DENSE])


def test_a_member_that_is_no_array_fails_only_a_model_that_needs_it(opctl):
    buffer = io.BytesIO()
    np.savez(buffer, w=DENSE, names=["cat"])
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr("notes.txt", "some words")
    file = opctl.write("zip.params", buffer.getvalue())

    assert_same(read_arrays(opctl, file, ["w"]), [DENSE])
    model = opctl.write("names.json", symbol(["names"]))
    assert "'names': a tensor cannot hold strings" in opctl.error("run", model, "--params", file)


def test_a_cut_or_inflated_file_of_arrays_is_refused(opctl):
    whole = array_list({"w": record(V2, (2,), [1, 2])})
    model = opctl.write("w.json", symbol(["w"]))
    inflated = array_list({"w": record(V2, (1 << 40,), [1, 2])})
    for damaged in [whole[:length] for length in (12, 30, 60, len(whole) - 1)] + [inflated]:
        error = opctl.error("run", model, "--params", opctl.write("w.params", damaged))
        assert "cut short" in error and "'w.params'" in error
    assert "not a file of MXNet's arrays" in opctl.error("run", model, "--params", model)


def test_parameters_of_another_model_are_refused(opctl):
    model = opctl.write("w.json", symbol(["w"]))
    file = opctl.write("w.params", array_list({"features.0.weight": record(V2, (1,), [1])}))
    assert "holds none of the graph's variables" in opctl.error("run", model, "--params", file)


def test_weights_that_become_inputs_get_a_warning(opctl):
    model = opctl.write("w.json", symbol(["data", "a_weight", "a_bias"], ("add_n", {}, 0, 1, 2)))
    warning = opctl.call("convert", model, "w.onnx").stderr
    assert "no weights were given, so they are inputs: 'a_bias' and 1 more" in warning

    arrays = {"a_bias": record(V2, (1,), [1])}
    warning = opctl.call(
        "infer", model, "--params", opctl.write("w.params", array_list(arrays))
    ).stderr
    assert "'w.params' lacks some weights, so they are inputs: 'a_weight'." in warning

    opctl.write("w.params", array_list(arrays | {"a_weight": record(V2, (1,), [1])}))
    assert "weights" not in opctl.call("infer", model, "--params", "w.params").stderr


def test_several_checkpoints_need_a_choice(opctl):
    model = opctl.write("net-symbol.json", symbol(["w"]))
    for epoch in (1, 2):
        opctl.write(f"net-000{epoch}.params", array_list({"w": record(V2, (1,), [epoch])}))
    assert "net-0001.params, net-0002.params" in opctl.error("run", model)
    assert opctl.run(model, {}, "--params", "net-0002.params")[0] == [2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_reads_the_same_however_it_was_saved(opctl, encoding):
    graph = symbol(["données"], ("_mul_scalar", {"scalar": "2"}, 0))
    text = json.dumps(graph, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    model = opctl.write("saved.json", text.encode(encoding))
    assert opctl.run(model, {"données": np.float32([3])})[0] == [6]


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (b'{"nodes": [', "not an MXNet symbol"),
        ({"config": 1}, "lacks 'nodes' or 'heads'"),
        (symbol(["x"], ("relu", {}, 1)), "does not come before it"),
        (symbol(["x"], ("elemwise_add", {}, 0)), "needs 2 inputs"),
        (symbol(["x"], ("clip", {"a_min": "low"}, 0)), "'a_m"),
        (symbol(["x"], ("relu", {"shift": "1"}, 0)), "unsupported in node 'relu1'"),
        (symbol(["x"], ("Foo", {}, 0), ("Bar", {}, 1)), "unsupported MXNet operators: Bar, Foo"),
    ],
)
def test_a_bad_symbol_gets_its_cause(opctl, graph, cause):
    assert cause in opctl.error("infer", opctl.write("bad.json", graph))


def test_the_file_says_what_zero_and_the_empty_tuple_mean(opctl):
    def shapes(**graph_attributes):
        graph = symbol(["a", "b"], ("sum", {}, 1), heads=[0, 1, 2], **graph_attributes)
        graph["nodes"][0]["attrs"] = {"__shape__": "()"}
        graph["nodes"][1]["attrs"] = {"__shape__": "[0L, 3L]"}
        return [one["shape"] for one in opctl.infer(opctl.write("g.json", graph))["outputs"]]

    assert shapes(mxnet_version=10600) == [None, ["b[0]", 3], [1]]
    assert shapes(mxnet_version=10600, is_np_shape=1) == [[], [0, 3], []]


def test_old_releases_keep_their_rules(opctl):
    pool = ("Pooling", {"kernel": "(2,2)", "stride": "(2,2)", "pool_type": "max"}, 0)
    image = {"x": np.arange(9, dtype=np.float32).reshape(1, 1, 3, 3)}
    old = opctl.write(
        "old.json",
        symbol(["x"], pool, ("argmax", {"axis": "-1"}, 1), section="param", heads=[1, 2]),
    )
    new = opctl.write("new.json", symbol(["x"], pool, mxnet_version=10000))
    assert_same(opctl.run(old, image), [np.float32([[[[4, 5], [7, 8]]]]), np.float32([3])])
    assert_same(opctl.run(new, image), [np.float32([[[[4]]]])])


def test_labels_and_training_heads_are_not_demanded(opctl):
    graph = symbol(
        ["data", "class_label"],
        ("SoftmaxOutput", {}, 0, 1),
        ("_contrib_MultiBoxTarget", {}, 0, 1),
        ("MakeLoss", {}, 3),
        heads=[4, 2],
    )
    outputs = opctl.run(opctl.write("g.json", graph), {"data": np.zeros((1, 2), np.float32)})
    assert_same(outputs, [np.float32([[0.5, 0.5]])])


@pytest.mark.parametrize("mode", MODES)
def test_where_picks_rows_and_does_not_broadcast(opctl, mode):
    model = opctl.write("where.json", symbol(["condition", "x", "y"], ("where", {}, 0, 1, 2)))
    x = np.arange(6, dtype=np.float32).reshape(3, 2)

    def inputs(condition):
        return {"condition": np.float32(condition), "x": x, "y": -x}

    outputs = opctl.run(model, inputs([0, 2, 0]), "--mode", mode)
    assert_same(outputs, [np.float32([[0, -1], [2, 3], [-4, -5]])])
    rule = "where3 (mxnet.where, plugin mxnet 1.0.0): 'condition' must have the shape of 'x', or"
    for condition, detail in (
        ([1, 0, 1, 0], "axis 0: 4 is not 3"),
        ([[1, 0]], "axis 0: 1 is not 3"),
    ):
        error = opctl.error(*opctl.run_arguments(model, inputs(condition)), "--mode", mode)
        assert rule in error and detail in error
