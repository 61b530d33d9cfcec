"""Loop and Scan, beyond ONNX's own cases."""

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
                body = b (float item, float w) => (float t) <float w = {5}> {
                  t = Sub(item, w) }>""",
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
