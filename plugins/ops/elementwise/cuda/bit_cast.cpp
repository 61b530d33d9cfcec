#include <tenon/plugin.hpp>

#include "cuda/copy.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

/// A copy, as an expression would see a 16-bit float widened, and lose the bits of a NaN.
void bit_cast_cuda(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView result = ctx.output(0);
  cuda::copy_tensor(cuda::Gpu(ctx), {result.dtype(), x.shape(), x.strides(), x.data()}, result);
}

}  // namespace

TENON_REGISTER(plugin) {
  // Among single bytes it is a cast, which leaves every bool 0 or 1.
  constexpr DTypeSet kBytes = DType::boolean | DType::int8 | DType::uint8;
  plugin.body("bit_cast", "cuda", "x", {.dtypes = kBytes});
  plugin.kernel("bit_cast", "cuda", bit_cast_cuda,
                {.dtypes = kAllDTypes.without(kBytes), .strided = true});
}

}  // namespace tenon::elementwise
