#include <cmath>
#include <cstdint>
#include <numerics/precision.hpp>

#include "rows.hpp"
#include "wrapping.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

/// Exact, and wrapping. A negative exponent gives the power's whole part, and 0 for a base of 0.
template <typename T>
T integer_power(T base, T exponent) {
  if (is_negative(exponent) && base != 1 && base != static_cast<T>(-1)) {
    return 0;
  }

  auto factor = wrapping(base);
  decltype(factor) result = 1;
  for (auto bits = wrapping(exponent); bits != 0; bits >>= 1U) {
    result *= (bits & 1U) != 0 ? factor : 1;
    factor *= factor;
  }
  return static_cast<T>(result);
}

/// A zero exponent or base makes the power constant, where the formulas would give 0 times
/// infinity or NaN. They get a harmless base there, so that their own gradients are finite too.
void power_gradient(GradientContext& ctx) {
  using namespace numerics;
  const Value x = widened(ctx.input(0));
  const Value y = widened(ctx.input(1));

  const auto for_base = [&] {
    const Value is_harmless =
        ctx.call("greater_equal", {ctx.call("abs", {x}), number_like(x, least_normal(x))});
    const Value base = ctx.call("where", {is_harmless, x, replaced(x, is_zero(y), 1)});
    return ctx.upstream() * (y * ctx.call("power", {base, y - 1}));
  };
  const auto for_exponent = [&] {
    const Value vanishes = is_zero(x);
    return ctx.upstream() *
           (replaced(ctx.output(), vanishes, 0) * ctx.call("log", {replaced(x, vanishes, 1)}));
  };
  set_gradients(ctx, for_base, for_exponent);
}

}  // namespace

TENON_REGISTER(plugin) {
  binary(plugin, "power", broadcast_inputs, promote_to_number)
      .doc("Raises x to the power y; integers are exact but wrap, and drop any fraction.")
      .example("[2., 9.], [3., 0.5]", "[8., 3.]")
      .gradient(power_gradient, {"x", "y", "result"})
      .elementwise<kIntegers>([](auto x, auto y) { return integer_power(x, y); })
      .elementwise<DType::float64>([](double x, double y) { return std::pow(x, y); });
}

}  // namespace tenon::elementwise
