#include <span>
#include <tenon/plugin.hpp>

#include "conv_loop.hpp"
#include "window/adjoint.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

void conv_input_gradient_shape(ShapeContext& ctx) {
  ctx.unify_input(0, convolved_shape(ctx, 2, 1), "'upstream' must have the convolution's shape");
  ctx.set_output(0, ctx.input(2));
}

void differentiate_conv_input_gradient(GradientContext& ctx) {
  const Value weight = ctx.input(1);
  if (ctx.wants(0)) {
    ctx.set_gradient(0, ctx.call("conv", {ctx.upstream(), weight}, ctx.arguments()));
  }
  if (ctx.wants(1)) {
    ctx.set_gradient(1, ctx.call("conv_weight_gradient", {ctx.input(0), ctx.upstream(), weight},
                                 ctx.arguments()));
  }
}

template <typename T>
void conv_input_gradient_loop(KernelContext& ctx) {
  const Convolution conv(ctx, ctx.output(0).shape(), ctx.input(1).shape(), ctx.input(0).shape());
  const T* y = ctx.input(0).data<T>();
  const T* weight = ctx.input(1).data<T>();
  const std::span<T> x(ctx.output(0).data<T>(), ctx.output(0).count());
  sum_products<ConvTensor::x>(conv, y, weight, x, ctx.threads());
}

}  // namespace

TENON_REGISTER(plugin) {
  OperatorBuilder& op = plugin.op("conv_input_gradient", conv_input_gradient_shape, adjoint_dtype);
  op.doc("Gives the gradient of `conv` for its input `x`, from the gradient of its output.")
      .example("[[[1., 2.]]], [[[1., 10.]]], [[[0., 0., 0.]]]", "[[[1., 12., 20.]]]")
      .input("upstream", kFloats)
      .input("weight", kFloats)
      .shape_input("x", kFloats)
      .output("gradient");
  add_conv_attributes(op)
      .gradient(differentiate_conv_input_gradient, {"upstream", "weight"})
      .kernel("cpu", conv_input_gradient_loop<float>,
              {.dtypes = DType::float32, .priority = kLoopPriority})
      .kernel("cpu", conv_input_gradient_loop<double>,
              {.dtypes = DType::float64, .priority = kLoopPriority})
      .decompose(compute_adjoint_in_float32);
}

}  // namespace tenon::nn
