"""Products and convolutions of bytes are exact, whichever instructions compute them."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from quantized_models import Model, assert_all_close, random_bytes, random_scales

BYTE_PAIRS = list(itertools.product([np.uint8, np.int8], repeat=2))

# The shapes of the two factors, and of their zero points.
PRODUCTS = [
    ((1, 64), (64, 70), (), (70,)),
    ((2, 29, 37), (37, 131), (1,), ()),
    ((5, 3), (3, 1), None, None),
    ((8,), (8, 16), (), None),
    ((2, 3, 7, 10), (2, 3, 10, 9), (), (9,)),
    ((2, 1, 4, 6), (3, 6, 5), (), (3, 1, 5)),
    ((4, 6), (6, 4), (4,), (4,)),
    ((3, 0), (0, 2), (), ()),
    ((3, 5), (5,), (), ()),
]

# The shapes of the images and the filters, and the attributes.
CONVOLUTIONS = [
    ((2, 3, 13, 11), (70, 3, 7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    ((1, 8, 9, 9), (5, 8, 1, 1), {}),
    ((1, 6, 9, 8), (4, 3, 3, 2), {"group": 2, "dilations": [2, 3], "pads": [1, 0, 2, 4]}),
    ((2, 67, 7, 6), (67, 1, 3, 3), {"group": 67, "pads": [1, 1, 1, 1]}),
    ((1, 3, 8, 8), (6, 1, 3, 3), {"group": 3, "auto_pad": "SAME_LOWER", "strides": [2, 2]}),
    ((1, 5, 20), (3, 5, 4), {"auto_pad": "SAME_UPPER"}),
    ((1, 2, 4, 5, 3), (3, 2, 2, 3, 1), {"pads": [1, 0, 0, 0, 1, 1]}),
]


def many_matmuls():
    model, random, expected = Model(), np.random.default_rng(0), []
    for types, shapes, reach in itertools.product(BYTE_PAIRS, PRODUCTS, [64, 128]):
        x, x_zero = (None if s is None else random_bytes(random, s, types[0]) for s in shapes[::2])
        w, w_zero = (
            None if s is None else random_bytes(random, s, types[1], reach) for s in shapes[1::2]
        )
        weight = w if len(expected) % 3 else model.input(w)
        model.add("MatMulInteger", model.input(x), weight, x_zero, w_zero)

        rows = 0 if x_zero is None else x_zero[:, None] if x_zero.size > 1 else x_zero
        expected.append((np.int32(x) - rows) @ (np.int32(w) - (0 if w_zero is None else w_zero)))
    return model, expected


def many_convolutions():
    """The reference convolves centred float64, which is exact."""
    model, reference, random = Model(), Model(), np.random.default_rng(0)
    for types, case, has_zeros in itertools.product(BYTE_PAIRS, CONVOLUTIONS, [False, True]):
        x, w = (random_bytes(random, case[side], types[side]) for side in (0, 1))
        x_zero, w_zero = random_bytes(random, (), types[0]), random_bytes(random, len(w), types[1])
        model.add(
            "ConvInteger", model.input(x), w, x_zero, w_zero if has_zeros else None, **case[2]
        )
        filters = (np.float64(w).T - w_zero * has_zeros).T
        reference.add("Conv", np.float64(x) - x_zero, filters, **case[2])
    return model, [np.int32(y) for y in ReferenceEvaluator(reference.proto()).run(None, {})]


@pytest.fixture(scope="module", params=[many_matmuls, many_convolutions])
def products(request):
    return request.param()


def test_each_path_is_exact(opctl, instructions, products):
    model, expected = products
    assert_all_close(model.run(opctl, *instructions), expected)


def test_each_mode_is_exact(opctl, mode, products):
    model, expected = products
    assert_all_close(model.run(opctl, "--mode", mode), expected)


def test_written_products_are_exact(opctl, products):
    model, expected = products
    assert_all_close(model.written(opctl), expected)


def test_the_largest_products_do_not_saturate(opctl, instructions):
    model, weights = Model(), [-128, -65, -64, 64, 65, 127]
    x = model.input(np.full((7, 64), 255, np.uint8))
    for weight in weights:
        model.add("MatMulInteger", x, np.full((64, 3), weight, np.int8))
    expected = [np.full((7, 3), 255 * 64 * weight, np.int32) for weight in weights]
    assert_all_close(model.run(opctl, *instructions), expected)


def test_instructions_that_the_processor_lacks_are_refused(opctl):
    model = Model()
    model.add("MatMulInteger", model.input(np.uint8([[1]])), np.int8([[1]]))
    words = opctl.run_arguments(model.save(opctl), model.inputs)
    assert "baseline" in opctl.error(*words, "--option", "quant.instructions=abacus")


def test_dynamic_quantisation_agrees_with_onnx_runtime(opctl, instructions):
    model, random = Model(), np.random.default_rng(0)
    for x in [random.normal(0, 3, 70001), random.uniform(1, 2, (3, 7)), [-5.0], np.zeros(4)]:
        model.add("DynamicQuantizeLinear", model.input(np.float32(x)), outputs=3)
    assert_all_close(model.run(opctl, *instructions), model.reference())


@pytest.mark.parametrize("odd", [np.nan, -np.nan])
def test_dynamic_quantisation_keeps_a_nan_in_its_scale(opctl, instructions, odd):
    model = Model()
    model.add("DynamicQuantizeLinear", model.input(np.float32([1, odd, -2])), outputs=3)
    assert np.isnan(model.run(opctl, *instructions)[1])


def test_an_integer_convolution_takes_in_an_integer_bias(opctl):
    model, random = Model(), np.random.default_rng(0)
    x = model.input(random_bytes(random, (1, 3, 9), np.uint8))
    sums = model.add("ConvInteger", x, random_bytes(random, (4, 3, 2), np.uint8), pads=[1, 2])
    model.add("Add", sums, np.int32(random.integers(-(2**20), 2**20, (4, 1))))
    assert_all_close(model.run(opctl), model.reference())
    assert "add" not in model.steps(opctl)


def test_a_dynamic_layer_is_one_product_with_its_scales_and_bias(opctl, instructions):
    model, random = Model(), np.random.default_rng(0)
    for op, x_shape, w_shape, columns in [
        ("MatMulInteger", (2, 9, 20), (20, 33), (33,)),
        ("ConvInteger", (1, 4, 12), (6, 4, 3), (6, 1)),
    ]:
        x = model.input(random.standard_normal(x_shape, np.float32))
        steps, scale, zero = model.add("DynamicQuantizeLinear", x, outputs=3)
        sums = model.add(op, steps, random_bytes(random, w_shape, np.uint8), zero, np.uint8(120))
        scales = model.add("Mul", scale, random_scales(random, columns))
        y = model.add("Mul", model.add("Cast", sums, to=TensorProto.FLOAT), scales)
        model.add("Add", random.standard_normal(columns, np.float32), y)

    assert_all_close(model.run(opctl, *instructions), model.reference())
    assert "cast" not in model.steps(opctl)


@pytest.mark.parametrize(
    ("op", "shapes", "name"),
    [
        ("MatMulInteger", [(2, 4), (4, 3), (3,), ()], "x_zero"),
        ("MatMulInteger", [(2, 4), (4, 3), (), (2,)], "weight_zero"),
        ("MatMulInteger", [(2, 4), (5, 3), (), ()], "weight"),
        ("ConvInteger", [(1, 2, 4), (3, 2, 1), (), (2,)], "weight_zero"),
    ],
)
def test_an_operand_of_the_wrong_size_names_its_node(opctl, op, shapes, name):
    model = Model()
    model.add(op, *(model.input(np.ones(shape, np.uint8)) for shape in shapes))
    message = model.error(opctl)
    assert "node0" in message
    assert f"'{name}'" in message
