"""bench without files, show, compare, bundle, and progress."""

import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

LAYER = """layer (float[batch, 2] x) => (float[batch, 3] y)
    <float[2, 3] w = {1, 0, -1, 2, -2, 4}> {
  [product] scores = MatMul(x, w)
  [gate] active = Relu(scores)
  [last] y = Neg(active)
}"""
X = np.array([[1, 2], [-3, 0.5]], np.float32)
SCORES = X @ np.array([[1, 0, -1], [2, -2, 4]], np.float32)
Y = -np.maximum(SCORES, 0)

LOOP = """repeat (float[4] x) => (float[4] y) <int64 trips = {5}> {
  y = Loop(trips, , x) <body = step (int64 i, bool go, float[4] v) => (bool on, float[4] w) {
    on = Identity(go)
    [inner] w = Softmax(v)
  }>
}"""


@pytest.fixture
def layer(opctl):
    np.save(opctl.folder / "x.npy", X)
    return opctl.text_model(LAYER)


def made_shapes(opctl, model, *options):
    report = opctl.json("bench", model, "--seconds", 0, *options)
    return {made["name"]: made["shape"] for made in report["inputs"]}


@pytest.mark.parametrize(
    ("options", "a", "b"),
    [
        ([], [1, 128], [1, 128]),
        (["--shape", "a=3x5"], [3, 5], [3, 5]),
        (["--shape", "length=7"], [1, 7], [1, 7]),
        (["--input", "a=x.npy"], [2, 2], [2, 2]),
    ],
)
def test_bench_gives_a_size_one_number_wherever_it_is_named(opctl, layer, options, a, b):
    model = opctl.text_model(
        "g (float[batch, length] a, float[batch, length] b) => (float[] y) { y = Add(a, b) }"
    )
    assert made_shapes(opctl, model, *options) == {"a": a, "b": b}


@pytest.mark.parametrize(("options", "batch"), [([], 1), (["--shape", "x=3x8"], 3)])
def test_bench_gives_a_state_the_batch_of_its_input(opctl, options, batch):
    model = opctl.text_model(
        "g (float[2, ?, 8] state, float[?, 8] x) => (float[] y) { y = Add(state, x) }"
    )
    assert made_shapes(opctl, model, *options) == {"state": [2, batch, 8], "x": [batch, 8]}


def test_a_made_integer_is_the_one_that_the_model_tests_for(opctl):
    model = opctl.text_model(
        "g (int64 rate) => (bool y) <int64 usual = {16000}> { y = Equal(rate, usual) }"
    )
    np.savez(opctl.folder / "saved.npz", y=True)
    assert opctl.json("compare", model, "--expected", "saved.npz")["agree"]


@pytest.mark.parametrize("command", [["bench"], ["compare"], ["bundle", "--output", "out"]])
def test_a_loop_that_never_ends_on_made_inputs_is_given_up(opctl, command):
    model = opctl.text_model(
        """g (float x) => (float y) <bool yes = {1}> {
          y = Loop(, yes, x) <body = step (int64 i, bool go, float v) => (bool on, float w) {
            w = Abs(v)
            on = Equal(w, v)
          }>
        }""",
        opset=20,
    )
    assert "--input" in opctl.error(*command, model, "--timeout", 0.05)


def test_bench_finds_sizes_that_fit_each_other(opctl):
    model = opctl.text_model(
        """g (float[1, total] mask, float[1, past] old, float[1, new] x) => (float[] y) {
          joined = Concat<axis = 1>(old, x)
          y = Concat<axis = 0>(joined, mask)
        }"""
    )
    shapes = made_shapes(opctl, model)
    assert shapes["mask"][1] == shapes["old"][1] + shapes["x"][1]


def test_bench_makes_indices_for_a_table_of_one_row(opctl):
    model = opctl.text_model(
        "g (int64[n] ids) => (float[] y) <float[1] table = {7}> { y = Gather(table, ids) }"
    )
    assert made_shapes(opctl, model) == {"ids": [1]}


def test_bench_asks_for_what_it_cannot_make(opctl):
    model = opctl.text_model("g (float[] x) => (float[] y) { y = Neg(x) }")
    assert "--shape x=" in opctl.error("bench", model)
    assert made_shapes(opctl, model, "--shape", "2x3") == {"x": [2, 3]}

    model = opctl.text_model(
        "g (float[1, n, m] x) => (float[] y) <int64[2] s = {77, -1}> { y = Reshape(x, s) }"
    )
    assert "--shape or --input" in opctl.error("bench", model)


def test_a_profile_starts_with_operators_and_sees_inside_a_loop(opctl):
    words = ["bench", opctl.text_model(LOOP), "--seconds", 0, "--profile"]
    assert opctl.output(*words).split()[:4] == ["µs", "SHARE", "STEPS", "OPERATORS"]

    profile = opctl.json(*words)["profile"]
    steps = [(step["ops"], step["depth"], step["calls"]) for step in profile["steps"]]
    assert steps.index((["loop"], 0, 1)) < steps.index((["softmax"], 1, 5))
    assert {total["name"]: total["steps"] for total in profile["operators"]}["softmax"] == 5


def test_show_prints_each_node_with_its_type(opctl, layer):
    assert opctl.output("show", layer).splitlines() == [
        "input x: float32 (batch, 2)",
        "  scores: float32 (batch, 3) = matmul(x, w: float32 (2, 3))  # product",
        "  active: float32 (batch, 3) = relu(scores)  # gate",
        "  y: float32 (batch, 3) = negative(active)  # last",
        "output y: float32 (batch, 3)",
    ]
    nodes = opctl.json("show", layer, "--shape", "5x2")["nodes"]
    assert [(node["name"], node["outputs"][0]["shape"]) for node in nodes] == [
        ("product", [5, 3]),
        ("gate", [5, 3]),
        ("last", [5, 3]),
    ]


def test_show_sees_inside_a_loop(opctl):
    model = opctl.text_model(LOOP)
    assert re.search(r"^ {8}w: float32 .* = softmax\(v", opctl.output("show", model), re.MULTILINE)
    assert "subgraph cluster" in opctl.output("show", model, "--dot")


def test_show_gives_the_plan(opctl, layer):
    steps = opctl.json("show", layer, "--compiled", "--mode", "graph")["steps"]
    assert [(step["node"], step["sources"]) for step in steps] == [
        ("product", []),
        ("gate", [0]),
        ("last", [1]),
    ]
    assert len(opctl.json("show", layer, "--compiled")["steps"]) < len(steps)


@pytest.mark.parametrize("options", [[], ["--compiled", "--mode", "graph"]])
def test_a_drawing_keeps_a_files_names_as_text(opctl, layer, options):
    model = onnx.parser.parse_model(layer.read_text())
    model.graph.node[1].name = 'a"]; evil [x="\\N&lt;\n\\'
    onnx.save(model, opctl.folder / "odd.onnx")

    first, *body, last = opctl.output("show", "odd.onnx", "--dot", *options).splitlines()
    assert (first, last) == ("digraph model {", "}")
    statement = r'  n\d+ (-> n\d+|\[shape=\w+, label="([^"\\]|\\["\\n])*"\]);'
    assert all(re.fullmatch(statement, line) for line in body)
    assert any(r"a\"]; evil [x=\"\\N&amp;lt;\\x0a\\" in line for line in body)


def test_compare_finds_the_modes_in_agreement(opctl, layer):
    report = opctl.json("compare", layer, "--input", "x.npy")
    assert (report["subject"], report["reference"]) == ("compiled on cpu", "eager on cpu")
    assert (report["agree"], report["first_difference"]) == (True, None)


def test_compare_names_the_node_at_which_devices_part(opctl, planted):
    model = opctl.text_model(
        """<ir_version: 9, opset_import: ["" : 20, "planted" : 1]>
        g (float[n] x) => (float[n] y) {
          a = Exp(x)
          b = Neg(a)
          [culprit] c = planted.device(b)
          d = Add(c, a)
          e = Neg(d)
          y = Add(e, b)
        }"""
    )
    words = ["compare", model, "--shape", 40, "--plugin", planted, "--device", "annex"]
    first = opctl.json(*words, status=1)["first_difference"]
    assert (first["node"], first["op"], first["value"]) == ("culprit", "planted.device", "c")
    assert "at node 'culprit'" in opctl(*words, status=1).stderr


@pytest.mark.parametrize(
    ("saved", "node"),
    [
        ({"y": Y, "scores": SCORES}, None),
        ({"arr_0": Y * (1 + 1e-6)}, None),
        ({"y": Y + 0.01}, "last"),
        ({"y": Y + 1, "active": 1 - Y, "scores": SCORES}, "gate"),
        ({"y": np.where(Y == 0, np.nan, Y)}, "last"),
        ({"y": Y[:1]}, "last"),
    ],
)
def test_compare_holds_a_model_against_saved_values(opctl, layer, saved, node):
    np.savez(opctl.folder / "saved.npz", **saved)
    words = ["compare", layer, "--input", "x.npy", "--expected", "saved.npz"]
    report = opctl.json(*words, status=int(node is not None))
    assert (report["first_difference"] or {}).get("node") == node


NORMAL = np.random.default_rng(0).normal(size=1000)
MOSTLY_MASKED = np.where(np.arange(1000) < 950, -1e4 + NORMAL, NORMAL)


@pytest.mark.parametrize(
    ("actual", "saved", "options", "agree"),
    [
        ([1, 2, 3, -1e9], [5000, -7000, 123456, -1e9], [], False),
        ([1, 2, 3, -1e9], [1, 2, 3.01, -1e9], [], False),
        ([1, 2, 3, -1e9], [1, 2, 3.0001, -1.0001e9], [], True),
        ([5, 0, -1e9], [0, 0, -1e9], [], False),
        ([1, 1, 1, 1.01, 100], [1, 1, 1, 1, 100], [], False),
        (MOSTLY_MASKED + 0.01, MOSTLY_MASKED, [], False),
        (1e6 * NORMAL + 1, 1e6 * NORMAL, [], True),
        (1e-6 * NORMAL + 1e-8, 1e-6 * NORMAL, [], False),
        (NORMAL + 0.05, NORMAL, ["--rtol", 0.1], True),
        (NORMAL * 0.75, NORMAL, ["--rtol", 0.1], False),
        (NORMAL * 0.75, NORMAL, ["--rtol", 0.1, "--atol", 1], True),
    ],
)
def test_compare_takes_its_scale_from_the_usual_elements(opctl, actual, saved, options, agree):
    model = opctl.text_model("g (float[n] x) => (float[n] y) { y = Identity(x) }")
    np.save(opctl.folder / "x.npy", np.float32(actual))
    np.savez(opctl.folder / "saved.npz", y=np.float32(saved))
    words = ["compare", model, "--input", "x.npy", "--expected", "saved.npz", *options]
    assert opctl.json(*words, status=int(not agree))["agree"] == agree


def test_compare_is_lenient_only_after_a_quantiser(opctl):
    model = opctl.text_model(
        """g (float[2, 2] x) => (float[] coarse, float[] fine) <float step = {0.5}, int8 z = {0}> {
          q = QuantizeLinear(x, step, z)
          coarse = DequantizeLinear(q, step, z)
          fine = Neg(x)
        }"""
    )
    np.save(opctl.folder / "x.npy", X)
    np.savez(opctl.folder / "saved.npz", coarse=X * 1.02, fine=X * -1.02)
    report = opctl.json("compare", model, "--input", "x.npy", "--expected", "saved.npz", status=1)
    assert [value["agrees"] for value in report["values"]] == [True, False]


@pytest.mark.parametrize("seed", ["<seed = 1.0>", ""])
def test_compare_gives_both_sides_the_same_draws(opctl, planted, seed):
    model = opctl.text_model(
        f"""<ir_version: 9, opset_import: ["" : 20, "planted" : 1]>
        g (float[40] x) => (float[40] z, float[40] y) <int64 trips = {{3}}> {{
          z = Loop(trips, , x) <body = b (int64 i, bool go, float[] v) => (bool on, float[] w) {{
            on = Identity(go)
            noise = RandomUniformLike{seed}(v)
            w = Add(v, noise)
          }}>
          negated = Neg(z)
          [culprit] y = planted.device(negated)
        }}"""
    )
    words = ["compare", model, "--plugin", planted]
    assert opctl.json(*words)["agree"]
    assert (
        opctl.json(*words, "--device", "annex", status=1)["first_difference"]["node"] == "culprit"
    )


def test_compare_and_bundle_list_the_inputs_that_they_make(opctl, layer):
    np.savez(opctl.folder / "saved.npz", y=Y)
    for words, status in [
        (["compare"], 0),
        (["bundle", "--output", "out"], 0),
        (["compare", "--expected", "saved.npz"], 1),
    ]:
        result = opctl(*words, layer, "--shape", "2x2", status=status)
        assert "made input  x: float32 (2, 2)" in result.stdout
    assert "--input" in result.stderr
    assert opctl.json("compare", layer, "--input", "x.npy")["made_inputs"] == []


def test_compare_refuses_a_saved_value_that_the_model_lacks(opctl, layer):
    np.savez(opctl.folder / "saved.npz", y=Y, score=SCORES)
    error = opctl.error("compare", layer, "--input", "x.npy", "--expected", "saved.npz")
    assert "did you mean 'scores'?" in error


def test_a_bundle_runs_its_model_wherever_it_is_moved(opctl, layer):
    plugins = opctl.json("bundle", layer, "--output", "first")["plugins"]
    assert {"cpu", "linalg", "onnx"} <= set(plugins)
    assert not {"collective", "cuda", "mxnet", "nn_onednn", "trees"} & set(plugins)

    tree = (opctl.folder / "first").rename(opctl.folder / "moved here")
    opctl.program = tree / "bin/opctl"
    np.testing.assert_array_equal(opctl.run(layer, {"x": X})[0], Y)

    assert (tree / "lib/libtenon.so").is_file()
    binaries = [opctl.program, *tree.glob("lib/tenon/plugins/*")]
    found = re.findall(r"=> (/.*) \(", subprocess.check_output(["ldd", *binaries], text=True))
    outside = {Path(path).name for path in found if not path.startswith(str(tree))}
    assert all(re.match(r"lib(c|m|dl|rt|pthread)\.so", name) for name in outside), outside


def test_a_bundle_has_the_plugins_of_both_branches_and_no_others(opctl):
    model = opctl.text_model(
        """g (bool c, float[3] x) => (float[] y) <int64[1] k = {1}, int64[2] ends = {1, 1}> {
          y = If(c) <then_branch = t () => (float[] a) { a = Pad(x, ends) },
                     else_branch = e () => (float[] b) { b, i = TopK(x, k) }>
        }"""
    )
    plugins = opctl.json("bundle", model, "--output", "out")["plugins"]
    assert not {"quant", "random", "recurrent", "signal", "trees"} & set(plugins)
    opctl.program = opctl.folder / "out/bin/opctl"
    assert opctl.run(model, {"c": False, "x": np.float32([1, 5, 2])})[0].tolist() == [5]


def build_linked_plugin(opctl, *link_options):
    """The plugin of `opctl new`, linked to own/libouter.so, which links own/libinner.so."""
    opctl("new", "acme", "--lang", "c")
    own = opctl.folder / "own"
    own.mkdir()
    (own / "empty.c").write_text("int answer;")
    compiler = [os.environ["CC"], "-shared", "-fPIC", "-Wl,--no-as-needed,--enable-new-dtags"]
    include = Path(__file__).parents[3] / "sdk/include"
    for words in [
        ["own/empty.c", "-o", "own/libinner.so"],
        ["own/empty.c", "-o", "own/libouter.so", "-Lown", "-linner", f"-Wl,-rpath,{own}"],
        ["acme/plugin.c", "-o", "libacme.so", f"-I{include}", *link_options],
    ]:
        subprocess.run([*compiler, *words], cwd=opctl.folder, check=True)


def test_a_bundled_plugin_uses_the_bundles_copies_of_its_libraries(opctl, layer):
    build_linked_plugin(opctl, "-Lown", "-louter", f"-Wl,-rpath,{opctl.folder}/own")
    assert opctl("bundle", layer, "--plugin", "./libacme.so", "--output", "first").stderr == ""
    tree = (opctl.folder / "first").rename(opctl.folder / "moved")

    found = subprocess.check_output(["ldd", tree / "lib/tenon/plugins/libacme.so"], text=True)
    assert all(f"lib{name}.so => {tree}/" in found for name in ("outer", "inner"))
    shutil.rmtree(opctl.folder / "own")
    opctl.program = tree / "bin/opctl"
    opctl("describe", "acme.square")


def test_a_bundle_refuses_a_library_that_is_linked_by_its_path(opctl, layer):
    build_linked_plugin(opctl, opctl.folder / "own/libouter.so")
    assert "-soname" in opctl.error("bundle", layer, "--plugin", "./libacme.so", "--output", "out")
    assert not (opctl.folder / "out").exists()


def test_a_bundle_replaces_only_what_it_wrote(opctl, layer, planted):
    out = opctl.folder / "out"
    (out / "bin").mkdir(parents=True)
    (out / "notes").write_text("mine")
    (out / "bin/opctl").write_text("mine")
    assert "bin/opctl" in opctl.error("bundle", layer, "--output", out)
    assert sorted(path.name for path in out.rglob("*")) == ["bin", "notes", "opctl"]

    (out / "bin/opctl").unlink()
    opctl("bundle", layer, "--output", out, "--plugin", planted)
    assert (out / "lib/tenon/plugins/libplanted.so").exists()
    opctl("bundle", layer, "--output", out)
    assert not (out / "lib/tenon/plugins/libplanted.so").exists()

    (out / "lib/libtenon.so").write_text("mine")
    assert "libtenon.so" in opctl.error("bundle", layer, "--output", out)
    assert (out / "lib/libtenon.so").read_text() == (out / "notes").read_text() == "mine"


def test_progress_shows_on_a_terminal_alone(opctl):
    words = ["bench", opctl.text_model(LOOP), "--seconds", 0.5]
    assert opctl(*words).stderr == ""

    screen, terminal = pty.openpty()
    opctl(*words, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert "measuring" in shown
    assert shown.endswith("\r\x1b[K")
