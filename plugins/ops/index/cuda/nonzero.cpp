#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <tenon/plugin.hpp>
#include <vector>

#include "cuda/gpu.hpp"
#include "nonzero_source.hpp"

namespace tenon::indexing {
namespace {

using namespace sdk;

/// Counts each chunk first. The host needs the total anyway, so it also adds the counts up.
class NonzeroKernel {
 public:
  explicit NonzeroKernel(PrepareContext& ctx)
      : chunk_length_(kLeastChunkLength *
                      (1 + (ctx.input(0).count() / (kLeastChunkLength * kMostChunks)))),
        chunk_count_(cuda::ceil_divide(ctx.input(0).count(), chunk_length_)) {
    ctx.request_workspace(chunk_count_ * element_bytes(DType::int64));
  }

  void run(KernelContext& ctx) const {
    const cuda::Gpu gpu(ctx);
    std::vector<int64_t> columns(chunk_count_ + 1);
    const auto copy_columns = [&](void* to, const void* from) {
      cuda::check(cudaMemcpyAsync(to, from, chunk_count_ * sizeof(int64_t), cudaMemcpyDefault,
                                  gpu.stream()),
                  "enqueuing a copy");
      cuda::check(cudaStreamSynchronize(gpu.stream()), "waiting for the GPU");
    };

    launch(ctx, gpu, nullptr, 0);
    copy_columns(columns.data() + 1, ctx.workspace());
    std::partial_sum(columns.begin(), columns.end(), columns.begin());

    const TensorView coordinates =
        ctx.allocate_output(0, std::array{ctx.input(0).rank(), columns.back()});
    if (coordinates.count() > 0) {
      copy_columns(ctx.workspace(), columns.data());
      launch(ctx, gpu, coordinates.data(), columns.back());
    }
  }

 private:
  static constexpr int64_t kLeastChunkLength = 1024;
  static constexpr int64_t kMostChunks = 8192;

  void launch(const KernelContext& ctx, const cuda::Gpu& gpu, void* coordinates,
              int64_t column_count) const {
    const TensorView x = ctx.input(0);
    std::array<int64_t, kMaxRank> shape{};
    std::ranges::copy(x.shape(), shape.begin());

    gpu.launch(gpu.kernel(cuda::sources::nonzero, "nonzero", x.dtype()),
               cuda::grid_for(chunk_count_ * cuda::kWarpThreads), x.data(), x.count(),
               chunk_length_, ctx.workspace(), coordinates, column_count, x.rank(), shape);
  }

  int64_t chunk_length_;
  int64_t chunk_count_;
};

}  // namespace

TENON_REGISTER(plugin) { plugin.kernel<NonzeroKernel>("nonzero", "cuda", {.synchronizes = true}); }

}  // namespace tenon::indexing
