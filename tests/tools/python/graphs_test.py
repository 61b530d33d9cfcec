"""Models, tracing and gradients."""

import collections

import numpy as np
import pytest
import tenon


@pytest.fixture
def model(root):
    return root / "tests/examples/host/model.onnxtxt"


@pytest.mark.parametrize("mode", ["eager", "graph", "compiled"])
def test_a_model_runs_on_inputs_by_name_or_in_order(model, mode):
    function = tenon.compile(model, mode=mode)
    assert function(features=[[1.0, 2.0]])["score"].tolist() == [[9.0]]
    assert function({"features": [[1.0, 2.0]]})["score"].tolist() == [[9.0]]
    assert function(np.zeros((0, 2), np.float32))["score"].shape == (0, 1)
    with pytest.raises(ValueError, match="features"):
        function(np.zeros((1, 3), np.float32))


def test_a_model_is_read_from_memory_and_inferred(model):
    graph = tenon.read_graph(model.read_bytes(), name="model.onnxtxt").select("hidden")
    assert repr(graph.infer()) == "<Inference features: float32 (N, 2) -> hidden: float32 (N, 2)>"
    assert graph.infer().outputs == {"hidden": (tenon.float32, ("N", 2))}
    assert graph.infer(features=(0, None)).outputs["hidden"][1] == (0, 2)


def test_an_optional_input_may_be_given_by_name_and_has_a_gradient():
    text = b"""<ir_version: 8, opset_import: ["" : 18]>
        scale (float[1] x, float[1] w = {2}) => (float[1] y) { y = Mul(x, w) }"""
    graph = tenon.read_graph(text, name="scale.onnxtxt")
    assert (list(graph.inputs), graph.optional_inputs) == (["x"], {"w": (tenon.float32, (1,))})

    weight = tenon.asarray([5.0])
    tenon.attach_grad(weight)
    with tenon.recording():
        y = tenon.compile(graph)([3.0], w=weight)["y"]
    assert (y.item(), tenon.gradients(y, weight)[0].item()) == (15, 3)


def test_a_function_is_traced_once_for_each_signature():
    traced = []

    @tenon.compile
    def scale(x, factor):
        traced.append((x.shape, factor))
        return x * factor, tenon.sum(x[1:])

    for values, factor in [([1.0, 2.0], 2), ([3.0, 4.0], 2), ([3.0, 4.0], 3), ([5.0], 2)]:
        scaled, rest = scale(np.array(values), factor=factor)
        assert (scaled.tolist(), rest.item()) == ([v * factor for v in values], sum(values[1:]))
    assert traced == [((2,), 2), ((2,), 3), ((1,), 2)]


def test_arrays_may_lie_in_containers():
    Pair = collections.namedtuple("Pair", ["left", "right"])

    @tenon.compile
    def swap(pair, extra):
        return {"pair": Pair(pair.right + extra["items"][0], pair.left), "rest": [None, 3]}

    item = tenon.asarray(0)
    for number in (10, 20):
        item[...] = number
        result = swap(Pair(np.array(1), np.array(2)), {"items": (item,)})
        assert (result["pair"].left.item(), result["pair"].right.item()) == (2 + number, 1)
        assert result["rest"] == [None, 3]


def test_compiled_functions_nest():
    double = tenon.compile(lambda x: x + x)
    outputs = tenon.compile(lambda x: {"y": double(x)[x > 0]})(tenon.asarray([-1, 3]))
    assert outputs["y"].tolist() == [6]


def test_a_trace_keeps_symbolic_sizes_and_cannot_branch_on_elements():
    graph = tenon.trace(lambda x: tenon.concat([x, x])[:, 0], x=(tenon.int32, ("N", 3)))
    assert graph.infer().outputs == {"output": (tenon.int32, ("2*N",))}
    with pytest.raises(tenon.Error, match="symbolic"):
        tenon.trace(lambda x: x if x > 0 else -x, x=("float32", ()))


def test_an_unknown_size_is_taken_from_the_shape_operator():
    images = ("float32", ("N", 2, 3))
    graph = tenon.trace(lambda x: tenon.reshape(x, (tenon.shape(x)[0], -1)), x=images)
    assert graph.infer().outputs["output"][1] == ("N", 6)
    for misuse in (len, lambda x: tenon.zeros((x.shape[0], 2))):
        with pytest.raises(TypeError, match=r"use tenon.shape\(x\)"):
            tenon.trace(lambda x, misuse=misuse: misuse(x), x=images)


def test_a_trace_takes_an_example():
    graph = tenon.trace(lambda x: x + 1, x=np.zeros((2, 0), np.int8))
    assert graph.inputs == {"x": (tenon.int8, (2, 0))}


def test_tensors_are_written_and_read(tmp_path):
    tenon.write_tensors(tmp_path / "t.npz", {"a": [1, 2]})
    assert np.load(tmp_path / "t.npz")["a"].tolist() == [1, 2]
    np.savez(tmp_path / "u.npz", b=np.float32(3))
    assert tenon.read_tensors(tmp_path / "u.npz")["b"].item() == 3


def test_gradients_flow_through_indexing_and_not_through_a_pause():
    x = tenon.asarray([1.0, 2.0, 3.0])
    tenon.attach_grad(x)
    with tenon.recording():
        with tenon.recording(False):
            constant = x * 10
        loss = tenon.sum(x[1:] ** 2) + tenon.sum(x[[0, 0]] * constant[0])
    tenon.backward(loss)
    assert tenon.grad(x).tolist() == [20, 4, 6]


def test_no_gradient_is_lost_in_silence():
    x = tenon.asarray([[1.0, 2.0]])
    tenon.attach_grad(x)
    with tenon.recording():
        loss = tenon.sum(tenon.compile(lambda y: y * y)(x) + tenon.asarray([x[0, 1], 0.0]))
        with pytest.raises(ValueError, match="an assignment has no gradient"):
            tenon.zeros((1, 2))[...] = x
        closed = tenon.compile(tenon.trace(lambda y: y * x.T, y=("float32", ())))
        with pytest.raises(ValueError, match="closes over a variable"):
            closed(1.0)
        with pytest.raises(ValueError, match="detach the tensor first"):
            np.exp(x)
        assert x.tolist() == np.asarray(tenon.detach(x)).tolist() and "1., 2." in repr(x)
    assert [slope.tolist() for slope in tenon.gradients(loss, x)] == [[[2, 5]]]


def test_a_compiled_graph_is_recorded():
    square = tenon.compile(tenon.trace(lambda y: y * y, y=("float32", "N")))
    x = tenon.asarray([1.0, 2.0])
    tenon.attach_grad(x)
    with tenon.recording():
        loss = tenon.sum(square(x)["output"] + x)
    assert tenon.gradients(loss, x)[0].tolist() == [3, 5]


def test_an_array_is_one_head_gradient():
    x = tenon.asarray([1.0, 2.0])
    tenon.attach_grad(x)
    with tenon.recording():
        y = x * x
    assert tenon.gradients(y, x, heads=np.float32([1, 10]))[0].tolist() == [2, 40]


def test_a_model_takes_any_mapping(model, tmp_path):
    np.savez(tmp_path / "inputs.npz", features=np.float32([[1, 2]]))
    assert tenon.compile(model)(np.load(tmp_path / "inputs.npz"))["score"].item() == 9


def test_the_two_zeros_are_different_constants():
    divide = tenon.compile(lambda x, divisor: x / divisor)
    assert [divide(tenon.ones(()), zero).item() for zero in (0.0, -0.0)] == [np.inf, -np.inf]


def test_a_traced_mask_must_have_its_axis_size():
    graph = tenon.trace(lambda x, mask: x[mask], x=("int64", "N"), mask=("bool", "M"))
    assert tenon.compile(graph)([4, 5], [False, True])["output"].tolist() == [5]
    with pytest.raises(ValueError, match="stack"):
        tenon.compile(graph)([4, 5], [True])


def test_gradients_have_gradients():
    x = tenon.asarray(2.0)
    tenon.attach_grad(x)
    with tenon.recording():
        (slope,) = tenon.gradients([x * x * x], [x], record=True)
    assert (slope.item(), tenon.gradients([slope], [x])[0].item()) == (12, 12)


def test_a_graph_is_differentiated():
    graph = tenon.differentiate(tenon.trace(lambda x: tenon.sum(x * x), x=("float32", "N")))
    assert tenon.compile(graph)([1.0, 3.0])["x.grad"].tolist() == [2, 6]


def test_parameters_are_scoped_initialised_saved_and_loaded(tmp_path):
    parameters = tenon.Parameters()
    bias = parameters.scope("dense").get("bias", 2, initializer=lambda shape, *_: np.ones(shape))
    assert (bias.name, bias.dtype, bias.value.tolist()) == ("dense.bias", tenon.float32, [1, 1])
    assert [parameter.name for parameter in parameters] == ["dense.bias"]

    parameters.save(tmp_path / "p.safetensors")
    bias.value = tenon.zeros(2)
    parameters.load(tmp_path / "p.safetensors")
    assert parameters["dense.bias"].value.tolist() == [1, 1]
    with pytest.raises(ValueError, match="bias"):
        parameters.get("dense.bias", 3)


def test_an_array_initialises_a_parameter():
    parameters = tenon.Parameters()
    weight = parameters.get("weight", 2, initializer=np.arange(2))
    assert (weight.value.tolist(), len(parameters)) == ([0.0, 1.0], 1)
    assert repr(weight) == "<Parameter weight: float32 (2,)>"


@pytest.mark.parametrize(
    ("model", "kind"),
    [(lambda x: None, type(None)), (lambda x: np.ones(2), tenon.Tensor), (lambda x: [x], tuple)],
)
def test_a_compiled_model_returns_nothing_a_tensor_or_a_tuple(model, kind):
    assert type(tenon.Parameters().compile(model)(1.0)) is kind


def test_an_exception_in_a_compiled_model_reaches_its_caller():
    with pytest.raises(ZeroDivisionError):
        tenon.Parameters().compile(lambda x: 1 / 0)(1.0)


@pytest.mark.parametrize("mode", ["eager", "graph", "compiled"])
def test_a_seeded_model_draws_anew_at_each_call_and_repeats_when_read_again(mode):
    text = b"""<ir_version: 9, opset_import: ["" : 18]>
        g (float[N] x) => (float[N] y) { y = RandomNormalLike <seed = 1.0> (x) }"""

    def first_numbers():
        function = tenon.compile(tenon.read_graph(text, name="noise.onnxtxt"), mode=mode)
        return [function(np.zeros(size, np.float32))["y"].tolist()[0] for size in (2, 2, 3)]

    numbers = first_numbers()
    assert len(set(numbers)) == 3
    assert first_numbers() == numbers
