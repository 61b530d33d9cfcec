#include <string_view>
#include <tenon/plugin.hpp>

#include "gemm/gemm.hpp"
#include "packed_product.hpp"

namespace tenon::linalg {

using namespace sdk;

namespace {

enum LinearInput { kX, kWeight, kBias, kResidual };

gemm::Activation activation_of(const Attributes& attributes) {
  const auto name = attributes.attr<std::string_view>("activation");
  if (name == "none") {
    return gemm::Activation::none;
  }
  if (name == "relu") {
    return gemm::Activation::relu;
  }
  if (attributes.attr<bool>("strict")) {
    return name == "gelu" ? gemm::Activation::strict_gelu : gemm::Activation::strict_gelu_tanh;
  }
  return name == "gelu" ? gemm::Activation::gelu : gemm::Activation::gelu_tanh;
}

bool is_gelu(gemm::Activation activation) {
  return activation != gemm::Activation::none && activation != gemm::Activation::relu;
}

/// The number of outputs per row, from the first input that tells it.
Dim feature_count(const ShapeContext& ctx) {
  for (const int input : {kWeight, kBias, kResidual}) {
    if (ctx.has_input(input) && ctx.has_rank(input) && ctx.input(input).rank() > 0) {
      return ctx.input(input).at(-1);
    }
  }
  return Dim::unknown();
}

void linear_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(kX);
  require(x.rank() > 0, "'x' must have at least one axis, but is a scalar");

  Dim features = ctx.unify_input(kWeight, {x.at(-1), feature_count(ctx)},
                                 "'weight' must be a matrix with one row per column of 'x'")[1];
  if (ctx.has_input(kBias)) {
    features = ctx.unify_input(kBias, {features},
                               "'bias' must have one element per column of 'weight'")[0];
  }

  Shape output = x.with_size(-1, features);
  if (ctx.has_input(kResidual)) {
    output = ctx.unify_input(kResidual, output, "'residual' must have the output's shape");
  }
  ctx.set_output(0, output);
}

void linear_dtype(DTypeContext& ctx) {
  if (is_gelu(activation_of(ctx))) {
    promote_to_float(ctx);
  } else {
    promote_inputs(ctx);
  }
}

void linear_decomposition(DecomposeContext& ctx) {
  if (kHalves.contains(ctx.input(kX).dtype())) {
    compute_in_float32(ctx);
    return;
  }

  Value y = ctx.call("matmul", {ctx.input(kX), ctx.input(kWeight)});
  if (ctx.input(kBias)) {
    y = y + ctx.input(kBias);
  }

  const gemm::Activation activation = activation_of(ctx);
  if (activation == gemm::Activation::relu) {
    y = ctx.call("relu", {y});
  } else if (is_gelu(activation)) {
    const bool approximate = ctx.attr<std::string_view>("activation") == "gelu_tanh";
    y = ctx.call("gelu", {y}, {{"approximate", approximate}, {"strict", ctx.attr<bool>("strict")}});
  }
  ctx.set_output(0, ctx.input(kResidual) ? y + ctx.input(kResidual) : y);
}

void widening_linear_dtype(DTypeContext& ctx) { ctx.set_outputs(DType::float32); }

void widening_linear_decomposition(DecomposeContext& ctx) {
  ctx.set_output(0, ctx.call("linear", ctx.inputs(), ctx.arguments()));
}

class LinearKernel {
 public:
  explicit LinearKernel(PrepareContext& ctx)
      : product_(ctx),
        bias_(ctx, kBias),
        residual_(ctx, kResidual),
        activation_(activation_of(ctx)) {}

  void run(KernelContext& ctx) const {
    product_.run(
        ctx, {.bias = bias_.data(ctx), .activation = activation_, .residual = residual_.data(ctx)});
  }

 private:
  PackedProduct product_;
  StagedInput bias_;
  StagedInput residual_;
  gemm::Activation activation_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("linear", linear_shape, linear_dtype)
      .doc(
          "Computes activation(x @ weight + bias) + residual, a fully connected layer. `strict` is "
          "that of `gelu`.")
      .example("[[1., 2.]], [[1., -3.], [2., 1.]], [0.5, 0.5], activation='relu'", "[[5.5, 0.]]")
      .input("x", kNumbers)
      .input("weight", kNumbers)
      .input("bias", kNumbers)
      .optional()
      .input("residual", kNumbers)
      .optional()
      .output("y")
      .attr("activation", "none")
      .choices("none|relu|gelu|gelu_tanh")
      .since_revision(1)
      .attr("strict", false)
      .decompose(linear_decomposition)
      .kernel<LinearKernel>("cpu", {.dtypes = DType::float32, .strided = true});

  plugin.op("widening_linear", linear_shape, widening_linear_dtype)
      .doc("Computes `linear` in float32, with a weight that stays in 16 bits.")
      .example("[[1., 2.]], float16([[1., -3.], [2., 1.]]), [0.5, 0.5]", "[[5.5, -0.5]]")
      .internal()
      .input("x", DType::float32)
      .input("weight", kHalves)
      .input("bias", DType::float32)
      .optional()
      .input("residual", DType::float32)
      .optional()
      .output("y")
      .attr("activation", "none")
      .choices("none|relu|gelu|gelu_tanh")
      .attr("strict", false)
      .decompose(widening_linear_decomposition)
      .kernel<LinearKernel>("cpu", {.dtypes = DType::float32, .strided = true});
}

}  // namespace tenon::linalg
