#include "reduction.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "cuda/walk.hpp"
#include "reduction_source.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;
using cuda::ceil_divide;
using cuda::kBlockThreads;

constexpr int kInitial = 2;
constexpr int64_t kLargestStateBytes = 16;

/// Each of a pack's results needs room in shared memory.
constexpr int64_t kMostResultsAtOnce = 4;

/// With fewer loads for each thread, combining the threads would take longer than loading.
constexpr int64_t kLoadsPerThread = 8;

/// Enough to keep the memory busy, and few enough to run all at once.
constexpr int64_t kBlocksPerMultiprocessor = 4;

StridedLoop loop_over(const TensorView& x, AxisSet axes, bool reduced) {
  Extents shape;
  Extents strides;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axes.contains(axis) == reduced) {
      shape.push_back(x.size(axis));
      strides.push_back(x.stride(axis));
    }
  }
  return {shape, {strides}};
}

/// Whether the rows of one loop divide into packs, whose alignment no step of the other upsets.
bool has_packs(const StridedLoop& packed, const StridedLoop& other, int64_t width) {
  int64_t multiples = 0;
  for (int64_t axis = 0; axis < other.shape().size(); ++axis) {
    multiples |= other.stride(0, axis);
  }
  return packed.row_stride(0) == 1 && multiples % width == 0 &&
         cuda::is_packable(packed, 0, nullptr, 1, width);
}

/// The least power of two that covers `count`, up to `limit`.
int64_t threads_for(int64_t count, int64_t limit) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::min(count, limit))));
}

}  // namespace

ReductionPass::ReductionPass(const TensorView& x, AxisSet axes, int64_t widest)
    : results(loop_over(x, axes, false)),
      items(loop_over(x, axes, true)),
      along_rows(
          results.count() == 1 ||
          (items.count() > 1 && std::abs(items.row_stride(0)) < std::abs(results.row_stride(0)))) {
  if (along_rows) {
    width = has_packs(items, results, widest) ? widest : 1;
    const int64_t loads = items.count() / width;
    team_size = std::max(threads_for(loads / kLoadsPerThread, kBlockThreads),
                         threads_for(loads, cuda::kWarpThreads));
  } else {
    widest = std::min(widest, kMostResultsAtOnce);
    width = has_packs(results, items, widest) ? widest : 1;
    const int64_t least_teams = threads_for(results.count() / width, cuda::kWarpThreads);
    team_size = threads_for(items.count() / kLoadsPerThread, kBlockThreads / least_teams);
  }
}

void ReductionPass::split(int multiprocessors) {
  const int64_t loads = items.count() / (along_rows ? width : 1);
  const int64_t wanted = kBlocksPerMultiprocessor * multiprocessors / grid(width).blocks.x;
  split_count = std::max<int64_t>(std::min(wanted, loads / (team_size * kLoadsPerThread)), 1);
}

cuda::Grid ReductionPass::grid(int64_t pack_width) const {
  const int64_t teams = results.count() / (along_rows ? 1 : pack_width);
  const int64_t block_teams = kBlockThreads / team_size;
  return {.blocks = dim3(cuda::block_count(ceil_divide(teams, block_teams)), split_count),
          .threads = along_rows ? dim3(team_size, block_teams) : dim3(block_teams, team_size)};
}

Reduction::Reduction(PrepareContext& ctx, const char* rule, AxisSet axes)
    : rule_(rule),
      pass_(ctx.input(0), axes,
            ctx.input(0).count() < cuda::kLeastPackedCount
                ? 1
                : cuda::kVectorBytes / element_bytes(ctx.input_dtype(0))) {
  pass_.split(ctx.device_interface<TenonCudaDevice>(TENON_CUDA_INTERFACE).multiprocessors);
  if (pass_.split_count > 1) {
    ctx.request_workspace(pass_.split_count * pass_.results.count() * kLargestStateBytes);
  }
}

void Reduction::run(KernelContext& ctx) const {
  const TensorView x = ctx.input(0);
  const bool is_aligned = cuda::is_aligned(x.data(), pass_.width * element_bytes(x.dtype()));
  launch(ctx, pass_, x.data(), is_aligned ? pass_.width : 1);
  if (pass_.split_count == 1) {
    return;
  }

  const std::array shape = {pass_.split_count, pass_.results.count()};
  AxisSet splits;
  splits.insert(0, 2);
  const ReductionPass merging({DType::unknown, shape, dense_strides(shape), nullptr}, splits, 1);
  launch(ctx, merging, ctx.workspace(), 1);
}

void Reduction::launch(const KernelContext& ctx, const ReductionPass& pass, const void* input,
                       int64_t width) const {
  const bool merges = &pass != &pass_;
  const cuda::Walk results(pass.results, 1, pass.along_rows ? 1 : width);
  const cuda::Walk items(pass.items, 1, pass.along_rows ? width : 1);
  const void* initial = ctx.has_input(kInitial) ? ctx.input(kInitial).data() : nullptr;

  const cuda::Gpu gpu(ctx);
  cudaKernel_t kernel = gpu.kernel(cuda::sources::reduction, "reduce", rule_, ctx.input_dtype(0),
                                   merges, pass.along_rows, width, results, items);
  gpu.launch(kernel, pass.grid(width), results, items, input, ctx.workspace(), ctx.output(0).data(),
             initial, pass_.items.count());
}

}  // namespace tenon::reduce
