#include <tenon/plugin.hpp>

#include "../slicing.hpp"
#include "cuda/copy.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

void slice_update_cuda(KernelContext& ctx) {
  const TensorView values = ctx.input(1);
  const TensorView updated = ctx.output(0);
  const cuda::Gpu gpu(ctx);
  cuda::copy_tensor(gpu, ctx.input(0), updated);

  const SliceWindow window =
      slice_window(updated.shape(), updated.strides(), read_slices(ctx, 2, updated.rank()));
  std::byte* first = updated.data() + (window.offset * element_bytes(updated.dtype()));
  cuda::copy_tensor(gpu, values, {updated.dtype(), values.shape(), window.strides, first});
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel("slice_update", "cuda", slice_update_cuda, {.strided = true});
}

}  // namespace tenon::layout
