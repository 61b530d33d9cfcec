#include <tenon/plugin.hpp>

#include "reshape.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

void match_shape_shape(ShapeContext& ctx) {
  ctx.set_output(0, ctx.unify_inputs("the shapes must be equal"));
}

void match_shape_gradient(GradientContext& ctx) { ctx.set_gradient(0, ctx.upstream()); }

/// For the writer of a format, which has no way to state the condition.
void match_shape_decompose(DecomposeContext& ctx) { ctx.set_output(0, ctx.input(0)); }

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("match_shape", match_shape_shape, same_dtype)
      .doc("Gives `x` as it is, and fails unless it has the shape of `like`.")
      .example("[1., 2.], [0, 0]", "[1., 2.]")
      .input("x")
      .shape_input("like")
      .output("same")
      .view(reshape_view)
      .decompose(match_shape_decompose)
      .gradient(match_shape_gradient);
}

}  // namespace tenon::layout
