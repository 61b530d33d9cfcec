// ONNX Runtime's operators on weights that are quantised in blocks.

#include <cstdint>

#include "importers/quantization.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

enum NBitsInput : uint8_t { kNBitsA, kNBitsB, kNBitsScales, kNBitsZeros, kNBitsGroups, kNBitsBias };

/// The sizes that a MatMulNBits declares.
struct NBitsSizes {
  explicit NBitsSizes(const ImportNode& node)
      : depth(node.attr<int64_t>("K")),
        columns(node.attr<int64_t>("N")),
        bits(packed_bits(node)),
        block_size(node.attr<int64_t>("block_size")) {
    require(depth >= 0 && columns >= 0 && block_size > 0,
            "'K' and 'N' must not be negative, and 'block_size' must be positive");
    blocks = ceil_divide(depth, block_size).value();
  }

  [[nodiscard]] int64_t bytes_for(int64_t count) const {
    return ceil_divide(Dim(count) * bits, 8).value();
  }

  int64_t depth;
  int64_t columns;
  int64_t bits;
  int64_t block_size;
  int64_t blocks = 0;
};

Value nbits_zero_points(const ImportNode& node, const NBitsSizes& sizes) {
  const Value given = node.input(kNBitsZeros);
  if (!given) {
    return {};
  }
  if (given.dtype() != DType::uint8) {
    return input_in_shape(node, kNBitsZeros, "zero_points", {sizes.columns, sizes.blocks});
  }

  const Value packed = input_in_shape(node, kNBitsZeros, "zero_points",
                                      {sizes.columns, sizes.bytes_for(sizes.blocks)});
  return first_of_last_axis(node, node.call("unpack_bits", {packed}, {{"bits", sizes.bits}}),
                            node.integers({sizes.blocks}));
}

void emit_with_nbits_bias(const ImportNode& node, const NBitsSizes& sizes, Value product) {
  const Value bias = node.input(kNBitsBias)
                         ? input_in_shape(node, kNBitsBias, "bias", {sizes.columns})
                         : node.call("full", {node.integers({sizes.columns}), node.number(0)});
  node.emit("add", {product, bias});
}

/// With `g_idx`, each row of the matrix names its own block.
Value regrouped_weight(const ImportNode& node, const NBitsSizes& sizes, Value packed, Value scales,
                       Value zeros) {
  const Value depth = node.integers({sizes.depth});
  const Value groups = first_of_last_axis(node, node.input(kNBitsGroups), depth);
  const auto spread = [&](Value blocks) {
    return node.call("take", {node.cast(blocks, node.dtype()), groups}, {{"axis", 1}});
  };

  const Value values = node.call("unpack_bits", {packed}, {{"bits", sizes.bits}});
  const Value rows = node.call("reshape", {values, node.integers({sizes.columns, -1})});
  const Value steps = node.cast(first_of_last_axis(node, rows, depth), node.dtype()) -
                      (zeros ? spread(zeros) : node.number(1 << (sizes.bits - 1)));
  return node.call("transpose", {steps * spread(scales)});
}

void import_mat_mul_n_bits(const ImportNode& node) {
  if (node.attr<int64_t>("weight_prepacked") != 0) {
    unsupported("unsupported weights that are packed for one kind of GPU");
  }

  const NBitsSizes sizes(node);
  const Value a = node.input(kNBitsA);
  if (node.input(kNBitsB).is_constant() && node.input(kNBitsB).shape().count().is(0)) {
    const Value nothing = first_of_last_axis(node, a, node.integers({0}));
    emit_with_nbits_bias(node, sizes,
                         node.call("sum", {nothing}, {{"axes", {-1}}, {"keepdims", true}}));
    return;
  }

  const Value weight = input_in_shape(
      node, kNBitsB, "B", {sizes.columns, sizes.blocks, sizes.bytes_for(sizes.block_size)});
  const Value scales = input_in_shape(node, kNBitsScales, "scales", {sizes.columns, sizes.blocks});
  const Value zeros = nbits_zero_points(node, sizes);
  if (node.input(kNBitsGroups)) {
    emit_with_nbits_bias(
        node, sizes,
        node.call("matmul", {a, regrouped_weight(node, sizes, weight, scales, zeros)}));
    return;
  }

  node.emit("block_matmul", {a, weight, scales, zeros, node.input(kNBitsBias)},
            {{"bits", sizes.bits},
             {"block_size", sizes.block_size},
             {"depth", sizes.depth},
             {"round_x", node.attr<int64_t>("accuracy_level") == kByteAccuracy}});
}

void import_gather_block_quantized(const ImportNode& node) {
  Values inputs = node.inputs();
  inputs.resize(4);
  Value& table = inputs[0];
  Value& zeros = inputs[3];
  NarrowType type{.bits = packed_bits(node), .is_signed = false};

  if (const NarrowTensor* narrow = node.narrow_input(0)) {
    // Rows that do not end with a byte are used a byte for each value.
    require(narrow->shape.rank() > 0, "'data' must have at least one axis");
    const int64_t fields = 8 / narrow->type.bits;
    const int64_t width = narrow->shape.at(-1).value();
    type = {.bits = width % fields == 0 ? narrow->type.bits : 8,
            .is_signed = narrow->type.is_signed};
    const Extents rows = narrow->shape.with_size(-1, width / fields).extents();
    table = type.bits == 8 ? node.cast(table, DType::uint8)
                           : node.call("reshape", {narrow->packed, node.integers(rows)});
    if (!zeros && !type.is_signed) {
      zeros = node.cast(node.call("zeros_like", {inputs[2]}), DType::uint8);
    }
  } else if (zeros) {
    zeros = unpacked_zero_points(node, zeros, inputs[2], type.bits);
  }

  node.emit("block_take", inputs,
            {{"axis", node.attr<int64_t>("gather_axis")},
             {"block_axis", node.attr<int64_t>("quantize_axis")},
             {"block_size", node.attr<int64_t>("block_size")},
             {"bits", type.bits},
             {"is_signed", type.is_signed}});
}

}  // namespace

TENON_REGISTER(plugin) {
  constexpr DTypeSet kReals = kHalves | DType::float32;
  Importers::of(plugin, kMicrosoftDomain)
      .add("MatMulNBits", import_mat_mul_n_bits,
           {.inputs = "A:T B:uint8 scales:T zero_points?:Z g_idx?:int32 bias?:T",
            .attributes = "K:int N:int accuracy_level:int=0 bits:int=4 block_size:int "
                          "weight_prepacked:int=0",
            .types = {{"T", kReals}, {"Z", kReals | DType::uint8}}})
      .add("GatherBlockQuantized", import_gather_block_quantized,
           {.inputs = "data:Q indices:I scales:T zero_points?:Q",
            .attributes = "bits:int=4 block_size:int=128 gather_axis:int=0 quantize_axis:int=1",
            .types = {{"T", kReals}, {"Q", kQuantizedBytes}, {"I", DType::int32 | DType::int64}}});
}

}  // namespace tenon::onnx_format
