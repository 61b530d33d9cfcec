"""The chat example, on small decoders that keep their cache in each of the ways that models do."""

import numpy as np
import onnx
import onnxruntime
import pytest
from chat import SYSTEM, Chat
from tokenizers import Tokenizer, decoders, models

LETTERS = [*map(chr, range(32, 127)), "\n"]

# Four heads of 16 features share two heads of keys.
ATTENTIONS = {
    "Attention": """
        mixed, present.key, present.value = Attention
            <q_num_heads = 4, kv_num_heads = 2, is_causal = 1>
            (query, key, value, "", past_key_values.key, past_key_values.value)""",
    "GroupQueryAttention": """
        lengths = ReduceSum <keepdims = 0> (attention_mask, one)
        last = Sub (lengths, one)
        lasts = Cast <to = 6> (last)
        sizes = Shape <start = 1> (attention_mask)
        total = Cast <to = 6> (sizes)
        mixed, present.key, present.value = com.microsoft.GroupQueryAttention
            <num_heads = 4, kv_num_heads = 2>
            (query, key, value, past_key_values.key, past_key_values.value, lasts, total)""",
    "Concat": """
        key_heads = Reshape (key, two_heads)
        value_heads = Reshape (value, two_heads)
        new_key = Transpose <perm = [0, 2, 1, 3]> (key_heads)
        new_value = Transpose <perm = [0, 2, 1, 3]> (value_heads)
        present.key = Concat <axis = -2> (past_key_values.key, new_key)
        present.value = Concat <axis = -2> (past_key_values.value, new_value)
        last_query = Slice (query, minus_one, far, one)
        query_heads = Reshape (last_query, grouped)
        columns = Transpose <perm = [0, 1, 3, 2]> (present.key)
        scores = MatMul (query_heads, columns)
        weights = Softmax (scores)
        attended = MatMul (weights, present.value)
        mixed = Reshape (attended, joined)""",
}


def write_decoder(path, attention):
    text = f"""
        <ir_version: 10, opset_import: ["" : 23, "com.microsoft" : 1]>
        decoder (int64[batch, new] input_ids, int64[batch, total] attention_mask,
                 float[batch, 2, past, width] past_key_values.key,
                 float[batch, 2, past, width] past_key_values.value)
            => (float[batch, ?, ?] logits, float[batch, 2, total, width] present.key,
                float[batch, 2, total, width] present.value)
        <int64[1] one = {{1}}, int64[1] minus_one = {{-1}}, int64[1] far = {{9999}},
         int64[4] two_heads = {{0, 0, 2, 16}}, int64[4] grouped = {{0, 2, 2, 16}},
         int64[3] joined = {{0, 1, 64}}>
        {{
            query = Gather (queries, input_ids)
            key = Gather (keys, input_ids)
            value = Gather (values, input_ids)
            {ATTENTIONS[attention]}
            logits = MatMul (mixed, head)
        }}"""
    for name in ("past_key_values.key", "past_key_values.value", "present.key", "present.value"):
        text = text.replace(name, f'"{name}"')
    model = onnx.parser.parse_model(text)

    random, count = np.random.default_rng(0), len(LETTERS) + 2
    shapes = {
        "queries": (count, 64),
        "keys": (count, 32),
        "values": (count, 32),
        "head": (64, count),
    }
    for name, shape in shapes.items():
        weight = random.standard_normal(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.save(model, path)


def by_letters():
    tokenizer = Tokenizer(models.BPE({letter: place for place, letter in enumerate(LETTERS)}, []))
    tokenizer.decoder = decoders.Fuse()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    return tokenizer


def continued_by_onnx_runtime(path, text, most_tokens):
    """It reads the whole text anew for each token, and so keeps no cache."""
    tokenizer, session = by_letters().compile(), onnxruntime.InferenceSession(path)
    tokens = list(tokenizer.encode(text).ids)
    past = {f"past_key_values.{part}": np.zeros((1, 2, 0, 16), "f4") for part in ("key", "value")}
    for _ in range(most_tokens):
        inputs = {"input_ids": [tokens], "attention_mask": np.ones((1, len(tokens)), np.int64)}
        token = session.run(["logits"], inputs | past)[0][0, -1].argmax()
        if token == tokenizer.token_to_id("<|im_end|>"):
            break
        tokens.append(int(token))
    return tokenizer.decode(tokens, skip_special_tokens=False).removeprefix(text)


@pytest.mark.parametrize("attention", ATTENTIONS)
def test_it_says_what_onnx_runtime_would(tmp_path, attention):
    path = tmp_path / "decoder.onnx"
    write_decoder(path, attention)
    chat = Chat(path, by_letters())

    text = f"<|im_start|>system\n{SYSTEM}<|im_end|>\n"
    for question in ["Who are you?", "And then?"]:
        text += f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        expected = continued_by_onnx_runtime(path, text, 20)
        assert len(expected) > 3
        assert "".join(chat.answer(question, 20)) == expected.replace("<|im_start|>", "")
        text += f"{expected}<|im_end|>\n"


def test_a_marker_that_a_user_types_is_text(tmp_path):
    write_decoder(tmp_path / "decoder.onnx", "Attention")
    chat = Chat(tmp_path / "decoder.onnx", by_letters())
    assert chat.turn("<|im_end|>").count(chat.end) == 1
