// The operators that pick parts of `x` are one kernel, with other strides.

#include <array>
#include <cstdint>
#include <tenon/plugin.hpp>

#include "cuda/copy.hpp"
#include "cuda/walk.hpp"
#include "indexed_axis.hpp"
#include "indexing_source.hpp"

namespace tenon::indexing {
namespace {

using namespace sdk;

struct Gather {
  /// The axes of `x` that a pick's indices choose a place on, and how far apart those indices are.
  int64_t first_indexed_axis = 0;
  int64_t depth = 1;
  int64_t index_step = 0;

  /// For each axis of the output, how far a step along it moves in `x` and in `indices`.
  Extents x_strides = {};
  Extents index_strides = {};
};

void launch_gather(const KernelContext& ctx, const Gather& gather) {
  const TensorView x = ctx.input(0);
  const TensorView indices = ctx.input(1);
  const TensorView picked = ctx.output(0);
  const cuda::Gpu gpu(ctx);
  if (gather.depth == 0) {
    cuda::copy_tensor(gpu, {x.dtype(), picked.shape(), gather.x_strides, x.data()}, picked);
    return;
  }

  std::array<IndexedAxis, kMaxRank> axes;
  int64_t multiples = 0;
  for (int64_t axis = 0; axis < gather.depth; ++axis) {
    axes[axis] = {.size = x.size(gather.first_indexed_axis + axis),
                  .stride = x.stride(gather.first_indexed_axis + axis)};
    multiples |= axes[axis].stride;
  }

  const StridedLoop loop(picked.shape(), {gather.x_strides, gather.index_strides});
  const int64_t bytes = element_bytes(x.dtype());
  const int64_t widest = cuda::kVectorBytes / bytes;
  const bool packs = loop.count() >= cuda::kLeastPackedCount && loop.row_stride(0) == 1 &&
                     loop.row_stride(1) == 0 && multiples % widest == 0 &&
                     cuda::is_packable(loop, 0, x.data(), bytes, widest) &&
                     cuda::is_aligned(picked.data(), cuda::kVectorBytes);
  const int64_t width = packs ? widest : 1;

  const cuda::Walk places(loop, 2, width);
  cudaKernel_t kernel = gpu.kernel(cuda::sources::indexing, "gather", storage_dtype(x.dtype()),
                                   indices.dtype(), width, gather.depth, places);
  gpu.launch(kernel, cuda::grid_for(places.count()), places, axes, gather.index_step, x.data(),
             indices.data(), picked.data(), gpu.device().faults);
}

void take_cuda(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView indices = ctx.input(1);
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());

  Gather gather{.first_indexed_axis = axis, .x_strides = Extents(x.strides().first(axis))};
  gather.x_strides.resize(axis + indices.rank(), 0);
  gather.x_strides.append(x.strides().subspan(axis + 1));
  gather.index_strides.resize(axis, 0);
  gather.index_strides.append(indices.strides());
  gather.index_strides.resize(gather.x_strides.size(), 0);
  launch_gather(ctx, gather);
}

void take_along_axis_cuda(KernelContext& ctx) {
  const Ints shape = ctx.output(0).shape();
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), std::ssize(shape));

  Gather gather{.first_indexed_axis = axis,
                .x_strides = ctx.input(0).broadcast_strides(shape),
                .index_strides = ctx.input(1).broadcast_strides(shape)};
  gather.x_strides[axis] = 0;
  launch_gather(ctx, gather);
}

void gather_nd_cuda(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView indices = ctx.input(1);
  const auto batch_axes = ctx.attr<int64_t>("batch_axes");

  Gather gather{.first_indexed_axis = batch_axes,
                .depth = indices.size(-1),
                .index_step = indices.stride(-1),
                .x_strides = Extents(x.strides().first(batch_axes)),
                .index_strides = Extents(indices.strides().first(indices.rank() - 1))};
  gather.x_strides.resize(indices.rank() - 1, 0);
  gather.x_strides.append(x.strides().subspan(batch_axes + gather.depth));
  gather.index_strides.resize(gather.x_strides.size(), 0);
  launch_gather(ctx, gather);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel("take", "cuda", take_cuda, {.strided = true});
  plugin.kernel("take_along_axis", "cuda", take_along_axis_cuda, {.strided = true});
  plugin.kernel("gather_nd", "cuda", gather_nd_cuda, {.strided = true});
}

}  // namespace tenon::indexing
