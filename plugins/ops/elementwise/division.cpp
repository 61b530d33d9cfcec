#include <cmath>
#include <concepts>
#include <numerics/precision.hpp>
#include <type_traits>

#include "contents.hpp"
#include "rows.hpp"
#include "wrapping.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

/// Whether the processor may refuse to divide by this.
template <std::integral T>
bool may_trap(T divisor) {
  return divisor == 0 || (std::is_signed_v<T> && divisor == static_cast<T>(-1));
}

template <typename T>
T truncated_remainder(T x, T y) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(x, y);
  } else {
    return may_trap(y) ? 0 : static_cast<T>(x % y);
  }
}

/// Whether a division that leaves this truncated remainder has rounded up.
template <typename T>
bool has_rounded_up(T rest, T y) {
  return rest != 0 && is_negative(rest) != is_negative(y);
}

template <typename T>
T floored_remainder(T x, T y) {
  const T rest = truncated_remainder(x, y);
  const T floored = has_rounded_up(rest, y) ? static_cast<T>(rest + y) : rest;
  if constexpr (std::is_floating_point_v<T>) {
    return std::copysign(floored, y);
  } else {
    return floored;
  }
}

template <std::integral T>
T floored_quotient(T x, T y) {
  if (may_trap(y)) {
    return y == 0 ? 0 : static_cast<T>(-wrapping(x));
  }
  return static_cast<T>((x / y) - (has_rounded_up(static_cast<T>(x % y), y) ? 1 : 0));
}

/// Not floor(x / y), since that quotient may round up to a whole number: 1 over 0.1 gives 9.
template <std::floating_point T>
T floored_quotient(T x, T y) {
  if (y == 0) {
    return x / y;
  }
  const T rest = std::fmod(x, y);
  const T whole = std::round((x - rest) / y) - (has_rounded_up(rest, y) ? 1 : 0);
  return std::copysign(whole, x / y);
}

/// A symbol cancels only if it cannot be 0, since the kernel then gives 0.
Dim quotient_of(Dims operands) {
  if (operands[1].is(0)) {
    return 0;
  }
  return surely_different(operands[1], 0) ? floor_divide(operands[0], operands[1]) : Dim::unknown();
}

Dim floored_remainder_of(Dims operands) {
  return operands[1].is(0) ? Dim(0) : operands[0] - (quotient_of(operands) * operands[1]);
}

Dim truncated_remainder_of(Dims operands) {
  if (operands[0].is_known() && operands[1].is_known()) {
    return truncated_remainder(operands[0].value(), operands[1].value());
  }
  const bool truncation_floors = surely_at_most(0, operands[0]) && surely_at_most(0, operands[1]);
  return truncation_floors ? floored_remainder_of(operands) : Dim::unknown();
}

void divide_gradient(GradientContext& ctx) {
  const Value scaled = numerics::widened(ctx.upstream()) / ctx.input(1);
  set_gradients(ctx, [&] { return scaled; }, [&] { return -(scaled * ctx.output()); });
}

void reciprocal_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, -(ctx.upstream() * ctx.output() * ctx.output()));
}

/// Either remainder is x less a whole number of times y.
void remainder_gradient(GradientContext& ctx) {
  const auto negated_times = [&] {
    return ctx.call("round", {(ctx.output() - ctx.input(0)) / ctx.input(1)});
  };
  set_gradients(
      ctx, [&] { return ctx.upstream(); }, [&] { return ctx.upstream() * negated_times(); });
}

}  // namespace

TENON_REGISTER(plugin) {
  binary(plugin, "divide", broadcast_inputs, promote_to_float)
      .doc("Divides x by y; integers give float32.")
      .example("[1., 9.], [2., 4.]", "[0.5, 2.25]")
      .symbol("/")
      .gradient(divide_gradient, {"y", "result"})
      .elementwise<DType::float64>([](double x, double y) { return x / y; });

  unary(plugin, "reciprocal", same_shape, promote_to_float)
      .doc("Divides 1 by each element; integers give float32.")
      .example("[2., -0.25]", "[0.5, -4.]")
      .gradient(reciprocal_gradient, {"result"})
      .elementwise<DType::float64>([](double x) { return 1 / x; });

  binary(plugin, "floor_divide", following<quotient_of>, promote_to_number)
      .doc("Divides x by y and rounds down; an integer divided by 0 gives 0.")
      .example("[7, -7, 7], [2, 2, 0]", "[3, -4, 0]")
      .gradient(zero_gradient)
      .elementwise<kScalarNumbers>([](auto x, auto y) { return floored_quotient(x, y); });

  binary(plugin, "remainder", following<floored_remainder_of>, promote_to_number)
      .doc("Gives what floor_divide leaves, with the sign of y; an integer divided by 0 leaves 0.")
      .example("[7., -7., 7.], [3., 3., -3.]", "[1., 2., -2.]")
      .gradient(remainder_gradient, {"x", "y", "result"})
      .elementwise<kScalarNumbers>([](auto x, auto y) { return floored_remainder(x, y); });

  binary(plugin, "fmod", following<truncated_remainder_of>, promote_to_number)
      .doc("Gives the remainder of x over y with the sign of x; an integer divided by 0 leaves 0.")
      .example("[7., -7., 7.], [3., 3., -3.]", "[1., -1., 1.]")
      .gradient(remainder_gradient, {"x", "y", "result"})
      .elementwise<kScalarNumbers>([](auto x, auto y) { return truncated_remainder(x, y); });
}

}  // namespace tenon::elementwise
