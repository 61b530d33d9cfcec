// An operator whose shape hook meets a conflict and then reports success, as MXNet's `where` did.

#include <tenon/plugin.hpp>

using namespace tenon::sdk;

namespace {

void careless_shape(ShapeContext& ctx) {
  try {
    ctx.unify_input(1, ctx.input(0), "the operands must have one shape");
    ctx.log(LogLevel::info, "the hook took the shapes to be one");
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): this is the carelessness.
  }
  ctx.set_output(0, ctx.input(0));
}

void announce(KernelContext& ctx) {
  ctx.log(LogLevel::info, "a kernel ran");
  copy_tensor(ctx.input(0), ctx.output(0));
}

}  // namespace

TENON_PLUGIN(careless, "1.0.0", plugin) {
  plugin.op("careless.first", careless_shape, same_dtype)
      .input("x")
      .input("y")
      .output("first")
      .kernel("cpu", announce);
  plugin.op("careless.announce", same_shape, same_dtype)
      .input("x")
      .output("same")
      .kernel("cpu", announce);
}
