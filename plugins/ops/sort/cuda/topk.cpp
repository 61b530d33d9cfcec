#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <tenon/plugin.hpp>
#include <utility>

#include "cuda/gpu.hpp"
#include "topk_source.hpp"

namespace tenon::sort {
namespace {

using namespace sdk;
using cuda::ceil_divide;

/// As in topk.cuh.
struct Lanes {
  int64_t count;
  int64_t length;
  int64_t inner;
  int64_t k;
  int64_t capacity;
};

/// Sorts tiles in shared memory, and then merges them from one buffer to the other and back.
class TopKKernel {
 public:
  explicit TopKKernel(PrepareContext& ctx) {
    const TensorView x = ctx.input(0);
    const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
    const int64_t length = x.size(axis);
    const int64_t k = ctx.output(0).size(axis);

    first_span_ = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(length, kTile)));
    lanes_ = {.count = x.count() / length,
              .length = length,
              .inner = x.count(axis + 1, x.rank()),
              .k = k,
              .capacity = std::min(length, ceil_divide(length, first_span_) * std::min(k, kTile))};

    const bool is_narrow = element_bytes(x.dtype()) <= 4 && length < UINT32_MAX;
    word_ = is_narrow ? DType::uint32 : DType::uint64;
    const Dim bytes = Dim(lanes_.count) * lanes_.capacity * 2 * element_bytes(word_);
    runs_ = WorkspaceBuffer<>(ctx, bytes);
    if (length > first_span_) {
      spare_ = WorkspaceBuffer<>(ctx, bytes);
    }
  }

  void run(KernelContext& ctx) const {
    const TensorView x = ctx.input(0);
    const cuda::Gpu gpu(ctx);
    std::byte* runs = runs_.data(ctx);
    std::byte* spare = spare_.data(ctx);

    const int64_t slots = lanes_.count * ceil_divide(lanes_.length, first_span_) * first_span_;
    gpu.launch(gpu.kernel(cuda::sources::topk, "sort_tiles", x.dtype(), word_, kTile),
               {.blocks = cuda::block_count(ceil_divide(slots, kTile)), .threads = kTileThreads},
               lanes_, x.data(), runs, first_span_, ctx.attr<bool>("largest"));

    for (int64_t span = first_span_; span < lanes_.length; span *= 2) {
      const int64_t run_count = ceil_divide(lanes_.length, span);
      gpu.launch(gpu.kernel(cuda::sources::topk, "merge_runs", word_),
                 cuda::grid_for(lanes_.count * run_count * std::min(span, lanes_.k)), lanes_, runs,
                 spare, span, run_count);
      std::swap(runs, spare);
    }

    gpu.launch(gpu.kernel(cuda::sources::topk, "write_ranked", storage_dtype(x.dtype()), word_),
               cuda::grid_for(lanes_.count * lanes_.k), lanes_, runs, x.data(),
               ctx.output(0).data(), ctx.output(1).data());
  }

 private:
  static constexpr int64_t kTile = 2048;
  static constexpr unsigned kTileThreads = 512;

  Lanes lanes_;
  int64_t first_span_;
  DType word_;
  WorkspaceBuffer<> runs_;
  WorkspaceBuffer<> spare_;
};

}  // namespace

TENON_REGISTER(plugin) { plugin.kernel<TopKKernel>("topk", "cuda"); }

}  // namespace tenon::sort
