"""A plugin's operators in ONNX Runtime, as custom operators and within the provider."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
import tenon
from onnxruntime.capi import onnxruntime_pybind11_state as errors

RMS_NORM = """g (float[N, W] x, float[V] weight) => (float[?, ?] y) {
  y = acme.rms_norm <epsilon = 3> (x, weight)
}"""


def floats(values):
    return np.array(values, np.float32)


def lists(session, **feeds):
    return [result.tolist() for result in session.run(None, feeds)]


def test_sizes_may_depend_on_data_and_be_zero(open_session):
    session = open_session("""g (float[N, 2] x, double[N] scores) => (float[?, 2] y)
      <float[2] weight = {2, 4}> {
      normalized = acme.rms_norm <epsilon = 3.0> (x, weight)
      kept = acme.keep_rows <threshold = 0.5> (normalized, scores)
      y = Neg (kept)
    }""")
    x = floats([[9, 9], [1, 5]])
    for scores, rows in [([0.0, 1.0], [[-0.5, -5]]), ([0.0, 0.0], []), ([0.0, 1.0], [[-0.5, -5]])]:
        assert lists(session, x=x, scores=np.array(scores)) == [rows]


def test_inputs_outputs_and_attributes_of_each_kind(open_session):
    session = open_session("""g (float[2, 2] x, float one) =>
      (float[?, ?] shifted, float[?] peak, int64[?] place, float[?] alone, int8[?] spread,
       float[?, ?] right, float[?] repeated, int64 edition) <float[?, ?] left> {
      shifted = gauge.affine <lambda = 2.0> (x, "", one)
      peak, place = gauge.peak (x)
      alone = gauge.peak (shifted)
      spread = gauge.spread <shape = [3], dtype = "int8"> (one)
      joined = tenon.concat <axis = 1> (x, shifted, x)
      left, right = tenon.split <count = 2, axis = 1> (joined)
      repeated = frozen.repeat <times = 2> (peak)
      edition = org.gauge.edition (x)
    }""")
    for _ in range(3):
        assert lists(session, x=floats([[1, 5], [7, 2]]), one=floats(1)) == [
            [[4, 12], [16, 6]],
            [5, 7],
            [1, 0],
            [12, 16],
            [1, 1, 1],
            [[12, 1, 5], [6, 7, 2]],
            [5, 5, 7, 7],
            2,
        ]


def test_the_hooks_infer_for_onnx_runtime(sessions):
    session = sessions.custom("""g (float[N] x, float[N, 3] rows) => (y, peak, z) {
      y = frozen.repeat <times = 2> (x)
      peak = gauge.peak (rows)
      z = gauge.thread_ids (rows)
    }""")
    found = [(output.type, output.shape) for output in session.get_outputs()]
    assert found == [
        ("tensor(float)", ["2*N"]),
        ("tensor(float)", ["N"]),
        ("tensor(int64)", ["N", 3]),
    ]


def test_an_unknown_rank_is_not_taken_for_a_scalar(open_session):
    session = open_session("""g (float[] x) =>
      (int64[?] sizes, float[] y, int64[?] again, int64[] z) {
      same = gauge.affine (x)
      sizes = Shape (same)
      y = Transpose <perm = [2, 1, 0]> (same)
      whole = tenon.cast <dtype = "int64"> (x)
      again = Shape (whole)
      z = Neg (whole)
    }""")
    found = lists(session, x=floats([[[1, 5]], [[7, 2]]]))
    assert found == [[2, 1, 2], [[[1, 7]], [[5, 2]]], [2, 1, 2], [[[-1, -5]], [[-7, -2]]]]


def test_a_result_of_a_constant_dtype_is_given_no_rank_by_a_guess(open_session):
    session = open_session("""g (float[] x) => (int64[?] row, int64[?] joined)
      <int64 first = {0}> {
      ids = gauge.thread_ids (x)
      picked = Gather (ids, first)
      row = Shape (picked)
      both = Concat <axis = 1> (ids, ids)
      joined = Shape (both)
    }""")
    assert lists(session, x=np.zeros((1, 2), np.float32)) == [[2], [1, 4]]


def test_a_scalar_is_one(open_session):
    session = open_session("""g (float x) => (int64[?] sizes, int64 y) {
      y = tenon.cast <dtype = "int64"> (x)
      sizes = Shape (y)
    }""")
    assert lists(session, x=floats(2.5)) == [[], 2]


def test_two_sizes_from_data_are_not_taken_to_be_equal(open_session):
    session = open_session("""g (float[N] x) => (float[?] y) {
      few = acme.keep_rows <threshold = 2.0> (x, x)
      many = acme.keep_rows (x, x)
      a = Neg (few)
      b = Neg (many)
      y = Concat <axis = 0> (a, b)
    }""")
    assert lists(session, x=floats([1, 2, 3])) == [[-3, -1, -2, -3]]


def test_a_dense_input_is_not_copied(open_session):
    x = np.zeros(1000, np.float32)
    session = open_session("g (float[N] x) => (int64 y) { y = gauge.address (x) }")
    assert lists(session, x=x) == [x.ctypes.data]


def test_a_session_with_one_thread_lends_no_other(open_session):
    session = open_session("g (float[N] x) => (int64[N] y) { y = gauge.thread_ids (x) }", threads=1)
    assert lists(session, x=np.zeros(8, np.float32)) == [[threading.get_native_id()] * 8]


def test_kernels_run_on_the_threads_of_their_own_session(open_session):
    text = "g (float[N] x) => (int64[N] y) { y = gauge.thread_ids (x) }"
    both = [open_session(text, threads=2) for _ in range(2)]
    workers = [set(), set()]
    for session, seen in 5 * list(zip(both, workers, strict=True)):
        seen |= {*lists(session, x=np.zeros(8, np.float32))[0]} - {threading.get_native_id()}
    assert [len(seen) for seen in workers] == [1, 1]
    assert workers[0] != workers[1]


def test_many_threads_share_a_session(open_session):
    session = open_session(RMS_NORM)

    def run(rows):
        return lists(session, x=floats([[1, 5]] * rows), weight=floats([2, 4]))

    counts = [1 + call % 90 for call in range(300)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, counts)) == [[[[0.5, 5]] * rows] for rows in counts]


def test_a_conflict_is_an_invalid_argument_with_tenons_message(open_session):
    session = open_session(RMS_NORM)
    with pytest.raises(errors.InvalidArgument, match="'weight' needs one element per column"):
        lists(session, x=floats([[1, 5]]), weight=floats([1, 2, 3]))
    assert lists(session, x=floats([[1, 5]]), weight=floats([2, 4])) == [[[0.5, 5]]]


def test_a_kernels_error_has_its_message(open_session):
    session = open_session("g (float[1] x) => (int64 y) { y = gauge.fail (x) }")
    with pytest.raises(errors.InvalidArgument, match="the gauge reads below zero"):
        lists(session, x=floats([-1]))


@pytest.mark.parametrize(
    ("inputs", "node", "message"),
    [
        ("string[1] x", "gauge.address (x)", "STRING of input 'x' of gauge.address"),
        ("float[1] x", "gauge.apply (x)", "gauge.apply, whose attribute 'body' is a graph"),
        ("float[4] x", "tenon.split <count = 4> (x)", "4 outputs, but is asked for 1"),
        ("int64[1] x", 'gauge.affine <lambda = "two"> (x)', "'lambda' must be of type float"),
    ],
)
def test_what_cannot_run_is_refused_by_name(open_session, inputs, node, message):
    kinds = (errors.Fail, errors.RuntimeException, errors.InvalidArgument, errors.NotImplemented)
    result = "float[?]" if "split" in node else ""
    with pytest.raises(kinds, match=message):
        open_session(f"g ({inputs}) => ({result} y) {{ y = {node} }}")


@pytest.mark.parametrize("roles", ["custom provider", "provider custom", "custom custom"])
def test_options_may_get_the_library_twice_in_any_order(sessions, roles):
    options = onnxruntime.SessionOptions()
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_vendor == "Tenon"]
    for role in roles.split():
        if role == "custom":
            options.register_custom_ops_library(sessions.library)
        else:
            options.add_provider_for_devices(devices, {})
    session = sessions.plain(RMS_NORM, options)
    assert lists(session, x=floats([[1, 5]]), weight=floats([2, 4])) == [[[0.5, 5]]]


def test_a_plugin_that_pip_has_installed_is_found(sessions, tmp_path, monkeypatch):
    (tmp_path / "my_plugins").symlink_to(os.environ["TENON_PLUGIN_PATH"])
    record = tmp_path / "my_plugins-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: my_plugins\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[tenon.plugins]\nmine = my_plugins\n")
    monkeypatch.delenv("TENON_PLUGIN_PATH")
    with pytest.raises(errors.Fail, match="not a registered function"):
        sessions.custom(RMS_NORM)

    monkeypatch.syspath_prepend(tmp_path)
    tenon.bridges.onnxruntime.library_path()
    assert lists(sessions.custom(RMS_NORM), x=floats([[1, 5]]), weight=floats([2, 4])) == [
        [[0.5, 5]]
    ]
