#include <algorithm>
#include <cstdint>
#include <numerics/norms.hpp>
#include <numerics/precision.hpp>
#include <numerics/scaling.hpp>

#include "importer.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

constexpr int64_t kChannelAxis = 1;

void import_batch_normalization(const ImportNode& node) {
  if (node.has_attr("spatial") && !node.attr<bool>("spatial")) {
    unsupported("unsupported attribute spatial=0");
  }

  const Argument epsilon("epsilon", node.attr<double>("epsilon"));
  if (!node.attr<bool>("training_mode")) {
    node.emit("batch_norm", node.inputs(), {epsilon});
    return;
  }

  const Values results =
      node.builder().add({.op = "batch_norm_training",
                          .inputs = node.inputs(),
                          .arguments = {epsilon, {"momentum", node.attr<double>("momentum")}},
                          .output_count = 3});
  node.set_output(0, results[0]);
  node.set_output(1, node.cast(results[1], node.input(3).dtype()));
  node.set_output(2, node.cast(results[2], node.input(4).dtype()));
}

/// Scales and shifts each channel by inputs 1 and 2.
void emit_channel_affine(const ImportNode& node, Value x) {
  const Value scaled = x * aligned(node, node.input(1), x, kChannelAxis);
  emit_narrowed(node, "add", {scaled, aligned(node, node.input(2), x, kChannelAxis)});
}

Arguments layer_norm_arguments(const ImportNode& node, int64_t axis) {
  return {{"axis", axis}, {"epsilon", node.attr<double>("epsilon")}};
}

void import_instance_normalization(const ImportNode& node) {
  emit_channel_affine(node, node.call("layer_norm", {wide_input(node)},
                                      layer_norm_arguments(node, kChannelAxis + 1)));
}

/// Up to opset 20 the scale and bias have one element per group, and from then on per channel.
void import_group_normalization(const ImportNode& node) {
  const Value x = wide_input(node);
  const auto groups = node.attr<int64_t>("num_groups");
  require(groups > 0, "'num_groups' must be positive");

  // The channels and the pixels stay apart, so that groups that do not divide the former conflict.
  const auto sizes = [&](const Arguments& range) { return node.call("shape", {x}, range); };
  const Value members =
      node.call("floor_divide", {sizes({{"start", 1}, {"stop", 2}}), node.integer(groups)});
  const Value grouped_shape = node.call(
      "concat", {sizes({{"stop", 1}}), node.integers({groups}), members, sizes({{"start", 2}})});
  Value y = node.call("layer_norm", {node.call("reshape", {x, grouped_shape})},
                      layer_norm_arguments(node, kChannelAxis + 1));

  if (node.opset() >= 21) {
    emit_channel_affine(node, node.call("reshape", {y, sizes({})}));
    return;
  }
  y = (y * aligned(node, node.input(1), y, kChannelAxis)) +
      aligned(node, node.input(2), y, kChannelAxis);
  emit_narrowed(node, "reshape", {y, sizes({})});
}

/// ONNX adds its small number to the deviation, and not to the variance.
void import_mean_variance_normalization(const ImportNode& node) {
  constexpr double kAddedDeviation = 1e-9;
  constexpr double kNegligibleVariance = 1e-60;

  const Value x = wide_input(node);
  const Ints listed = node.attr<Ints>("axes");
  const Value axes = listed.empty() ? axes_from(node, x, 0) : node.integers(listed);
  const numerics::Standardized standardized = numerics::standardize(x, axes, kNegligibleVariance);
  emit_narrowed(node, "divide",
                {standardized.values, 1 + (kAddedDeviation * standardized.inverse_deviation)});
}

/// The result has the dtype of the scale.
void import_rms_normalization(const ImportNode& node) {
  const Value scale = node.input(1);
  const Value x = node.cast(node.input(0), promote(wide_input(node).dtype(), scale.dtype()));
  const Value axes = axes_from(node, x, node.attr<int64_t>("axis"));
  const Value normalized =
      numerics::standardize(x, axes, node.attr<double>("epsilon"), false).values;
  node.emit("cast", {normalized * scale}, {{"dtype", scale.dtype()}});
}

/// Whether a scale or bias surely has the shape of the normalised axes, and is not broadcast.
bool spans_normalized_axes(Value parameter, int64_t axis) {
  return !parameter ||
         (parameter.is_constant() && parameter.rank() == -axis &&
          std::ranges::none_of(parameter.shape(), [](Dim size) { return size.is(1); }));
}

void emit_layer_statistics(const ImportNode& node, int64_t axis) {
  const Value x = wide_input(node);
  const numerics::Standardized statistics =
      numerics::standardize(x, axes_from(node, x, axis), node.attr<double>("epsilon"));
  const Arguments stashed = {{"dtype", node.attr<DType>("stash_type")}};
  node.emit("cast", {statistics.mean}, stashed, 1);
  node.emit("cast", {statistics.inverse_deviation}, stashed, 2);
}

void import_layer_normalization(const ImportNode& node) {
  const auto axis = node.attr<int64_t>("axis");
  const Value scale = node.input(1);
  const Value bias = node.input(2);
  if (node.wants_output(1) || node.wants_output(2)) {
    emit_layer_statistics(node, axis);
  }

  const Arguments arguments = layer_norm_arguments(node, axis);
  if (spans_normalized_axes(scale, axis) && spans_normalized_axes(bias, axis)) {
    node.emit("layer_norm", node.inputs(), arguments);
    return;
  }

  const Value normalized = node.call("layer_norm", {wide_input(node)}, arguments);
  if (bias) {
    emit_narrowed(node, "add", {normalized * scale, bias});
  } else {
    emit_narrowed(node, "multiply", {normalized, scale});
  }
}

/// The norm itself may be out of range, so the input is first brought near 1.
void import_lp_normalization(const ImportNode& node) {
  using namespace numerics;
  const auto order = node.attr<int64_t>("p");
  require(order == 1 || order == 2, "'p' must be 1 or 2, not ", order);

  const Value x = wide_input(node);
  const Value axes = node.integers({node.attr<int64_t>("axis")});
  const Value peak = peak_of(x, axes);
  const Value scaled = x / two_to_the(exponent_of(replaced(peak, is_zero(peak), 1)));
  const Value total = node.call("sum", {node.call(order == 1 ? "abs" : "square", {scaled}), axes},
                                {{"keepdims", true}});
  const Value safe = replaced(total, is_zero(total), 1);
  emit_narrowed(node, "divide", {scaled, order == 1 ? safe : node.call("sqrt", {safe})});
}

void import_lrn(const ImportNode& node) {
  const auto size = node.attr<int64_t>("size");
  require(size > 0, "'size' must be positive");
  emit_rounded(
      node, numerics::local_response_norm(wide_input(node), {.size = size,
                                                             .alpha = node.attr<double>("alpha"),
                                                             .beta = node.attr<double>("beta"),
                                                             .bias = node.attr<double>("bias")}));
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("BatchNormalization", import_batch_normalization)
      .add("GroupNormalization", import_group_normalization)
      .add("InstanceNormalization", import_instance_normalization)
      // ONNX Runtime's optimiser also writes it in the opsets before ONNX had it.
      .add("LayerNormalization", import_layer_normalization,
           {.inputs = "X:T Scale:T B?:T",
            .outputs = "Y Mean? InvStdDev?",
            .attributes = "axis:int=-1 epsilon:float=1e-5 stash_type:int=1"})
      .add("LpNormalization", import_lp_normalization)
      .add("LRN", import_lrn)
      .add("MeanVarianceNormalization", import_mean_variance_normalization)
      .add("RMSNormalization", import_rms_normalization);
}

}  // namespace tenon::onnx_format
