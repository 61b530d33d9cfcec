// Caches of attention that hold signed bytes, or pairs of 4 bits whose zero point is 8.

#include "importers/microsoft_caches.hpp"

#include <cstdint>
#include <string_view>

#include "importers/quantization.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

/// Converts the keys or the values of a cache.
class CacheCoding {
 public:
  CacheCoding(const ImportNode& node, const char* type_name, Value past, Value scale)
      : node_(&node), is_packed_(node.attr<int64_t>("kv_cache_bit_width") == 4) {
    const auto type = node.attr<std::string_view>(type_name);
    if (type != "PER_TENSOR" && type != "PER_CHANNEL") {
      unsupported("unsupported '", type_name, "' ", type, " for a quantised cache");
    }
    const auto bits = node.attr<int64_t>("kv_cache_bit_width");
    require(is_packed_ || bits == 8 || bits == 0, "'kv_cache_bit_width' must be 4 or 8, not ",
            bits);
    const DType dtype = is_packed_ ? DType::uint8 : DType::int8;
    require(past && scale && past.dtype() == dtype,
            "the quantised cache needs scales, and a past of ", dtype);

    const Extents per_channel{node.attr<int64_t>("kv_num_heads"), 1, -1};
    scale_ = type == "PER_TENSOR" ? as_scalar(node, scale)
                                  : node.call("reshape", {scale, node.integers(per_channel)});
    zero_ = node.builder().scalar(is_packed_ ? kNibbles / 2 : 0, dtype);
  }

  [[nodiscard]] Value decoded(Value cache) const {
    const Value steps = is_packed_ ? node_->call("unpack_bits", {cache}) : cache;
    return node_->call("dequantize", {steps, scale_, zero_});
  }

  [[nodiscard]] Value encoded(Value cache) const {
    const Value steps = node_->call("quantize", {cache, scale_, zero_});
    if (!is_packed_) {
      return steps;
    }
    const Value nibbles =
        node_->call("minimum", {steps, node_->builder().scalar(kNibbles - 1, DType::uint8)});
    return every_other(*node_, nibbles, 0) + (every_other(*node_, nibbles, 1) * kNibbles);
  }

 private:
  static constexpr int kNibbles = 16;

  const ImportNode* node_;
  bool is_packed_;
  Value scale_;
  Value zero_;
};

/// The first `heads` of the heads of input 0.
Value leading_heads(const ImportNode& node, int64_t heads) {
  const auto key_heads = node.input(1) ? 0 : node.attr<int64_t>("kv_num_heads");
  const Value all = node.integer(node.attr<int64_t>("num_heads")) + key_heads + key_heads;
  const Value width = node.call("floor_divide", {size_of(node, node.input(0), -1), all});
  return first_of_last_axis(node, node.input(0), width * node.integers({heads}));
}

}  // namespace

// Queries see even the new tokens as the cache holds them. So one call only extends the cache, and
// a second, with no new tokens, attends to it.
void emit_with_quantized_cache(const ImportNode& node, NodeSpec call) {
  enum : uint8_t { kPast = 3, kScale = 12 };
  enum : uint8_t { kCallQuery, kCallKey, kCallValue, kCallPast = 5 };
  if (node.attr<bool>("sliding_window_cache") || node.wants_output(3)) {
    unsupported("unsupported quantised cache that slides, or whose scores are shown");
  }

  const CacheCoding codings[] = {
      {node, "k_quant_type", node.input(kPast), node.input(kScale)},
      {node, "v_quant_type", node.input(kPast + 1), node.input(kScale + 1)}};
  for (const int part : {0, 1}) {
    call.inputs[kCallPast + part] = codings[part].decoded(node.input(kPast + part));
  }

  const Values extended = node.call_all(call.op, call.inputs, call.arguments, 3);
  for (const int part : {0, 1}) {
    const Value present = codings[part].encoded(extended[1 + part]);
    node.set_output(1 + part, present);
    call.inputs[kCallPast + part] = codings[part].decoded(present);
  }

  call.inputs[kCallQuery] = leading_heads(node, node.attr<int64_t>("num_heads"));
  call.inputs[kCallKey] = call.inputs[kCallValue] =
      node.call("slice", {leading_heads(node, node.attr<int64_t>("kv_num_heads"))},
                {{"starts", {0}}, {"stops", {0}}, {"axes", {1}}});
  node.emit(call.op, call.inputs, call.arguments);
}

}  // namespace tenon::onnx_format
