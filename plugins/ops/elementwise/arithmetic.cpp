#include <cmath>
#include <cstdint>
#include <type_traits>

#include "contents.hpp"
#include "rows.hpp"
#include "wrapping.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

/// Expressions over sizes are taken not to wrap, which is only safe beside modest numbers.
bool may_wrap(Dims operands) {
  constexpr int64_t kModest = int64_t{1} << 32;
  const auto is_huge = [](Dim dim) {
    return dim.is_known() && (dim.value() > kModest || dim.value() < -kModest);
  };
  return operands[0].is_known() != operands[1].is_known() &&
         (is_huge(operands[0]) || is_huge(operands[1]));
}

Dim sum_of(Dims terms) { return may_wrap(terms) ? Dim::unknown() : terms[0] + terms[1]; }
Dim difference_of(Dims terms) { return may_wrap(terms) ? Dim::unknown() : terms[0] - terms[1]; }
Dim product_of(Dims terms) { return may_wrap(terms) ? Dim::unknown() : terms[0] * terms[1]; }
Dim square_of(Dims x) { return x[0] * x[0]; }
Dim negative_of(Dims x) { return 0 - x[0]; }
Dim magnitude_of(Dims x) { return surely_at_most(0, x[0]) ? x[0] : max(x[0], 0 - x[0]); }
Dim sign_of(Dims x) { return max(min(x[0], 1), -1); }

void subtract_dtype(DTypeContext& ctx) {
  const DType promoted = ctx.promote(0, 2);
  require(promoted != DType::boolean, "bools cannot be subtracted: use logical_xor");
  ctx.set_outputs(promoted);
}

void add_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream());
  ctx.set_gradient(1, ctx.upstream());
}

void subtract_gradient(GradientContext& ctx) {
  set_gradients(ctx, [&] { return ctx.upstream(); }, [&] { return -ctx.upstream(); });
}

void multiply_gradient(GradientContext& ctx) {
  set_gradients(
      ctx, [&] { return ctx.upstream() * ctx.input(1); },
      [&] { return ctx.upstream() * ctx.input(0); });
}

void square_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream() * (2 * ctx.input(0)));
}

void negative_gradient(GradientContext& ctx) { ctx.set_gradient(0, -ctx.upstream()); }

void abs_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream() * ctx.call("sign", {ctx.input(0)}));
}

template <typename T>
T magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::abs(x);
  } else {
    return is_negative(x) ? static_cast<T>(-wrapping(x)) : x;
  }
}

template <typename T>
T signum(T x) {
  if (x > 0) {
    return 1;
  }
  return is_negative(x) ? static_cast<T>(-1) : magnitude(x);
}

}  // namespace

TENON_REGISTER(plugin) {
  binary(plugin, "add", following<sum_of>, promote_inputs)
      .doc("Adds two tensors; integers wrap, and bools give their logical or.")
      .example("[[1., 2.], [3., 4.]], [10., 20.]", "[[11., 22.], [13., 24.]]")
      .symbol("+")
      .gradient(add_gradient)
      .elementwise<kScalarDTypes>([](auto x, auto y) { return wrapping(x) + wrapping(y); });

  binary(plugin, "subtract", following<difference_of>, subtract_dtype)
      .doc("Subtracts y from x; integers wrap.")
      .example("[5., 7.], [1., 2.]", "[4., 5.]")
      .symbol("-")
      .gradient(subtract_gradient)
      .elementwise<kScalarNumbers>([](auto x, auto y) { return wrapping(x) - wrapping(y); });

  binary(plugin, "multiply", following<product_of>, promote_inputs)
      .doc("Multiplies two tensors; integers wrap, and bools give their logical and.")
      .example("[2., 3.], [4., 5.]", "[8., 15.]")
      .symbol("*")
      .gradient(multiply_gradient, {"x", "y"})
      .elementwise<kScalarNumbers>([](auto x, auto y) { return wrapping(x) * wrapping(y); })
      .elementwise<DType::boolean>([](bool x, bool y) { return x && y; });

  unary(plugin, "square", following<square_of>, same_dtype, kNumbers)
      .doc("Multiplies each element by itself; integers wrap.")
      .example("[-3., 0.5]", "[9., 0.25]")
      .gradient(square_gradient, {"x"})
      .elementwise<kScalarNumbers>([](auto x) { return wrapping(x) * wrapping(x); });

  unary(plugin, "negative", following<negative_of>, same_dtype, kNumbers)
      .doc("Changes the sign of each element; integers wrap.")
      .example("[1., -2.]", "[-1., 2.]")
      .symbol("-")
      .gradient(negative_gradient)
      .elementwise<kScalarNumbers>([](auto x) { return -wrapping(x); });

  unary(plugin, "abs", following<magnitude_of>, same_dtype, kNumbers)
      .doc("Gives the magnitude of each element; the lowest signed integer stays as it is.")
      .example("[-1.5, 2.]", "[1.5, 2.]")
      .gradient(abs_gradient, {"x"})
      .elementwise<kScalarNumbers>([](auto x) { return magnitude(x); });

  unary(plugin, "sign", following<sign_of>, same_dtype, kNumbers)
      .doc("Gives -1, 0 or 1 by the sign of each element, and NaN for NaN.")
      .example("[-3., 0., 0.5]", "[-1., 0., 1.]")
      .gradient(zero_gradient)
      .elementwise<kScalarNumbers>([](auto x) { return signum(x); });
}

}  // namespace tenon::elementwise
