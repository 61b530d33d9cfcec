// The toy device's kernels for the project's operators. Every other call falls back to the host.

#include <functional>
#include <tenon/plugin.hpp>

#include "address.hpp"
#include "stream.hpp"

namespace toy {
namespace {

using namespace tenon::sdk;

template <typename Function>
void combine(const TensorView& x, const TensorView& y, const TensorView& result) {
  const Ints shape = result.shape();
  const StridedLoop loop(
      shape, {x.broadcast_strides(shape), y.broadcast_strides(shape), result.strides()});
  loop.for_each_row(0, loop.count(), [&](const StridedLoop::Offsets& start, int64_t length) {
    for (int64_t step = 0; step < length; ++step) {
      result.data<float>()[start[2] + step] =
          Function()(x.data<float>()[start[0] + (step * loop.row_stride(0))],
                     y.data<float>()[start[1] + (step * loop.row_stride(1))]);
    }
  });
}

template <typename Function>
void binary_kernel(KernelContext& ctx) {
  const Operand x(ctx.input(0));
  const Operand y(ctx.input(1));
  const Operand result(ctx.output(0));
  stream_of(ctx).enqueue([=] { combine<Function>(x.view(), y.view(), result.view()); });
}

}  // namespace

TENON_REGISTER(plugin) {
  const KernelOptions options{.dtypes = DType::float32, .strided = true};
  plugin.kernel("add", "toy", binary_kernel<std::plus<>>, options);
  plugin.kernel("subtract", "toy", binary_kernel<std::minus<>>, options);
  plugin.kernel("multiply", "toy", binary_kernel<std::multiplies<>>, options);
}

}  // namespace toy
