#include <array>
#include <cstdint>
#include <tenon/plugin.hpp>

#include "cuda/gpu.hpp"
#include "cuda/walk.hpp"
#include "rotation_source.hpp"

namespace tenon::onnx_format {
namespace {

using namespace sdk;

/// It reads `x` where it lies, which is mostly in a wider projection.
void rotary_embedding_cuda(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView cosines = ctx.input(1);
  const TensorView sines = ctx.input(2);

  // The heads come before the tokens, unless they are joined in the last axis.
  const bool is_joined = x.rank() == 3;
  const int64_t heads = is_joined ? ctx.attr<int64_t>("heads") : x.size(1);
  const int64_t features = is_joined ? x.size(2) / heads : x.size(3);
  const Extents shape = {x.size(0), x.size(1), is_joined ? heads : x.size(2), features};
  const Extents of_heads = {x.stride(0), x.stride(1), x.stride(2) * (is_joined ? features : 1), 0};
  const auto rows_of = [is_joined](const TensorView& table) {
    const Extents strides = table.broadcast_strides(table.shape());
    return Extents{strides[0], is_joined ? strides[1] : 0, is_joined ? 0 : strides[1], 0};
  };
  const Extents of_cosines = rows_of(cosines);
  const Extents of_sines = rows_of(sines);
  const Extents in_head = {0, 0, 0, 1};
  const cuda::Walk places(shape, {of_heads, of_cosines, of_sines, in_head});

  const cuda::Gpu gpu(ctx);
  gpu.launch(gpu.kernel(cuda::sources::rotation, "rotate", x.dtype(), places),
             cuda::grid_for(places.count()), places, x.data(), cosines.data(), sines.data(),
             ctx.output(0).data(), std::array{x.stride(-1), cosines.stride(-1), sines.stride(-1)},
             cosines.size(-1), ctx.attr<bool>("interleaved"));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel("onnx.rotary_embedding", "cuda", rotary_embedding_cuda,
                {.dtypes = kFloats, .strided = true});
}

}  // namespace tenon::onnx_format
