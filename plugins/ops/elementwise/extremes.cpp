#include <cmath>
#include <type_traits>

#include "contents.hpp"
#include "rows.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

template <typename T>
T greater_of(T x, T y) {
  return x > y || (std::is_floating_point_v<T> && std::isnan(x)) ? x : y;
}

template <typename T>
T lesser_of(T x, T y) {
  return x < y || (std::is_floating_point_v<T> && std::isnan(x)) ? x : y;
}

Dim maximum_of(Dims x) { return max(x[0], x[1]); }
Dim minimum_of(Dims x) { return min(x[0], x[1]); }
Dim clip_of(Dims x) { return min(max(x[0], x[1]), x[2]); }

/// The input that `loses_to` the other gets nothing, and equal ones get half each.
void share_between_winners(GradientContext& ctx, const char* loses_to) {
  const Value is_tie = ctx.call("equal", {ctx.input(0), ctx.input(1)});
  const Value share = ctx.call("where", {is_tie, ctx.upstream() / 2, ctx.upstream()});
  const auto share_of = [&](int input) {
    const Value loses = ctx.call(loses_to, {ctx.input(input), ctx.input(1 - input)});
    return ctx.call("where", {loses, number(ctx, 0), share});
  };
  set_gradients(ctx, [&] { return share_of(0); }, [&] { return share_of(1); });
}

void maximum_gradient(GradientContext& ctx) { share_between_winners(ctx, "less"); }
void minimum_gradient(GradientContext& ctx) { share_between_winners(ctx, "greater"); }

/// The input that the result came from gets it all. On a bound, that is x.
void clip_gradient(GradientContext& ctx) {
  const Value x = ctx.input(0);
  const Value low = ctx.input(1);
  const Value is_low = ctx.call("less", {x, low});
  const Value high = ctx.input(2);
  const Value is_high = ctx.call(
      "logical_or", {ctx.call("greater", {x, high}), ctx.call("greater_equal", {low, high})});

  const Value zero = number(ctx, 0);
  const Value unless_high = ctx.call("where", {is_high, zero, ctx.upstream()});
  set_gradients(
      ctx, [&] { return ctx.call("where", {is_low, zero, unless_high}); },
      [&] { return only_where(ctx, is_low, unless_high); },
      [&] { return only_where(ctx, is_high, ctx.upstream()); });
}

}  // namespace

TENON_REGISTER(plugin) {
  binary(plugin, "maximum", following<maximum_of>, promote_inputs)
      .doc("Gives the greater of x and y, or NaN if either is.")
      .example("[1., 5.], [3., 2.]", "[3., 5.]")
      .gradient(maximum_gradient, {"x", "y"})
      .elementwise<kScalarDTypes>([](auto x, auto y) { return greater_of(x, y); });

  binary(plugin, "minimum", following<minimum_of>, promote_inputs)
      .doc("Gives the lesser of x and y, or NaN if either is.")
      .example("[1., 5.], [3., 2.]", "[1., 2.]")
      .gradient(minimum_gradient, {"x", "y"})
      .elementwise<kScalarDTypes>([](auto x, auto y) { return lesser_of(x, y); });

  with_vector_body(plugin.op("clip", following<clip_of>, promote_inputs), "clip")
      .doc("Raises x to at least low, and then lowers it to at most high; NaN propagates.")
      .input("x")
      .input("low")
      .input("high")
      .output("result")
      .example("[-2., 0.5, 9.], 0., 6.", "[0., 0.5, 6.]")
      .gradient(clip_gradient, {"x", "low", "high"})
      .elementwise<kScalarDTypes>(
          [](auto x, auto low, auto high) { return lesser_of(greater_of(x, low), high); });
}

}  // namespace tenon::elementwise
