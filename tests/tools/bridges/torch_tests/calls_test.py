"""Eager calls and their gradients, against PyTorch's own operators."""

import pytest
import tenon
import torch
from torch import ops
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close


def variable(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


# A bridged call, the same in PyTorch's own operators, and the shapes of the inputs.
TWINS = {
    "decomposition": (
        lambda x, w: ops.acme.rms_norm(x, w, epsilon=0.5),
        lambda x, w: torch.rms_norm(x, [4], w, 0.5),
        [(3, 4), (4,)],
    ),
    "gradient hook and broadcast": (
        lambda x, beta: ops.gates.swish(x, beta),
        lambda x, beta: x * torch.sigmoid(beta * x),
        [(3, 4), (4,)],
    ),
    "one tensor twice": (lambda x: ops.gates.swish(x, x), lambda x: x * (x * x).sigmoid(), [()]),
    "empty": (lambda x: ops.gates.swish(x, x), lambda x: x * x, [(3, 0)]),
    "strides": (
        lambda x: ops.gauge.affine(x.T[::2], x[0, 0]),
        lambda x: x.T[::2] * x[0, 0],
        [(3, 4)],
    ),
    "absent input": (
        lambda x, bias: ops.gauge.affine(x, None, bias, lambda_=2),
        lambda x, bias: (x + bias) * 2,
        [(3, 4), (3, 1)],
    ),
    "no optional input": (lambda x: ops.gauge.affine(x), lambda x: x, [(3,)]),
    "list of inputs": (
        lambda a, b: ops.tenon.concat([a, b.detach(), b], axis=1),
        lambda a, b: torch.cat([a, b.detach(), b], 1),
        [(2, 1), (2, 3)],
    ),
    "list of outputs": (lambda x: ops.tenon.split(x, count=3)[1], lambda x: x[2:4], [(6,)]),
    "optional output": (lambda x: ops.gauge.peak.all_outputs(x)[0], lambda x: x.amax(-1), [(3, 4)]),
    "view": (lambda x: ops.tenon.transpose(x, axes=[1, 0]), lambda x: x.T, [(3, 4)]),
    "changed result": (lambda x: ops.gauge.affine(x, x).relu_(), lambda x: x * x, [(3,)]),
}


@pytest.mark.parametrize("name", TWINS)
def test_results_and_gradients_are_pytorchs(name):
    bridged, own, shapes = TWINS[name]
    inputs = [variable(*shape) for shape in shapes]
    result, expected = bridged(*inputs), own(*inputs)
    assert_close(result, expected)

    head = torch.randn_like(expected)
    assert_close(
        torch.autograd.grad(result, inputs, head), torch.autograd.grad(expected, inputs, head)
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_a_gradient_has_the_dtype_of_its_input(dtype):
    x, beta = variable(5, dtype=dtype), variable(5)
    found = torch.autograd.grad(ops.gates.swish(x, beta).sum(), x)
    wide = x.double()
    assert_close(found, torch.autograd.grad((wide * torch.sigmoid(beta * wide)).sum(), x))


def test_outputs_and_attributes_of_each_kind():
    x = torch.tensor([[1.0, 5.0], [7.0, 2.0]])
    assert_close(ops.gauge.peak(x), torch.tensor([5.0, 7.0]))
    assert_close(ops.gauge.peak.all_outputs(x), tuple(x.max(-1)))
    assert_close(ops.acme.keep_rows(x, x[:, 0], threshold=3), x[1:])
    assert_close(ops.tenon.pad(x[0], torch.tensor([1, 0]), mode="edge"), torch.tensor([1.0, 1, 5]))
    spread = ops.gauge.spread(x[0, 1], shape=[2, 3], dtype=torch.int8)
    assert_close(spread, torch.full((2, 3), 5, dtype=torch.int8))


def test_a_binary_for_the_first_abi_is_bridged():
    assert ops.frozen.repeat(torch.tensor([1.0, 2.0]), times=2).tolist() == [1, 1, 2, 2]


def test_the_highest_version_is_bridged_and_dots_become_underscores():
    assert ops.org_gauge.edition(torch.zeros(1)) == 2


def test_a_dense_input_is_not_copied():
    x = torch.zeros(1000)[3:]
    assert ops.gauge.address(x) == x.data_ptr()


def test_a_lazy_negation_and_a_dispatch_mode_are_heeded():
    x = torch.tensor([1 + 2j]).conj().imag
    assert x.is_neg()
    assert ops.gauge.affine(x).tolist() == [-2]
    assert "gauge.affine" in make_fx(lambda x: ops.gauge.affine(x))(torch.ones(1)).code


def test_a_view_is_returned_as_a_copy():
    x = torch.zeros(8)
    for part in [*ops.tenon.split(x, count=2), ops.tenon.transpose(x)]:
        part += 1
    assert not x.any()


def test_loading_again_changes_nothing(plugin_folder):
    before = ops.acme.rms_norm.default
    assert tenon.bridges.torch.load_plugin(plugin_folder / "libacme.so").name == "acme"
    assert ops.acme.rms_norm.default is before


def test_what_pytorch_cannot_express_is_refused_by_name(refusals):
    assert refusals == [
        "gauge.apply is left out of PyTorch: its attribute 'body' is a graph",
        "gauge.name is left out of PyTorch: PyTorch reserves the name 'name'",
    ]
    assert not hasattr(ops.gauge, "apply")


ERRORS = {
    "'weight' needs one element per column": lambda: ops.acme.rms_norm(
        torch.ones(2, 3), torch.ones(4)
    ),
    "'epsilon' must be at least": lambda: ops.acme.rms_norm(
        torch.ones(1), torch.ones(1), epsilon=-1
    ),
    "the gauge reads below zero": lambda: ops.gauge.fail(-torch.ones(1)),
    "gates.swish: input 'beta' has the unsupported dtype complex64": lambda: ops.gates.swish(
        torch.ones(1), torch.ones(1, dtype=torch.complex64)
    ),
    "input 'x' has the unsupported layout torch.sparse_coo": lambda: ops.gauge.affine(
        torch.ones(2).to_sparse()
    ),
    "keep_rows.*it has no gradient": lambda: ops.acme.keep_rows(
        variable(1), torch.ones(1)
    ).backward(),
}


@pytest.mark.parametrize("message", ERRORS)
def test_an_error_is_a_runtime_error_with_tenons_message(message):
    with pytest.raises(RuntimeError, match=message):
        ERRORS[message]()


def test_a_second_derivative_is_refused():
    x = variable()
    (slope,) = torch.autograd.grad(ops.gates.swish(x, x), x, create_graph=True)
    with pytest.raises(RuntimeError, match="swish has no second derivative"):
        slope.backward()


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")
def test_a_forward_mode_derivative_is_refused_and_not_zero():
    x = torch.ones(2)
    with pytest.raises(RuntimeError, match="swish has no forward-mode derivative"):
        torch.func.jvp(ops.gates.swish, (x, x), (x, x))
