"""The operators that draw random numbers. A seed makes each test of a distribution repeatable."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

COUNT = 40_000


def draw(opctl, mode, nodes, x=None, dtype="float"):
    model = opctl.text_model(f"g (float[] x) => ({dtype}[] y) {{ {nodes} }}")
    return opctl.run(model, {"x": np.zeros(COUNT, "f4") if x is None else x}, "--mode", mode)[0]


@pytest.mark.parametrize(
    ("node", "dtype", "mean", "deviation"),
    [
        (f"RandomNormal <seed = 1.0, shape = [{COUNT}]> ()", "float", 0, 1),
        (
            "RandomNormalLike <seed = 1.0, mean = 3.0, scale = 0.5, dtype = 11> (x)",
            "double",
            3,
            0.5,
        ),
        (f"RandomUniform <seed = 1.0, shape = [{COUNT}], dtype = 10> ()", "float16", 0.5, 12**-0.5),
        ("RandomUniformLike <seed = 1.0, low = -2.0, high = 1.0> (x)", "float", -0.5, 0.75**0.5),
    ],
)
def test_numbers_have_their_distribution(opctl, mode, node, dtype, mean, deviation):
    y = draw(opctl, mode, f"y = {node}", dtype=dtype).astype("f8")
    assert y.shape == (COUNT,)
    assert_allclose([y.mean(), y.std()], [mean, deviation], atol=4 * deviation / COUNT**0.5)


def test_bernoulli_gives_ones_by_their_chance(opctl, mode):
    chances = np.float32([0, 0.2, 1])
    y = draw(opctl, mode, "y = Bernoulli <seed = 1.0> (x)", np.tile(chances, (COUNT, 1)))
    assert_array_equal(np.unique(y), [0, 1])
    assert_allclose(y.mean(0, dtype="f8"), chances, rtol=0.04)


def test_multinomial_picks_classes_by_their_logits(opctl, mode):
    logits = np.float32([[np.log(1), -np.inf, np.log(3)], [-np.inf, 900, -np.inf]])
    y = draw(
        opctl, mode, f"y = Multinomial <seed = 1.0, sample_size = {COUNT}> (x)", logits, "int32"
    )
    shares = [np.bincount(row, minlength=3) / COUNT for row in y]
    assert_allclose(shares, [[0.25, 0, 0.75], [0, 1, 0]], rtol=0.04)


def three_draws(seed):
    return f"""three = Constant <value_int = 3> ()
        y = Loop (three, "") <body = b (int64 i, bool go) => (bool on, float[] drawn) {{
          on = Identity (go)
          drawn = RandomUniform <shape = [4] {seed}> () }}>"""


def test_a_seed_repeats_the_sequence_in_every_mode(opctl, mode):
    y = draw(opctl, mode, three_draws(", seed = 7.0"))
    assert len(np.unique(y)) == 12
    assert_array_equal(y, draw(opctl, "eager", three_draws(", seed = 7.0")))
    assert not np.array_equal(y, draw(opctl, mode, three_draws(", seed = 7.5")))


def test_without_a_seed_no_draw_is_like_another(opctl, mode):
    rows = np.concatenate([draw(opctl, mode, three_draws("")) for _ in range(2)])
    assert len(np.unique(rows, axis=0)) == 6


def test_equal_nodes_draw_apart(opctl, mode):
    y = draw(opctl, mode, "a = RandomNormalLike (x) b = RandomNormalLike (x) y = Sub (a, b)")
    assert y.std() > 1


def test_integers_are_not_drawn_from_a_normal_distribution(opctl):
    model = opctl.text_model("g (int32[2] x) => (int32[2] y) { y = RandomNormalLike (x) }")
    assert "node 'y' (RandomNormalLike): it draws floats" in opctl.error("infer", model)


def test_a_dropout_that_always_trains_drops_its_share(opctl, mode):
    nodes = """ratio = Constant <value = float {0.75}> ()
               training = Constant <value = bool {1}> ()
               y = Dropout <seed = 1> (x, ratio, training)"""
    y = draw(opctl, mode, nodes, np.ones(COUNT, "f4"))
    assert_array_equal(np.unique(y), [0, 4])
    assert_allclose(y.mean(), 1, rtol=0.04)
