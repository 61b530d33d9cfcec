"""The fake kernels, under opcheck, torch.compile and torch.export."""

import pytest
import torch
from torch import ops
from torch.testing import assert_close


def variable(*shape):
    return torch.randn(shape, requires_grad=True)


class Traced(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def compiled(function, backend="aot_eager"):
    return torch.compile(function, fullgraph=True, dynamic=True, backend=backend)


CHECKED = {
    "rms_norm": lambda: (ops.acme.rms_norm, (variable(3, 4), variable(4)), {"epsilon": 0.5}),
    "keep_rows": lambda: (ops.acme.keep_rows, (torch.randn(6, 2), torch.randn(6)), {}),
    "swish": lambda: (ops.gates.swish, (variable(4, 3).T, variable(1, 4)), {}),
    "empty": lambda: (ops.gates.swish, (variable(2, 0, 3), variable(3)), {}),
    "affine": lambda: (ops.gauge.affine, (variable(3), None, variable(2, 1)), {}),
    "total": lambda: (ops.gauge.total, (variable(3), [variable(3), variable(1)]), {}),
    "total of one": lambda: (ops.gauge.total, (variable(3),), {}),
    "peak": lambda: (ops.gauge.peak.all_outputs, (variable(3, 4),), {}),
    "root": lambda: (ops.gauge.root, (torch.randn(9),), {}),
    "concat": lambda: (ops.tenon.concat, ([variable(2, 3), torch.randn(4, 3)],), {}),
    "split": lambda: (ops.tenon.split, (variable(6, 2),), {"count": 3}),
    "transpose": lambda: (ops.tenon.transpose, (variable(2, 3),), {}),
    "repeat": lambda: (ops.frozen.repeat, (torch.randn(3),), {"times": 2}),
}


@pytest.mark.parametrize("name", CHECKED)
def test_opcheck_passes(name):
    assert set(torch.library.opcheck(*CHECKED[name]()).values()) == {"SUCCESS"}


def test_one_compiled_graph_trains_at_every_size():
    def bridged(x, weight):
        y = ops.gates.swish(ops.acme.rms_norm(x * 2, weight), weight)
        return ops.tenon.concat([y, x]).square().sum()

    def own(x, weight):
        y = torch.rms_norm(x * 2, weight.shape, weight, 1e-6)
        return torch.cat([y * torch.sigmoid(weight * y), x]).square().sum()

    function = compiled(bridged, "inductor")
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows, width in [(3, 5), (7, 4)]:
            inputs = variable(rows, width), variable(width)
            found = torch.autograd.grad(function(*inputs), inputs)
            assert_close(found, torch.autograd.grad(own(*inputs), inputs), rtol=1e-4, atol=1e-4)


def kept_and_gated(x):
    kept = ops.acme.keep_rows(x, x[:, 0])
    return ops.gates.swish(kept, kept) + 1


def test_a_size_from_data_is_compiled_and_exported():
    rows = torch.export.Dim("rows")
    program = torch.export.export(
        Traced(kept_and_gated), (torch.randn(5, 2),), dynamic_shapes=[{0: rows}]
    )
    for function in (compiled(kept_and_gated), program.module()):
        for x in (torch.randn(9, 2), -torch.ones(4, 2)):
            kept = x[x[:, 0] > 0]
            assert_close(function(x), kept * torch.sigmoid(kept * kept) + 1)


@pytest.mark.parametrize(
    ("function", "size"),
    [
        (lambda x: ops.frozen.repeat(x, times=2), lambda n: 2 * n),
        (lambda x: ops.gauge.every_other(x), lambda n: min((n + 1) // 2, 100)),
        (lambda x: ops.gauge.spread(x[0], shape=[x.shape[0] + 1]), lambda n: n + 1),
    ],
)
def test_an_exported_size_stays_an_expression(function, size):
    program = torch.export.export(
        Traced(function), (torch.ones(8),), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}]
    )
    expression = program.graph.output_node().args[0][0].meta["val"].shape[0].node.expr
    (symbol,) = expression.free_symbols
    for n in (3, 10, 501):
        assert expression.subs(symbol, n) == size(n) == len(program.module()(torch.ones(n)))


def test_a_hook_that_needs_a_number_gets_one_for_each_size():
    function = compiled(lambda x: ops.gauge.root(x).new_zeros(ops.gauge.root(x).shape))
    assert [len(function(torch.ones(n))) for n in (9, 25)] == [3, 5]


def test_the_other_sizes_of_such_a_call_stay_symbolic():
    function = compiled(lambda x: ops.gauge.root(x))
    with torch._dynamo.config.patch(error_on_recompile=True):
        assert [function(torch.ones(n, 9)).shape for n in (4, 5)] == [(4, 3), (5, 3)]

    after_a_choice = compiled(lambda x: ops.gauge.root(ops.acme.keep_rows(x, x[:, 0])) + 1)
    assert after_a_choice(torch.ones(2, 16) * torch.tensor([[1], [-1]])).shape == (1, 4)


def test_a_conflict_is_found_while_tracing():
    with pytest.raises(RuntimeError, match="'weight' needs one element per column"):
        compiled(lambda x, w: ops.acme.rms_norm(x, w))(torch.ones(2, 3), torch.ones(4))


def test_calls_with_side_effects_are_neither_merged_nor_dropped():
    def thrice(x):
        first = ops.gauge.tick(x)
        ops.gauge.tick(x)
        return ops.gauge.tick(x) - first

    assert compiled(thrice)(torch.ones(2)) == 2
