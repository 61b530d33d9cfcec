#include <numerics/precision.hpp>
#include <tenon/plugin.hpp>

#include "softmax.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

void log_softmax_gradient(GradientContext& ctx) {
  const Value probabilities = ctx.call("exp", {numerics::widened(ctx.output())});
  const Value upstream = numerics::widened(ctx.upstream());
  ctx.set_gradient(0, upstream - (probabilities * sum_along_axis(ctx, upstream)));
}

void log_softmax_decomposition(DecomposeContext& ctx) {
  if (kHalves.contains(ctx.input(0).dtype())) {
    compute_in_float32(ctx);
    return;
  }

  const Value shifted = shifted_input(ctx);
  const Arguments along_axis = {{"axes", {ctx.attr<int64_t>("axis")}}, {"keepdims", true}};
  ctx.set_output(0, shifted - ctx.call("logsumexp", {shifted}, along_axis));
}

void log_softmax_cpu(KernelContext& ctx) { compute_softmax(ctx, SoftmaxResult::logarithms); }

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("log_softmax", softmax_shape, promote_to_float)
      .doc("Takes the logarithm of a softmax, also where that would round to 0.")
      .example("[0., -200.]", "[0., -200.]")
      .input("x")
      .output("y")
      .attr("axis", -1)
      .gradient(log_softmax_gradient, {"y"})
      .decompose(log_softmax_decomposition)
      .kernel("cpu", log_softmax_cpu, {.dtypes = DType::float32 | DType::float64});
}

}  // namespace tenon::nn
