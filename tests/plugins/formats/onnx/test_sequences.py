"""Sequences that stay inside a model, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal

X = np.arange(30, dtype="f4").reshape(2, 5, 3)

# Three items that differ along axis 1, in each of the ways in which a sequence is held.
SEQUENCES = {
    "listed": """
        sizes = Constant <value_ints = [2, 2, 1]> ()
        s = SplitToSequence <axis = 1> (x, sizes)""",
    "split": "s = SplitToSequence <axis = -2> (x, two)",
    "packed": """
        parts = SplitToSequence <axis = 1> (x, two)
        s = If (yes) <
          then_branch = same () => (a) { a = Identity (parts) },
          else_branch = none () => (b) { b = SequenceEmpty () }>""",
}


def model_of(opctl, nodes, outputs="float[] y"):
    inputs = "float[A, B, C] x, int64 n, bool yes"
    constants = "<int64 two = {2}, int64 last = {-1}>"
    return opctl.text_model(f"g ({inputs}) => ({outputs}) {constants} {{ {nodes} }}")


def inputs_for(n):
    return {"x": X, "n": np.array(n), "yes": np.array(True)}


def agrees(opctl, mode, nodes, n=0, outputs="float[] y"):
    path = model_of(opctl, nodes, outputs)
    model = onnx.parser.parse_model(path.read_text()).SerializeToString()
    expected = onnxruntime.InferenceSession(model).run(None, inputs_for(n))
    for actual, wanted in zip(
        opctl.run(path, inputs_for(n), "--mode", mode), expected, strict=True
    ):
        assert_array_equal(actual, wanted, strict=True)


@pytest.mark.parametrize("position", ["n", "last"])
@pytest.mark.parametrize("form", SEQUENCES)
def test_items_are_read_inserted_and_erased(opctl, mode, form, position):
    nodes = f"""{SEQUENCES[form]}
        item = SequenceAt (s, {position})
        negated = Neg (item)
        longer = SequenceInsert (s, negated, {position})
        appended = SequenceInsert (longer, x)
        shorter = SequenceErase (appended, two)
        shortest = SequenceErase (longer)
        count = SequenceLength (shortest)
        y = ConcatFromSequence <axis = 1> (shorter)"""
    agrees(opctl, mode, nodes, -2, "float[] y, float[] item, int64 count")


@pytest.mark.parametrize("keepdims", [0, 1])
def test_single_slices_are_stacked_on_another_axis(opctl, mode, keepdims):
    nodes = f"""s = SplitToSequence <axis = 1, keepdims = {keepdims}> (x)
        item = SequenceAt (s, n)
        y = ConcatFromSequence <axis = -1, new_axis = 1> (s)"""
    agrees(opctl, mode, nodes, 3, "float[] y, float[] item")


def test_listed_items_may_differ_in_rank(opctl, mode):
    nodes = "total = ReduceSum <keepdims = 0> (x) s = SequenceConstruct (x, total)"
    agrees(opctl, mode, nodes + " y = SequenceAt (s, last)")


def test_a_split_keeps_what_is_known_of_shapes(opctl):
    model = opctl.text_model("""g (float[N, 6] x) => (float[] y) <int64 two = {2}> {
        s = SplitToSequence <axis = 1> (x, two)
        y = SequenceAt (s, two) }""")
    assert "(N, 2)" in opctl.output("infer", model).split("output")[-1]


GATHERING = """
    parts = SplitToSequence <axis = 1> (x)
    empty = SequenceEmpty ()
    s = Loop (n, yes, empty) <body = b (int64 i, bool go, so_far) => (bool on, more) {
      on = Identity (go)
      part = SequenceAt (parts, i)
      times = Constant <value_ints = [0, 1, 0]> ()
      ones = Constant <value_ints = [1, 1, 1]> ()
      extra = Mul (times, i)
      repeats = Add (ones, extra)
      repeated = Tile (part, repeats)
      more = SequenceInsert (so_far, repeated)
    }>
    y = ConcatFromSequence <axis = 1> (s)"""


def test_a_loop_gathers_items_of_growing_size(opctl, mode):
    agrees(opctl, mode, GATHERING, 4)


def test_a_map_applies_its_body_to_each_item(opctl, mode):
    nodes = f"""{SEQUENCES["split"]}
        sums = SequenceMap (s, s) <body = b (float[] p, float[] q) => (float[] r) {{
          r = Add (p, q) }}>
        y = ConcatFromSequence <axis = 1> (sums)"""
    agrees(opctl, mode, nodes)


@pytest.mark.parametrize(
    ("nodes", "n", "cause"),
    [
        *[
            (f"{made} y = SequenceAt (s, n)", 3, "3 is not from -3 to 2")
            for made in SEQUENCES.values()
        ],
        ("s = SequenceConstruct (x) y = SequenceAt (s, two)", 0, "2 is not from -1 to 0"),
        ("s = SplitToSequence (x, n) y = SequenceAt (s, last)", 0, "must be positive"),
        (f"{SEQUENCES['split']} y = ConcatFromSequence <axis = 0> (s)", 0, "may differ only"),
        (GATHERING, 0, "an empty sequence cannot be joined"),
        ("s = SequenceEmpty () t = SequenceInsert (s, n) y = Identity (x)", 0, "tensor of int64"),
        ("s = SequenceConstruct (x) y = Relu (s)", 0, "may not be a sequence"),
        ("y = SequenceAt (x, n)", 0, "may not be float32"),
        ("y = SequenceConstruct (x)", 0, "unsupported sequence 'y'"),
    ],
    ids=range(11),
)
def test_a_misused_sequence_is_an_error(opctl, mode, nodes, n, cause):
    arguments = opctl.run_arguments(model_of(opctl, nodes), inputs_for(n))
    assert cause in opctl.error(*arguments, "--mode", mode)
