// Does on bytes what only moves or picks dequantised values.

#include <optional>
#include <string>

#include "patterns.hpp"

namespace tenon::quant {
namespace {

/// The bytes behind a value, if the `quantize` at hand would give just those back.
Value unchanged_steps(const RewriteContext& ctx, Value value) {
  const std::optional<Quantized> source = dequantized_from(ctx, value);
  const bool is_same = source && source->steps.dtype() == ctx.output().dtype() &&
                       is_ordinary_scale(source->scale) && single_number(source->zero) &&
                       single_number(source->scale) == single_number(ctx.input(1)) &&
                       single_number(source->zero) == single_number(ctx.input(2));
  return is_same ? source->steps : Value();
}

Value call_on(const Builder& builder, const Node& node, Value first) {
  Values inputs = node.inputs();
  inputs[0] = first;
  return builder.call(std::string(node.op()), inputs, node.arguments());
}

void drop_round_trip(RewriteContext& ctx) {
  if (const Value steps = unchanged_steps(ctx, ctx.input(0))) {
    ctx.set_output(0, steps);
    return;
  }

  const std::optional<Node> node = ctx.producer(ctx.input(0));
  if (node && node->output_count() == 1 &&
      (node->op() == "max_pool" || node->op() == "reshape" || node->op() == "transpose")) {
    if (const Value steps = unchanged_steps(ctx, node->input(0))) {
      ctx.set_output(0, call_on(ctx, *node, steps));
    }
  }
}

/// Keeps a table of embeddings in bytes.
void take_before_dequantizing(RewriteContext& ctx) {
  const std::optional<Quantized> table = dequantized_from(ctx, ctx.input(0));
  if (table && table->steps.is_constant() && table->is_uniform()) {
    ctx.set_output(
        0, ctx.call("dequantize", {call_on(ctx, ctx, table->steps), in_shape(table->scale, {}),
                                   in_shape(table->zero, {})}));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.rewrite("drop_requantization", "quantize", drop_round_trip, {.takes_symbols = true});
  plugin.rewrite("take_bytes", "take", take_before_dequantizing, {.takes_symbols = true});
}

}  // namespace tenon::quant
