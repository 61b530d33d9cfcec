#include <cmath>
#include <cstdint>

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

/// A zero exponent or base makes the power constant, where the formulas would give NaN.
void power_gradient(GradientContext& ctx) {
  const Value x = ctx.input(0);
  const Value y = ctx.input(1);
  const auto unless_zero = [&](Value tested, Value slope) {
    return ctx.upstream() * only_where(ctx, ctx.call("not_equal", {tested, number(ctx, 0)}), slope);
  };
  set_gradients(
      ctx, [&] { return unless_zero(y, y * ctx.call("power", {x, y - number(ctx, 1)})); },
      [&] { return unless_zero(x, ctx.output() * ctx.call("log", {x})); });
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
