#include <algorithm>
#include <tenon/plugin.hpp>

#include "conv_loop.hpp"
#include "window/adjoint.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

void conv_weight_gradient_shape(ShapeContext& ctx) {
  ctx.unify_input(0, convolved_shape(ctx, 1, 2), "'upstream' must have the convolution's shape");
  ctx.set_output(0, ctx.input(2));
}

void differentiate_conv_weight_gradient(GradientContext& ctx) {
  const Value x = ctx.input(1);
  if (ctx.wants(0)) {
    ctx.set_gradient(0, ctx.call("conv", {x, ctx.upstream()}, ctx.arguments()));
  }
  if (ctx.wants(1)) {
    ctx.set_gradient(
        1, ctx.call("conv_input_gradient", {ctx.input(0), ctx.upstream(), x}, ctx.arguments()));
  }
}

template <typename T>
void conv_weight_gradient_loop(KernelContext& ctx) {
  const Convolution conv(ctx, ctx.input(1).shape(), ctx.output(0).shape(), ctx.input(0).shape());
  const T* y = ctx.input(0).data<T>();
  const T* x = ctx.input(1).data<T>();
  T* weight = ctx.output(0).data<T>();

  std::fill_n(weight, ctx.output(0).count(), T{0});
  for_each_product(conv, ConvTensor::weight, ctx.threads(),
                   [=](ConvTerm term) { weight[term.weight] += y[term.y] * x[term.x]; });
}

}  // namespace

TENON_REGISTER(plugin) {
  OperatorBuilder& op =
      plugin.op("conv_weight_gradient", conv_weight_gradient_shape, adjoint_dtype);
  op.doc("Gives the gradient of `conv` for its weight, from the gradient of its output.")
      .example("[[[1., 10.]]], [[[1., 2., 3.]]], [[[0., 0.]]]", "[[[21., 32.]]]")
      .input("upstream", kFloats)
      .input("x", kFloats)
      .shape_input("weight", kFloats)
      .output("gradient");
  add_conv_attributes(op)
      .gradient(differentiate_conv_weight_gradient, {"upstream", "x"})
      .kernel("cpu", conv_weight_gradient_loop<float>,
              {.dtypes = DType::float32, .priority = kLoopPriority})
      .kernel("cpu", conv_weight_gradient_loop<double>,
              {.dtypes = DType::float64, .priority = kLoopPriority})
      .decompose(compute_adjoint_in_float32);
}

}  // namespace tenon::nn
