// Layers of language models.

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "importer.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

Arguments attention_arguments(const ImportNode& node) {
  constexpr int kMaskMayBeShort = 24;
  constexpr std::array kStages = {"scaled", "capped", "masked", "weights"};
  const auto stage = node.attr<int64_t>("qk_matmul_output_mode");
  require(stage >= 0 && stage < std::ssize(kStages), "'qk_matmul_output_mode' cannot be ", stage);

  Arguments arguments = {{"causal", node.attr<bool>("is_causal")},
                         {"cap", node.attr<double>("softcap")},
                         {"shown", kStages[stage]},
                         {"short_mask", node.opset() >= kMaskMayBeShort}};
  for (const auto& [name, onnx_name] : {std::pair{"heads", "q_num_heads"},
                                        {"key_heads", "kv_num_heads"},
                                        {"before", "left_window_size"},
                                        {"after", "right_window_size"}}) {
    if (node.has_attr(onnx_name)) {
      arguments.emplace_back(name, node.attr<int64_t>(onnx_name));
    }
  }
  if (node.has_attr("scale")) {
    arguments.emplace_back("scale", node.attr<double>("scale"));
  }
  if (node.has_attr("softmax_precision")) {
    const auto precision = node.attr<DType>("softmax_precision");
    require(kFloats.contains(precision), "'softmax_precision' cannot be ", precision);
    arguments.emplace_back("precision", precision);
  }
  return arguments;
}

void import_attention(const ImportNode& node) {
  node.emit_all(
      {.op = "onnx.attention", .inputs = node.inputs(), .arguments = attention_arguments(node)});
}

void import_swi_glu(const ImportNode& node) {
  const DType working = promote(node.dtype(), DType::float32);
  const Value gate = node.cast(node.call("match_shape", {node.input(0), node.input(1)}), working);
  const Value swish = gate * node.call("sigmoid", {gate * node.attr<double>("alpha")});
  node.emit("cast", {swish * node.cast(node.input(1), working)}, {{"dtype", node.dtype()}});
}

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
  const Value zeros = node.call("broadcast_to", {node.number(0), state_shape});
  const Value past = node.input(3) ? node.call("match_shape", {node.input(3), zeros}) : zeros;
  const Value history = node.call("concat", {past, x}, {{"axis", kTimeAxis}});
  node.emit("slice", {history, node.call("shape", {x}, {{"start", kTimeAxis}})},
            {{"stops", {INT64_MAX}}, {"axes", {kTimeAxis}}}, 1);

  if (activation == "none") {
    node.emit("onnx.depthwise_conv", {history, weight, node.input(2)});
    return;
  }
  const Value sums = node.call("onnx.depthwise_conv", {numerics::widened(history),
                                                       wide_input(node, 1), wide_input(node, 2)});
  emit_narrowed(node, "multiply", {sums, node.call("sigmoid", {sums})});
}

/// ONNX's own function for it would broadcast a state of the wrong shape.
void import_linear_attention(const ImportNode& node) {
  const auto features_of = [&](size_t input, Value heads) {
    return node.call("floor_divide", {size_of(node, node.input(input), -1), heads});
  };
  const Value heads = node.integer(node.attr<int64_t>("kv_num_heads"));
  const Value query_heads = node.integer(node.attr<int64_t>("q_num_heads"));
  require_sizes(
      node, node.input(3),
      {size_of(node, node.input(0), 0), heads, features_of(0, query_heads), features_of(2, heads)});
  node.expand_function_body();
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("Attention", import_attention)
      .add("CausalConvWithState", import_causal_conv_with_state)
      .add("LinearAttention", import_linear_attention)
      .add("RotaryEmbedding", import_rotary_embedding)
      .add("SwiGLU", import_swi_glu);
}

}  // namespace tenon::onnx_format
