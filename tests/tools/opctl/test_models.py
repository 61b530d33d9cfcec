"""infer, run and bench."""

import json
import os
import resource
import signal
import subprocess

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


WRITERS = {
    "out.npz": [*RUN, "--output"],
    "out.safetensors": [*RUN, "--output"],
    "out.onnx": ["convert", "layer.onnx"],
    "out.json": ["bench", *RUN[1:], "--seconds=0", "--trace"],
}


def limit_file_size(action):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    signal.signal(signal.SIGXFSZ, action)


@pytest.mark.parametrize("output", WRITERS)
@pytest.mark.parametrize(
    ("action", "status"), [(signal.SIG_DFL, -signal.SIGXFSZ), (signal.SIG_IGN, 1)]
)
def test_a_write_that_dies_or_fails_changes_nothing(opctl, output, action, status):
    (opctl.folder / output).write_text("earlier")
    before = set(opctl.folder.iterdir())

    opctl(*WRITERS[output], output, status=status, preexec_fn=lambda: limit_file_size(action))
    assert (opctl.folder / output).read_text() == "earlier"
    assert set(opctl.folder.iterdir()) == before


def test_a_trace_may_share_a_file_with_the_report(opctl):
    with (opctl.folder / "log").open("w") as log:
        opctl(*WRITERS["out.json"], "/dev/stdout", stdout=log)
    text = (opctl.folder / "log").read_text()
    assert "traceEvents" in text
    assert "median" in text


WEIGHTS = np.arange(1 << 15, dtype="f4")
MAPPED_BYTES = 1 << 27


def run_while(opctl, change, file_bytes):
    """Doubles WEIGHTS, and calls `change` with their file once the model has been read."""
    model = onnx.parser.parse_model(HEADER + "g (float x) => (float[] y) { y = Mul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    onnx.save(model, opctl.folder / "m.onnx", save_as_external_data=True, location="w.bin")
    os.truncate(opctl.folder / "w.bin", file_bytes)
    np.save(opctl.folder / "x.npy", np.float32(2))
    os.mkfifo(opctl.folder / "pipe.npy")

    words = [opctl.program, "run", "m.onnx", "--input", "pipe.npy", "--output", "y.npy"]
    with subprocess.Popen(words, cwd=opctl.folder, stderr=subprocess.PIPE, text=True) as process:
        with (opctl.folder / "pipe.npy").open("wb") as pipe:
            change(opctl.folder / "w.bin")
            pipe.write((opctl.folder / "x.npy").read_bytes())
        return process.wait(), process.stderr.read()


def cut(file):
    file.write_bytes(b"")


def overwrite(file):
    with file.open("r+b") as stream:
        stream.write(bytes(WEIGHTS.nbytes))


@pytest.mark.parametrize(
    ("change", "file_bytes"),
    [(cut, WEIGHTS.nbytes), (overwrite, WEIGHTS.nbytes), (os.unlink, MAPPED_BYTES)],
)
def test_a_run_outlives_the_file_of_its_weights(opctl, change, file_bytes):
    assert run_while(opctl, change, file_bytes) == (0, "")
    np.testing.assert_array_equal(np.load(opctl.folder / "y.npy"), 2 * WEIGHTS)


@pytest.mark.parametrize("change", [cut, overwrite])
def test_a_mapped_file_that_changes_is_an_error(opctl, change):
    error = f"error: '{opctl.folder / 'w.bin'}' was changed while its weights were in use\n"
    assert run_while(opctl, change, MAPPED_BYTES) == (1, error)
    assert not (opctl.folder / "y.npy").exists()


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
