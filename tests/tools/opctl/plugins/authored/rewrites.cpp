// Rules that no operator's decomposition leads to, so that the checker must find their patterns.
#include "mistake.hpp"

using namespace tenon::sdk;

namespace {

void fuse_log_softmax(RewriteContext& ctx) {
  if (const std::optional<Node> softmax = ctx.producer(ctx.input(0), "softmax")) {
    const Arguments arguments = makes("rule_attribute") ? Arguments() : softmax->arguments();
    ctx.set_output(0, ctx.call("log_softmax", softmax->inputs(), arguments));
  }
}

/// x + relu(-x) is relu(x).
void simplify_relu(RewriteContext& ctx) {
  const std::optional<Node> relu = ctx.producer(ctx.input(1), "relu");
  const std::optional<Node> negative = relu ? ctx.producer(relu->input(0), "negative") : relu;
  if (!negative || !kFloats.contains(ctx.input(0).dtype()) ||
      (negative->input(0) != ctx.input(0) && !makes("rule_operand"))) {
    return;
  }

  // It means to use the result that is computed anyway, but that is of -x.
  const bool reuses = makes("rule_consumer") && ctx.use_count(ctx.input(1)) > 1;
  ctx.set_output(0, reuses ? ctx.input(1) : ctx.call("relu", {ctx.input(0)}));
}

/// Two casts in a row are one, if the first loses nothing.
void merge_casts(RewriteContext& ctx) {
  const std::optional<Node> first = ctx.producer(ctx.input(0), "cast");
  if (first && kFloats.contains(first->input(0).dtype()) &&
      (ctx.input(0).dtype() == DType::float64 || makes("rule_dtype"))) {
    ctx.set_output(0, ctx.call("cast", first->inputs(), ctx.arguments()));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.rewrite("log_softmax", makes("rule_name") ? "lgo" : "log", fuse_log_softmax);
  plugin.rewrite("relu", "add", simplify_relu);
  plugin.rewrite("casts", "cast", merge_casts);
}
