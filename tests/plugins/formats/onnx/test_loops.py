"""Loop, Scan and the recurrent layers, beyond ONNX's own cases."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(0)

GROWING_LOOP = """grow (int64 limit, float[N] step) => (float[] joined, float[] totals) {
  joined, totals = Loop(limit, "", step) <body = body (int64 i, bool go, float[] x)
      => (bool again, float[] longer, float[] scaled) {
    again = Identity(go)
    longer = Concat<axis = 0>(x, step)
    factor = Cast<to = 1>(i)
    scaled = Mul(step, factor)
  }>
}"""

TWISTED_SCAN = """twist (float[N] start, float[N, T] x) => (float[] last, float[] sums) {
  last, sums = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [-1],
      scan_input_directions = [1], scan_output_axes = [1], scan_output_directions = [1],
      body = body (float[] total, float[] item) => (float[] next, float[] shown) {
    next = Add(total, item)
    shown = Identity(next)
  }>
}"""


def floats(*shape):
    return RANDOM.standard_normal(shape).astype("f4")


def output_shapes(opctl, model):
    return [
        output["shape"] for output in json.loads(opctl.output("infer", model, "--json"))["outputs"]
    ]


@pytest.mark.parametrize("limit", [0, 3])
def test_a_loops_state_may_grow(opctl, mode, limit):
    step = floats(2)
    inputs = {"limit": np.int64(limit), "step": step}
    joined, totals = opctl.run(opctl.text_model(GROWING_LOOP), inputs, "--mode", mode)
    assert_array_equal(joined, np.tile(step, limit + 1), strict=True)
    assert_array_equal(totals, np.arange(limit, dtype="f4")[:, None] * step, strict=True)


def test_a_body_sees_its_counter_and_condition_in_the_rank_that_it_declares(opctl, mode):
    model = opctl.text_model("""g (int64[1] n, bool[1] go) => (int64[] steps, bool[] flags) {
      steps, flags = Loop(n, go) <body = body (int64[1] i, bool[1] c)
          => (bool[1] again, int64[2] twice, bool[1] flag) {
        again = Identity(c)
        twice = Concat<axis = 0>(i, i)
        flag = Not(c)
      }>
    }""")
    steps, flags = opctl.run(model, {"n": np.int64([3]), "go": np.array([True])}, "--mode", mode)
    assert_array_equal(steps, np.int64([[0, 0], [1, 1], [2, 2]]), strict=True)
    assert_array_equal(flags, np.zeros((3, 1), bool), strict=True)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (
            """y = Loop(n, go, x) <body = b (int64 i, bool c, float[1] w, float[2] s)
                => (bool k, float[2] t) <float[1] w = {10}> { k = Identity(c)  t = Add(s, w) }>""",
            [31, 32],
        ),
        (
            """y = If(go) <
                then_branch = a (float[1] w) => (float[2] t) <float[1] w = {10}> { t = Mul(x, w) },
                else_branch = b () => (float[2] e) { e = Neg(x) }>""",
            [10, 20],
        ),
        (
            """y = Scan(x) <num_scan_inputs = 1,
                body = b (float item, float w) => (float t) <float w = {5}> { t = Sub(item, w) }>""",
            [-4, -3],
        ),
    ],
)
def test_a_body_of_ir_3_lists_its_initializers_as_inputs(opctl, mode, node, expected):
    model = opctl.text_model(f"""<ir_version: 3, opset_import: ["" : 9]>
        g (int64 n, bool go, float[2] x) => (float[] y) {{ {node} }}""")
    inputs = {"n": np.int64(3), "go": np.True_, "x": np.float32([1, 2])}
    assert_array_equal(opctl.run(model, inputs, "--mode", mode)[0], expected)


def test_inference_keeps_what_holds_in_every_step(opctl):
    (joined_size,), (_, item_size) = output_shapes(opctl, opctl.text_model(GROWING_LOOP))
    assert "N" not in joined_size
    assert item_size == "N"
    assert output_shapes(opctl, opctl.text_model(TWISTED_SCAN)) == [["N"], ["N", "T"]]


@pytest.mark.parametrize("length", [0, 4])
def test_a_scan_takes_axes_and_directions(opctl, mode, length):
    start, x = floats(3), floats(3, length)
    last, sums = opctl.run(opctl.text_model(TWISTED_SCAN), {"start": start, "x": x}, "--mode", mode)
    assert_allclose(last, start + x.sum(1), atol=1e-6, strict=True)
    assert_allclose(sums, start[:, None] + x[:, ::-1].cumsum(1)[:, ::-1], atol=1e-6, strict=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def rnn_step(driven, fed_back, _hidden, cell):
    return np.tanh(driven + fed_back), cell


def gru_step(driven, fed_back, hidden, cell):
    """With the reset gate after the product, as PyTorch has it."""
    update, reset, _ = np.split(sigmoid(driven + fed_back), 3)
    candidate = np.tanh(np.split(driven, 3)[2] + reset * np.split(fed_back, 3)[2])
    return (1 - update) * candidate + update * hidden, cell


def lstm_step(driven, fed_back, _hidden, cell):
    entry, output, forget, candidate = np.split(driven + fed_back, 4)
    cell = sigmoid(forget) * cell + sigmoid(entry) * np.tanh(candidate)
    return sigmoid(output) * np.tanh(cell), cell


@pytest.mark.parametrize(
    ("node", "gates", "step"),
    [
        ("RNN<", 1, rnn_step),
        ("GRU<linear_before_reset = 1, ", 3, gru_step),
        ("LSTM<", 4, lstm_step),
    ],
)
def test_both_directions_stop_at_each_sequences_end(opctl, mode, node, gates, step):
    x, lengths, start = floats(4, 2, 3), np.array([4, 2], "i4"), floats(2, 2, 5)
    w, r, b = floats(2, gates * 5, 3), floats(2, gates * 5, 5), floats(2, gates * 10)
    history, last = np.zeros((4, 2, 2, 5), "f4"), start.copy()
    for way, row in np.ndindex(2, 2):
        cell, (w_bias, r_bias) = np.zeros(5), np.split(b[way], 2)
        for time in range(lengths[row])[:: -1 if way else 1]:
            hidden = last[way, row]
            last[way, row], cell = step(
                w[way] @ x[time, row] + w_bias, r[way] @ hidden + r_bias, hidden, cell
            )
            history[time, way, row] = last[way, row]

    model = opctl.text_model(f"""layer (float[] x, float[] w, float[] r, float[] b, int32[] n,
        float[] h) => (float[] history, float[] last) {{
      history, last = {node}hidden_size = 5, direction = "bidirectional">(x, w, r, b, n, h)
    }}""")
    outputs = opctl.run(
        model, {"x": x, "w": w, "r": r, "b": b, "n": lengths, "h": start}, "--mode", mode
    )
    assert_allclose(outputs[0], history, atol=1e-5, strict=True)
    assert_allclose(outputs[1], last, atol=1e-5, strict=True)
