"""The forms that a model's file may take, and the ways in which it may be wrong."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

HEADER = '<ir_version: 9, opset_import: ["" : 18, "local" : 1]>\n'
WEIGHT = np.arange(600, dtype="f4").reshape(2, 300)
X = np.array([[1, 2]], "f4")


def product_model():
    model = parser.parse_model(HEADER + "g (float[N, 2] x) => (float[] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(WEIGHT, "w"))
    return model


def save(opctl, model):
    path = opctl.folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def save_external(folder, **changes):
    """Saves the weight in a file of its own, and then changes the entries that point there."""
    folder.mkdir()
    model = product_model()
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights.bin")
    entries = model.graph.initializer[0].external_data
    for entry in entries:
        entry.value = changes.get(entry.key, entry.value)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_binary_model_runs_whatever_its_extension(opctl):
    model = save(opctl, product_model()).rename(opctl.folder / "model.bin")
    np.testing.assert_array_equal(opctl.run(model, {"x": X})[0], X @ WEIGHT)


def test_external_data_is_found_beside_the_model(opctl):
    model = save_external(opctl.folder / "export")
    np.testing.assert_array_equal(opctl.run(model, {"x": X})[0], X @ WEIGHT)


@pytest.mark.parametrize("linked", [["model.onnx"], ["model.onnx", "weights.bin"]])
def test_external_data_is_found_through_the_links_of_a_download_cache(opctl, linked):
    blobs = save_external(opctl.folder / "blobs").parent
    (opctl.folder / "snapshot").mkdir()
    for number, name in enumerate(linked):
        (opctl.folder / "snapshot" / name).symlink_to((blobs / name).rename(blobs / str(number)))
    np.testing.assert_array_equal(opctl.run("snapshot/model.onnx", {"x": X})[0], X @ WEIGHT)


def test_a_git_lfs_pointer_is_named_wherever_it_stands(opctl):
    model = save_external(opctl.folder / "export")
    for file in ("export/weights.bin", "x.npy"):
        opctl.write(file, b"version https://git-lfs.github.com/spec/v1\n")
    assert "weights.bin' is only a Git LFS pointer" in opctl.error("infer", model)

    whole = save(opctl, product_model())
    assert "'x.npy' is only a Git LFS pointer" in opctl.error("run", whole, "--input", "x.npy")


def test_a_file_of_parameters_is_not_ignored(opctl):
    model = save(opctl, product_model())
    assert "takes no file of parameters" in opctl.error("infer", model, "--params", model)


def test_initializer_listed_as_an_input_needs_no_value(opctl):
    model = product_model()
    model.graph.input.append(onnx.helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, None))
    np.testing.assert_array_equal(opctl.run(save(opctl, model), {"x": X})[0], X @ WEIGHT)


@pytest.mark.parametrize("route", ["parent", "absolute", "link"])
def test_external_data_outside_the_folder_is_refused(opctl, route):
    outside = opctl.folder / "outside.bin"
    outside.write_bytes(WEIGHT.tobytes())
    location = {"parent": "../outside.bin", "absolute": str(outside), "link": "link.bin"}[route]
    model = save_external(opctl.folder / "export", location=location)
    (model.parent / "link.bin").symlink_to(outside)

    assert "outside its folder" in opctl.error("infer", model)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"location": "lost.bin"}, "lost.bin"),
        ({"offset": "8"}, "'weights.bin' is cut short"),
        ({"offset": "-1"}, "no number of bytes"),
        ({"length": "4"}, "takes 2400 bytes, but it holds 4"),
    ],
)
def test_wrong_external_data_is_named(opctl, changes, cause):
    assert cause in opctl.error("infer", save_external(opctl.folder / "export", **changes))


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [([2**40], "but it holds 2400"), ([2**62, 4], "64 bits"), ([-2, -300], "negative size")],
)
def test_sizes_are_checked_before_memory_is_taken(opctl, sizes, cause):
    model = product_model()
    model.graph.initializer[0].dims[:] = sizes
    assert cause in opctl.error("infer", save(opctl, model))


@pytest.mark.parametrize("kept", [1, 20, 1200, -3])
def test_cut_model_is_rejected(opctl, kept):
    path = save(opctl, product_model())
    path.write_bytes(path.read_bytes()[:kept])
    assert "cut short" in opctl.error("infer", path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><html>Not found</html>", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS"),
    ],
)
def test_foreign_file_is_rejected(opctl, content, cause):
    (opctl.folder / "model.onnx").write_bytes(content)
    assert cause in opctl.error("infer", "model.onnx")


@pytest.mark.parametrize(("start", "newline"), [("\ufeff", "\r\n"), ("", "\r"), ("\n\n", "\n")])
def test_text_from_any_editor_is_read(opctl, start, newline):
    text = "# A comment.\n" + HEADER + "g (float[1, 2] x) => (float[] y) {\n y = Neg(x)\n}"
    (opctl.folder / "model.onnxtxt").write_bytes((start + text.replace("\n", newline)).encode())
    np.testing.assert_array_equal(opctl.run("model.onnxtxt", {"x": X})[0], -X)


def test_nodes_may_come_in_any_order(opctl):
    model = opctl.text_model("g (float[] x) => (float[] y) { y = Add(t, x) t = Mul(x, x) }")
    np.testing.assert_array_equal(opctl.run(model, {"x": X})[0], X * X + X)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y = Add(x, t) t = Neg(y)", "cycle"),
        ("y = Add(x, ghost)", "'ghost' is used, but no input, initializer or node defines it"),
        ("t = Neg(x)", "'y' is used, but no"),
        ("y = Neg(x) y = Abs(x)", "'y' is defined twice"),
        ("y = Softmax<axes = 1>(x)", "no attribute 'axes'"),
        ("y = Softmax<axis = 1.5>(x)", "'axis' must be INT, not FLOAT"),
        ("y = Add(x)", "node 'y' (Add)"),
        ("y = Not(x)", "may not be float32"),
        ("y = other.Thing(x)", "domain 'other'"),
        ("y = Neg(x", "not valid ONNX text (line: 2"),
    ],
)
def test_malformed_graph_is_rejected(opctl, nodes, cause):
    model = opctl.text_model(f"g (float[2] x) => (float[] y) {{ {nodes} }}")
    assert cause in opctl.error("infer", model)


def test_one_error_lists_every_missing_operator(opctl):
    model = opctl.text_model(
        HEADER
        + """g (float[2] x, bool c) => (float[] y) {
          a = MaxRoiPool(x)
          b = local.Mystery(a)
          y = If(c) <then_branch = t () => (float[] r) { r = Imaginary(b) },
                     else_branch = e () => (float[] r) { r = MaxRoiPool(b) }> }"""
    )
    error = opctl.error("infer", model)
    assert error.startswith("error: unsupported operators")
    assert error.endswith(": Imaginary, MaxRoiPool, local.Mystery (opset 1)\n")


def test_future_opset_is_unsupported(opctl):
    model = opctl.text_model("g (float x) => (float y) { y = Neg(x) }", opset=99)
    assert opctl.error("infer", model).startswith("error: unsupported ONNX opset 99")


def test_domain_and_type_name_a_loaded_operator(opctl):
    model = opctl.text_model(
        """<ir_version: 9, opset_import: ["" : 18, "onnx" : 1]>
        g (float[] x) => (float[] y) { y = onnx.gemm<alpha = 2.0, transpose_b = 1>(x, x) }"""
    )
    np.testing.assert_array_equal(opctl.run(model, {"x": X})[0], 2 * X @ X.T)


def test_local_function_binds_attributes_and_defaults(opctl, mode):
    model = opctl.text_model(
        HEADER
        + """g (float[] x) => (float[] y) { t = local.Scale(x) y = local.Scale<by = 10.0>(t) }
        <domain: "local", opset_import: ["" : 18]>
        Scale <by: float = 3.0> (a) => (b)
        { c = Constant<value_float: float = @by>() b = Mul(a, c) }
        """
    )
    np.testing.assert_array_equal(opctl.run(model, {"x": X}, "--mode", mode)[0], 30 * X)


def test_recursive_function_is_rejected(opctl):
    model = opctl.text_model(
        HEADER
        + """g (float[] x) => (float[] y) { y = local.Again(x) }
        <domain: "local", opset_import: ["local" : 1]>
        Again (a) => (b) { b = local.Again(a) }"""
    )
    assert "limit of 64" in opctl.error("infer", model)


def test_functions_that_multiply_are_rejected_before_they_are_expanded(opctl):
    opsets = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'
    functions = [f"{opsets} F0 (a) => (b) {{ b = Neg(a) }}"] + [
        f"{opsets} F{level + 1} (a) => (b) {{ t = local.F{level}(a) b = local.F{level}(t) }}"
        for level in range(40)
    ]
    graph = "g (float[] x) => (float[] y) { y = local.F40(x) }\n"
    model = opctl.text_model(HEADER + graph + "\n".join(functions))
    assert "limit of 10000000 nodes" in opctl.error("infer", model)


def test_sizes_keep_their_names_through_shape_arithmetic(opctl):
    model = opctl.text_model(
        """g (float[batch, length, 12] x) => (float[] y, float[] z)
        <int64 one = {1}, int64[1] front = {0}, int64[1] open = {-1}, int64[1] four = {4}> {
          sizes = Shape(x)
          length = Gather(sizes, one)
          listed = Unsqueeze(length, front)
          target = Concat<axis = 0>(front, listed, open, four)
          y = Reshape(x, target)
          z = Flatten<axis = 1>(y) }"""
    )
    outputs = json.loads(opctl.output("infer", model, "--json"))["outputs"]
    assert outputs[0]["shape"] == ["batch", "length", 3, 4]
    assert outputs[1]["shape"] == ["batch", "12*length"]


def test_names_from_a_file_are_escaped(opctl):
    model = product_model()
    model.graph.node[0].input[1] = "\x1b[2Jw"
    error = opctl.error("infer", save(opctl, model))
    assert "\x1b" not in error
    assert "[2Jw' is used" in error


@pytest.mark.parametrize("listed", ["", ", string[1] words"])
def test_an_initializer_that_tenon_cannot_hold_matters_only_if_it_is_used(opctl, listed):
    def model(node):
        return opctl.text_model(
            f'g (int64[1] x{listed}) => (int64[1] y) <string[1] words = {{"a"}}> {{ {node} }}'
        )

    assert opctl.run(model("y = Neg(x)"), {"x": np.int64([2])})[0].tolist() == [-2]
    assert "STRING of initializer 'words'" in opctl.error("infer", model("y = Shape(words)"))
