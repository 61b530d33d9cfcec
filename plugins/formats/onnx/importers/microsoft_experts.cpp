// ONNX Runtime's mixtures of experts, in the forms that its CPU kernels take.

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

#include "importers/quantization.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format::experts {
namespace {

/// One of the two layers of all experts.
struct Layer {
  std::function<Value(Value rows, Value routes)> multiply;
  Value weight;  ///< Its first axes are the experts and their outputs.
  Value bias;
};

Value apply(const ImportNode& node, const Layer& layer, Value rows, Value routes) {
  const Value product = layer.multiply(rows, routes);
  return layer.bias ? node.call("add", {product,
                                        node.call("take", {numerics::widened(layer.bias), routes})})
                    : product;
}

Value reshaped(const ImportNode& node, Value x, const Values& sizes) {
  return node.call("reshape", {x, node.call("stack", sizes)});
}

/// Each gate lies before the feature that it opens.
Value swi_glu(const ImportNode& node, Value x) {
  if (node.attr<int64_t>("swiglu_fusion") != 1 ||
      node.attr<bool>("swiglu_limit_after_activation")) {
    unsupported("unsupported form of SwiGLU");
  }

  Value gate = every_other(node, x, 0);
  Value linear = every_other(node, x, 1);
  if (node.has_attr("swiglu_limit")) {
    const Value limit = numerics::number_like(x, node.attr<double>("swiglu_limit"));
    gate = node.call("minimum", {gate, limit});
    linear = node.call("clip", {linear, -limit, limit});
  }
  return gate * node.call("sigmoid", {gate * node.attr<double>("activation_alpha")}) *
         (linear + node.attr<double>("activation_beta"));
}

Value activated(const ImportNode& node, Value x) {
  const auto name = node.attr<std::string_view>("activation_type");
  if (name == "swiglu") {
    return swi_glu(node, x);
  }
  if (name == "silu") {
    return x * node.call("sigmoid", {x});
  }
  if (name == "gelu") {
    return node.call("gelu", {x}, {{"approximate", true}});
  }
  if (name == "relu") {
    return node.call("relu", {x});
  }
  if (name != "identity") {
    unsupported("unsupported activation '", name, "'");
  }
  return x;
}

/// Each token's `k` best experts, and their shares in its result.
struct Choice {
  Value experts;
  Value shares;
};

/// Shares come from `given` if there are any, and else from a softmax of the scores. Of experts
/// with equal scores, the later wins.
Choice choose(const ImportNode& node, Value scores, Value given, bool normalizes) {
  const Value ranking = flipped(node.builder(), node.call("argsort", {scores}), -1);
  const Value experts = first_of_last_axis(node, ranking, node.integers({node.attr<int64_t>("k")}));
  const auto picked = [&](Value all) { return node.call("take_along_axis", {all, experts}); };
  if (!given) {
    return {experts, normalizes ? node.call("softmax", {picked(scores)})
                                : picked(node.call("softmax", {scores}))};
  }

  const Value shares =
      picked(node.call("reshape", {numerics::widened(given), node.call("shape", {scores})}));
  if (!node.attr<bool>("normalize_routing_weights")) {
    return {experts, shares};
  }
  const Value total = node.call("sum", {shares}, {{"axes", {-1}}, {"keepdims", true}});
  const Value is_zero = node.call("equal", {total, numerics::number_like(total, 0)});
  return {experts, node.call("where", {is_zero, total, shares / total})};
}

/// A token becomes a row for each of its experts, and the rows of one expert are put together.
void emit_mixture(const ImportNode& node, const std::array<Layer, 2>& layers, Value given_shares,
                  bool normalizes) {
  require(node.attr<int64_t>("k") > 0, "'k' must be positive");
  if (node.attr<bool>("use_sparse_mixer")) {
    unsupported("unsupported attribute 'use_sparse_mixer'");
  }

  const Value k = node.integer(node.attr<int64_t>("k"));
  const Value width = size_of(node, node.input(0), -1);
  const Value tokens = reshaped(node, wide_input(node), {node.integer(-1), width});
  const Value count = size_of(node, tokens, 0);
  const Value expert_count = size_of(node, layers[0].weight, 0);
  require_sizes(node, layers[0].bias, {expert_count, size_of(node, layers[0].weight, 1)});
  require_sizes(node, layers[1].weight, {expert_count, width, size_of(node, layers[1].weight, -1)});
  require_sizes(node, layers[1].bias, {expert_count, width});

  const Value scores = reshaped(node, wide_input(node, 1), {count, expert_count});
  const Choice choice = choose(node, scores, given_shares, normalizes);

  const Value experts = reshaped(node, choice.experts, {count * k});
  const Value order = node.call("argsort", {experts});
  const Value routes = node.call("take", {experts, order});
  const Value rows = node.call("take", {tokens, node.call("floor_divide", {order, k})});
  const Value hidden = activated(node, apply(node, layers[0], rows, routes));
  const Value results =
      node.call("take", {apply(node, layers[1], hidden, routes), node.call("argsort", {order})});

  const Value parts = reshaped(node, results, {count, k, width}) *
                      node.call("expand_dims", {choice.shares}, {{"axes", {-1}}});
  const Value sums = node.call("sum", {parts}, {{"axes", {1}}});
  emit_rounded(node, node.call("reshape", {sums, node.call("shape", {node.input(0)})}));
}

void refuse_third_layer(Value weight) {
  if (weight) {
    unsupported("unsupported input 'fc3_experts_weights'");
  }
}

void import_moe(const ImportNode& node) {
  enum : uint8_t { kFirst = 2, kSecond = 4, kThird = 6 };
  refuse_third_layer(node.input(kThird));

  const auto layer = [&](size_t weight) {
    const auto multiply = [&node, weight](Value rows, Value routes) {
      return node.call("routed_matmul", {rows, node.input(weight), routes});
    };
    return Layer{multiply, node.input(weight), node.input(weight + 1)};
  };
  emit_mixture(node, {layer(kFirst), layer(kSecond)}, Value(),
               node.attr<bool>("normalize_routing_weights"));
}

/// Its weights are input `first`, and their scales and bias follow.
Layer quantized_layer(const ImportNode& node, size_t first, Value zeros) {
  const Value packed = node.input(first);
  const Value scales = node.input(first + 1);
  require(static_cast<bool>(scales), "the weights need scales");
  if (!packed.is_constant() || !scales.is_constant()) {
    unsupported("unsupported weights or scales that are not constants");
  }

  const int bits = packed_bits(node, "expert_weight_bits");
  const bool has_blocks = scales.rank() == 3;
  const Shape shape = packed.shape();
  require(shape.rank() == 3 && scales.rank() <= 3 && scales.rank() >= 2 &&
              surely_equal(shape.slice(0, 2), scales.shape().slice(0, 2)),
          "weights of the shape ", shape, " cannot have scales of the shape ", scales.shape());

  const int64_t bytes = shape[2].value();
  const int64_t blocks = has_blocks ? scales.shape()[2].value() : 1;
  require(blocks > 0 && bytes % blocks == 0, "a row of ", bytes, " bytes cannot have ", blocks,
          " scales");
  const int64_t block_size = bytes / blocks * (8 / bits);
  const auto declared = node.attr<int64_t>("block_size");
  require(declared <= 0 || !has_blocks || declared == block_size, "'block_size' is ", declared,
          ", but the scales make it ", block_size);

  const Extents sizes = Shape{shape[0], shape[1], blocks, bytes / blocks}.extents();
  const Value weight = node.call("reshape", {packed, node.integers(sizes)});
  const Value points = zeros ? unpacked_zero_points(node, zeros, scales, bits) : Value();
  const bool rounds =
      has_blocks && (bits == 8 || node.attr<int64_t>("accuracy_level") == kByteAccuracy);
  const auto multiply = [=, &node](Value rows, Value routes) {
    return node.call("block_matmul", {rows, weight, scales, points, Value(), Value(), routes},
                     {{"bits", bits},
                      {"block_size", block_size},
                      {"depth", blocks * block_size},
                      {"round_x", rounds}});
  };
  return {multiply, packed, node.input(first + 2)};
}

/// Unlike MoE, it always takes the softmax over the chosen experts alone.
void import_q_moe(const ImportNode& node) {
  enum : uint8_t { kFirst = 2, kSecond = 5, kThird = 8, kZeros = 11, kShares = 14 };
  refuse_third_layer(node.input(kThird));
  if (const auto type = node.attr<std::string_view>("quant_type"); type != "int") {
    unsupported("unsupported 'quant_type' ", type);
  }
  if (node.attr<int64_t>("weights_prepacked") == 1) {
    unsupported("unsupported weights that are packed for one kind of GPU");
  }
  for (const char* name : {"fc1_expert_weight_bits", "fc2_expert_weight_bits"}) {
    if (node.has_attr(name) &&
        node.attr<int64_t>(name) != node.attr<int64_t>("expert_weight_bits")) {
      unsupported("unsupported attribute '", name, "'");
    }
  }

  emit_mixture(node,
               {quantized_layer(node, kFirst, node.input(kZeros)),
                quantized_layer(node, kSecond, node.input(kZeros + 1))},
               node.input(kShares), /*normalizes=*/true);
}

}  // namespace

TENON_REGISTER(plugin) {
  constexpr DTypeSet kReals = kHalves | DType::float32;
  Importers::of(plugin, kMicrosoftDomain)
      .add("MoE", import_moe,
           {.inputs = "input:T router_probs:T fc1_experts_weights:T fc1_experts_bias?:T "
                      "fc2_experts_weights:T fc2_experts_bias?:T fc3_experts_weights?:T "
                      "fc3_experts_bias?:T",
            .attributes = "k:int=1 normalize_routing_weights?:int use_sparse_mixer?:int "
                          "activation_type:string=relu activation_alpha:float=1 "
                          "activation_beta:float=0 swiglu_fusion?:int swiglu_limit?:float "
                          "swiglu_limit_after_activation?:int",
            .types = {{"T", kReals}}})
      .add("QMoE", import_q_moe,
           {.inputs = "input:T router_probs:T fc1_experts_weights:uint8 fc1_scales?:S "
                      "fc1_experts_bias?:T fc2_experts_weights:uint8 fc2_scales?:S "
                      "fc2_experts_bias?:T fc3_experts_weights?:uint8 fc3_scales?:S "
                      "fc3_experts_bias?:T fc1_zero_points?:uint8 fc2_zero_points?:uint8 "
                      "fc3_zero_points?:uint8 router_weights?:T",
            .attributes = "k:int=1 normalize_routing_weights?:int use_sparse_mixer?:int "
                          "activation_type:string=relu activation_alpha:float=1 "
                          "activation_beta:float=0 swiglu_fusion?:int swiglu_limit?:float "
                          "swiglu_limit_after_activation?:int expert_weight_bits:int=4 "
                          "fc1_expert_weight_bits?:int fc2_expert_weight_bits?:int "
                          "fc3_expert_weight_bits?:int block_size?:int accuracy_level?:int "
                          "quant_type:string=int weights_prepacked:int=-1",
            .types = {{"T", kReals}, {"S", kReals}}});
}

}  // namespace tenon::onnx_format::experts
