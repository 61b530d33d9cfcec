// Attention in one kernel, for 16-bit floats. Other calls go to the operator's decomposition.

#include <algorithm>
#include <bit>
#include <cmath>
#include <tenon/plugin.hpp>

#include "attention_source.hpp"
#include "cuda/gpu.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

enum AttentionInput { kQuery, kKey, kValue, kMask };

/// As Heads in attention.cuh.
struct Heads {
  const void* data = nullptr;
  int64_t batch_stride = 0;
  int64_t head_stride = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t has_aligned_chunks = 0;
};

/// The heads of a tensor of rank 4 whose first axis is the batch and whose last is the columns.
Heads heads_of(const TensorView& tensor, int64_t head_axis, int64_t row_axis) {
  const Extents strides = tensor.broadcast_strides(tensor.shape());
  const int64_t chunk = cuda::kVectorBytes / element_bytes(tensor.dtype());
  const bool aligned = cuda::is_aligned(tensor.data(), cuda::kVectorBytes) && strides[3] == 1 &&
                       strides[0] % chunk == 0 && strides[1] % chunk == 0 &&
                       strides[2] % chunk == 0;

  return {.data = tensor.data(),
          .batch_stride = strides[0],
          .head_stride = strides[head_axis],
          .row_stride = strides[row_axis],
          .column_stride = strides[3],
          .rows = tensor.size(row_axis),
          .columns = tensor.size(3),
          .has_aligned_chunks = aligned ? 1 : 0};
}

Heads mask_heads(const KernelContext& ctx) {
  if (!ctx.has_input(kMask)) {
    return {};
  }

  const TensorView query = ctx.input(kQuery);
  const TensorView mask = ctx.input(kMask);
  const Extents scores{query.size(0), query.size(2), query.size(1), ctx.input(kKey).size(1)};
  const Extents strides = mask.broadcast_strides(scores);
  return heads_of({mask.dtype(), scores, strides, mask.data()}, 1, 2);
}

class AttentionKernel {
 public:
  explicit AttentionKernel(PrepareContext& ctx)
      : zero_masked_rows_(ctx.attr<bool>("zero_masked_rows")) {
    const TensorView query = ctx.input(kQuery);
    const int64_t depth = query.size(3);
    const int64_t head_size = std::max({depth, ctx.input(kValue).size(3), kSmallestHead});
    const int64_t blocks = query.size(0) * query.size(2) * cuda::ceil_divide(query.size(1), kTile);

    const cuda::Gpu gpu(ctx);
    if (gpu.device().architecture < kOldestArchitecture || head_size > kLargestHead ||
        ctx.input(kKey).count() == 0 || blocks > INT32_MAX) {
      decline();
    }

    scale_ = ctx.has_attr("scale") ? ctx.attr<float>("scale")
                                   : 1 / std::sqrt(static_cast<float>(std::max<int64_t>(depth, 1)));
    grid_ = {.blocks = cuda::block_count(blocks), .threads = kThreads};
    kernel_ = gpu.kernel(cuda::sources::attention, "attend", query.dtype(),
                         std::bit_ceil(static_cast<uint64_t>(head_size)), ctx.has_input(kMask));
  }

  void run(KernelContext& ctx) const {
    const auto heads = [](const TensorView& tensor) { return heads_of(tensor, 2, 1); };
    const auto head_count = static_cast<uint32_t>(ctx.input(kQuery).size(2));
    cuda::Gpu(ctx).launch(kernel_, grid_, heads(ctx.input(kQuery)), heads(ctx.input(kKey)),
                          heads(ctx.input(kValue)), mask_heads(ctx), heads(ctx.output(0)),
                          head_count, scale_, zero_masked_rows_);
  }

 private:
  static constexpr int kOldestArchitecture = 80;
  static constexpr int64_t kSmallestHead = 32;
  static constexpr int64_t kLargestHead = 128;
  static constexpr int64_t kTile = 64;
  static constexpr unsigned kThreads = 128;

  bool zero_masked_rows_;
  float scale_ = 1;
  cuda::Grid grid_;
  cudaKernel_t kernel_ = nullptr;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel<AttentionKernel>("attention", "cuda",
                                 {.dtypes = kHalves, .strided = true, .priority = 1});
}

}  // namespace tenon::nn
