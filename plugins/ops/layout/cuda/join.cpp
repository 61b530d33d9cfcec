#include <cstdint>
#include <tenon/plugin.hpp>

#include "cuda/copy.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

void concat_cuda(KernelContext& ctx) {
  const TensorView joined = ctx.output(0);
  const auto axis = ctx.attr<int64_t>("axis");
  const cuda::Gpu gpu(ctx);

  std::byte* first = joined.data();
  for (int input = 0; input < ctx.input_count(); ++input) {
    const TensorView item = ctx.input(input);
    cuda::copy_tensor(gpu, item, {joined.dtype(), item.shape(), joined.strides(), first});
    first += item.size(axis) * joined.stride(axis) * element_bytes(joined.dtype());
  }
}

void stack_cuda(KernelContext& ctx) {
  const TensorView stacked = ctx.output(0);
  const int64_t new_axis = normalize_axis(ctx.attr<int64_t>("axis"), stacked.rank());
  Extents strides(stacked.strides().first(new_axis));
  strides.append(stacked.strides().subspan(new_axis + 1));
  const cuda::Gpu gpu(ctx);

  std::byte* first = stacked.data();
  for (int input = 0; input < ctx.input_count(); ++input) {
    const TensorView item = ctx.input(input);
    cuda::copy_tensor(gpu, item, {stacked.dtype(), item.shape(), strides, first});
    first += stacked.stride(new_axis) * element_bytes(stacked.dtype());
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel("concat", "cuda", concat_cuda, {.strided = true});
  plugin.kernel("stack", "cuda", stack_cuda, {.strided = true});
}

}  // namespace tenon::layout
