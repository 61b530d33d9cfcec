#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

void idle_dropout_shape(ShapeContext& ctx) {
  same_shape(ctx);
  for (const int input : {1, 2}) {
    ctx.unify(ctx.input(input).count(), 1, "'ratio' and 'training' must have one element each");
  }
  if (ctx.integers(2)[0].is(1) && ctx.reals(1)[0] != 0) {
    unsupported("unsupported dropout in training mode");
  }
}

/// Reading the inputs makes the call wait until its shape hook has seen them.
void idle_dropout_decomposition(DecomposeContext& ctx) {
  if (!ctx.input(2).read().item<bool>() || ctx.input(1).read().item<double>() == 0) {
    ctx.set_output(0, ctx.input(0));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.idle_dropout", idle_dropout_shape, same_dtype)
      .doc("Passes a tensor on, and refuses a call that would have to drop elements at random.")
      .example("[1., 2.], 0.5, false", "[1., 2.]")
      .input("x", kFloats)
      .contents_input("ratio", kFloats)
      .contents_input("training", DType::boolean)
      .output("y")
      .decompose(idle_dropout_decomposition);
}

}  // namespace tenon::onnx_format
