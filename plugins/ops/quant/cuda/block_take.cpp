#include <cstdint>
#include <tenon/plugin.hpp>

#include "../operands.hpp"
#include "blocks_source.hpp"
#include "cuda/gpu.hpp"

namespace tenon::quant {
namespace {

enum BlockTakeInput { kTable, kIndices, kTableScales, kTableZeros };

/// As in blocks.cuh.
struct BlockTable {
  int64_t size;
  int64_t width;
  int64_t length;
  int64_t inner;
  int64_t block_size;
  int64_t bits;
  int64_t sign;
  int64_t middle;
};

BlockTable table_of(const KernelContext& ctx) {
  const int bits = bits_of(ctx);
  Extents sizes(ctx.input(kTable).shape());
  sizes.back() *= 8 / bits;
  const Extents strides = dense_strides(sizes);
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), sizes.size());
  const int64_t block_axis = normalize_axis(ctx.attr<int64_t>("block_axis"), sizes.size());

  const int64_t top_bit = int64_t{1} << (bits - 1);
  const bool is_signed = ctx.attr<bool>("is_signed");
  return {.size = sizes[axis],
          .width = strides[axis],
          .length = sizes[block_axis],
          .inner = strides[block_axis],
          .block_size = ctx.attr<int64_t>("block_size"),
          .bits = bits,
          .sign = is_signed ? top_bit : 0,
          .middle = is_signed ? 0 : top_bit};
}

void block_take_cuda(KernelContext& ctx) {
  const bool has_zeros = ctx.has_input(kTableZeros);
  const TensorView indices = ctx.input(kIndices);
  const TensorView taken = ctx.output(0);

  const cuda::Gpu gpu(ctx);
  gpu.launch(gpu.kernel(cuda::sources::blocks, "take_blocks", taken.dtype(),
                        has_zeros ? ctx.input_dtype(kTableZeros) : DType::uint8),
             cuda::grid_for(taken.count()), table_of(ctx), ctx.input(kTable).data(), indices.data(),
             indices.count(), ctx.input(kTableScales).data(),
             has_zeros ? ctx.input(kTableZeros).data() : nullptr, taken.data(), taken.count());
}

}  // namespace

TENON_REGISTER(plugin) { plugin.kernel("block_take", "cuda", block_take_cuda); }

}  // namespace tenon::quant
