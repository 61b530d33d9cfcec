"""ONNX Runtime's kinds of attention, against its own kernels."""

import numpy as np
import pytest
from onnx import TensorProto
from single_node import RANDOM, Node, floats

LOWEST = float(np.finfo("f4").min)
PRESENTS = ["y", "present_key", "present_value"]


def flags(*shape):
    return RANDOM.integers(0, 2, shape, "i4")


MASKS = {
    "none": None,
    "ends": np.int32([5, 2]),
    "ends and starts": np.int32([5, 4, 1, 2]),
    "keys": np.int32([[1, 1, 0, 1, 1], [0, 1, 1, 1, 0]]),
    "pairs": flags(2, 3, 5) | np.int32([1, 0, 0, 0, 0]),
}


@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("mask", MASKS)
def test_attention_follows_its_past(opctl, mask, causal):
    inputs = [floats(2, 3, 6), floats(6, 24), floats(24), MASKS[mask], floats(2, 2, 2, 2, 4)]
    attributes = {"num_heads": 2, "unidirectional": causal}
    Node("com.microsoft.Attention", inputs, ["y", "present"], [1, 2], **attributes).agrees(opctl)


def test_attention_takes_wider_values_and_a_bias_of_scores(opctl):
    inputs = [floats(2, 3, 6), floats(6, 14), floats(14), None, None, floats(1, 2, 3, 3)]
    attributes = {"num_heads": 2, "qkv_hidden_sizes": [4, 4, 6], "scale": 0.1}
    Node("com.microsoft.Attention", inputs, **attributes).agrees(opctl)


@pytest.mark.parametrize("masked", [-2.0, LOWEST])
def test_a_query_whose_keys_are_all_masked_still_attends(opctl, masked):
    inputs = [floats(2, 3, 6), floats(6, 24), floats(24), np.int32([0, 2])]
    Node("com.microsoft.Attention", inputs, num_heads=2, mask_filter_value=masked).agrees(opctl)


@pytest.mark.parametrize(
    ("columns", "mask", "attributes", "cause"),
    [
        (23, None, {}, "23"),
        (24, np.int32([1, 1, 1]), {}, "a mask of rank 1"),
        (24, flags(2, 4), {}, "the mask must be"),
        (24, None, {"do_rotary": 1}, "unsupported attribute 'do_rotary'"),
    ],
)
def test_attention_refuses(opctl, columns, mask, attributes, cause):
    inputs = [floats(2, 3, 6), floats(6, columns), None, mask]
    Node("com.microsoft.Attention", inputs, num_heads=2, **attributes).is_refused(opctl, cause)


def multi_head(inputs, outputs=("y",), **attributes):
    return Node("com.microsoft.MultiHeadAttention", inputs, outputs, num_heads=2, **attributes)


@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("mask", ["none", "ends", "keys", "pairs"])
def test_multi_head_attention_follows_its_past(opctl, mask, causal):
    tokens = [floats(2, 3, 8) for _ in range(3)]
    past = [floats(2, 2, 2, 4), floats(2, 2, 2, 4)]
    inputs = [*tokens, floats(24), MASKS[mask], floats(2, 1, 3, 5), *past]
    multi_head(inputs, PRESENTS, unidirectional=causal).agrees(opctl)


@pytest.mark.parametrize("causal", [0, 1])
def test_multi_head_attention_looks_across(opctl, causal):
    inputs = [floats(2, 3, 8), floats(2, 5, 8), floats(2, 5, 6), floats(22)]
    multi_head(inputs, scale=0.3, unidirectional=causal).agrees(opctl)


def test_keys_by_head_take_no_bias(opctl):
    multi_head([floats(2, 3, 8), floats(2, 2, 5, 4), floats(2, 2, 5, 4), floats(24)]).agrees(opctl)


def test_multi_head_attention_shows_its_scores(opctl):
    inputs = [floats(2, 3, 8), floats(2, 5, 8), floats(2, 5, 8), None, MASKS["keys"]]
    node = multi_head(inputs, [*PRESENTS, "scores"])
    node.model.graph.output[3].type.tensor_type.elem_type = TensorProto.FLOAT
    node.agrees(opctl)


def tables(rows, pairs, dtype="f4"):
    angles = floats(rows, pairs)
    return [np.cos(angles).astype(dtype), np.sin(angles).astype(dtype)]


@pytest.mark.parametrize("positions", [[4], [[0, 6, 2], [3, 3, 1]]])
@pytest.mark.parametrize(
    ("shape", "pairs", "attributes"),
    [
        ((2, 3, 16), 4, {}),
        ((2, 2, 3, 8), 4, {"interleaved": 1}),
        ((2, 3, 16), 2, {"num_heads": 2, "rotary_embedding_dim": 4}),
    ],
)
def test_rotary_embedding(opctl, shape, pairs, attributes, positions):
    inputs = [floats(*shape), np.int64(positions), *tables(7, pairs)]
    Node("com.microsoft.RotaryEmbedding", inputs, **attributes).agrees(opctl)


@pytest.mark.parametrize("positions", [[5], [[0, -1, 2]]])
def test_rotary_embedding_refuses_a_position_outside_its_tables(opctl, positions):
    inputs = [floats(1, 3, 8), np.int64(positions), *tables(7, 4)]
    Node("com.microsoft.RotaryEmbedding", inputs).is_refused(opctl, "is not from 0 to 6")


def grouped(tokens, cached, lengths, *, total=None, packed=False, others=(), dtype="f4", **options):
    """Four heads of 16 features share two heads of keys. `others` are the inputs from cos on."""
    batch = len(lengths)
    operands = [floats(batch, tokens, size, dtype=dtype) for size in (64, 32, 32)]
    if packed:
        operands = [np.concatenate(operands, -1), None, None]
    past = [None if cached is None else floats(batch, 2, cached, 16, dtype=dtype) for _ in "kv"]
    counts = [np.int32(lengths) - 1, np.int32(total or max(lengths))]
    options = {"outputs": PRESENTS, "num_heads": 4, "kv_num_heads": 2} | options
    return Node(
        "com.microsoft.GroupQueryAttention", [*operands, *past, *counts, *others], **options
    )


STEPS = {
    "a prompt without a cache": (4, None, [4, 4]),
    "a prompt with an empty cache": (4, 0, [4]),
    "a prompt into a roomy cache": (4, 9, [4, 4]),
    "a second prompt": (3, 4, [7]),
    "a token that grows the cache": (1, 5, [6, 6]),
    "tokens of different lengths": (1, 9, [7, 3]),
}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("step", STEPS)
def test_grouped_attention_rotates_and_caches(opctl, step, packed):
    grouped(*STEPS[step], packed=packed, others=tables(9, 8), do_rotary=1).agrees(opctl)


@pytest.mark.parametrize("step", ["a second prompt", "tokens of different lengths"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"scale": 0.1},
        {"softcap": 0.7},
        {"local_window_size": 2},
        {"smooth_softmax": 1},
        {"do_rotary": 1, "rotary_interleaved": 1},
    ],
    ids=str,
)
def test_grouped_attention_heeds(opctl, step, attributes):
    grouped(*STEPS[step], others=tables(9, 8), **attributes).agrees(opctl)


@pytest.mark.parametrize("step", ["a prompt with an empty cache", "a second prompt"])
def test_grouped_attention_takes_positions_a_bias_and_sinks(opctl, step):
    tokens, _, (total,) = STEPS[step]
    positions = np.int64([[2, 8, 0, 5][:tokens]])
    others = [*tables(9, 8), positions, floats(1, 4, tokens, total), floats(4)]
    grouped(*STEPS[step], others=others, do_rotary=1, softcap=2.0).agrees(opctl)


@pytest.mark.parametrize("stage", [1, 2])
def test_grouped_attention_shows_its_scores(opctl, stage):
    grouped(3, 4, [7], outputs=[*PRESENTS, "scores"], qk_output=stage).agrees(opctl)


def test_grouped_attention_in_float16(opctl):
    grouped(3, 4, [7], others=tables(9, 8, "f2"), do_rotary=1, dtype="f2").agrees(opctl, 5e-3)


def test_a_padded_prompt_gives_its_own_tokens(opctl, mode):
    node = grouped(4, None, [4, 2])
    actual, expected = node.in_tenon(opctl, mode)[0], node.in_onnx_runtime()[0]
    np.testing.assert_allclose(actual[0], expected[0], atol=1e-5)
    np.testing.assert_allclose(actual[1, :2], expected[1, :2], atol=1e-5)


def test_a_padded_chunk_gives_what_its_own_tokens_would(opctl, mode):
    padded = grouped(3, 6, [5], total=6, others=[None] * 9 + [np.int32([2])])
    plain = grouped(2, 6, [5])
    for name in ("x0", "x1", "x2", "x3", "x4"):
        plain.inputs[name] = padded.inputs[name][:, :2]
    actual, expected = padded.in_tenon(opctl, mode), plain.in_onnx_runtime()
    np.testing.assert_allclose(actual[0][:, :2], expected[0], atol=1e-5)
    np.testing.assert_array_equal(actual[1][:, :, :5], expected[1][:, :, :5])


def test_grouped_attention_that_is_not_causal_sees_every_key(opctl):
    node = grouped(3, None, [3], outputs=["y"], causal=0)
    query, key, value = (node.inputs[f"x{place}"] for place in range(3))
    plain = Node("Attention", [query, key, value], opset=23, q_num_heads=4, kv_num_heads=2)
    node.gives(opctl, plain.in_onnx_runtime())


@pytest.mark.parametrize("capacity", [3, 5])
@pytest.mark.parametrize(("tokens", "length"), [(2, 2), (9, 9), (1, 4), (1, 6), (1, 11), (4, 12)])
def test_a_cache_of_a_window_evicts_in_steps(opctl, mode, capacity, tokens, length):
    """ONNX Runtime has such caches only in later releases, so it is given the whole sequence."""
    window = 3

    def resident(total):
        step = capacity - window + 1
        return total - step * max(-((capacity - total) // step), 0)

    options = {"others": tables(12, 8), "do_rotary": 1, "local_window_size": window}
    whole = grouped(tokens, length - tokens, [length], **options)
    windowed = grouped(tokens, capacity, [length], sliding_window_cache=1, **options)
    kept = resident(length - tokens)
    for name in ("x0", "x1", "x2"):
        windowed.inputs[name] = whole.inputs[name]
    for name in ("x3", "x4"):
        windowed.inputs[name][:, :, :kept] = whole.inputs[name][:, :, length - tokens - kept :]

    actual, expected = windowed.in_tenon(opctl, mode), whole.in_onnx_runtime()
    np.testing.assert_allclose(actual[0], expected[0], atol=1e-5)
    for present, all_rows in zip(actual[1:], expected[1:], strict=True):
        assert present.shape[2] == capacity
        rows = resident(length)
        np.testing.assert_allclose(present[:, :, :rows], all_rows[:, :, -rows:], atol=1e-5)


@pytest.mark.parametrize(
    ("step", "options", "cause"),
    [
        ((1, 4, [6]), {}, "runs past the cache"),
        ((1, 4, [5, 6]), {"total": 5}, "6 is not from 1 to 5"),
        ((1, 4, [5, 0]), {}, "0 is not from 1 to 5"),
        ((1, 4, [5]), {"others": tables(4, 8), "do_rotary": 1}, "too few for 5 positions"),
        ((1, 4, [5]), {"do_rotary": 1}, "needs 'cos_cache'"),
        ((1, 4, [5]), {"kv_num_heads": 3}, "must be a multiple"),
        ((1, 2, [5]), {"sliding_window_cache": 1, "local_window_size": 3}, "too short"),
        ((1, 4, [5]), {"k_quant_type": "PER_TENSOR"}, "the quantised cache needs scales"),
    ],
)
def test_grouped_attention_refuses(opctl, step, options, cause):
    grouped(*step, **options).is_refused(opctl, cause)


@pytest.mark.parametrize(("bits", "packed"), [(8, False), (4, True)])
def test_queries_see_even_new_tokens_as_a_quantised_cache_holds_them(opctl, bits, packed):
    """The tests' ONNX Runtime has no such cache, so it is given floats that lie on its steps."""
    query, reach = floats(1, 2, 64), 2 ** (bits - 1)
    scales = np.float32(RANDOM.uniform(1, 2, (2, 1, 2, 1, 16)) / reach)
    steps = RANDOM.integers(-reach, reach, (2, 1, 2, 5, 16))
    exact = np.float32(steps * scales)
    rough = np.float32((steps + RANDOM.uniform(-0.4, 0.4, steps.shape)) * scales)
    codes = steps + reach
    cache = np.int8(steps) if bits == 8 else np.uint8(codes[..., ::2] + 16 * codes[..., 1::2])

    def attention(tokens, past, others, **attributes):
        operands = [query, *tokens[:, :, :, 3:].swapaxes(2, 3).reshape(2, 1, 2, 32)]
        operands = [np.concatenate(operands, -1), None, None] if packed else operands
        inputs = [*operands, *past[:, :, :, :3].copy(), np.int32([4]), np.int32(5), *others]
        attributes |= {"num_heads": 4, "kv_num_heads": 2}
        return Node("com.microsoft.GroupQueryAttention", inputs, PRESENTS, **attributes)

    expected = attention(exact, exact, []).in_onnx_runtime()[0]
    kinds = {"k_quant_type": "PER_CHANNEL", "v_quant_type": "PER_CHANNEL"}
    node = attention(rough, cache, [*[None] * 5, *scales], kv_cache_bit_width=bits, **kinds)
    node.gives(opctl, [expected, *cache])


@pytest.mark.parametrize("count", [2, 3])
def test_packed_operands_are_those_that_they_hold(opctl, count):
    """ONNX Runtime takes them only on a GPU."""
    heads, bias = floats(2, 5, 2, 3, 4), floats(24)
    apart = [heads[:, :, :, index].reshape(2, 5, 8) for index in range(3)]
    together = [heads, None] if count == 3 else [apart[0], heads[:, :, :, 1:].copy()]
    expected = Node("com.microsoft.MultiHeadAttention", [*apart, bias], num_heads=2)
    node = Node("com.microsoft.MultiHeadAttention", [*together, None, bias], num_heads=2)
    node.gives(opctl, expected.in_onnx_runtime())
