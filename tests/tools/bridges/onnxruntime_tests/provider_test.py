"""What the execution provider claims and leaves, against ONNX Runtime without it."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2

# Before 1.32 it runs branches and loops itself, and Tenon what is in them.
HANDS_OVER_CAPTURES = tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 32)

# A model, and the steps in which it runs.
MODELS = {
    "all of a model": (
        """g (float[N, 3] x) => (float[N, 2] y, float[N, 3] same) <float[3, 2] w = {1,2,3,4,5,6}> {
          product = MatMul (x, w)
          y = Softmax (product)
          same = Identity (x)
        }""",
        ["Tenon"],
    ),
    "around an operator that Tenon lacks": (
        """g (float[N, 3] x) => (float[N, 3] y) {
          a = Abs (x)
          beside = Sin (a)
          hash = com.microsoft.MurmurHash3 (a)
          b = Cast <to = 1> (hash)
          y = Mul (b, beside)
        }""",
        ["Tenon", "MurmurHash3", "Tenon"],
    ),
    "around a dtype that Tenon lacks": (
        """g (float[N, 3] x) => (float[N, 3] y) {
          a = Abs (x)
          text = Cast <to = 8> (a)
          b = Cast <to = 1> (text)
          y = Sub (b, x)
        }""",
        ["Tenon", "Cast", "Cast", "Tenon"],
    ),
    "a sequence within": (
        """g (float[N, 3] x) => (float[?, 3] y) {
          items = SequenceConstruct (x, x)
          y = ConcatFromSequence <axis = 0> (items)
        }""",
        ["Tenon"],
    ),
    "a sequence that is an output": (
        """g (float[N, 3] x) => (seq(float[N, 3]) y) {
          a = Abs (x)
          y = SequenceConstruct (a, x)
        }""",
        ["Tenon", "SequenceConstruct"],
    ),
    "an input with a default": (
        """g (float[N, 3] x, float[3] bias) => (float[N, 3] y) <float[3] bias = {1, 2, 3}> {
          y = Add (x, bias)
        }""",
        ["Tenon"],
    ),
    "a branch that captures": (
        """g (float[N, 3] x, bool flag) => (float[N, 3] y) <float[3] w = {1, 2, 3}> {
          y = If (flag) <
            then_branch = a () => (float[N, 3] p) <float two = {2}> {
              q = Mul (x, w)
              p = Add (q, two)
            },
            else_branch = b () => (float[N, 3] r) { r = Neg (x) }>
        }""",
        ["Tenon"] if HANDS_OVER_CAPTURES else ["Tenon", "If"],
    ),
    "a loop": (
        """g (float[N, 3] x) => (float[N, 3] y) <int64 trips = {3}> {
          y = Loop (trips, "", x) <body = b (int64 i, bool go, float[N, 3] v) => (on, w) {
            on = Identity (go)
            w = Add (v, x)
          }>
        }""",
        ["Tenon"] if HANDS_OVER_CAPTURES else ["Tenon", "Tenon", "Tenon", "Loop"],
    ),
    "within a branch that Tenon cannot have whole": (
        """g (float[N, 3] x, bool flag) => (float[N, 3] y) <float[3] w = {1, 2, 3}> {
          y = If (flag) <
            then_branch = a () => (float[N, 3] p) {
              q = Mul (x, w)
              hash = com.microsoft.MurmurHash3 (q)
              p = Cast <to = 1> (hash)
            },
            else_branch = b () => (float[N, 3] r) { r = Neg (x) }>
        }""",
        ["Tenon", "MurmurHash3", "Tenon", "If"],
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_claims_what_tenon_imports_and_agrees(sessions, name):
    text, steps = MODELS[name]
    session, plain = sessions.provider(text), sessions.plain(text)

    def compare(x):
        feeds = {"x": x, "flag": np.array(True)}
        feeds = {each.name: feeds[each.name] for each in plain.get_inputs()}
        for found, expected in zip(session.run(None, feeds), plain.run(None, feeds), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-6)

    compare(X)
    assert sessions.steps_of(session) == steps
    for x in (X + 1, X[:1], X + 2):
        compare(x)


def test_an_input_replaces_its_default(sessions):
    session = sessions.provider(MODELS["an input with a default"][0])
    assert session.run(None, {"x": X, "bias": X[0]})[0].tolist() == (X + X[0]).tolist()


def test_results_go_into_bound_memory(sessions):
    session = sessions.provider("g (float[2, 3] x) => (float[3, 2] y) { y = Transpose (x) }")
    memory = X.copy()
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, [2, 3], memory.ctypes.data)
    binding.bind_output("y", "cpu", 0, np.float32, [3, 2], memory.ctypes.data)
    for _ in range(3):
        expected = memory.T.ravel().tolist()
        session.run_with_iobinding(binding)
        assert memory.ravel().tolist() == expected


GROWTH = """
import sys, numpy, onnxruntime

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * 4096

onnxruntime.register_execution_provider_library("TenonExecutionProvider", sys.argv[1])
before = resident()
session = onnxruntime.InferenceSession(sys.argv[2], providers=["TenonExecutionProvider"])
(y,) = session.run(None, {"v0": numpy.ones((1, 2048), numpy.float32)})
assert session.get_providers()[0] == "TenonExecutionProvider"
print(resident() - before, y[0, 0])
"""


def test_weights_are_held_once(library, tmp_path):
    count = 8
    weights = [np.full((2048, 2048), (layer + 1) / 2048, np.float32) for layer in range(count)]
    graph = helper.make_graph(
        [helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"v{i + 1}"]) for i in range(count)],
        "layers",
        [helper.make_tensor_value_info("v0", onnx.TensorProto.FLOAT, [1, 2048])],
        [helper.make_tensor_value_info(f"v{count}", onnx.TensorProto.FLOAT, [1, 2048])],
        [numpy_helper.from_array(weight, f"w{i}") for i, weight in enumerate(weights)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    onnx.save(model, tmp_path / "model.onnx")

    command = [sys.executable, "-c", GROWTH, library, tmp_path / "model.onnx"]
    growth, result = map(float, subprocess.check_output(command, text=True).split())
    assert result == 40320
    assert growth < 1.5 * sum(weight.nbytes for weight in weights)
