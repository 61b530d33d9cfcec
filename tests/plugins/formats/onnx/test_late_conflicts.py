"""What only a run can tell is checked in every mode, whatever the graph then makes of it."""

import numpy as np
import pytest

CASES = {
    "an expand to a shape that conflicts": (
        "g (float[N,M] x, int64[2] s) => (float[?,?] y) { y = Expand(x, s) }",
        {"x": np.ones((2, 3), "f4"), "s": np.array([4, 3])},
        "do not broadcast",
    ),
    "an empty expand to a shape that conflicts": (
        "g (float[N] x, int64[1] s) => (float[?] y) { y = Expand(x, s) }",
        {"x": np.ones(0, "f4"), "s": np.array([4])},
        "do not broadcast",
    ),
    "the shape of a reshape that cannot be": (
        "g (float[N] x, int64[1] s) => (int64[1] y) { e = Reshape(x, s)  y = Shape(e) }",
        {"x": np.ones(6, "f4"), "s": np.array([4])},
        "number of elements",
    ),
    "the shape of a sum with found indices": (
        """g (float[N] x, int64[1,3] b) => (int64[2] y)
        { e = NonZero(x)  a = Add(e, b)  y = Shape(a) }""",
        {"x": np.ones(2, "f4"), "b": np.array([[4, 3, 1]])},
        "do not broadcast",
    ),
    "the shape of a gather out of range": (
        """g (float[N] x, int64[1] i) => (int64[1] y)
        { e = Gather(x, i)  n = Neg(e)  y = Shape(n) }""",
        {"x": np.ones(2, "f4"), "i": np.array([2])},
        "out of range",
    ),
    "the shape of a constant gather out of range": (
        """g (float[N] x) => (int64[1] y) <float[2] w = {1, 2}, int64[1] i = {2}>
        { e = Gather(w, i)  y = Shape(e) }""",
        {"x": np.ones(2, "f4")},
        "out of range",
    ),
    "a gather out of range on the side that is not chosen": (
        """g (float[1] x, int64[1] i) => (float[1] y) <bool t = {1}>
        { e = Gather(x, i)  y = Where(t, x, e) }""",
        {"x": np.ones(1, "f4"), "i": np.array([2])},
        "out of range",
    ),
    "a constant gather out of range on the side that is not chosen": (
        """g (float[1] x) => (float[1] y) <bool t = {1}, float[2] w = {1, 2}, int64[1] i = {9}>
        { e = Gather(w, i)  y = Where(t, x, e) }""",
        {"x": np.ones(1, "f4")},
        "out of range",
    ),
    "a gather out of range in a branch whose result is empty": (
        """g (float[2,0] x, float[2] w, int64[1] i, bool c) => (float[2,0] y) { y = If(c) <
        then_branch = t () => (float[] a) { e = Gather(w, i)  a = Add(x, e) },
        else_branch = f () => (float[] b) { b = Neg(x) }> }""",
        {
            "x": np.ones((2, 0), "f4"),
            "w": np.ones(2, "f4"),
            "i": np.array([2]),
            "c": np.array(True),
        },
        "out of range",
    ),
    "an unused reshape to a captured shape in a branch": (
        """g (float[N] x, bool c) => (float[?] y) <int64[2] k = {-1, 2}> { y = If(c) <
        then_branch = t () => (float[] a) { d = Reshape(x, k)  a = Relu(x) },
        else_branch = f () => (float[] b) { b = Neg(x) }> }""",
        {"x": np.ones(3, "f4"), "c": np.array(True)},
        "number of elements",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_fails(opctl, name, mode):
    text, inputs, cause = CASES[name]
    assert cause in opctl.error(
        *opctl.run_arguments(opctl.text_model(text), inputs), "--mode", mode
    )


def test_a_found_size_of_zero_copies_that_of_the_input(opctl, mode):
    model = opctl.text_model("""g (float[3] flags, float[2,4] x) => (float[?,?] y)
        <int64[1] rest = {-1}> {
        found = NonZero(flags)  count = Shape<start = 1>(found)
        sizes = Concat<axis = 0>(count, rest)  r = Reshape(x, sizes)  y = Add(r, x) }""")
    (y,) = opctl.run(
        model, {"flags": np.zeros(3, "f4"), "x": np.ones((2, 4), "f4")}, "--mode", mode
    )
    np.testing.assert_array_equal(y, np.full((2, 4), 2, "f4"), strict=True)


def test_loops_nested_as_deep_as_allowed_are_inferred(opctl):
    """The state grows at each level, so each loop infers its body twice."""
    depth = 60
    body = "y0 = Concat<axis = 0>(p0, x)"
    for outer, inner in zip(range(1, depth + 1), range(depth), strict=True):
        body = f"""y{outer} = Loop(n, c, p{outer}) <body =
            b (int64 i{outer}, bool c{outer}, float[] p{inner}) => (bool d{outer}, float[] y{inner})
            {{ d{outer} = Identity(c{outer})  {body} }}>"""
    model = opctl.text_model(f"""g (float[1] x, bool c) => (float[] y{depth}) <int64 n = {{1}}>
        {{ p{depth} = Identity(x)  {body} }}""")
    (y,) = opctl.run(model, {"x": np.array([5], "f4"), "c": np.array(True)})
    assert y.tolist() == [5, 5]


def test_nested_loops_that_capture_each_others_states_are_inferred(opctl):
    depth = 30
    states = ", ".join(f"s{level}" for level in range(1, depth + 1))
    body = f"y0 = Concat<axis = 0>({states}, x)"
    for outer, inner in zip(range(1, depth + 1), range(depth), strict=True):
        body = f"""y{outer} = Loop(n, c, x) <body =
            b (int64 i{outer}, bool c{outer}, float[] s{outer}) => (bool d{outer}, float[] y{inner})
            {{ d{outer} = Identity(c{outer})  {body} }}>"""
    model = opctl.text_model(
        f"g (float[1] x, bool c) => (float[] y{depth}) <int64 n = {{1}}> {{ {body} }}"
    )
    (y,) = opctl.run(model, {"x": np.array([5], "f4"), "c": np.array(True)})
    assert y.tolist() == [5] * (depth + 1)
