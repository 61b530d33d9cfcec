"""The layers of hybrid and multimodal decoders. The tests' ONNX Runtime is too old for most."""

import numpy as np
import pytest
from single_node import RANDOM, Node, floats


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_a_causal_convolution_goes_on_from_its_state(opctl):
    x, weight, bias, past = floats(2, 4, 5), floats(4, 1, 3), floats(4), floats(2, 4, 2)
    history = np.concatenate([past, x], -1)
    sums = sum(history[..., tap : tap + 5] * weight[..., tap] for tap in range(3)) + bias[:, None]
    inputs = [x, weight, bias, past]
    node = Node("com.microsoft.CausalConvWithState", inputs, ["y", "s"], [1, 2], activation="silu")
    node.gives(opctl, [sums * sigmoid(sums), history[..., -2:]])


@pytest.mark.parametrize(("query_heads", "key_heads"), [(2, 2), (4, 4), (8, 4)])
def test_linear_attention_shares_heads_either_way(opctl, query_heads, key_heads):
    query, key = floats(2, 3, query_heads, 5), floats(2, 3, key_heads, 5) / 3
    value, first = floats(2, 3, 4, 6), floats(2, 4, 5, 6)
    decay, rate = -np.abs(floats(2, 3, 4)), sigmoid(floats(2, 3, 4))
    heads, state, outputs = max(query_heads, 4), first, []
    for time in range(3):
        keys = np.repeat(key[:, time], 4 // key_heads, 1)
        state = state * np.exp(decay[:, time, :, None, None])
        change = rate[:, time, :, None] * (value[:, time] - np.einsum("bhkv,bhk->bhv", state, keys))
        state = state + keys[..., None] * change[..., None, :]
        queries = np.repeat(query[:, time], heads // query_heads, 1)
        outputs.append(0.5 * np.einsum("bhkv,bhk->bhv", np.repeat(state, heads // 4, 1), queries))

    inputs = [*(x.reshape(2, 3, -1) for x in (query, key, value)), first, decay, rate]
    attributes = {"q_num_heads": query_heads, "kv_num_heads": 4, "scale": 0.5}
    node = Node("com.microsoft.LinearAttention", inputs, ["y", "state"], **attributes)
    node.gives(opctl, [np.stack(outputs, 1).reshape(2, 3, -1), state])


def test_the_gates_of_linear_attention(opctl):
    a, bias, scale, b = floats(2, 3, 4), floats(4), floats(4), floats(2, 3, 4)
    node = Node("com.microsoft.LinearAttentionGate", [a, bias, scale, b], ["decay", "beta"])
    node.gives(opctl, [scale * np.log1p(np.exp(a + bias)), sigmoid(b)])


@pytest.mark.parametrize("activation", ["silu", "sigmoid"])
def test_a_gated_norm_takes_each_head_alone(opctl, activation):
    x, scale, gate = floats(2, 3, 4), floats(4), floats(2, 12)
    normed = (x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * scale).reshape(2, 12)
    node = Node(
        "com.microsoft.GatedRMSNorm", [x.reshape(2, 12), scale, gate], activation=activation
    )
    node.gives(opctl, [normed * sigmoid(gate) * (gate if activation == "silu" else 1)])


def test_a_gated_sum(opctl):
    x, y, gate = floats(2, 3), floats(2, 3), floats(2, 1)
    Node("com.microsoft.GatedAdd", [x, y, gate]).gives(opctl, [x + y * gate])


def multimodal(x, places, cos, sin, **attributes):
    attributes = {"mrope_section": [3, 2, 1], "num_heads": 2} | attributes
    return Node("com.microsoft.MRotaryEmbedding", [x, places, cos, sin], **attributes)


@pytest.mark.parametrize(("layout", "streams"), [(0, [0, 0, 0, 1, 1, 2]), (1, [0, 1, 2, 0, 1, 0])])
def test_each_pair_is_turned_by_its_own_kind_of_position(opctl, layout, streams):
    x, places, tables = floats(2, 3, 24), RANDOM.integers(0, 7, (3, 2, 3)), floats(2, 7, 6)
    cos, sin = 0.5 * tables[:, np.moveaxis(places[streams], 0, -1), np.arange(6)][:, :, :, None]
    real, imaginary = np.split(x.reshape(2, 3, 2, 12), 2, -1)
    turned = np.concatenate([real * cos - imaginary * sin, real * sin + imaginary * cos], -1)
    node = multimodal(x, places, *tables, mrope_layout=layout, scale=0.5)
    node.gives(opctl, [turned.reshape(x.shape)])


@pytest.mark.parametrize("place", [-1, 7])
def test_a_position_outside_the_tables_is_refused(opctl, place):
    node = multimodal(floats(1, 1, 24), np.int64([[[0]], [[place]], [[0]]]), *floats(2, 7, 6))
    node.is_refused(opctl, "a position must lie within")


@pytest.mark.parametrize(
    ("op", "shapes", "attributes"),
    [
        ("CausalConvWithState", [(2, 4, 5), (4, 1, 3), (4,), (2, 4, 1)], {}),
        ("CausalConvWithState", [(2, 4, 5), (4, 1, 3), (4,), (1, 4, 2)], {}),
        (
            "LinearAttention",
            [(1, 3, 8), (1, 3, 8), (1, 3, 8), (2, 2, 4, 4)],
            {"q_num_heads": 2, "kv_num_heads": 2, "update_rule": "linear"},
        ),
    ],
)
def test_a_state_of_another_shape_is_refused(opctl, op, shapes, attributes):
    inputs = [floats(*shape) for shape in shapes]
    Node(f"com.microsoft.{op}", inputs, ["y", "state"], **attributes).is_refused(opctl, "be equal")


@pytest.mark.parametrize(("streams", "pairs"), [(6, 6), (3, 1)])
def test_positions_and_tables_are_not_broadcast(opctl, streams, pairs):
    places = np.zeros((streams, 1, 1), "i8")
    node = multimodal(floats(1, 1, 24), places, floats(7, pairs), floats(7, 6))
    node.is_refused(opctl, "be equal")
