#include <cstdint>
#include <tenon/plugin.hpp>

#include "cuda/copy.hpp"
#include "cuda/walk.hpp"
#include "indexed_axis.hpp"
#include "indexing_source.hpp"

namespace tenon::indexing {
namespace {

using namespace sdk;

/// Floats that land on one element are added in no fixed order.
void scatter_add_cuda(KernelContext& ctx) {
  const TensorView indices = ctx.input(1);
  const TensorView updates = ctx.input(2);
  const TensorView sums = ctx.output(0);
  const cuda::Gpu gpu(ctx);
  cuda::copy_tensor(gpu, ctx.input(0), sums);
  if (updates.count() == 0) {
    return;
  }

  const int64_t number = normalize_axis(ctx.attr<int64_t>("axis"), sums.rank());
  const int64_t outer = sums.count(0, number);
  const int64_t inner = sums.count(number + 1, sums.rank());
  const int64_t count = indices.count();
  const IndexedAxis axis{.size = sums.size(number), .stride = inner};

  // Signed integers are added as unsigned ones, and wrap.
  const DType dtype = kFloats.contains(sums.dtype()) ? sums.dtype() : storage_dtype(sums.dtype());
  const auto launch = [&](const char* name, const cuda::Walk& places, const auto&... more) {
    gpu.launch(gpu.kernel(cuda::sources::indexing, name, dtype, indices.dtype(), places),
               cuda::grid_for(places.count()), places, axis, sums.data(), indices.data(),
               updates.data(), gpu.device().faults, more...);
  };

  if (element_bytes(dtype) >= element_bytes(DType::uint32)) {
    launch("scatter_add", cuda::Walk(Extents{outer, count, inner},
                                     {Extents{axis.size * inner, 0, 1}, Extents{0, 1, 0},
                                      Extents{count * inner, inner, 1}}));
  } else {
    launch("scatter_add_in_turn",
           cuda::Walk(Extents{outer, inner},
                      {Extents{axis.size * inner, 1}, Extents{count * inner, 1}}),
           count);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel("scatter_add", "cuda", scatter_add_cuda, {.dtypes = kIntegers | DType::float64});
}

}  // namespace tenon::indexing
