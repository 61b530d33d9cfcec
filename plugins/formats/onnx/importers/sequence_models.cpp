// Layers of language models whose function bodies ONNX builds only for known shapes.

#include <cstdint>
#include <string_view>

#include "importer.hpp"

namespace tenon::onnx_format {
namespace {

void import_rotary_embedding(const ImportNode& node) {
  const auto per_token = [&](Value table) {
    return node.input(3) ? node.call("take", {table, node.input(3)}) : table;
  };
  node.emit("onnx.rotary_embedding",
            {node.input(0), per_token(node.input(1)), per_token(node.input(2))},
            {{"heads", node.attr<int64_t>("num_heads")},
             {"rotated", node.attr<int64_t>("rotary_embedding_dim")},
             {"interleaved", node.attr<bool>("interleaved")}});
}

void import_causal_conv_with_state(const ImportNode& node) {
  constexpr int64_t kTimeAxis = 2;
  const Value x = node.input(0);
  const Value weight = node.input(1);
  const auto activation = node.attr<std::string_view>("activation");
  require(activation == "none" || activation == "silu" || activation == "swish",
          "'activation' must be none, silu or swish, not '", activation, "'");

  const Value remembered = node.call("shape", {weight}, {{"start", kTimeAxis}}) - 1;
  const Value state_shape =
      node.call("concat", {node.call("shape", {x}, {{"stop", kTimeAxis}}), remembered});
  const Value past = node.input(3) ? node.call("broadcast_to", {node.input(3), state_shape})
                                   : node.call("full", {state_shape, node.number(0)});
  const Value history = node.call("concat", {past, x}, {{"axis", kTimeAxis}});
  node.emit("slice", {history, node.call("shape", {x}, {{"start", kTimeAxis}})},
            {{"stops", {INT64_MAX}}, {"axes", {kTimeAxis}}}, 1);

  const Values operands = {history, weight, node.input(2)};
  if (activation == "none") {
    node.emit("onnx.depthwise_conv", operands);
  } else {
    const Value sums = node.call("onnx.depthwise_conv", operands);
    node.emit("multiply", {sums, node.call("sigmoid", {sums})});
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("CausalConvWithState", import_causal_conv_with_state)
      .add("RotaryEmbedding", import_rotary_embedding);
}

}  // namespace tenon::onnx_format
