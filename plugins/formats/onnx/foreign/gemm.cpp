#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numerics/precision.hpp>
#include <numerics/scaling.hpp>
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

/// A matrix product, and the factor that it still lacks, which may be absent.
struct Product {
  [[nodiscard]] Value scaled() const { return factor ? matrix * factor : matrix; }

  Value matrix;
  Value factor;
};

/// alpha * a @ b. Where a @ b would leave the range, as much of alpha as it takes goes into `a`.
Product scaled_product(const Builder& builder, Value a, Value b, double alpha) {
  using namespace numerics;
  if (alpha == 1 || alpha == 0 || !std::isfinite(alpha) || !kFloats.contains(a.dtype())) {
    const Value product = builder.call("matmul", {a, b});
    return {.matrix = alpha == 1 ? product : product * alpha, .factor = {}};
  }

  const Value exponents =
      exponent_of(peak_of(a, builder.integers(Extents{1}))) + exponent_of(peak_of(b, Value()));
  const double whole = std::floor(std::log2(std::abs(alpha)));
  const Value early =
      two_to_the(clipped(-excess_of(exponents), std::min(whole, 0.0), std::max(whole, 0.0)));
  return {.matrix = builder.call("matmul", {a * early, b}), .factor = alpha / early};
}

/// `plain` where it is finite. Elsewhere a term may have overflowed, so both are added again in a
/// smaller scale.
Value rescued_sum(Value plain, const Product& product, Value c, double alpha, double beta) {
  using namespace numerics;
  const double most = std::max(std::abs(alpha), std::abs(beta));
  const bool can_help = most > 1 && most <= 1 / least_normal(plain);
  if (!kFloats.contains(plain.dtype()) || !can_help) {
    return plain;
  }

  const Builder builder = plain.owner();
  const double scale = std::exp2(std::ceil(std::log2(most)));
  const Value share = (product.factor ? product.factor : number_like(plain, 1)) / scale;
  const Value small = (product.matrix * share) + (c * (beta / scale));
  const Value fits =
      builder.call("less", {builder.call("abs", {plain}), number_like(plain, INFINITY)});
  return builder.call("where", {fits, plain, small * scale});
}

/// Whether `c` surely has one element for each column.
bool is_bias(Value c, Value product) {
  return c.has_rank() && product.has_rank() &&
         surely_equal(c.shape(), Shape{product.shape().at(-1)});
}

void gemm_decomposition(DecomposeContext& ctx) {
  const auto alpha = ctx.attr<double>("alpha");
  const auto beta = ctx.attr<double>("beta");
  const Value c = beta == 0 ? Value() : ctx.input(2);
  const auto factor = [&](int input, const char* transposed) {
    return ctx.attr<bool>(transposed) ? ctx.call("transpose", {ctx.input(input)})
                                      : ctx.input(input);
  };

  // A product of 16-bit floats must not be rounded before it is scaled or added to.
  const bool has_halves = kHalves.contains(ctx.output().dtype());
  if (has_halves && (alpha != 1 || (c && (beta != 1 || !is_bias(c, ctx.output()))))) {
    compute_in_float32(ctx);
    return;
  }

  const Value a = factor(0, "transpose_a");
  const Value b = factor(1, "transpose_b");
  if (has_halves && c) {
    ctx.set_output(0, ctx.call("linear", {a, b, c}));
    return;
  }

  const Product product = scaled_product(ctx, a, b, alpha);
  Value sum = product.scaled();
  if (c) {
    sum = rescued_sum(sum + (beta == 1 ? c : c * beta), product, c, alpha, beta);
  }
  ctx.set_output(0, numerics::in_dtype(sum, ctx.output().dtype()));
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
