"""Attention at the edges that ONNX's own cases leave out."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(0)
INPUTS = ["q", "k", "v", "mask", "past_k", "past_v", "lengths"]
ONNX_TYPES = {"float32": "float", "float64": "double"}


def floats(*shape):
    return RANDOM.standard_normal(shape).astype("f4")


def model_of(opctl, inputs, attributes="", opset=25):
    types = {name: ONNX_TYPES.get(x.dtype.name, x.dtype.name) for name, x in inputs.items()}
    ports = ", ".join(f"{dtype}[] {name}" for name, dtype in types.items())
    names = ", ".join(name if name in inputs else '""' for name in INPUTS[: 6 + (opset > 23)])
    node = f"y = Attention {f'<{attributes}>' if attributes else ''} ({names})"
    return opctl.text_model(f"g ({ports}) => ({types['q']}[] y) {{ {node} }}", opset)


def attend(opctl, mode, attributes="", opset=25, **inputs):
    return opctl.run(model_of(opctl, inputs, attributes, opset), inputs, "--mode", mode)[0]


def expected(q, k, v, sees):
    """One query at a time, in float64, over the keys for which `sees(batch, query, key)`."""
    y = np.zeros(q.shape[:3] + v.shape[3:])
    for batch, head, query in np.ndindex(q.shape[:3]):
        if keys := [key for key in range(k.shape[2]) if sees(batch, query, key)]:
            shared = (batch, head * k.shape[1] // q.shape[1], keys)
            scores = np.float64(k[shared]) @ q[batch, head, query] / np.sqrt(q.shape[3])
            weights = np.exp(scores - scores.max())
            y[batch, head, query] = weights @ v[shared] / weights.sum()
    return y


@pytest.mark.parametrize("softcap", ["", ", softcap = 1e6"])
@pytest.mark.parametrize("window", [-1, 1, 2**63 - 1])
def test_causal_queries_are_the_last_of_each_length(opctl, mode, softcap, window):
    q, k, v, lengths = floats(3, 4, 3, 2), floats(3, 2, 6, 2), floats(3, 2, 6, 5), [6, 2, 0]

    def sees(batch, query, key):
        distance = lengths[batch] - 3 + query - key
        return distance >= 0 and (window < 0 or distance <= window)

    attributes = f"is_causal = 1, left_window_size = {window}{softcap}"
    y = attend(opctl, mode, attributes, q=q, k=k, v=v, lengths=np.int64(lengths))
    assert_allclose(y, expected(q, k, v, sees), atol=1e-6)


@pytest.mark.parametrize("past", [0, 4])
def test_causal_queries_follow_the_past(opctl, mode, past):
    q, k, v = floats(2, 2, 3, 4), floats(2, 1, past + 3, 4), floats(2, 1, past + 3, 4)
    halves = {
        "k": k[:, :, past:],
        "v": v[:, :, past:],
        "past_k": k[:, :, :past],
        "past_v": v[:, :, :past],
    }
    y = attend(opctl, mode, "is_causal = 1", 23, q=q, **halves)
    assert_allclose(y, expected(q, k, v, lambda _, query, key: key <= past + query), atol=1e-6)


@pytest.mark.parametrize("as_float", [False, True])
@pytest.mark.parametrize(("opset", "columns"), [(23, 1), (23, 4), (24, 4), (24, 2), (24, 0)])
def test_a_query_that_sees_no_key_gives_zeros(opctl, mode, as_float, opset, columns):
    q, k, v = floats(1, 2, 3, 2), floats(1, 2, 4, 2), floats(1, 2, 4, 2)
    seen = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [0, 0, 1, 0]], bool)[:, :columns]
    mask = np.float32(np.where(seen, 0, -np.inf)) if as_float else seen
    whole = (
        np.broadcast_to(seen, (3, 4)) if opset == 23 else np.pad(seen, [(0, 0), (0, 4 - columns)])
    )
    y = attend(opctl, mode, opset=opset, q=q, k=k, v=v, mask=mask)
    assert_allclose(y, expected(q, k, v, lambda _, query, key: whole[query, key]), atol=1e-6)


@pytest.mark.parametrize("window", [-1, 1])
@pytest.mark.parametrize("columns", [1, 5])
def test_padding_and_causality_together_may_leave_no_key(opctl, mode, window, columns):
    q, k, v = floats(3, 2, 5, 2), floats(3, 2, 5, 2), floats(3, 2, 5, 3)
    kept = np.array([[0, 0, 1, 1, 1], [1, 0, 0, 0, 1], [0, 0, 0, 0, 0]], bool)[:, :columns]

    def sees(batch, query, key):
        return kept[batch, key % columns] and 0 <= query - key <= (5 if window < 0 else window)

    attributes = f"is_causal = 1, left_window_size = {window}"
    mask = kept[:, None, None]
    if columns == 1 and window < 0:
        y = attend(opctl, mode, "is_causal = 1", 23, q=q, k=k, v=v, mask=mask)
    else:
        y = attend(opctl, mode, attributes, q=q, k=k, v=v, mask=mask.repeat(5 // columns, -1))
    assert_allclose(y, expected(q, k, v, sees), atol=1e-6)


def test_padding_and_causality_need_no_mask_of_all_pairs(opctl):
    x = floats(1, 1, 2000, 4)
    inputs = {"q": x, "k": x, "v": x, "mask": np.ones((1, 1, 1, 2000), bool)}
    shapes = [f"--shape={name}={list(value.shape)}" for name, value in inputs.items()]
    model = model_of(opctl, inputs, "is_causal = 1")
    plan = json.loads(opctl.output("show", model, "--compiled", "--json", *shapes))
    assert plan["arena_bytes"] < 2000 * 2000


def test_a_nan_is_not_taken_for_a_masked_row(opctl, mode):
    q, k = np.full((1, 1, 2, 2), np.nan, "f4"), floats(1, 1, 2, 2)
    y = attend(opctl, mode, q=q, k=k, v=k, mask=np.array([[1, 1], [0, 0]], bool))
    assert_array_equal(y[0, 0], [[np.nan, np.nan], [0, 0]])


def test_no_keys_give_zeros(opctl, mode):
    none = floats(1, 1, 0, 2)
    y = attend(opctl, mode, "is_causal = 1", q=floats(1, 2, 3, 2), k=none, v=none)
    assert_array_equal(y, np.zeros((1, 2, 3, 2), "f4"), strict=True)


@pytest.mark.parametrize("attributes", ["", "softcap = 1e9"])
def test_scores_may_exceed_float16(opctl, mode, attributes):
    q, k, v = (np.float16(floats(1, 1, 3, 8) * 1000) for _ in "qkv")
    y = attend(opctl, mode, attributes, q=q, k=k, v=v)
    assert_allclose(y, expected(q, k, v, lambda *_: True), rtol=1e-3)


def test_a_negative_scale_is_no_square_root(opctl, mode):
    q, k, v = floats(1, 1, 2, 4), floats(1, 1, 3, 4), floats(1, 1, 3, 4)
    y = attend(opctl, mode, "scale = -0.5", q=q, k=k, v=v)
    assert_allclose(y, expected(-q, k, v, lambda *_: True), atol=1e-6)


def test_the_common_form_runs_as_one_fused_call(opctl):
    inputs = {"q": floats(1, 4, 3, 2), "k": floats(1, 2, 3, 2), "v": floats(1, 2, 3, 2)}
    inputs["mask"] = np.ones((3, 3), bool)
    np.savez(opctl.folder / "in.npz", **inputs)
    model = model_of(opctl, inputs, "is_causal = 1")
    opctl.output("bench", model, "--input", "in.npz", "--seconds", 0.01, "--trace", "trace.json")
    trace = (opctl.folder / "trace.json").read_text()
    assert '"masked_attention"' in trace and "softmax" not in trace


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"k": floats(1, 3, 2, 2), "v": floats(1, 3, 2, 2)}, "a multiple"),
        ({"v": floats(1, 2, 3, 2)}, "tokens of 'key'"),
        ({"mask": np.ones((2, 3), bool)}, "only 2 keys"),
        ({"mask": np.ones((3, 2), bool)}, "must broadcast"),
        ({"past_k": floats(1, 2, 1, 2)}, "together"),
        ({"lengths": np.int64([1, 1])}, "for each of the batch"),
    ],
)
def test_operands_that_do_not_fit_are_explained(opctl, mode, changes, message):
    inputs = {"q": floats(1, 4, 2, 2), "k": floats(1, 2, 2, 2), "v": floats(1, 2, 2, 2)} | changes
    arguments = opctl.run_arguments(model_of(opctl, inputs), inputs)
    assert message in opctl.error(*arguments, "--mode", mode)
