// ONNX Runtime's kinds of attention.

#include "importers/microsoft_attention.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "importers/microsoft_caches.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

void refuse_input(const ImportNode& node, size_t index, const char* name) {
  if (node.input(index)) {
    unsupported("unsupported input '", name, "'");
  }
}

void refuse_flag(const ImportNode& node, const char* name) {
  if (node.attr<bool>(name)) {
    unsupported("unsupported attribute '", name, "'");
  }
}

/// A scale of 0 stands for the usual one.
Arguments with_heads_and_scale(const ImportNode& node, Arguments others) {
  others.emplace_back("heads", node.attr<int64_t>("num_heads"));
  if (node.attr<double>("scale") != 0) {
    others.emplace_back("scale", node.attr<double>("scale"));
  }
  return others;
}

Arguments multi_head_arguments(const ImportNode& node) {
  Arguments arguments = {{"causal", node.attr<bool>("unidirectional")}};
  if (node.has_attr("mask_filter_value")) {
    arguments.emplace_back("masked", node.attr<double>("mask_filter_value"));
  }
  return with_heads_and_scale(node, std::move(arguments));
}

void import_projecting_attention(const ImportNode& node) {
  refuse_input(node, 6, "past_sequence_length");
  const Value projections = node.call("linear", {node.input(0), node.input(1), node.input(2)});
  emit_self_attention(node, projections, node.input(3), node.input(4), node.input(5));
}

/// The operands in a tensor of (batch, tokens, heads, operands, features), with their heads joined.
Values unpacked_heads(const ImportNode& node, Value packed, int count) {
  const Value sizes = node.call("stack", {size_of(node, packed, 0), size_of(node, packed, 1),
                                          size_of(node, packed, 2) * size_of(node, packed, 4)});
  Values operands = node.call_all("split", {packed}, {{"count", count}, {"axis", 3}}, count);
  for (Value& operand : operands) {
    operand = node.call("reshape", {operand, sizes});
  }
  return operands;
}

void import_multi_head_attention(const ImportNode& node) {
  constexpr size_t kPastLength = 8;
  refuse_input(node, kPastLength, "past_sequence_length");
  refuse_input(node, kPastLength + 1, "cache_indirection");

  Values inputs = node.inputs();
  inputs.resize(kPastLength);
  require(inputs[1] || !inputs[2], "'value' needs 'key'");
  if (!inputs[2]) {
    const int first = inputs[1] ? 1 : 0;
    std::ranges::copy(unpacked_heads(node, inputs[first], 3 - first), inputs.begin() + first);
  }
  node.emit_all({.op = "onnx.multi_head_attention",
                 .inputs = std::move(inputs),
                 .arguments = multi_head_arguments(node)});
}

Arguments group_query_arguments(const ImportNode& node) {
  const auto stage = node.attr<int64_t>("qk_output");
  require(stage >= 0 && stage <= 2, "'qk_output' cannot be ", stage);
  require(stage != 0 || !node.wants_output(3), "the output of scores needs 'qk_output'");

  Arguments arguments = {{"key_heads", node.attr<int64_t>("kv_num_heads")},
                         {"cap", node.attr<double>("softcap")},
                         {"causal", node.attr<bool>("causal")},
                         {"evicts", node.attr<bool>("sliding_window_cache")},
                         {"interleaved", node.attr<bool>("rotary_interleaved")},
                         {"shown", stage == 2 ? "weights" : "masked"}};
  if (const auto window = node.attr<int64_t>("local_window_size"); window != -1) {
    require(window > 0 && node.attr<bool>("causal"),
            "'local_window_size' must be -1, or positive if attention is causal");
    arguments.emplace_back("window", window);
  }
  return with_heads_and_scale(node, std::move(arguments));
}

void import_group_query_attention(const ImportNode& node) {
  enum Input : uint8_t { kCos = 7, kSin, kPositions, kBias, kSinks, kNorm = 14, kCounts = 16 };

  refuse_input(node, kNorm, "q_norm_weight");
  refuse_input(node, kNorm + 1, "k_norm_weight");

  const bool rotates = node.attr<bool>("do_rotary");
  require(!rotates || (node.input(kCos) && node.input(kSin)),
          "'do_rotary' needs 'cos_cache' and 'sin_cache'");
  const auto if_rotating = [&](size_t index) { return rotates ? node.input(index) : Value(); };

  Value sinks = node.input(kSinks);
  if (!sinks && node.attr<int64_t>("smooth_softmax") == 1) {
    sinks = node.call("full", {node.integers({node.attr<int64_t>("num_heads")}), node.number(0)});
  }

  const Value lengths = node.call("add", {node.cast(node.input(5), DType::int64), node.integer(1)});
  NodeSpec call{.op = "onnx.group_query_attention",
                .inputs = {node.input(0), node.input(1), node.input(2), lengths, node.input(6),
                           node.input(3), node.input(4), if_rotating(kCos), if_rotating(kSin),
                           if_rotating(kPositions), node.input(kBias), sinks, node.input(kCounts)},
                .arguments = group_query_arguments(node)};

  const bool is_quantized = node.attr<std::string_view>("k_quant_type") != "NONE" ||
                            node.attr<std::string_view>("v_quant_type") != "NONE" ||
                            (node.input(3) && node.input(3).dtype() != node.dtype());
  if (is_quantized) {
    emit_with_quantized_cache(node, std::move(call));
  } else {
    node.emit_all(std::move(call));
  }
}

/// `scale` and `is_packed_batching` change no result in ONNX Runtime.
void import_rotary_at(const ImportNode& node) {
  const auto heads = node.attr<int64_t>("num_heads");
  const auto rotated = node.attr<int64_t>("rotary_embedding_dim");
  require(rotated == 0 || heads > 0, "'rotary_embedding_dim' needs 'num_heads'");
  node.emit(
      "onnx.rotary_at", node.inputs(),
      {{"heads", heads}, {"rotated", rotated}, {"interleaved", node.attr<bool>("interleaved")}});
}

}  // namespace

void emit_self_attention(const ImportNode& node, Value projections, Value mask, Value past,
                         Value score_bias) {
  refuse_flag(node, "do_rotary");
  refuse_flag(node, "past_present_share_buffer");

  const Ints sizes = node.attr<Ints>("qkv_hidden_sizes");
  require(sizes.empty() || sizes.size() == 3, "'qkv_hidden_sizes' must have length 3");
  Values inputs =
      node.call_all("split", {projections, sizes.empty() ? Value() : node.integers(sizes)},
                    {{"count", 3}, {"axis", -1}}, 3);
  inputs.insert(inputs.end(), {Value(), mask, score_bias});
  if (past) {
    for (const Value half : node.call_all("split", {past}, {{"count", 2}}, 2)) {
      inputs.push_back(node.call("squeeze", {half}, {{"axes", {0}}}));
    }
  }

  if (!node.wants_output(1)) {
    node.emit("onnx.multi_head_attention", inputs, multi_head_arguments(node));
    return;
  }
  const Values results =
      node.call_all("onnx.multi_head_attention", inputs, multi_head_arguments(node), 3);
  node.set_output(0, results[0]);
  node.emit("stack", {results[1], results[2]}, {}, 1);
}

TENON_REGISTER(plugin) {
  Importers::of(plugin, kMicrosoftDomain)
      .add("Attention", import_projecting_attention,
           {.inputs = "input:T weights:T bias?:T mask_index?:int32 past?:T attention_bias?:T "
                      "past_sequence_length?:int32",
            .outputs = "output present?",
            .attributes = "num_heads:int scale?:float mask_filter_value?:float do_rotary?:int "
                          "past_present_share_buffer?:int qkv_hidden_sizes?:ints "
                          "unidirectional?:int rotary_embedding_dim?:int"})
      .add(
          "MultiHeadAttention", import_multi_head_attention,
          {.inputs = "query:T key?:T value?:T bias?:T key_padding_mask?:int32 attention_bias?:T "
                     "past_key?:T past_value?:T past_sequence_length?:int32 "
                     "cache_indirection?:int32",
           .outputs = "output present_key? present_value? qk?",
           .attributes = "num_heads:int scale?:float mask_filter_value?:float unidirectional?:int"})
      .add("GroupQueryAttention", import_group_query_attention,
           {.inputs = "query:T key?:T value?:T past_key?:C past_value?:C seqlens_k:int32 "
                      "total_sequence_length:int32 cos_cache?:T sin_cache?:T position_ids?:int64 "
                      "attention_bias?:T head_sink?:T k_scale?:float32 v_scale?:float32 "
                      "q_norm_weight?:T k_norm_weight?:T query_seqlens?:int32",
            .outputs = "output present_key? present_value? output_qk?",
            .attributes = "num_heads:int kv_num_heads:int scale?:float softcap?:float causal:int=1 "
                          "local_window_size:int=-1 do_rotary?:int rotary_interleaved?:int "
                          "smooth_softmax?:int qk_output?:int sliding_window_cache?:int "
                          "k_quant_type:string=NONE v_quant_type:string=NONE "
                          "kv_cache_bit_width?:int qk_norm_epsilon?:float q_norm_epsilon?:float "
                          "k_norm_epsilon?:float",
            .types = {{"T", kFloats}, {"C", kFloats | DType::int8 | DType::uint8}}})
      .add("RotaryEmbedding", import_rotary_at,
           {.inputs = "input:T position_ids:int64 cos_cache:T sin_cache:T",
            .attributes = "num_heads?:int rotary_embedding_dim?:int interleaved?:int "
                          "is_packed_batching?:int scale?:float"});
}

}  // namespace tenon::onnx_format
