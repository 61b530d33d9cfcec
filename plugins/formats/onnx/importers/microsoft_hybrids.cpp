// What ONNX Runtime's model builder writes for decoders that mix attention with recurrences, or
// text with images.

#include <algorithm>
#include <cstdint>
#include <numerics/norms.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "importers/steps.hpp"

namespace tenon::onnx_format::hybrids {
namespace {

/// Refuses a node that gives an attribute any value but one.
void refuse_unless(const ImportNode& node, const char* name, int64_t only) {
  if (node.has_attr(name) && node.attr<int64_t>(name) != only) {
    unsupported("unsupported attribute '", name, "'");
  }
}

/// The shape of `x`, with these sizes in place of its last.
Value sizes_with_last(const ImportNode& node, Value x, const Values& last) {
  return node.call("concat", {node.call("shape", {x}, {{"stop", -1}}), node.call("stack", last)});
}

void import_causal_conv(const ImportNode& node) {
  refuse_unless(node, "ndim", 1);
  refuse_unless(node, "dilation", 1);
  refuse_unless(node, "channels_last", 0);
  refuse_unless(node, "state_window", 0);
  node.emit_as("CausalConvWithState", node.inputs(),
               {{"activation", std::string(node.attr<std::string_view>("activation"))}});
}

/// Repeats each head of `width` features, so that there are `count`.
Value repeated_heads(const ImportNode& node, Value x, Value width, int64_t count) {
  const Value given = node.call("floor_divide", {size_of(node, x, -1), width});
  const Value repeats = node.call("floor_divide", {node.integer(count), given});
  const Value heads =
      node.call("reshape", {x, sizes_with_last(node, x, {given, node.integer(1), width})});
  const Value copies =
      node.call("broadcast_to", {heads, sizes_with_last(node, x, {given, repeats, width})});
  return node.call("reshape", {copies, sizes_with_last(node, x, {width * count})});
}

/// Unlike ONNX's, it lets several heads of values share a query or a key.
void import_linear_attention(const ImportNode& node) {
  refuse_unless(node, "state_window", 0);
  const auto query_heads = node.attr<int64_t>("q_num_heads");
  const auto value_heads = node.attr<int64_t>("kv_num_heads");
  require(query_heads > 0 && value_heads > 0, "the numbers of heads must be positive");

  Values inputs = node.inputs();
  const Value width =
      node.call("floor_divide", {size_of(node, inputs[0], -1), node.integer(query_heads)});
  if (query_heads < value_heads) {
    inputs[0] = repeated_heads(node, inputs[0], width, value_heads);
  }
  inputs[1] = repeated_heads(node, inputs[1], width, value_heads);
  node.emit_as("LinearAttention", inputs,
               {{"q_num_heads", std::max(query_heads, value_heads)},
                {"kv_num_heads", value_heads},
                {"scale", node.attr<double>("scale")},
                {"update_rule", std::string(node.attr<std::string_view>("update_rule"))}});
}

void import_linear_attention_gate(const ImportNode& node) {
  const Value steps = node.call("softplus", {node.call("add", {wide_input(node), node.input(1)})});
  emit_rounded(node, node.call("multiply", {steps, node.input(2)}));
  if (node.wants_output(1)) {
    require(static_cast<bool>(node.input(3)), "the output 'beta' needs the input 'b'");
    node.emit("sigmoid", {node.input(3)}, {}, 1);
  }
}

void import_gated_rms_norm(const ImportNode& node) {
  const auto activation = node.attr<std::string_view>("activation");
  require(activation == "silu" || activation == "swish" || activation == "sigmoid",
          "'activation' must be silu, swish or sigmoid, not '", activation, "'");

  const Value x = wide_input(node);
  const Value scale = node.call("reshape", {wide_input(node, 1), node.integers({-1})});
  const Value width = size_of(node, scale, 0);
  const Value heads = node.call("floor_divide", {size_of(node, x, -1), width});
  const Value sizes = sizes_with_last(node, x, {heads, width});
  const Value gate = node.call("reshape", {wide_input(node, 2), sizes});
  const Value sigmoid = node.call("sigmoid", {gate});

  const numerics::Standardized rows = numerics::standardize(
      node.call("reshape", {x, sizes}), node.integers({-1}), node.attr<double>("epsilon"), false);
  const Value gated = rows.values * scale * (activation == "sigmoid" ? sigmoid : gate * sigmoid);
  emit_rounded(node, node.call("reshape", {gated, node.call("shape", {x})}));
}

void import_gated_add(const ImportNode& node) {
  if (node.input(3)) {
    unsupported("unsupported input 'gate_weight'");
  }
  node.emit("add", {node.input(0), node.call("multiply", {node.input(1), node.input(2)})});
}

/// A token's time, row and column.
constexpr int64_t kStreams = 3;

/// For each pair of features, the stream that turns it.
std::vector<int64_t> streams_of_pairs(const ImportNode& node) {
  constexpr int64_t kLongestSection = 1 << 16;
  const Ints sections = node.attr<Ints>("mrope_section");
  const auto fits = [](int64_t size) { return size >= 0 && size <= kLongestSection; };
  require(sections.size() == kStreams && std::ranges::all_of(sections, fits),
          "'mrope_section' must have three sizes from 0 to ", kLongestSection);
  const auto layout = node.attr<int64_t>("mrope_layout");
  require(layout == 0 || layout == 1, "'mrope_layout' must be 0 or 1, not ", layout);

  std::vector<int64_t> streams;
  for (int64_t stream = 0; stream < kStreams; ++stream) {
    streams.insert(streams.end(), sections[stream], stream);
  }
  for (int64_t pair = 0; layout == 1 && pair < std::ssize(streams); ++pair) {
    streams[pair] = pair / kStreams < sections[pair % kStreams] ? pair % kStreams : 0;
  }
  return streams;
}

void import_multimodal_rotary(const ImportNode& node) {
  refuse_unless(node, "is_packed_batching", 0);
  const std::vector<int64_t> of_pairs = streams_of_pairs(node);
  for (const Value table : {node.input(2), node.input(3)}) {
    require_sizes(node, table,
                  {size_of(node, node.input(2), 0), node.integer(std::ssize(of_pairs))});
  }
  require_sizes(
      node, node.input(1),
      {node.integer(kStreams), size_of(node, node.input(0), 0), size_of(node, node.input(0), -2)});

  const Value streams = node.call("expand_dims", {node.integers(of_pairs)}, {{"axes", {0, 1, 2}}});
  const Value places = node.call(
      "onnx.checked", {node.input(1), node.integer(0), size_of(node, node.input(2), 0) - 1},
      {{"rule", "a position must lie within 'cos_cache' and 'sin_cache'"}});

  const auto per_token = [&](Value table) {
    const Value angles =
        node.call("take_along_axis", {node.call("take", {table, places}), streams}, {{"axis", 0}});
    return node.call("squeeze", {angles}, {{"axes", {0}}}) * node.attr<double>("scale");
  };
  node.emit("onnx.rotary_embedding",
            {node.input(0), per_token(node.input(2)), per_token(node.input(3))},
            {{"heads", node.attr<int64_t>("num_heads")},
             {"rotated", node.attr<int64_t>("rotary_embedding_dim")},
             {"interleaved", node.attr<bool>("interleaved")}});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin, kMicrosoftDomain)
      .add("CausalConvWithState", import_causal_conv,
           {.inputs = "input:T weight:T bias?:T past_state?:T",
            .outputs = "output present_state",
            .attributes = "activation:string=none ndim?:int dilation?:int channels_last?:int "
                          "state_window?:int"})
      .add("GatedAdd", import_gated_add, {.inputs = "X:T Y:T gate:T gate_weight?:T"})
      .add("GatedRMSNorm", import_gated_rms_norm,
           {.inputs = "X:T scale:T gate:T",
            .attributes = "activation:string=silu epsilon:float=1e-5"})
      .add("LinearAttention", import_linear_attention,
           {.inputs = "query:T key:T value:T past_state?:S decay?:T beta?:T",
            .outputs = "output present_state",
            .attributes = "q_num_heads:int kv_num_heads:int scale:float=0 chunk_size?:int "
                          "update_rule:string=gated_delta state_window?:int",
            .types = {{"T", kFloats}, {"S", kFloats}}})
      .add("LinearAttentionGate", import_linear_attention_gate,
           {.inputs = "a:T dt_bias:float32 decay_scale:float32 b?:T", .outputs = "decay beta?"})
      .add("MRotaryEmbedding", import_multimodal_rotary,
           {.inputs = "input:T position_ids:int64 cos_cache:T sin_cache:T",
            .attributes = "mrope_section:ints mrope_layout?:int num_heads?:int interleaved?:int "
                          "rotary_embedding_dim?:int is_packed_batching?:int scale:float=1"});
}

}  // namespace tenon::onnx_format::hybrids
