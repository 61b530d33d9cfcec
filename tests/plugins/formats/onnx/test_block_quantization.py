"""Weights of a few bits, with a scale for each block."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto
from quantized_models import Model, assert_all_close, four_bits, packed, random_scales


def spread(blocks, size, length, axis=-1):
    return np.take(blocks, np.arange(length) // size, axis)


def rounded_by_blocks(x, size):
    parts = np.split(x, range(size, x.shape[-1], size), -1)
    peaks = [np.abs(part).max(-1, keepdims=True) for part in parts]
    pairs = zip(parts, peaks, strict=True)
    return np.concatenate(
        [np.round(part * (127 / peak)) * (peak / 127) for part, peak in pairs], -1
    )


def add_n_bits(model, random, shape, columns, bits, size, zeros, level=0, is_constant=True):
    """Adds a MatMulNBits, and returns what it must give."""
    depth = shape[-1]
    count = -(-depth // size)
    x = random.standard_normal(shape, np.float32)
    values = random.integers(0, 2**bits, (columns, count, size))
    scales = random_scales(random, (columns, count))
    if columns % 2 == 0:  # As those of weights that were trained in bfloat16.
        scales = (scales.view(np.uint32) & 0xFFFF0000).view(np.float32)
    points = (
        random.integers(0, 2**bits, (columns, count))
        if zeros
        else np.full_like(scales, 2 ** (bits - 1))
    )
    points = points + np.float32(0.25) if zeros == "float" else points
    given = packed(points, bits) if zeros == "packed" else np.float32(points) if zeros else None
    bias = random.standard_normal(columns, np.float32) if zeros else None

    operands = [packed(values, bits), scales, given]
    if not is_constant:
        operands = [None if array is None else model.input(array) for array in operands]
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": size, "accuracy_level": level}
    model.microsoft("MatMulNBits", model.input(x), *operands, None, bias, **sizes)

    weight = ((values - points[..., None]) * scales[..., None]).reshape(columns, -1)[:, :depth]
    y = (rounded_by_blocks(x, size) if level == 4 else x) @ weight.T
    return np.float32(y + bias if zeros else y)


def many_products(sizes, widths=(2, 4, 8), levels=(0, 4)):
    model, random = Model(), np.random.default_rng(0)
    shapes = itertools.cycle(
        [((1, 200), 70), ((2, 4, 96), 5), ((53, 130), 129), ((64,), 64), ((9, 7), 16)]
    )
    forms = itertools.product(widths, sizes, [None, "packed", "float"], levels)
    expected = [
        add_n_bits(model, random, *next(shapes), *form, is_constant=index % 7 != 0)
        for index, form in enumerate(forms)
    ]
    return model, expected


def test_each_path_multiplies_blocks_of_any_size(opctl, instructions):
    model, expected = many_products([3, 16, 24, 32, 128])
    assert_all_close(model.run(opctl, *instructions), expected, 1e-5)


def test_each_mode_multiplies_blocks(opctl, mode):
    model, expected = many_products([32])
    assert_all_close(model.run(opctl, "--mode", mode), expected, 1e-5)


@pytest.mark.parametrize(("level", "tolerance"), [(0, 1e-5), (4, 2e-2)])
def test_blocks_are_laid_out_as_onnx_runtime_has_them(opctl, level, tolerance):
    model, _ = many_products([16, 64], widths=[4], levels=[level])
    assert_all_close(model.run(opctl), model.reference(), tolerance)


def test_a_written_block_product_means_the_same(opctl):
    model, expected = many_products([24], widths=[4, 8])
    assert_all_close(model.written(opctl), expected, 1e-5)


@pytest.mark.parametrize("odd", [np.nan, np.inf])
def test_rounding_activations_hides_nothing_that_is_not_finite(opctl, instructions, odd):
    model = Model()
    add_n_bits(model, np.random.default_rng(0), (3, 64), 4, 4, 32, None, level=4)
    model.inputs["input0"][0, 40] = odd
    model.inputs["input0"][1] = 0
    (y,) = model.run(opctl, *instructions)
    assert not np.isfinite(y[0]).any()
    assert not y[1].any()
    assert np.isfinite(y[2]).all()


def test_activations_too_small_for_a_reciprocal_are_rounded_all_the_same(opctl, instructions):
    model = Model()
    x = model.input(np.full((1, 16), 2.0**-124, np.float32))
    operands = [np.full((1, 1, 8), 0x99, np.uint8), np.float32([2.0**100])]
    model.microsoft("MatMulNBits", x, *operands, K=16, N=1, block_size=16, accuracy_level=4)
    assert_all_close(model.run(opctl, *instructions), [np.float32([[2.0**-20]])], 1e-5)


def test_the_largest_products_of_a_block_do_not_saturate(opctl, instructions):
    model = Model()
    x = model.input(np.repeat(np.float32([[127], [-127]] * 3), 256, 1))
    operands = [np.full((1, 1, 128), 0xFF, np.uint8), np.float32([1])]
    model.microsoft("MatMulNBits", x, *operands, K=256, N=1, block_size=256, accuracy_level=4)
    assert_all_close(model.run(opctl, *instructions), [np.float32([[1], [-1]] * 3) * 127 * 7 * 256])


def test_a_block_product_takes_in_the_bias_after_it(opctl):
    model, random = Model(), np.random.default_rng(0)
    product = add_n_bits(model, random, (2, 3, 32), 5, 4, 16, None)
    bias = random.standard_normal(5, np.float32)
    model.add("Add", bias, "node0_0")
    assert_all_close(model.run(opctl), [product + bias], 1e-5)
    assert "add" not in model.steps(opctl)


def codebook_products():
    model, random = Model(), np.random.default_rng(0)
    forms = [(128, 70, 64), (96, 5, 64), (20, 6, 16), (7, 3, 32)]
    for kind, (depth, columns, size) in itertools.product([0, 1], forms):
        x = model.input(random.standard_normal((7, depth), np.float32))
        weight = np.uint8(random.integers(0, 256, -(-depth * columns // 2)))
        peaks = random_scales(random, -(-depth * columns // size))
        sizes = {"K": depth, "N": columns, "block_size": size}
        model.microsoft("MatMulBnb4", x, weight, peaks, quant_type=kind, **sizes)
    return model


def test_each_path_looks_up_the_levels_of_bitsandbytes(opctl, instructions):
    model = codebook_products()
    assert_all_close(model.run(opctl, *instructions), model.reference(), 1e-5)


def test_written_products_with_levels_mean_the_same(opctl):
    model = codebook_products()
    assert_all_close(model.written(opctl), model.reference(), 1e-5)


@pytest.mark.parametrize(
    ("depth", "weight_bytes", "blocks", "cause"),
    [(32, 31, 2, "'B'"), (32, 32, 3, "'absmax'"), (34, 32, 2, "'x'")],
)
def test_levels_of_the_wrong_size_name_their_node(opctl, depth, weight_bytes, blocks, cause):
    model = Model()
    x = model.input(np.ones((1, depth), np.float32))
    operands = [np.ones(weight_bytes, np.uint8), np.ones(blocks, np.float32)]
    model.microsoft("MatMulBnb4", x, *operands, K=32, N=2, block_size=32, quant_type=1)
    message = model.error(opctl)
    assert "node0" in message
    assert cause in message


def test_rows_may_name_their_blocks_and_halves_may_be_multiplied(opctl):
    model, random = Model(), np.random.default_rng(0)
    x = random.standard_normal((3, 32), np.float32)
    weight, scales = packed(random.integers(0, 16, (5, 2, 16)), 4), random_scales(random, 10)
    sizes = {"K": 32, "N": 5, "block_size": 16}
    groups = np.int32(random.permutation(32) // 16)
    model.microsoft("MatMulNBits", model.input(x), weight, scales, None, groups, **sizes)
    model.microsoft("MatMulNBits", model.input(np.float16(x)), weight, np.float16(scales), **sizes)
    assert_all_close(model.run(opctl), model.reference(), 2e-3)


def test_a_model_need_not_import_the_domain_of_onnx_runtime(opctl):
    model = Model()
    expected = add_n_bits(model, np.random.default_rng(0), (1, 16), 2, 4, 16, None)
    proto = model.proto()
    del proto.opset_import[1]
    path = opctl.write("model.onnx", proto.SerializeToString())
    assert_all_close(opctl.run(path, model.inputs), [expected], 1e-5)


def test_empty_weights_leave_the_bias(opctl):
    model, bias = Model(), np.float32([1, 2, 3])
    operands = [np.zeros((0, 2, 8), np.uint8), np.float32([]), None, None, bias]
    x = model.input(np.full((2, 32), np.nan, np.float32))
    model.microsoft("MatMulNBits", x, *operands, K=32, N=3, block_size=16)
    assert_all_close(model.run(opctl), [np.tile(bias, (2, 1))])


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize("wrong", ["A", "B", "scales", "zero_points", "bias"])
def test_an_operand_of_the_wrong_size_names_its_node(opctl, wrong, is_constant):
    operands = {
        "A": np.ones((1, 32), np.float32),
        "B": np.ones((3, 2, 8), np.uint8),
        "scales": np.ones((3, 2), np.float32),
        "zero_points": np.ones((3, 1), np.uint8),
        "g_idx": None,
        "bias": np.ones(3, np.float32),
    }
    model = Model()
    operands[wrong] = operands[wrong][..., :-1]
    if not is_constant:
        operands[wrong] = model.input(operands[wrong])
    model.microsoft("MatMulNBits", *operands.values(), K=32, N=3, block_size=16)
    assert "node0" in model.error(opctl)


def many_gathers():
    model, random = Model(), np.random.default_rng(0)
    indices = model.input(np.int64([[2, -1], [0, 2]]))
    for has_zeros, bits in itertools.product([False, True], [4, 8]):
        data = packed(random.integers(0, 2**bits, (5, 64)), bits)
        zeros = packed(random.integers(0, 2**bits, (5, 4)), bits) if has_zeros else None
        operands = [data, indices, random_scales(random, (5, 4)), zeros]
        model.microsoft("GatherBlockQuantized", *operands, bits=bits, block_size=16)

    shapes = [((3, 40), 0, 1), ((3, 19), 1, -1), ((20, 4, 6), 1, 0), ((20, 3), 0, 0)]
    for has_zeros, is_signed, form in itertools.product([False, True], [False, True], shapes):
        shape, axis, block_axis = form
        blocks = list(shape)
        blocks[block_axis] = -(-shape[block_axis] // 16)
        data = four_bits(random.integers(0, 16, shape), is_signed)
        zeros = four_bits(random.integers(0, 16, blocks), is_signed) if has_zeros else None
        axes = {"gather_axis": axis, "quantize_axis": block_axis, "block_size": 16}
        operands = [data, indices, random_scales(random, blocks), zeros]
        model.microsoft("GatherBlockQuantized", *operands, **axes)
    return model


def test_gathers_agree_with_onnx_runtime(opctl, mode):
    model = many_gathers()
    assert_all_close(model.run(opctl, "--mode", mode), model.reference())


def test_written_gathers_mean_the_same(opctl):
    model = many_gathers()
    assert_all_close(model.written(opctl), model.reference())


def test_each_row_of_packed_zero_points_starts_a_byte(opctl):
    """ONNX Runtime 1.26 overlooks the filling after an odd number of them, and 1.32 does not."""
    model = Model()
    operands = [np.full((2, 8), 0x99, np.uint8), model.input(np.int32([1, 0]))]
    blocks = [np.float32([[1], [1]]), np.uint8([[2], [5]])]
    model.microsoft("GatherBlockQuantized", *operands, *blocks, block_size=16)
    assert_all_close(model.run(opctl), [np.repeat(np.float32([[4], [7]]), 16, 1)])


def test_a_gather_out_of_range_gives_zeros(opctl):
    model = Model()
    operands = [np.full((2, 8), 0x99, np.uint8), model.input(np.int32([2, -3, -2]))]
    model.microsoft("GatherBlockQuantized", *operands, np.float32([[3], [5]]), block_size=16)
    expected = [np.repeat(np.float32([[0], [0], [3]]), 16, 1)]
    assert_all_close(model.run(opctl), expected)
    assert_all_close(model.written(opctl), expected)


def test_a_gather_with_too_few_scales_names_its_node(opctl):
    model = Model()
    operands = [np.ones((2, 16), np.uint8), model.input(np.int32([1])), np.float32([[3], [5]])]
    model.microsoft("GatherBlockQuantized", *operands, block_size=16)
    message = model.error(opctl)
    assert "node0" in message
    assert "'scales'" in message


def test_a_product_with_dequantised_weights_keeps_them_quantised(opctl):
    model, random, expected = Model(), np.random.default_rng(0), []
    x = random.standard_normal((3, 45), np.float32)
    name = model.input(x)
    for bits, is_signed, size, has_zeros, is_flipped in itertools.product(
        [4, 8], [False, True], [0, 5, 16], [False, True], [False, True]
    ):
        low = -(2 ** (bits - 1)) if is_signed else 0
        blocks = (-(-45 // size), 7) if size else (7,)
        values, points = (random.integers(low, low + 2**bits, shape) for shape in [(45, 7), blocks])
        scales = random_scales(random, blocks)
        full = [spread(part, size, 45, 0) if size else part for part in (points, scales)]
        expected.append(np.float32(x @ ((values - full[0] * has_zeros) * full[1])))

        values, points, scales = (
            part.T if is_flipped else part for part in (values, points, scales)
        )
        values, points = (
            four_bits(part, is_signed) if bits == 4 else part.astype("i1" if is_signed else "u1")
            for part in (values, points)
        )
        operands = [values, scales, points if has_zeros else None]
        axis = int(is_flipped == bool(size))
        weight = model.add("DequantizeLinear", *operands, axis=axis, block_size=size)
        model.add("Gemm", name, weight, transB=is_flipped)

    assert_all_close(model.run(opctl), expected, 1e-5)
    assert_all_close(model.run(opctl, "--mode", "eager"), expected, 1e-5)
    steps = model.steps(opctl)
    assert "block_matmul" in steps
    assert "linear" not in steps


@pytest.mark.parametrize("is_signed", [False, True])
def test_four_bits_saturate_at_their_own_range(opctl, is_signed):
    model, scale = Model(), np.float32(0.5)
    x = model.input(np.float32([-20, -1, 0.3, 2, 20]))
    zero = four_bits(3, is_signed)
    model.add("DequantizeLinear", model.add("QuantizeLinear", x, scale, zero), scale, zero)
    steps = model.add("QuantizeLinear", x, scale, output_dtype=zero.data_type)
    model.add("DequantizeLinear", steps, scale)
    assert_all_close(model.run(opctl), model.reference())


def test_four_bits_are_refused_where_they_would_pass_for_bytes(opctl):
    model = Model()
    model.add("CastLike", model.input(np.float32([300])), four_bits([1], True))
    assert "INT4" in model.error(opctl)


def test_four_bits_that_are_cut_short_are_refused(opctl):
    model, tensor = Model(), four_bits([1, 2, 3], True)
    tensor.raw_data = tensor.raw_data[:1]
    model.add("Cast", tensor, to=TensorProto.FLOAT)
    assert "constant0" in model.error(opctl)
