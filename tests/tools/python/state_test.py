"""State that changes behind a recording or a compiled function: shared memory and parameters."""

import weakref

import numpy as np
import pytest
import tenon


def variable(values):
    x = tenon.asarray(values, copy=True)
    tenon.attach_grad(x)
    return x


def test_an_array_may_be_refilled_between_uses_and_before_backward():
    weight, batch = variable([1.0, 1.0]), np.zeros(2, "f4")
    with tenon.recording():
        loss = 0
        for values in ([1, 2], [1, 2], [10, 20]):
            batch[:] = values
            loss += tenon.sum(weight * batch[::-1])
    batch[:] = 1000
    tenon.backward(loss)
    assert tenon.grad(weight).tolist() == [24, 12]


@pytest.mark.parametrize("is_early", [True, False])
def test_a_write_through_numpys_view_changes_no_gradient(is_early):
    x = variable([2.0, 3.0])
    early = np.asarray(x) if is_early else None
    with tenon.recording():
        loss = tenon.sum(x[1:] * x[1:])
    (early if is_early else np.asarray(x))[:] = 1000
    tenon.backward(loss)
    assert tenon.grad(x).tolist() == [0, 6]


def test_a_recorded_result_may_be_read_but_not_written_and_used_again():
    x = variable([2.0])
    with tenon.recording():
        read, written = x + x, x + x
    assert np.asarray(read)[0] == 4
    np.asarray(written)[0] = 5

    with tenon.recording():
        assert tenon.gradients(read * read, x)[0].item() == 16
        with pytest.raises(ValueError, match="recorded result that was changed in place"):
            tenon.gradients(written * written, x)


def bytes_before():
    return tenon.asarray(np.array([0, 255, 2, 1], "u1").view(bool))


def bytes_after():
    array = np.zeros(4, bool)
    mask = tenon.asarray(array)
    assert not tenon.any(mask)
    array.view("u1")[:] = [0, 255, 2, 1]
    return mask


def bytes_through_a_view():
    mask = tenon.zeros(4, dtype="bool")
    np.asarray(mask).view("u1")[:] = [0, 255, 2, 1]
    return mask


def strided_bytes():
    return tenon.asarray(np.array([1, 7, 2, 7, 255, 7, 0], "u1").view(bool)[::-2])


@pytest.mark.parametrize("make", [bytes_before, bytes_after, bytes_through_a_view, strided_bytes])
@pytest.mark.parametrize("mode", [None, "eager", "graph", "compiled"])
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (tenon.sum, 3),
        (lambda mask: ~mask, [True, False, False, False]),
        (lambda mask: tenon.ones(4) * mask, [0, 1, 1, 1]),
        (lambda mask: mask == mask[::-1], [False, True, True, False]),
        (lambda mask: tenon.argmax(mask[::-1]), 0),
        (lambda mask: tenon.astype(tenon.concat([mask[1:], mask[:2]]), "uint8"), [1, 1, 1, 0, 1]),
    ],
)
def test_any_byte_but_zero_is_true(make, mode, function, expected):
    mask = make()
    if mode is None:
        assert function(mask).tolist() == expected
    else:
        assert tenon.compile(function, mode=mode)(mask).tolist() == expected
        closed = tenon.compile(lambda none: function(mask | none), mode=mode)
        assert closed(np.zeros(4, bool)).tolist() == expected


def test_odd_bools_stay_shared_and_are_copied_as_ones(tmp_path):
    array = np.array([0, 255, 255], "u1")
    mask = tenon.asarray(array.view(bool))
    mask[2:] = False
    assert array.tolist() == [0, 255, 0]

    tenon.write_tensors(tmp_path / "mask.npz", {"mask": mask})
    for copy in (np.asarray(mask.copy()), np.load(tmp_path / "mask.npz")["mask"]):
        assert copy.view("u1").tolist() == [0, 1, 0]


def by_setting(weight):
    weight.value = weight.value + 1


def by_assigning(weight):
    weight.value[...] = weight.value + 1


def through_numpy(weight):
    np.asarray(weight.value)[...] += 1


@pytest.mark.parametrize("increase", [by_setting, by_assigning, through_numpy])
@pytest.mark.parametrize("compile_it", [tenon.compile, tenon.Parameters().compile])
@pytest.mark.parametrize("request_", ["write", "none"])
def test_a_compiled_function_follows_a_parameter(increase, compile_it, request_):
    weight = tenon.Parameters().get("weight", 1, initializer=1, request=request_)
    inner = tenon.compile(lambda: weight.value * 2)
    traces = []

    @compile_it
    def scale(x):
        traces.append(x)
        return x * inner()

    for value in (1, 2, 3):
        assert [inner().item(), scale(tenon.ones(1)).item()] == [2 * value] * 2
        assert (scale(tenon.ones(1)).item(), len(traces)) == (2 * value, value)
        increase(weight)


def test_a_compiled_function_follows_a_variable():
    weight = variable([1.0])
    scale = tenon.compile(lambda x: x * -weight)
    assert scale(tenon.ones(1)).item() == -1
    weight[...] = 5
    assert scale(tenon.ones(1)).item() == -5


def test_a_compiled_function_repeats_a_side_effect_on_constants(plugin_file):
    tenon.load_plugin(plugin_file("train_operators"))
    tick = tenon.compile(lambda x: x + tenon.test.tick(tenon.zeros(())))
    first, second = tick(tenon.zeros(())), tick(tenon.zeros(()))
    assert (second - first).item() == 1


def test_a_traced_graph_does_not_run_with_an_old_parameter():
    weight = tenon.Parameters().get("weight", 1, initializer=3)
    graph = tenon.trace(lambda x: x * weight.value, x=("float32", 1))
    functions = [tenon.compile(one) for one in (graph, graph.select("output"))]
    functions.append(tenon.compile(tenon.differentiate(functions[0].graph)))
    assert [function([1.0])["output"].item() for function in functions] == [3, 3, 3]

    by_setting(weight)
    for function in functions:
        with pytest.raises(ValueError, match="'weight' has changed since"):
            function([1.0])


def traced(function):
    return tenon.trace(function, x=("float32", 1))


def as_function(graph):
    function = tenon.Function(graph, "compiled", None)
    return lambda x: function(x)["output"]


def as_branch(graph):
    return lambda x: tenon.if_(True, x, then_branch=graph, else_branch=graph)[0]


@pytest.mark.parametrize("runner", [as_function, as_branch])
@pytest.mark.parametrize(
    "compile_it", [tenon.compile, tenon.Parameters().compile, lambda f: as_function(traced(f))]
)
def test_code_that_runs_a_traced_graph_depends_on_what_that_read(runner, compile_it):
    weight = tenon.Parameters().get("weight", 1, initializer=3)
    inner, one = runner(traced(lambda x: x * weight.value)), tenon.ones(1)
    outer = compile_it(lambda x: inner(one) * x)
    assert outer(one).item() == 3

    by_setting(weight)
    for function in (inner, outer):
        with pytest.raises(ValueError, match="'weight' has changed since"):
            function(one)


@pytest.mark.parametrize("is_early", [True, False])
@pytest.mark.parametrize("use", [lambda w: w, lambda w: abs(-w), lambda w: w[::-1]])
def test_a_traced_graph_does_not_run_with_an_old_variable(is_early, use):
    weight = variable([2.0]) if is_early else tenon.asarray([2.0])
    function = as_function(traced(lambda x: x * use(weight)))
    if not is_early:
        tenon.attach_grad(weight)
    assert function([1.0]).item() == 2
    with tenon.recording(), pytest.raises(ValueError, match="closes over a variable"):
        function(variable([1.0]))

    weight[0] = 5.0
    with pytest.raises(ValueError, match="a variable has changed since"):
        function([1.0])


@pytest.mark.parametrize("compile_it", [tenon.compile, tenon.Parameters().compile])
def test_a_compiled_function_follows_a_tensor_once_it_is_a_variable(compile_it):
    weight, traces = tenon.asarray([2.0]), []
    scale = compile_it(lambda x: traces.append(x) or x * weight)
    assert scale(tenon.ones(1)).item() == 2
    tenon.attach_grad(weight)
    weight[0] = 5.0
    assert [scale(tenon.ones(1)).item() for _ in range(3)] == [5, 5, 5]
    assert len(traces) == 2


def test_a_graph_does_not_keep_the_tensors_that_it_copied():
    array = np.full(1, 2, "f4")
    tensors, watched = [tenon.asarray(array)], weakref.ref(array)
    function = as_function(traced(lambda x: x * tensors[0] * -tensors[0]))
    del array
    assert watched() is not None
    tensors.clear()
    assert watched() is None and function([1.0]).item() == -4


@pytest.mark.parametrize(
    ("use", "action"),
    [(by_setting, "set a parameter"), (lambda weight: weight.grad, "read a real variable's")],
)
def test_a_compiled_function_cannot_freeze_an_update_or_a_gradient(use, action):
    weight = tenon.Parameters().get("weight", 1, initializer=1)
    with pytest.raises(ValueError, match=f"traced code cannot {action}"):
        tenon.compile(lambda: use(weight))()
    assert weight.value.item() == 1
