"""infer, run and bench."""

import json
import resource
import signal

import numpy as np
import onnx
import pytest

HEADER = '<ir_version: 9, opset_import: ["" : 20]>\n'
LAYER = """layer (float[batch, 2] features, float[2, 3] weight)
    => (float[batch, 3] active, float total) {
  scores = MatMul(features, weight)
  active = Relu(scores)
  total = ReduceSum<keepdims = 0>(scores)
}"""
FEATURES = np.array([[1, 2], [-3, 0.5]], np.float32)
WEIGHT = np.array([[1, 0, -1], [2, -2, 4]], np.float32)
RUN = ["run", "layer.onnx", "--input", "features=features.npy", "--input", "weight=weight.npy"]


@pytest.fixture(autouse=True)
def files(tmp_path):
    onnx.save(onnx.parser.parse_model(HEADER + LAYER), tmp_path / "layer.onnx")
    (tmp_path / "any.onnxtxt").write_text(HEADER + "any (float[] x) => (float[] y) { y = Neg(x) }")
    np.save(tmp_path / "features.npy", FEATURES)
    np.save(tmp_path / "weight.npy", WEIGHT)


def test_infer_keeps_size_names_and_scalars(opctl):
    report = opctl.json("infer", "layer.onnx")
    assert report["outputs"] == [
        {"name": "active", "dtype": "float32", "shape": ["batch", 3]},
        {"name": "total", "dtype": "float32", "shape": []},
    ]
    assert "scores" in [value["name"] for value in report["values"]]
    assert "(batch, 3)" in opctl("infer", "layer.onnx").stdout


def test_infer_gives_null_for_an_unknown_rank(opctl):
    assert opctl.json("infer", "any.onnxtxt")["outputs"][0]["shape"] is None
    assert "inference is partial" in opctl("infer", "any.onnxtxt").stdout


@pytest.mark.parametrize("name", ["", "x="])
@pytest.mark.parametrize(
    ("spelling", "shape"),
    [
        ("3", [3]),
        ("3,", [3]),
        ("(3,)", [3]),
        ("[3, 0]", [3, 0]),
        ("3x4", [3, 4]),
        ("()", []),
        ("[]", []),
        ("N,3", ["N", 3]),
    ],
)
def test_a_shape_has_many_spellings(opctl, name, spelling, shape):
    report = opctl.json("infer", "--shape", name + spelling, "any.onnxtxt")
    assert report["outputs"][0]["shape"] == shape


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ("features=-1,2", "-1"),
        ("features=(3,2", "(3,2"),
        ("features=3,5", "5"),
        ("featurs=3,2", "did you mean 'features'?"),
    ],
)
def test_a_bad_shape_is_one_error(opctl, shape, message):
    assert message in opctl.error("infer", "layer.onnx", "--shape", shape)


@pytest.mark.parametrize("mode", ["eager", "graph", "compiled"])
@pytest.mark.parametrize("batch", [2, 0])
def test_run_saves_the_outputs_in_order(opctl, mode, batch):
    np.savez(opctl.folder / "in.npz", weight=WEIGHT, features=FEATURES[:batch])
    opctl("run", "layer.onnx", "--input", "in.npz", "--output", "out.npz", "--mode", mode)

    scores = FEATURES[:batch] @ WEIGHT
    with np.load(opctl.folder / "out.npz") as saved:
        assert saved.files == ["active", "total"]
        np.testing.assert_array_equal(saved["active"], np.maximum(scores, 0), strict=True)
        np.testing.assert_array_equal(saved["total"], np.asarray(scores.sum()), strict=True)


def test_run_prints_as_numpy_does(opctl):
    scores = FEATURES @ WEIGHT
    expected = (
        f"active: float32 (2, 3)\n{np.maximum(scores, 0)}\n\ntotal: float32 ()\n{scores.sum()}\n"
    )
    assert opctl(*RUN).stdout == expected


def test_run_selects_an_inner_value(opctl):
    (scores,) = opctl.json(*RUN, "--select", "scores")["outputs"]
    assert scores["elements"] == (FEATURES @ WEIGHT).ravel().tolist()
    assert "did you mean 'scores'?" in opctl.error(*RUN, "--select", "score")


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("featurs=features.npy", "did you mean 'features'?"),
        ("features=absent.npy", "absent.npy"),
        ("features=cut.npy", "cut.npy"),
        ("features=text.npy", "text.npy"),
        ("features=doubles.npy", "float64"),
        ("features=weight.npy", "(2, 3)"),
        ("weight=weight.npy", "given twice"),
        ("features.npy", "NAME=features.npy"),
    ],
)
def test_a_bad_input_is_one_error_and_spares_the_output(opctl, features, message):
    (opctl.folder / "cut.npy").write_bytes((opctl.folder / "features.npy").read_bytes()[:-1])
    (opctl.folder / "text.npy").write_text("1, 2\n")
    np.save(opctl.folder / "doubles.npy", FEATURES.astype(np.float64))
    (opctl.folder / "out.npz").write_text("earlier")

    words = ["run", "layer.onnx", "-i", "weight=weight.npy", "-i", features, "-o", "out.npz"]
    assert message in opctl.error(*words)
    assert (opctl.folder / "out.npz").read_text() == "earlier"


def test_a_missing_input_is_named(opctl):
    assert "'weight'" in opctl.error("run", "layer.onnx", "--input", "features=features.npy")


@pytest.mark.parametrize(
    "model", ["absent.onnx", "cut.onnx", "empty.onnx", "features.npy", "folder"]
)
def test_a_bad_model_is_one_error_that_names_it(opctl, model):
    (opctl.folder / "cut.onnx").write_bytes((opctl.folder / "layer.onnx").read_bytes()[:90])
    (opctl.folder / "empty.onnx").touch()
    (opctl.folder / "folder").mkdir()
    assert model in opctl.error("infer", model)


def test_one_error_lists_every_missing_operator(opctl):
    (opctl.folder / "odd.onnxtxt").write_text(
        '<ir_version: 9, opset_import: ["" : 20, "acme" : 1]>\n'
        "odd (float[2] x) => (float[2] z) { y = acme.Fold(x)\n z = acme.Spin(y) }"
    )
    error = opctl.error("infer", "odd.onnxtxt")
    assert error.startswith("error: unsupported")
    assert "Fold" in error
    assert "Spin" in error


def test_a_run_that_dies_while_writing_spares_the_output(opctl):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    (opctl.folder / "out.npz").write_text("earlier")
    opctl(*RUN, "--output", "out.npz", status=-signal.SIGXFSZ, preexec_fn=limit_file_size)
    assert (opctl.folder / "out.npz").read_text() == "earlier"


def test_names_from_a_file_are_escaped(opctl):
    name = 'y"\x1b[2J\n'
    model = onnx.load(opctl.folder / "layer.onnx")
    model.graph.node[1].output[0] = model.graph.output[0].name = name
    onnx.save(model, opctl.folder / "layer.onnx")

    assert opctl.json("infer", "layer.onnx")["outputs"][0]["name"] == name
    for words in (
        RUN,
        ["infer", "layer.onnx", "--all"],
        ["bench", *RUN[1:], "--seconds=0", "--profile"],
    ):
        assert "\x1b" not in opctl(*words).stdout


def test_bench_reports_times_memory_and_a_trace(opctl):
    report = opctl.json("bench", *RUN[1:], "--seconds", 0.01, "--threads", 1, "--trace", "t.json")
    assert 0 < report["min_us"] <= report["median_us"] <= report["p99_us"]
    assert report["first_result_ms"] >= report["load_ms"] > 0
    assert report["peak_rss_bytes"] > 2**20
    assert (report["device"], report["threads"], report["mode"]) == ("cpu", 1, "compiled")
    assert json.loads((opctl.folder / "t.json").read_text())["traceEvents"]
