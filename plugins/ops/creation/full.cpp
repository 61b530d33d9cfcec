#include <algorithm>
#include <cstdint>
#include <cstring>
#include <tenon/plugin.hpp>

#include "filled.hpp"

namespace tenon::creation {
namespace {

using namespace sdk;

void full_shape(ShapeContext& ctx) {
  ctx.unify_input(1, Shape{}, "'value' must have rank 0");
  const Dim element = ctx.has_contents(1) ? ctx.integers(1)[0] : Dim::unknown();
  set_filled_output(ctx, requested_shape(ctx), ctx.input_dtype(1), element);
}

void full_dtype(DTypeContext& ctx) { ctx.set_outputs(ctx.input(1)); }

void full_gradient(GradientContext& ctx) { ctx.set_gradient(1, ctx.call("sum", {ctx.upstream()})); }

void full_cpu(KernelContext& ctx) {
  const TensorView filled = ctx.output(0);
  visit_dtype<kUnsigned>(storage_dtype(filled.dtype()), [&]<typename T>() {
    T element;
    std::memcpy(&element, ctx.input(1).data(), sizeof(T));
    ctx.threads().parallel_for(filled.count(), kParallelGrain, [&](int64_t begin, int64_t end) {
      std::fill(filled.data<T>() + begin, filled.data<T>() + end, element);
    });
  });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("full", full_shape, full_dtype)
      .doc("Makes a tensor of the given shape that repeats one value, and has its dtype.")
      .contents_input("shape")
      .input("value")
      .output("filled")
      .example("[2, 3], 7.", "[[7., 7., 7.], [7., 7., 7.]]")
      .gradient(full_gradient)
      .kernel("cpu", full_cpu);
}

}  // namespace tenon::creation
