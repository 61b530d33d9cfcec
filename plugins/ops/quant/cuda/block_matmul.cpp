#include <cstdint>
#include <tenon/plugin.hpp>

#include "../block_product.hpp"
#include "blocks_source.hpp"
#include "cuda/gpu.hpp"

namespace tenon::quant {
namespace {

/// As in blocks.cuh.
struct BlockMatrix {
  const void* words;
  const void* scales;
  const void* whole_zeros;
  const void* real_zeros;
  const void* levels;
  const void* bias;
  int64_t columns;
  int32_t depth;
  int32_t blocks;
  int32_t block_size;
  int32_t block_words;
};

BlockMatrix matrix_of(const KernelContext& ctx, DType word) {
  const auto data = [&](int input) {
    return ctx.has_input(input) ? ctx.input(input).data() : nullptr;
  };
  const bool has_real_zeros =
      ctx.has_input(kBlockZeros) && ctx.input_dtype(kBlockZeros) == DType::float32;
  const TensorView weight = ctx.input(kBlocks);
  return {.words = weight.data(),
          .scales = data(kBlockScales),
          .whole_zeros = has_real_zeros ? nullptr : data(kBlockZeros),
          .real_zeros = has_real_zeros ? data(kBlockZeros) : nullptr,
          .levels = data(kLevels),
          .bias = data(kBlockBias),
          .columns = weight.size(0),
          .depth = static_cast<int32_t>(ctx.input(kActivations).size(-1)),
          .blocks = static_cast<int32_t>(weight.size(1)),
          .block_size = ctx.attr<int32_t>("block_size"),
          .block_words = static_cast<int32_t>(weight.size(2) / element_bytes(word))};
}

/// It reads the weights as they are stored, so they are held once.
class BlockMatmulKernel {
 public:
  explicit BlockMatmulKernel(PrepareContext& ctx)
      : rounds_(ctx.attr<bool>("round_x") && ctx.input(kActivations).count() > 0) {
    if (ctx.has_input(kRoutes) || ctx.input(kActivations).size(-1) > kMostDepth) {
      decline();
    }
    if (rounds_) {
      ctx.request_workspace(ctx.input(kActivations).count() * element_bytes(DType::float32));
    }
  }

  void run(KernelContext& ctx) const {
    const TensorView x = ctx.input(kActivations);
    const TensorView weight = ctx.input(kBlocks);
    const int64_t word_bytes = element_bytes(DType::uint32);
    const bool has_words =
        weight.size(-1) % word_bytes == 0 && cuda::is_aligned(weight.data(), word_bytes);
    const DType word = has_words ? DType::uint32 : DType::uint8;
    const BlockMatrix matrix = matrix_of(ctx, word);
    const int64_t rows = x.count(0, x.rank() - 1);

    const cuda::Gpu gpu(ctx);
    if (rounds_) {
      gpu.launch(gpu.kernel(cuda::sources::blocks, "round_blocks", x.dtype()),
                 cuda::grid_for(rows * matrix.blocks * cuda::kWarpThreads), x.data(),
                 ctx.workspace(), rows, x.size(-1), int64_t{matrix.block_size}, kTinyPeak);
    }

    const int64_t height = rows == 1 ? 1 : kRowsAtOnce;
    const int64_t warps = cuda::ceil_divide(rows, height) * matrix.columns;
    gpu.launch(
        gpu.kernel(cuda::sources::blocks, "multiply_blocks", rounds_ ? DType::float32 : x.dtype(),
                   x.dtype(), word, bits_of(ctx), height),
        cuda::grid_for(warps * cuda::kWarpThreads), rounds_ ? ctx.workspace() : x.data(), matrix,
        ctx.output(0).data(), rows);
  }

 private:
  /// Places in a column have 32 bits.
  static constexpr int64_t kMostDepth = int64_t{1} << 28;
  static constexpr int64_t kRowsAtOnce = 8;

  bool rounds_;
};

}  // namespace

TENON_REGISTER(plugin) { plugin.kernel<BlockMatmulKernel>("block_matmul", "cuda"); }

}  // namespace tenon::quant
