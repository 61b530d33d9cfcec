#include <cmath>
#include <functional>

#include "contents.hpp"
#include "rows.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

Dim is_equal(Dims x) { return verdict(surely_equal(x[0], x[1]), surely_different(x[0], x[1])); }
Dim is_unequal(Dims x) { return verdict(surely_different(x[0], x[1]), surely_equal(x[0], x[1])); }
Dim is_less(Dims x) { return verdict(surely_less(x[0], x[1]), surely_at_most(x[1], x[0])); }
Dim is_at_most(Dims x) { return verdict(surely_at_most(x[0], x[1]), surely_less(x[1], x[0])); }
Dim is_greater(Dims x) { return verdict(surely_less(x[1], x[0]), surely_at_most(x[0], x[1])); }
Dim is_at_least(Dims x) { return verdict(surely_at_most(x[1], x[0]), surely_less(x[0], x[1])); }

void comparison_dtype(DTypeContext& ctx) {
  ctx.promote(0, 2);
  ctx.set_outputs(DType::boolean);
}

/// Every integer is a finite float32, so integers need no bodies of their own.
void classification_dtype(DTypeContext& ctx) {
  promote_to_float(ctx);
  ctx.set_outputs(DType::boolean);
}

/// No rounding makes or hides a NaN, so a test for one need not keep a value from staying in
/// float32.
void test_for_nan_in_float32(RewriteContext& ctx) {
  if (kHalves.contains(ctx.input(0).dtype())) {
    compute_in_float32(ctx);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  binary(plugin, "equal", following<is_equal>, comparison_dtype)
      .doc("Tells where x equals y; NaN equals nothing.")
      .example("[1, 2, 3], 2", "[false, true, false]")
      .symbol("==")
      .elementwise<kScalarDTypes>(std::equal_to<>());

  binary(plugin, "not_equal", following<is_unequal>, comparison_dtype)
      .doc("Tells where x differs from y; NaN differs from everything.")
      .example("[1, 2, 3], 2", "[true, false, true]")
      .symbol("!=")
      .elementwise<kScalarDTypes>(std::not_equal_to<>());

  binary(plugin, "less", following<is_less>, comparison_dtype)
      .doc("Tells where x is less than y.")
      .example("[1, 2, 3], 2", "[true, false, false]")
      .symbol("<")
      .elementwise<kScalarDTypes>(std::less<>());

  binary(plugin, "less_equal", following<is_at_most>, comparison_dtype)
      .doc("Tells where x is at most y.")
      .example("[1, 2, 3], 2", "[true, true, false]")
      .symbol("<=")
      .elementwise<kScalarDTypes>(std::less_equal<>());

  binary(plugin, "greater", following<is_greater>, comparison_dtype)
      .doc("Tells where x is greater than y.")
      .example("[1, 2, 3], 2", "[false, false, true]")
      .symbol(">")
      .elementwise<kScalarDTypes>(std::greater<>());

  binary(plugin, "greater_equal", following<is_at_least>, comparison_dtype)
      .doc("Tells where x is at least y.")
      .example("[1, 2, 3], 2", "[false, true, true]")
      .symbol(">=")
      .elementwise<kScalarDTypes>(std::greater_equal<>());

  unary(plugin, "isnan", same_shape, classification_dtype)
      .doc("Tells which elements are NaN.")
      .example("[1., nan, inf]", "[false, true, false]")
      .elementwise<DType::float64>([](double x) { return std::isnan(x); });

  unary(plugin, "isinf", same_shape, classification_dtype)
      .doc("Tells which elements are infinite, of either sign.")
      .example("[1., nan, inf]", "[false, false, true]")
      .elementwise<DType::float64>([](double x) { return std::isinf(x); });

  plugin.rewrite("isnan_in_float32", "isnan", test_for_nan_in_float32,
                 {.device = "cpu", .takes_symbols = true});
}

}  // namespace tenon::elementwise
