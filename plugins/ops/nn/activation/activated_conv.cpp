#include <optional>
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

/// A weight of 16 bits stays so, and is widened by the kernel.
void activated_conv_dtype(DTypeContext& ctx) {
  if (!kHalves.contains(ctx.input(kConvWeight))) {
    ctx.convert_input(kConvWeight, DType::float32);
  }
  ctx.set_outputs(DType::float32);
}

/// Hands a convolution the 16-bit constant from which its weight was widened.
void keep_filters_narrow(RewriteContext& ctx) {
  // Fewer weights cost more time to widen in each run than their memory is worth.
  constexpr int64_t kFewestWeights = 16384;
  Values inputs = ctx.inputs();
  const Value weight = inputs[kConvWeight];
  const std::optional<Node> cast =
      weight.is_constant() ? ctx.producer(weight, "cast") : std::nullopt;
  if (cast && weight.dtype() == DType::float32 && kHalves.contains(cast->input(0).dtype()) &&
      ctx.attr<int64_t>("groups") == 1 && weight.shape().count().value() >= kFewestWeights) {
    inputs[kConvWeight] = cast->input(0);
    ctx.set_output(0, ctx.call("activated_conv", inputs, ctx.arguments()));
  }
}

void decompose_activated_conv(DecomposeContext& ctx) {
  Arguments arguments = ctx.arguments();
  std::erase_if(arguments, [](const Argument& one) { return one.name() == "activation"; });
  ctx.set_output(0, call_steps(activation_of(ctx), ctx.call("conv", ctx.inputs(), arguments)));
}

}  // namespace

TENON_REGISTER(plugin) {
  OperatorBuilder& op = plugin.op("activated_conv", activated_conv_shape, activated_conv_dtype);
  add_conv_schema(op, DType::float32)
      .doc("Does `conv` in float32, and takes each result through the steps of `activation`.")
      .example("[[[1., 2., 3.]]], [[[1., 10.]]], activation=[1., 0.5, 0.]", "[[[10.5, 16.]]]")
      .internal()
      .attr("activation", Floats())
      .decompose(decompose_activated_conv);

  // Separable blocks are joined first, and keep their few weights in float32.
  for (const char* matched : {"conv", "activated_conv"}) {
    plugin.rewrite("keep_filters_narrow", matched, keep_filters_narrow,
                   {.device = "cpu", .stage = stages::kJoining + 1, .takes_symbols = true});
  }
}

}  // namespace tenon::nn
