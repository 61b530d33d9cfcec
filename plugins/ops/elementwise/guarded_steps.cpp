// Two steps in one pass, so that a guard against the ends of the range costs no pass of its own.
#include <cmath>
#include <optional>

#include "rows.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

void decompose_multiply_floored(DecomposeContext& ctx) {
  ctx.set_output(0, ctx.call("maximum", {ctx.input(0), ctx.input(1)}) * ctx.input(2));
}

void decompose_scale_subtract(DecomposeContext& ctx) {
  ctx.set_output(0, (ctx.input(0) * ctx.input(1)) - ctx.input(2));
}

/// A gated activation floors its input, so that a closed gate takes -infinity to 0.
void fuse_floor_into_multiply(RewriteContext& ctx) {
  const std::optional<Node> clip = ctx.sole_producer(ctx.input(0), "clip");
  if (!clip || ctx.output().dtype() != DType::float32) {
    return;
  }
  const Value high = clip->input(2);
  if (high.is_constant() && high.rank() == 0 && high.read().item<double>() == INFINITY) {
    ctx.set_output(0, ctx.call("multiply_floored", {clip->input(0), clip->input(1), ctx.input(1)}));
  }
}

OperatorBuilder& guarded_step(Plugin& plugin, const char* name) {
  return with_vector_body(plugin.op(name, broadcast_inputs, promote_inputs), name)
      .internal()
      .input("x", kFloats)
      .input("y", kFloats)
      .input("z", kFloats)
      .output("result");
}

}  // namespace

TENON_REGISTER(plugin) {
  guarded_step(plugin, "multiply_floored")
      .doc("Raises x to at least y, and multiplies that by z.")
      .example("[-5., 3.], -1., [2., 2.]", "[-2., 6.]")
      .decompose(decompose_multiply_floored);

  guarded_step(plugin, "scale_subtract")
      .doc("Multiplies x by y, and subtracts z.")
      .example("[4., 6.], 0.5, [1., 1.]", "[1., 2.]")
      .decompose(decompose_scale_subtract);

  plugin.rewrite("fuse_floor_into_multiply", "multiply", fuse_floor_into_multiply,
                 {.device = "cpu", .stage = stages::kJoining, .takes_symbols = true});
}

}  // namespace tenon::elementwise
