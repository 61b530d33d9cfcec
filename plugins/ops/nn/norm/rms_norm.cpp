// The root-mean-square norm of language models, and the rewrites that find it.

#include <optional>
#include <tenon/plugin.hpp>

#include "layer_norm.hpp"
#include "patterns/arithmetic_patterns.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

/// Replaces the call by the norm of `x`, if `root` is sqrt(mean(x^2) + epsilon).
void replace_if_root_of(RewriteContext& ctx, Value x, Value root) {
  const std::optional<Node> sqrt = ctx.sole_producer(root, "sqrt");
  const std::optional<Spread> spread = sqrt ? as_spread(ctx, sqrt->input(0), x) : std::nullopt;
  if (spread && have_same_type(x, ctx.output())) {
    ctx.set_output(
        0, ctx.call("rms_norm", {x}, {{"axis", spread->axis}, {"epsilon", spread->epsilon}}));
  }
}

/// The number that a value is 1 over.
Value denominator_of(const RewriteContext& ctx, Value value) {
  if (const std::optional<Node> reciprocal = ctx.sole_producer(value, "reciprocal")) {
    return reciprocal->input(0);
  }
  const std::optional<Node> divide = ctx.sole_producer(value, "divide");
  return divide && constant_number(divide->input(0)) == 1.0 ? divide->input(1) : Value();
}

void recognise_quotient(RewriteContext& ctx) {
  replace_if_root_of(ctx, ctx.input(0), ctx.input(1));
}

void recognise_product(RewriteContext& ctx) {
  for (int side = 0; side < 2 && !ctx.has_results(); ++side) {
    replace_if_root_of(ctx, ctx.input(side), denominator_of(ctx, ctx.input(1 - side)));
  }
}

/// Importers give `standardize`, whose statistics a model may want.
void recognise_standardized(RewriteContext& ctx) {
  for (int side = 0; side < 2 && !ctx.has_results(); ++side) {
    const std::optional<Node> norm = ctx.sole_producer(ctx.input(side), "standardize");
    if (!norm || norm->attr<bool>("centered") || norm->output() != ctx.input(side)) {
      continue;
    }

    const Value x = norm->input(0);
    const std::optional<int64_t> axis = first_of_trailing(norm->input(1), x.rank());
    const Value scale = ctx.input(1 - side);
    const bool is_alone = ctx.use_count(norm->output(1)) + ctx.use_count(norm->output(2)) +
                              ctx.use_count(norm->output(3)) ==
                          0;
    if (axis && is_alone && surely_equal(scale.shape(), x.shape().slice(*axis, x.rank()))) {
      ctx.set_output(0, ctx.call("rms_norm", {x, scale},
                                 {{"axis", *axis}, {"epsilon", norm->attr<double>("epsilon")}}));
    }
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("rms_norm", layer_norm_shape, promote_to_float)
      .doc("Divides the axes from `axis` on by the root of their mean square, then scales them.")
      .example("[[1., 7.]], [5., 10.], epsilon=0.", "[[1., 14.]]")
      .input("x")
      .input("scale")
      .optional()
      .output("y")
      .reuses("x")
      .attr("axis", -1)
      .attr("epsilon", 1e-5)
      .range(0)
      .decompose([](DecomposeContext& ctx) { decompose_layer_norm(ctx, Centering::none); })
      .kernel("cpu", [](KernelContext& ctx) { run_layer_norm(ctx, Centering::none); },
              {.dtypes = DType::float32 | DType::float64});

  const RewriteOptions options{.stage = stages::kRecognition, .takes_symbols = true};
  plugin.rewrite("rms_norm_quotient", "divide", recognise_quotient, options);
  plugin.rewrite("rms_norm_product", "multiply", recognise_product, options);
  plugin.rewrite("rms_norm_standardized", "multiply", recognise_standardized, options);
  plugin.rewrite(
      "rms_norm_scale", "multiply",
      [](RewriteContext& ctx) { absorb_into_norm(ctx, "rms_norm", 1); }, options);
}

}  // namespace tenon::nn
