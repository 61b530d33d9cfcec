#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>

#include "cuda/gpu.hpp"
#include "cumsum_source.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;

/// As in cumsum.cuh.
struct Chunks {
  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t per_lane;
  int64_t chunk_length;

  [[nodiscard]] int64_t count() const { return outer * per_lane * inner; }

  /// A warp runs along a lane, unless there are enough lanes side by side for it to run across.
  [[nodiscard]] int64_t team_size() const {
    return inner < cuda::kWarpThreads && length >= cuda::kWarpThreads ? cuda::kWarpThreads : 1;
  }
};

/// Cuts the lanes into as many chunks as it takes to fill a GPU.
Chunks chunks_of(const TensorView& x, int64_t axis) {
  constexpr int64_t kWantedThreads = int64_t{1} << 18;
  constexpr int64_t kLeastSteps = 64;
  constexpr int64_t kMostChunksPerThread = 256;

  Chunks chunks{.outer = x.count(0, axis),
                .length = x.size(axis),
                .inner = x.count(axis + 1, x.rank()),
                .per_lane = 1,
                .chunk_length = x.size(axis)};
  const int64_t team = chunks.team_size();
  const int64_t wanted =
      std::min({kWantedThreads / (chunks.count() * team), chunks.length / (kLeastSteps * team),
                kMostChunksPerThread * team});
  if (wanted > 1) {
    chunks.chunk_length = cuda::ceil_divide(chunks.length, wanted * team) * team;
    chunks.per_lane = cuda::ceil_divide(chunks.length, chunks.chunk_length);
  }
  return chunks;
}

/// The type of cumsum.cuh in which a dtype is totalled.
struct Total {
  std::string_view name;
  int64_t bytes;
};

Total total_for(DType dtype) {
  if (dtype == DType::float64) {
    return {.name = "WideTotal", .bytes = 32};
  }
  return {.name = kFloats.contains(dtype) ? "double" : "uint64_t", .bytes = 8};
}

/// Sums each chunk, accumulates those sums, and then accumulates each chunk from its start.
class CumsumKernel {
 public:
  explicit CumsumKernel(PrepareContext& ctx)
      : chunks_(chunks_of(ctx.input(0),
                          normalize_axis(ctx.attr<int64_t>("axis"), ctx.input(0).rank()))),
        total_(total_for(ctx.input_dtype(0))) {
    if (chunks_.per_lane > 1) {
      sums_ = WorkspaceBuffer<>(ctx, chunks_.count() * total_.bytes);
      totals_ = WorkspaceBuffer<>(ctx, chunks_.count() * total_.bytes);
    }
  }

  void run(KernelContext& ctx) const {
    const TensorView x = ctx.input(0);
    const std::string_view element = cuda::type_name(x.dtype());
    const cuda::Gpu gpu(ctx);

    std::byte* chunk_totals = totals_.data(ctx);
    if (chunks_.per_lane > 1) {
      std::byte* sums = sums_.data(ctx);
      const Chunks of_sums{.outer = chunks_.outer,
                           .length = chunks_.per_lane,
                           .inner = chunks_.inner,
                           .per_lane = 1,
                           .chunk_length = chunks_.per_lane};

      launch(gpu, element, chunks_, x.data(), nullptr, sums);
      launch(gpu, total_.name, of_sums, sums, chunk_totals, nullptr);
    }
    launch(gpu, element, chunks_, x.data(), ctx.output(0).data(), chunk_totals);
  }

 private:
  void launch(const cuda::Gpu& gpu, std::string_view element, const Chunks& chunks, const void* x,
              void* totals, void* chunk_totals) const {
    gpu.launch(
        gpu.kernel(cuda::sources::cumsum, "cumsum", element, total_.name, chunks.team_size()),
        cuda::grid_for(chunks.count() * chunks.team_size()), chunks, x, totals, chunk_totals);
  }

  Chunks chunks_;
  Total total_;
  WorkspaceBuffer<> sums_;
  WorkspaceBuffer<> totals_;
};

}  // namespace

TENON_REGISTER(plugin) { plugin.kernel<CumsumKernel>("cumsum", "cuda"); }

}  // namespace tenon::reduce
