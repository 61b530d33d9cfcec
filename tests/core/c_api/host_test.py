"""The C API, called as another language calls it."""

import ctypes as c
import os

import libtenon as t
import numpy as np
import pytest
from libtenon import Binding, Failure, array_of, call, elements_of, listed, result_of

MODEL = b"""
<ir_version: 10, opset_import: ["" : 21]>
recall (float[new] rows, float[?] past, float[1] gain) => (float total, float[?] present)
<float[1] gain = {1}>
{
  present = Concat <axis = 0> (past, rows)
  scaled = Mul (present, gain)
  total = ReduceSum <keepdims = 0> (scaled)
}
"""


@pytest.fixture(scope="module")
def runtime():
    return result_of("runtime_create", None)


@pytest.fixture(scope="module")
def model(runtime):
    return result_of(
        "model_read_memory", runtime, b"recall.onnxtxt", MODEL, len(MODEL), None, 0, None
    )


@pytest.fixture(scope="module")
def function(model):
    options = t.CompileOptions(state_count=1, state=listed(t.Pair, t.Pair(b"past", b"present")))
    return result_of("model_compile", model, options)


def feed(runtime, session, rows, options=None, output=b"total"):
    total = Binding(output)
    call("session_run", session, Binding(b"rows", array_of(runtime, rows)), 1, total, 1, options)
    return elements_of(total.array)


def operate(runtime, op, inputs, attributes=(), count=1):
    outputs = (t.ANY * count)()
    pointers = listed(t.ANY, *map(c.addressof, attributes))
    arguments = [listed(t.ANY, *inputs), len(inputs), pointers, len(attributes)]
    call("call", runtime, op, *arguments, outputs, count, None)
    return list(outputs)


def test_a_model_describes_its_ports(model):
    def ports(side):
        found = c.POINTER(c.POINTER(t.Port))()
        count = result_of(f"model_{side}", model, c.byref(found), kind=t.I32).value
        return [
            (port.name, port.dtype, port.size_names[: port.rank])
            for (port,) in (each[:1] for each in found[:count])
        ]

    assert ports("inputs") == [(b"rows", t.FLOAT32, [b"new"]), (b"past", t.FLOAT32, [None])]
    assert ports("optional_inputs") == [(b"gain", t.FLOAT32, [None])]
    assert ports("outputs") == [(b"total", t.FLOAT32, []), (b"present", t.FLOAT32, [None])]


def test_a_function_writes_into_the_callers_buffer_and_outlives_its_makers(tmp_path):
    (tmp_path / "model.onnxtxt").write_bytes(MODEL)
    runtime = result_of("runtime_create", t.RuntimeOptions(threads=1))
    model = result_of("model_read_file", runtime, bytes(tmp_path / "model.onnxtxt"), None)
    function = result_of("model_compile", model, t.CompileOptions(mode=2))

    given = {b"rows": [1], b"past": [2, 3], b"gain": [10]}
    inputs = listed(Binding, *(Binding(name, array_of(runtime, x)) for name, x in given.items()))
    present = np.zeros(3, np.float32)
    buffer = result_of("array_wrap", runtime, t.FLOAT32, 1, listed(t.I64, 3), present.ctypes.data)
    outputs = listed(Binding, Binding(b"present", buffer), Binding(b"total"))
    t.LIBRARY.tenon_release(runtime)
    t.LIBRARY.tenon_release(model)

    call("function_run", function, inputs, 3, outputs, 2, None)
    assert present.tolist() == [2, 3, 1]
    assert elements_of(outputs[1].array) == 60


def test_a_session_is_copied_cut_read_set_and_reset(runtime, function):
    session = result_of("session_create", function)
    assert feed(runtime, session, [1, 2, 3]) == 6
    other = result_of("session_copy", session)
    call("session_truncate", other, 1)
    assert feed(runtime, other, [10]) == 11
    assert result_of("session_length", other, kind=t.I64).value == 2

    past = Binding(b"past")
    call("session_read_state", session, past, 1)
    call("session_set_state", other, past, 1)
    call("session_reset", session)
    assert [feed(runtime, each, [100]) for each in (session, other)] == [100, 106]


def test_a_call_that_fails_leaves_the_state(runtime, function):
    session, stop = result_of("session_create", function), result_of("stop_create")
    assert feed(runtime, session, [1], t.RunOptions(timeout=60, stop=stop)) == 1
    call("stop_request", stop)
    for options in (t.RunOptions(stop=stop), t.RunOptions(timeout=-1)):
        with pytest.raises(Failure) as failure:
            feed(runtime, session, [10], options)
        assert failure.value.code == t.CANCELLED
    with pytest.raises(Failure, match="no output 'totl'"):
        feed(runtime, session, [10], output=b"totl")
    assert feed(runtime, session, [100]) == 101


def test_reading_and_warming_heed_a_deadline(runtime, function):
    late = t.RunOptions(timeout=-1)
    with pytest.raises(Failure, match="deadline"):
        result_of("model_read_memory", runtime, b"m.onnxtxt", MODEL, len(MODEL), None, 0, late)

    ports = [t.Port(name=name, rank=1, shape=listed(t.I64, 9)) for name in (b"rows", b"past")]
    pointers = listed(t.ANY, *map(c.addressof, ports))
    with pytest.raises(Failure, match="deadline"):
        call("function_warm", function, pointers, 2, late)
    call("function_warm", function, pointers, 2, None)


def test_an_operator_is_called_by_name(runtime):
    attributes = [t.Attribute(kind=2, name=b"count", integer=2)]
    halves = operate(runtime, b"split", [array_of(runtime, [1, 2, 3, 4]), None], attributes, 2)
    assert list(map(elements_of, halves)) == [[1, 2], [3, 4]]
    with pytest.raises(Failure, match="do not broadcast"):
        operate(runtime, b"add", [halves[0], array_of(runtime, [1, 2, 3])])


def test_dlpack_shares_elements(runtime):
    elements = np.float32([1, 2])
    array = result_of("array_wrap", runtime, t.FLOAT32, 1, listed(t.I64, 2), elements.ctypes.data)
    shared = result_of("array_from_dlpack", runtime, result_of("array_to_dlpack", array))
    elements[0] = 7
    assert elements_of(shared) == [7, 2]
    assert result_of("array_device", shared, kind=t.TEXT).value == b"cpu"
    t.LIBRARY.tenon_release(shared)


def test_a_host_brings_its_own_log_memory_threads_and_plugins():
    messages, blocks, tasks = [], {}, []

    def allocate(_, size, alignment):
        block = c.create_string_buffer(size + alignment)
        start = -(-c.addressof(block) // alignment) * alignment
        blocks[start] = block
        return start

    def run_tasks(_, count, task, closure):
        for index in reversed(range(count)):
            tasks.append(index)
            task(closure, index)

    options = t.RuntimeOptions(
        threads=3,
        memory_budget=1 << 24,
        log=t.LOG(lambda _, level, message: messages.append(message)),
        allocate=t.ALLOCATE(allocate),
        deallocate=t.DEALLOCATE(lambda _, start, size: blocks.pop(start)),
        run_tasks=t.RUN_TASKS(run_tasks),
    )
    runtime = result_of("runtime_create", options)
    call("runtime_load_plugin", runtime, os.fsencode(os.environ["PROBE_PLUGIN"]))
    plugins = {}
    visit = c.CFUNCTYPE(None, t.ANY, c.POINTER(t.PluginInfo))(
        lambda _, info: plugins.update({info[0].name: info[0].status})
    )
    call("runtime_list_plugins", runtime, visit, None)
    assert plugins[b"probe"] == b"loaded"

    arrays = [array_of(runtime, np.ones(1 << 19))]
    arrays += operate(runtime, b"probe.tick", arrays)
    arrays += operate(runtime, b"add", arrays)
    assert set(elements_of(arrays[-1])) == {2}
    assert b"tick" in messages and tasks and len(blocks) >= 3
    with pytest.raises(Failure) as failure:
        array_of(runtime, np.ones(1 << 23))
    assert failure.value.code == t.OUT_OF_MEMORY

    for handle in [*arrays, runtime]:
        t.LIBRARY.tenon_release(handle)
    assert not blocks


CAN_FAIL = [name for name in t.PARAMETERS if getattr(t.LIBRARY, name).restype is t.ANY]


@pytest.mark.parametrize("name", CAN_FAIL)
def test_null_arguments_are_an_error(name):
    with pytest.raises(Failure, match="null") as failure:
        call(name.removeprefix("tenon_"), *[0] * len(t.PARAMETERS[name]))
    assert failure.value.code == t.INVALID_INPUT


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in CAN_FAIL
        if "**" not in t.PARAMETERS[name][0] and "Options" not in t.PARAMETERS[name][0]
    ],
)
def test_a_handle_of_another_kind_is_an_error(name):
    wrong = t.LIBRARY.tenon_stop_request(None)
    room = c.create_string_buffer(256)
    plain = dict.fromkeys(t.SCALARS, 0) | {"TenonDType": t.FLOAT32}
    others = [0 if "Options" in kind else plain.get(kind, room) for kind in t.PARAMETERS[name][1:]]
    with pytest.raises(Failure, match=r"must be an? \w+, but is an error"):
        call(name.removeprefix("tenon_"), wrong, *others)


def test_other_mismatches_are_named(runtime, model):
    array, room = array_of(runtime, [1, 2]), c.create_string_buffer(64)

    class Later(c.Structure):
        _fields_ = (("known", t.CompileOptions), ("unknown", t.I64))

    later = Later(t.CompileOptions(struct_size=c.sizeof(Later)), 1)
    for name, arguments, cause in [
        ("array_read", [array, t.FLOAT32, room, 4], "of 8 bytes"),
        ("array_read", [array, t.INT64, room, 8], "8 bytes of int64"),
        ("array_wrap", [runtime, 99, 0, None, room, room], "99 is no dtype"),
        ("array_wrap", [runtime, t.FLOAT32, 1, listed(t.I64, -1), room, room], "negative"),
        ("array_device", [room, room], "no handle"),
        ("model_compile", [model, t.CompileOptions(struct_size=0), room], "struct_size"),
        ("model_compile", [model, t.CompileOptions(mode=9), room], "mode 9"),
        ("model_compile", [model, later, room], "a later Tenon"),
        ("model_read_file", [runtime, b"/no/such.onnx", None, room], "such.onnx"),
    ]:
        with pytest.raises(Failure, match=cause):
            call(name, *arguments)
