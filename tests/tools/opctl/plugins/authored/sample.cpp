// Deformable attention along one axis: each query weighs rows that it takes from one of several
// levels, whose lengths only the kernel can see.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "mistake.hpp"

using namespace tenon::sdk;

namespace {

enum SampleInput : uint8_t { kValues, kLevels, kPlaces, kWeights, kUpstream };

/// The shape of the result.
Shape sampled_shape(ShapeContext& ctx) {
  const Shape values = ctx.input(kValues);
  const Shape places = ctx.input(kPlaces);
  require(values.rank() == 2 && ctx.input(kLevels).rank() == 1 && places.rank() == 1,
          "it takes a matrix and vectors");
  if (!makes("unequal_sizes")) {
    ctx.unify_input(kWeights, places, "each place needs a weight");
  }
  return {places[0], values[1]};
}

/// Visits the two rows of the first level that lie around each query's place, with their weights.
template <typename Visit>
void visit_rows(KernelContext& ctx, bool is_parallel, const Visit& visit) {
  const std::span<int64_t> levels = ctx.input(kLevels).elements<int64_t>();
  const int64_t rows = ctx.input(kValues).size(0);
  require(!levels.empty() &&
              std::ranges::all_of(levels, [&](int64_t size) { return size > 0 && size <= rows; }) &&
              std::reduce(levels.begin(), levels.end()) == rows,
          "the levels must add up to the rows");

  const int64_t queries = ctx.input(kPlaces).count();
  const float* places = ctx.input(kPlaces).data<float>();
  const float* weights = ctx.input(kWeights).data<float>();
  ctx.threads().parallel_for(queries, is_parallel ? 64 : queries, [&](int64_t begin, int64_t end) {
    for (int64_t query = begin; query < end; ++query) {
      const float low = std::floor(places[query]);
      for (const float row : {low, low + 1}) {
        if (row >= 0 && row < static_cast<float>(levels[0])) {
          visit(query, static_cast<int64_t>(row),
                weights[query] * (1 - std::abs(places[query] - row)));
        }
      }
    }
  });
}

void sample_cpu(KernelContext& ctx) {
  const int64_t width = ctx.input(kValues).size(1);
  const float* values = ctx.input(kValues).data<float>();
  float* y = ctx.output(0).data<float>();
  std::fill_n(y, ctx.output(0).count(), 0.0F);
  visit_rows(ctx, true, [&](int64_t query, int64_t row, float weight) {
    for (int64_t column = 0; column < width; ++column) {
      y[(query * width) + column] += weight * values[(row * width) + column];
    }
  });
}

void sample_backward_cpu(KernelContext& ctx) {
  const int64_t width = ctx.input(kValues).size(1);
  const float* upstream = ctx.input(kUpstream).data<float>();
  float* gradient = ctx.output(0).data<float>();
  std::fill_n(gradient, ctx.output(0).count(), 0.0F);
  visit_rows(ctx, makes("racing_scatter"), [&](int64_t query, int64_t row, float weight) {
    for (int64_t column = 0; column < width; ++column) {
      gradient[(row * width) + column] += weight * upstream[(query * width) + column];
    }
  });
}

void sample_gradient(GradientContext& ctx) {
  if (ctx.wants(kPlaces) && ctx.executes()) {
    for (const float place : ctx.input(kPlaces).read().elements<float>()) {
      require(std::isfinite(place), "it has no gradient at a place that is not finite");
    }
  }

  Values inputs = ctx.inputs();
  const auto sampled = [&](Value places, Value weights) {
    const Value y =
        ctx.call("authored.sample", {inputs[kValues], inputs[kLevels], places, weights});
    return ctx.call("sum", {y * ctx.upstream()}, {{"axes", {1}}});
  };
  const Value low = ctx.call("floor", {inputs[kPlaces]});
  const Value weights = inputs[kWeights];
  ctx.set_gradient(kPlaces, sampled(low + 1, weights) - sampled(low, weights));
  ctx.set_gradient(kWeights, sampled(inputs[kPlaces], ctx.call("ones_like", {weights})));

  if (!makes("gradient_inputs")) {
    inputs.push_back(ctx.upstream());
  }
  ctx.set_gradient(kValues, ctx.call("authored.sample_backward", inputs));
}

OperatorBuilder& sampler(Plugin& plugin, const char* name, ShapeHook shape) {
  return plugin.op(name, shape, same_dtype)
      .input("values", DType::float32)
      .input("levels", DType::int64)
      .input("places", DType::float32)
      .input("weights", DType::float32);
}

}  // namespace

TENON_REGISTER(plugin) {
  sampler(plugin, "authored.sample",
          [](ShapeContext& ctx) { ctx.set_output(0, sampled_shape(ctx)); })
      .example("[[1.], [3.], [5.], [7.], [9.]], [3, 2], [0.5, 2.], [2., 1.]", "[[4.], [5.]]")
      .output("y")
      .gradient(sample_gradient, {"values", "levels", "places", "weights"})
      .kernel("cpu", sample_cpu);

  sampler(plugin, "authored.sample_backward",
          [](ShapeContext& ctx) {
            ctx.unify_input(kUpstream, sampled_shape(ctx), "it has the result's shape");
            ctx.set_output(0, ctx.input(kValues));
          })
      .example("[[1.], [3.], [5.]], [3], [0.5], [2.], [[1.]]", "[[1.], [1.], [0.]]")
      .input("upstream", DType::float32)
      .output("gradient")
      .kernel("cpu", sample_backward_cpu);
}
