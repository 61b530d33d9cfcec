#include <numerics/precision.hpp>
#include <tenon/plugin.hpp>

#include "hooks.hpp"
#include "total.hpp"
#include "wide.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;

void prod_shape(ShapeContext& ctx) {
  reduction_shape(ctx);
  reduce_contents(ctx, 1, combine_wrapping<Multiply>);
}

/// Each element's share is the product of the others. Zeros are counted, not divided by, and the
/// whole product is held in float64, as it may be out of range where a share is not.
void prod_gradient(GradientContext& ctx) {
  using namespace numerics;
  const Value x = in_dtype(ctx.input(0), DType::float64);
  const Value vanishes = is_zero(x);
  const Value factors = replaced(x, vanishes, 1);
  const Value others = reduce_alike(ctx, "prod", factors) / factors;

  // A single other zero stays a factor, since the second derivative depends on it.
  const Value zeros = ctx.call("where", {vanishes, x, number_like(x, 0)});
  const Value other_zeros = reduce_alike(ctx, "sum", vanishes) - vanishes;
  const Value lone_zero =
      replaced(reduce_alike(ctx, "sum", zeros) - zeros,
               ctx.call("greater", {other_zeros, number_like(other_zeros, 1)}), 0);
  const Value shares =
      ctx.call("where", {is_zero(other_zeros), others, bounded(others) * lone_zero});
  ctx.set_gradient(0,
                   in_dtype(with_reduced_axes(ctx, ctx.upstream()) * shares, ctx.input(0).dtype()));
}

void prod_cpu(KernelContext& ctx) {
  const Groups groups(ctx);
  visit_total(ctx.input_dtype(0), [&]<typename T>() {
    T* products = ctx.output(0).data<T>();
    groups.for_each<T>(ctx, [&](int64_t index, const T* first) {
      Product<T> product;
      groups.for_each_member(first, [&](T element) { product.multiply(element); });
      products[index] = product.value();
    });
  });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("prod", prod_shape, widen_integers)
      .doc("Multiplies the elements along the given axes, or else along all.")
      .example("[[1., 2.], [3., 4.]], [0]", "[3., 8.]")
      .input("x")
      .contents_input("axes")
      .optional()
      .output("product")
      .attr("keepdims", false)
      .trait(OperatorTrait::reduces)
      .gradient(prod_gradient, {"x", "axes"})
      .decompose(compute_in_float32)
      .kernel("cpu", prod_cpu, {.dtypes = kTotals});
}

}  // namespace tenon::reduce
