"""RNN, GRU and LSTM, beyond ONNX's own cases."""

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from numpy.testing import assert_allclose

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype("f4")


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


@pytest.mark.parametrize(
    ("node", "gates"),
    [
        ('RNN<activations = ["LeakyRelu", "Elu"], activation_alpha = [0.3, 2.0], ', 1),
        (
            'GRU<activations = ["HardSigmoid", "Softsign", "Sigmoid", "ScaledTanh"], '
            "activation_alpha = [0.1, 0.7], activation_beta = [0.4, 1.5], ",
            3,
        ),
        ("GRU<linear_before_reset = 1, clip = 0.8, ", 3),
        ("LSTM<input_forget = 1, ", 4),
        ("LSTM<", 4),
    ],
)
def test_a_layer_is_read_and_written_as_onnx_runtime_means_it(opctl, node, gates):
    model = opctl.text_model(f"""layer (float[T, N, 3] x, float[2, {gates * 5}, 3] w,
        float[2, {gates * 5}, 5] r, float[2, {gates * 10}] b, int32[N] n, float[2, N, 5] h)
        => (float[T, 2, N, 5] history, float[2, N, 5] last) {{
      history, last = {node}hidden_size = 5, direction = "bidirectional">(x, w, r, b, n, h)
    }}""")
    inputs = {"x": floats(4, 2, 3), "w": floats(2, gates * 5, 3), "r": floats(2, gates * 5, 5) / 4}
    inputs |= {"b": floats(2, gates * 10), "n": np.int32([4, 2]), "h": floats(2, 2, 5)}
    original = onnx.parser.parse_model(model.read_text()).SerializeToString()
    expected = onnxruntime.InferenceSession(original).run(None, inputs)

    opctl.output("convert", model, "written.onnx")
    written = onnxruntime.InferenceSession(opctl.folder / "written.onnx").run(None, inputs)
    for outputs in (opctl.run(model, inputs), written):
        for actual, wanted in zip(outputs, expected, strict=True):
            assert_allclose(actual, wanted, atol=1e-5, strict=True)
