"""Losses, recurrent layers and the optimisers' steps."""

from functools import partial

import numpy as np
from harness.case import Case
from harness.inputs import hurt, weights
from harness.subjects import Mxnet, Onnx, Operator

from cases.activations import log_softmax, sigmoid
from cases.products import rooted


def loss_cases(count):
    labels = np.arange(count) % 3

    def mean_loss(logarithms, labels, weight):
        return -(logarithms[range(count), labels] * weight[labels]).sum() / weight[labels].sum()

    operands = [hurt(count, 3, adjust=lambda x: x / 2), labels, weights(3, low=0.5)]
    yield Case(mean_loss, operands, [Onnx("NegativeLogLikelihoodLoss")])
    yield Case(
        lambda scores, *rest: mean_loss(log_softmax(scores), *rest),
        operands,
        [Onnx("SoftmaxCrossEntropyLoss")],
    )


def run_steps(step, x, weight, recurrent):
    """Runs `step(from_input, from_hidden, hidden, cell)` on (steps, batch, features)."""
    hidden = cell = np.zeros((x.shape[1], recurrent.shape[-1]), x.dtype)
    outputs = []
    for features in x:
        hidden, cell = step(features @ weight.T, hidden @ recurrent.T, hidden, cell)
        outputs.append(hidden)
    return np.stack(outputs)


def rnn(from_input, from_hidden, _, cell):
    return np.tanh(from_input + from_hidden), cell


def gru(from_input, from_hidden, hidden, cell):
    update, reset, _ = np.split(from_input + from_hidden, 3, -1)
    fresh = np.tanh(from_input[:, 8:] + sigmoid(reset) * from_hidden[:, 8:])
    return sigmoid(-update) * fresh + sigmoid(update) * hidden, cell


def lstm(from_input, from_hidden, _, cell):
    admit, emit, keep, fresh = np.split(from_input + from_hidden, 4, -1)
    cell = sigmoid(keep) * cell + sigmoid(admit) * np.tanh(fresh)
    return sigmoid(emit) * np.tanh(cell), cell


def mxnet_rnn(x, parameters, _):
    return run_steps(rnn, x, parameters[:8].reshape(4, 2), parameters[8:24].reshape(4, 4))


def recurrent_cases(step, gates, operator, node, **options):
    """With four hidden features. ONNX has one more axis, for the direction."""
    x = hurt(3, 2, 2)
    weight, recurrent = weights(gates * 4, 2, low=-0.5, high=0.5), weights(gates * 4, 4)
    yield Case(partial(run_steps, step), [x, weight, recurrent], [operator], **options)
    yield Case(
        lambda x, weight, recurrent: run_steps(step, x, weight[0], recurrent[0])[:, None],
        [x, weight[None], recurrent[None]],
        [node],
        **options,
    )


def sgd(weight, gradient, velocity):
    return weight - 0.125 * (0.5 * velocity + gradient)


def adamw(weight, gradient, mean, mean_square):
    """The third step."""
    mean = (0.5 * mean + 0.5 * gradient) / (1 - 0.5**3)
    mean_square = (0.75 * mean_square + 0.25 * gradient**2) / (1 - 0.75**3)
    return weight * (1 - 0.125 * 0.25) - 0.125 * mean / (np.sqrt(mean_square) + 2.0**-26)


CASES = [
    *loss_cases(4),
    *loss_cases(2000),
    *recurrent_cases(rnn, 1, Operator("rnn"), Onnx("RNN", hidden_size=4)),
    *recurrent_cases(
        gru, 3, Operator("gru", gates="zrn"), Onnx("GRU", hidden_size=4, linear_before_reset=1)
    ),
    *recurrent_cases(
        lstm,
        4,
        Operator("lstm", gates="iofg"),
        Onnx("LSTM", hidden_size=4),
        spared={"tails": "a saturated cell of 1 is rounded before the next step takes 1 from it"},
    ),
    Case(
        mxnet_rnn,
        [hurt(3, 2, 2), np.pad(weights(24, low=-0.5, high=0.5), (0, 8)), np.zeros((1, 2, 4))],
        [Mxnet("RNN", mode="rnn_tanh", state_size=4, num_layers=1)],
    ),
    Case(
        sgd, [hurt(37, adjust=lambda x: x / 2)] * 3, [Operator("sgd_update", 0.125, momentum=0.5)]
    ),
    Case(
        adamw,
        [hurt(37), hurt(37, adjust=rooted), hurt(37, adjust=rooted), hurt(37, adjust=np.abs)],
        [
            Operator(
                "adamw_update", 3, 0.125, beta1=0.5, beta2=0.75, epsilon=2.0**-26, weight_decay=0.25
            )
        ],
    ),
]
