#include <array>
#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>

#include "cuda/copy.hpp"
#include "pad_source.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

constexpr int kWidths = 1;
constexpr int kValue = 2;

/// As in pad.cuh.
struct PaddedAxis {
  int64_t size;
  int64_t stride;
  int64_t before;
  int64_t padded_size;
};

void pad_with_constant(const KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView padded = ctx.output(0);
  const cuda::Gpu gpu(ctx);
  if (ctx.has_input(kValue)) {
    cuda::copy_tensor(gpu, ctx.input(kValue), padded);
  } else {
    cuda::fill_with_zeros(gpu, padded);
  }

  std::byte* first = padded.data();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    first +=
        ctx.input(kWidths).item<int64_t>(axis) * padded.stride(axis) * element_bytes(x.dtype());
  }
  cuda::copy_tensor(gpu, x, {x.dtype(), x.shape(), padded.strides(), first});
}

void pad_with_elements(const KernelContext& ctx, std::string_view border) {
  const TensorView x = ctx.input(0);
  const TensorView padded = ctx.output(0);
  std::array<PaddedAxis, kMaxRank> axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    axes[axis] = {.size = x.size(axis),
                  .stride = x.stride(axis),
                  .before = ctx.input(kWidths).item<int64_t>(axis),
                  .padded_size = padded.size(axis)};
  }

  const cuda::Gpu gpu(ctx);
  gpu.launch(gpu.kernel(cuda::sources::pad, "pad", storage_dtype(x.dtype()), border, x.rank()),
             cuda::grid_for(padded.count()), axes, x.data(), padded.data(), padded.count());
}

void pad_cuda(KernelContext& ctx) {
  const auto mode = ctx.attr<std::string_view>("mode");
  if (mode == "constant" || ctx.input(0).rank() == 0) {
    pad_with_constant(ctx);
  } else if (mode == "edge") {
    pad_with_elements(ctx, "Edge");
  } else {
    pad_with_elements(ctx, mode == "wrap" ? "Wrap" : "Reflect");
  }
}

}  // namespace

TENON_REGISTER(plugin) { plugin.kernel("pad", "cuda", pad_cuda, {.strided = true}); }

}  // namespace tenon::layout
