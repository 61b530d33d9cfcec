// ONNX Runtime's product with the weights of bitsandbytes, whose 4 bits pick one of 16 numbers.
// They are one run of (columns, depth), with the first of each two in a byte's high half.

#include <array>
#include <cstdint>
#include <numeric>

#include "importers/quantization.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format::codebooks {
namespace {

using Levels = std::array<float, 16>;

constexpr Levels kFloat4 = {0.0F,  1.0F / 192,  2.0F / 3,  1,  1.0F / 3,  0.5F,  1.0F / 6,  0.25F,
                            -0.0F, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5F, -1.0F / 6, -0.25F};

/// Quantiles of the normal distribution.
constexpr Levels kNormalFloat4 = {-1,           -0.69619280F, -0.52507305F, -0.39491749F,
                                  -0.28444138F, -0.18477343F, -0.09105004F, 0,
                                  0.07958030F,  0.16093020F,  0.24611230F,  0.33791524F,
                                  0.44070983F,  0.56261700F,  0.72295684F,  1};

/// `block_matmul` would fill shorter blocks up with more than they hold.
constexpr int64_t kShortestBlock = 16;

/// Exchanges each two neighbours on the last axis.
Value with_pairs_swapped(const ImportNode& node, Value x) {
  const Value pairs =
      node.call("stack", {every_other(node, x, 1), every_other(node, x, 0)}, {{"axis", -1}});
  return node.call("reshape", {pairs, node.call("shape", {x})});
}

void import_mat_mul_bnb4(const ImportNode& node) {
  const auto depth = node.attr<int64_t>("K");
  const auto columns = node.attr<int64_t>("N");
  const auto block_size = node.attr<int64_t>("block_size");
  const auto type = node.attr<int64_t>("quant_type");
  require(depth > 0 && columns > 0 && block_size > 0, "'K', 'N' and 'block_size' must be positive");
  require(type == 0 || type == 1, "'quant_type' must be 0 or 1, not ", type);

  const Levels& table = type == 0 ? kFloat4 : kNormalFloat4;
  const Value levels =
      node.builder().constant(DType::float32, Extents{std::ssize(table)}, table.data());
  const Dim count = Dim(columns) * depth;
  const Value packed = input_in_shape(node, 1, "B", {ceil_divide(count, 2)});
  const Value scales = input_in_shape(node, 2, "absmax", {ceil_divide(count, block_size)});
  const auto scales_for_runs = [&](int64_t length) {
    const Value runs = counted_to(node, node.integer(count.value() / length));
    return length == block_size
               ? scales
               : node.call("spread_blocks", {scales, runs}, {{"block_size", block_size / length}});
  };

  // No run of this length crosses the end of a column or of a block.
  const int64_t run = std::gcd(depth, block_size);
  if (node.attr<bool>("transB") && run % kShortestBlock == 0) {
    const Value blocks =
        node.call("reshape", {packed, node.integers({columns, depth / run, run / 2})});
    node.emit("block_matmul",
              {with_pairs_swapped(node, node.input(0)), blocks, scales_for_runs(run), Value(),
               Value(), levels},
              {{"block_size", run}, {"depth", depth}});
    return;
  }

  const Value codes =
      first_of_last_axis(node, with_pairs_swapped(node, node.call("unpack_bits", {packed})),
                         node.integers({count.value()}));
  const Value values = node.call("take", {levels, node.cast(codes, DType::int32)}) *
                       node.cast(scales_for_runs(1), DType::float32);
  const Value weight = node.call("reshape", {values, node.integers({columns, depth})});
  emit_narrowed(
      node, "matmul",
      {wide_input(node), node.attr<bool>("transB") ? node.call("transpose", {weight}) : weight});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin, kMicrosoftDomain)
      .add("MatMulBnb4", import_mat_mul_bnb4,
           {.inputs = "A:T B:uint8 absmax:T",
            .attributes =
                "K:int N:int block_size:int quant_type:int transB:int=1 training_mode?:int",
            .types = {{"T", kHalves | DType::float32}}});
}

}  // namespace tenon::onnx_format::codebooks
