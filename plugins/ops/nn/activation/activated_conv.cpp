#include <tenon/plugin.hpp>

#include "activation.hpp"
#include "conv/conv.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

void activated_conv_shape(ShapeContext& ctx) {
  activation_of(ctx);
  conv_shape(ctx);
}

void decompose_activated_conv(DecomposeContext& ctx) {
  Arguments arguments = ctx.arguments();
  std::erase_if(arguments, [](const Argument& one) { return one.name() == "activation"; });
  ctx.set_output(0, call_steps(activation_of(ctx), ctx.call("conv", ctx.inputs(), arguments)));
}

}  // namespace

TENON_REGISTER(plugin) {
  OperatorBuilder& op = plugin.op("activated_conv", activated_conv_shape, promote_inputs);
  add_conv_schema(op, DType::float32)
      .doc("Does what `conv` does, and then takes each result through the steps of `activation`.")
      .example("[[[1., 2., 3.]]], [[[1., 10.]]], activation=[1., 0.5, 0.]", "[[[10.5, 16.]]]")
      .internal()
      .attr("activation", Floats())
      .decompose(decompose_activated_conv);
}

}  // namespace tenon::nn
