#include <string>
#include <tenon/plugin.hpp>

#include "cuda/gpu.hpp"
#include "pool_source.hpp"
#include "windows.hpp"
#include "windows_source.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

const char* pool_source() {
  static const std::string text = std::string(cuda::sources::windows) + cuda::sources::pool;
  return text.c_str();
}

Windows pool_windows(const KernelContext& ctx, const TensorView& x, const TensorView& y) {
  return {ctx, x.shape(), y.shape(), ctx.attr<Ints>("kernel")};
}

/// Launches `max_pool` or `average_pool`, with as many channels to a thread as can be loaded at
/// once.
template <typename... Options>
void fold_windows(const KernelContext& ctx, const char* name, Options... options) {
  const TensorView x = ctx.input(0);
  const TensorView y = ctx.output(0);
  const Windows windows = pool_windows(ctx, x, y);

  const int64_t widest = cuda::kVectorBytes / element_bytes(x.dtype());
  const bool packs = windows.channels_last && windows.channels % widest == 0 &&
                     cuda::is_aligned(x.data(), cuda::kVectorBytes) &&
                     cuda::is_aligned(y.data(), cuda::kVectorBytes);
  const int64_t width = packs ? widest : 1;

  const cuda::Gpu gpu(ctx);
  gpu.launch(gpu.kernel(pool_source(), name, x.dtype(), windows, width),
             cuda::grid_for(y.count() / width), x.data(), y.data(), windows, options...);
}

void max_pool_cuda(KernelContext& ctx) {
  fold_windows(ctx, "max_pool");
  if (ctx.output_count() == 1) {
    return;
  }

  const TensorView x = ctx.input(0);
  const TensorView indices = ctx.output(1);
  const Windows windows = pool_windows(ctx, x, indices);
  const cuda::Gpu gpu(ctx);
  gpu.launch(gpu.kernel(pool_source(), "max_pool_indices", x.dtype(), windows),
             cuda::grid_for(indices.count()), x.data(), indices.data(), windows);
}

void average_pool_cuda(KernelContext& ctx) {
  fold_windows(ctx, "average_pool", ctx.attr<bool>("count_padding"));
}

void max_pool_gradient_cuda(KernelContext& ctx) {
  const TensorView upstream = ctx.input(0);
  const TensorView gradient = ctx.output(0);
  const Windows windows = pool_windows(ctx, gradient, upstream);

  const cuda::Gpu gpu(ctx);
  gpu.launch(gpu.kernel(pool_source(), "max_pool_gradient", gradient.dtype(), windows),
             cuda::grid_for(gradient.count()), upstream.data(), ctx.input(1).data(),
             gradient.data(), windows);
}

void average_pool_gradient_cuda(KernelContext& ctx) {
  const TensorView upstream = ctx.input(0);
  const TensorView gradient = ctx.output(0);
  const Windows windows = pool_windows(ctx, gradient, upstream);

  const cuda::Gpu gpu(ctx);
  gpu.launch(gpu.kernel(pool_source(), "average_pool_gradient", gradient.dtype(), windows),
             cuda::grid_for(gradient.count()), upstream.data(), gradient.data(), windows,
             ctx.attr<bool>("count_padding"));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel("max_pool", "cuda", max_pool_cuda, {.dtypes = kNumbers});
  plugin.kernel("average_pool", "cuda", average_pool_cuda, {.dtypes = kFloats});
  plugin.kernel("max_pool_gradient", "cuda", max_pool_gradient_cuda, {.dtypes = kFloats});
  plugin.kernel("average_pool_gradient", "cuda", average_pool_gradient_cuda, {.dtypes = kFloats});
}

}  // namespace tenon::nn
