// A filter that carries its last result from call to call, and an operator that joins.
#include <algorithm>
#include <atomic>

#include "mistake.hpp"

using namespace tenon::sdk;

namespace {

void smooth_cpu(KernelContext& ctx) {
  static std::atomic<float> last = 0;

  const std::span<float> x = ctx.input(0).elements<float>();
  float* y = ctx.output(0).data<float>();
  float level = last;
  for (size_t index = 0; index < x.size(); ++index) {
    y[index] = level = (level + x[index]) / 2;
  }
  last = level;
}

void running_sum_cpu(KernelContext& ctx) {
  const std::span<float> x = ctx.input(0).elements<float>();
  float* y = ctx.output(0).data<float>();
  std::fill_n(y, x.size(), 0.0F);
  const int64_t grain = makes("ordered_pieces") ? 1024 : std::ssize(x);
  ctx.threads().parallel_for(std::ssize(x), grain, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      y[index] = (index > 0 ? y[index - 1] : 0) + x[index];
    }
  });
}

void running_sum_decompose(DecomposeContext& ctx) {
  const Value flat = ctx.call("reshape", {ctx.input(0), ctx.integers(Extents{-1})});
  const Value sums = ctx.call("cumsum", {flat}, {{"axis", 0}});
  ctx.set_output(0, ctx.call("reshape", {sums, ctx.sizes(ctx.input(0).shape())}));
}

void append_shape(ShapeContext& ctx) {
  require(ctx.input(0).rank() == 1 && ctx.input(1).rank() == 1, "it takes vectors");
  ctx.set_output(0, {ctx.input(0)[0] + ctx.input(1)[0]});
}

void append_cpu(KernelContext& ctx) {
  const int first = makes("false_joining") ? 1 : 0;
  float* end =
      std::ranges::copy(ctx.input(first).elements<float>(), ctx.output(0).data<float>()).out;
  std::ranges::copy(ctx.input(1 - first).elements<float>(), end);
}

}  // namespace

TENON_REGISTER(plugin) {
  OperatorBuilder& smooth = plugin.op("authored.smooth", same_shape, same_dtype)
                                .example("[2., 3.]", "[1., 2.]")
                                .input("x", DType::float32)
                                .output("y")
                                .kernel("cpu", smooth_cpu);
  if (!makes("undeclared_state")) {
    smooth.side_effects();
  }

  plugin.op("authored.running_sum", same_shape, same_dtype)
      .example("[2., 3.]", "[2., 5.]")
      .input("x", DType::float32)
      .output("y")
      .decompose(running_sum_decompose)
      .kernel("cpu", running_sum_cpu);

  plugin.op("authored.append", append_shape, same_dtype)
      .example("[1.], [1., 1.]", "[1., 1., 1.]")
      .input("old", DType::float32)
      .input("new", DType::float32)
      .output("whole")
      .attr("axis", 0)
      .range(-1, 0)
      .trait(OperatorTrait::joins)
      .kernel("cpu", append_cpu);
}
