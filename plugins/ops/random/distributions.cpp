#include <cmath>
#include <cstdint>
#include <tenon/plugin.hpp>

#include "generator.hpp"

namespace tenon::random {
namespace {

using namespace sdk;

constexpr DTypeSet kDrawnFloats = DType::float32 | DType::float64;

void drawn_shape(ShapeContext& ctx) {
  ctx.unify_input(1, Shape{}, "'key' must have rank 0");
  ctx.unify_input(2, Shape{}, "'counter' must have rank 0");
  require(ctx.input(0).rank() <= 1, "'shape' must be a size or a vector of sizes");

  const Shape shape(ctx.integers(0));
  for (const Dim size : shape) {
    require(!surely_less(size, 0), "a size cannot be negative, but one is ", size);
  }
  ctx.set_output(0, shape);
}

void set_drawn_dtype(DTypeContext& ctx, DType dtype) {
  ctx.convert_input(1, DType::int64);
  ctx.convert_input(2, DType::int64);
  ctx.set_output(0, dtype);
}

void set_drawn_float(DTypeContext& ctx) {
  const auto dtype = ctx.attr<DType>("dtype");
  require(kDrawnFloats.contains(dtype), "'dtype' must be float32 or float64, not ", dtype);
  set_drawn_dtype(ctx, dtype);
}

void uniform_dtype(DTypeContext& ctx) {
  const double width = ctx.attr<double>("high") - ctx.attr<double>("low");
  require(std::isfinite(width) && width >= 0, "'low' and 'high' must be finite, and in that order");
  set_drawn_float(ctx);
}

void integers_dtype(DTypeContext& ctx) {
  require(ctx.attr<int64_t>("low") < ctx.attr<int64_t>("high"), "'low' must be below 'high'");
  set_drawn_dtype(ctx, DType::int64);
}

/// `pair_for(block)` gives two elements.
template <typename T, typename PairFor>
void draw(KernelContext& ctx, const PairFor& pair_for) {
  constexpr int64_t kWorkPerBlock = 64;
  const Word key = *ctx.input(1).data<uint64_t>();
  const Word counter = *ctx.input(2).data<uint64_t>();
  const std::span<T> drawn = ctx.output(0).elements<T>();
  const int64_t count = std::ssize(drawn);

  const auto draw_blocks = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const auto [even, odd] = pair_for(block_at(key, counter, index));
      drawn[2 * index] = even;
      if ((2 * index) + 1 < count) {
        drawn[(2 * index) + 1] = odd;
      }
    }
  };
  ctx.threads().parallel_for((count + 1) / 2, grain_for(kWorkPerBlock), draw_blocks);
}

void uniform_cpu(KernelContext& ctx) {
  const auto low = ctx.attr<double>("low");
  const auto high = ctx.attr<double>("high");
  visit_dtype<kDrawnFloats>(ctx.output(0).dtype(), [&]<typename T>() {
    draw<T>(ctx, [=](Block block) { return uniform_pair<T>(block, low, high); });
  });
}

void normal_cpu(KernelContext& ctx) {
  const auto mean = ctx.attr<double>("mean");
  const auto deviation = ctx.attr<double>("deviation");
  visit_dtype<kDrawnFloats>(ctx.output(0).dtype(), [&]<typename T>() {
    draw<T>(ctx, [=](Block block) { return normal_pair<T>(block, mean, deviation); });
  });
}

void integers_cpu(KernelContext& ctx) {
  const auto low = ctx.attr<int64_t>("low");
  const auto high = ctx.attr<int64_t>("high");
  draw<int64_t>(ctx, [=](Block block) { return integer_pair(block, low, high); });
}

OperatorBuilder& distribution(Plugin& plugin, const char* name, DTypeHook dtype) {
  return plugin.op(name, drawn_shape, dtype)
      .contents_input("shape")
      .input("key", kIntegers)
      .input("counter", kIntegers)
      .output("drawn");
}

}  // namespace

TENON_REGISTER(plugin) {
  distribution(plugin, "random_uniform", uniform_dtype)
      .doc("Draws numbers evenly from `low` up to `high`, which the key and counter determine.")
      .example("[3], 7, 0", "[0.7501522, 0.08565784, 0.795284]")
      .attr("low", 0.0)
      .attr("high", 1.0)
      .attr("dtype", DType::float32)
      .kernel("cpu", uniform_cpu);

  distribution(plugin, "random_normal", set_drawn_float)
      .doc("Draws normally distributed numbers, which the key and counter determine.")
      .example("[3], 7, 0", "[1.6148493, -0.4075153, 0.8858948]")
      .attr("mean", 0.0)
      .attr("deviation", 1.0)
      .range(0)
      .attr("dtype", DType::float32)
      .kernel("cpu", normal_cpu);

  distribution(plugin, "random_integers", integers_dtype)
      .doc("Draws integers evenly from `low` up to `high`, which the key and counter determine.")
      .example("[4], 7, 0, high=10", "[7, 4, 3, 7]")
      .attr("low", 0)
      .required_attr<int64_t>("high")
      .kernel("cpu", integers_cpu);
}

}  // namespace tenon::random
