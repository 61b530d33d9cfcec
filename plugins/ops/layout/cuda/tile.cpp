#include <cstdint>
#include <tenon/plugin.hpp>

#include "cuda/copy.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

/// Tiling is broadcasting along a new axis in front of each old one.
void tile_cuda(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView tiled = ctx.output(0);

  Extents shape;
  Extents strides;
  const auto add_axis = [&](int64_t size, int64_t stride) {
    if (size != 1) {
      shape.push_back(size);
      strides.push_back(stride);
    }
  };
  const int64_t added = tiled.rank() - x.rank();
  add_axis(tiled.count(0, added), 0);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    add_axis(tiled.size(added + axis) / x.size(axis), 0);
    add_axis(x.size(axis), x.stride(axis));
  }

  cuda::copy_tensor(cuda::Gpu(ctx), {x.dtype(), shape, strides, x.data()},
                    {x.dtype(), shape, dense_strides(shape), tiled.data()});
}

}  // namespace

TENON_REGISTER(plugin) { plugin.kernel("tile", "cuda", tile_cuda, {.strided = true}); }

}  // namespace tenon::layout
