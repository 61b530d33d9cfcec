#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

/// The rows and columns of a factor, after any transposition.
Shape factor_shape(ShapeContext& ctx, int input, const char* transposed) {
  const Shape shape = ctx.partial_input(input).value_or(Shape::filled(2, Dim::unknown()));
  require(shape.rank() == 2, "'a' and 'b' must be matrices\nrank ", shape.rank(), " is not 2");
  return ctx.attr<bool>(transposed) ? Shape{shape[1], shape[0]} : shape;
}

void gemm_shape(ShapeContext& ctx) {
  const Shape a = factor_shape(ctx, 0, "transpose_a");
  const Shape b = factor_shape(ctx, 1, "transpose_b");
  ctx.unify(a[1], b[0], "'a' must have as many columns as 'b' has rows");

  const Shape product{a[0], b[1]};
  ctx.set_output(0, product);
  if (!ctx.has_input(2)) {
    return;
  }

  constexpr const char* kRule = "'c' must broadcast to the shape of the product";
  const Shape c = ctx.input(2);
  require(c.rank() <= 2, kRule, "\nrank ", c.rank(), " is more than 2");
  for (int64_t axis = 0; axis < c.rank(); ++axis) {
    if (surely_different(c[axis], 1)) {
      ctx.unify(c[axis], product.at(axis - c.rank()), kRule, axis);
    }
  }
}

void gemm_decomposition(DecomposeContext& ctx) {
  const auto factor = [&](int input, const char* transposed) {
    return ctx.attr<bool>(transposed) ? ctx.call("transpose", {ctx.input(input)})
                                      : ctx.input(input);
  };
  const auto scaled = [&](Value term, const char* name) {
    return ctx.attr<double>(name) == 1 ? term : term * ctx.attr<double>(name);
  };

  const Value product = ctx.call("matmul", {factor(0, "transpose_a"), factor(1, "transpose_b")});
  Value sum = scaled(product, "alpha");
  if (ctx.input(2) && ctx.attr<double>("beta") != 0) {
    sum = sum + scaled(ctx.input(2), "beta");
  }

  const DType dtype = ctx.output().dtype();
  ctx.set_output(0, sum.dtype() == dtype ? sum : ctx.call("cast", {sum}, {{"dtype", dtype}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.gemm", gemm_shape, promote_inputs)
      .doc("Computes alpha * a @ b + beta * c for two matrices, each perhaps transposed.")
      .example("[[1., 2.]], [[3., 4.]], [10.], transpose_b=true", "[[21.]]")
      .input("a", kNumbers)
      .input("b", kNumbers)
      .input("c", kNumbers)
      .optional()
      .output("y")
      .attr("alpha", 1.0)
      .attr("beta", 1.0)
      .attr("transpose_a", false)
      .attr("transpose_b", false)
      .decompose(gemm_decomposition);
}

}  // namespace tenon::onnx_format
