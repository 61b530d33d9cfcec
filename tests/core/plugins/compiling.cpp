// Operators that show how often, and on what, the compiler does its work.

#include <tenon/plugin.hpp>

using namespace tenon::sdk;

namespace {

/// Copies its input, and logs each time that it is prepared.
class Copy {
 public:
  explicit Copy(PrepareContext& ctx) { ctx.log(LogLevel::info, "prepared"); }

  static void run(KernelContext& ctx) { copy_tensor(ctx.input(0), ctx.output(0)); }
};

/// Multiplies by 1 below 16 elements, and by 2 from there on.
void step_by_guard(RewriteContext& ctx) {
  ctx.log(LogLevel::info, "rewritten");
  ctx.set_output(0, ctx.input(0) * (ctx.is_less(ctx.input(0).shape().count(), 16) ? 1 : 2));
}

void times_count(DecomposeContext& ctx) {
  ctx.set_output(0, ctx.input(0) * ctx.input(0).shape().count().value());
}

void name_producer(RewriteContext& ctx) {
  const std::optional<Node> producer = ctx.producer(ctx.input(1));
  ctx.log(LogLevel::info, to_text("made by ", producer ? producer->op() : "nothing"));
  if (producer) {
    ctx.set_output(0, ctx.input(0) + producer->input(0));
  }
}

void widen(KernelContext& ctx) {
  ctx.log(LogLevel::info, "widened");
  copy_tensor(ctx.input(0), ctx.output(0));
}

OperatorBuilder& unary(Plugin& plugin, const char* name) {
  return plugin.op(name, same_shape, same_dtype).input("x").output("y");
}

}  // namespace

TENON_PLUGIN(compiling, "1.0.0", plugin) {
  unary(plugin, "compiling.copy").kernel<Copy>("cpu");
  unary(plugin, "compiling.widen").kernel("cpu", widen);
  unary(plugin, "compiling.decomposed_count").decompose(times_count);

  unary(plugin, "compiling.step");
  plugin.rewrite("step", "compiling.step", step_by_guard, {.takes_symbols = true});

  unary(plugin, "compiling.rewritten_count");
  plugin.rewrite("count", "compiling.rewritten_count",
                 [](RewriteContext& ctx) { times_count(ctx); });

  plugin.op("compiling.add_source", same_shape, same_dtype).input("x").input("weight").output("y");
  plugin.rewrite("add_source", "compiling.add_source", name_producer);
}
