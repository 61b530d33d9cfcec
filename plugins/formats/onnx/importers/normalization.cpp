#include <algorithm>
#include <cstdint>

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

/// Scales and shifts each channel.
void emit_channel_affine(const ImportNode& node, Value x, Value scale, Value bias) {
  const Value scaled = node.call("multiply", {x, aligned(node, scale, x, kChannelAxis)});
  node.emit("add", {scaled, aligned(node, bias, x, kChannelAxis)});
}

Arguments layer_norm_arguments(const ImportNode& node, int64_t axis) {
  return {{"axis", axis}, {"epsilon", node.attr<double>("epsilon")}};
}

void import_instance_normalization(const ImportNode& node) {
  const Value normalized =
      node.call("layer_norm", {node.input(0)}, layer_norm_arguments(node, kChannelAxis + 1));
  emit_channel_affine(node, normalized, node.input(1), node.input(2));
}

/// Whether a scale or bias surely has the shape of the normalised axes, and is not broadcast.
bool spans_normalized_axes(Value parameter, int64_t axis) {
  return !parameter ||
         (parameter.is_constant() && parameter.rank() == -axis &&
          std::ranges::none_of(parameter.shape(), [](Dim size) { return size.is(1); }));
}

void emit_layer_statistics(const ImportNode& node, int64_t axis) {
  const Value x = node.cast(node.input(0), node.attr<DType>("stash_type"));
  const Value axes = axes_from(node, x, axis);
  const Value mean = node.emit("mean", {x, axes}, {{"keepdims", true}}, 1);
  const Value variance =
      node.call("mean", {node.call("square", {x - mean}), axes}, {{"keepdims", true}});
  node.emit("reciprocal", {node.call("sqrt", {variance + node.attr<double>("epsilon")})}, {}, 2);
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

  const Value normalized = node.call("layer_norm", {node.input(0)}, arguments);
  if (bias) {
    node.emit("add", {node.call("multiply", {normalized, scale}), bias});
  } else {
    node.emit("multiply", {normalized, scale});
  }
}

void import_lp_normalization(const ImportNode& node) {
  const Value x = node.input(0);
  const auto order = node.attr<int64_t>("p");
  require(order == 1 || order == 2, "'p' must be 1 or 2, not ", order);

  const Value total = node.call("sum", {node.call(order == 1 ? "abs" : "square", {x})},
                                {{"axes", {node.attr<int64_t>("axis")}}, {"keepdims", true}});
  const Value norm = order == 1 ? total : node.call("sqrt", {total});
  const Value is_zero = node.call("equal", {norm, node.number(0)});
  node.emit("divide", {x, node.call("where", {is_zero, node.number(1), norm})});
}

/// The mean square of neighbouring channels is a pool over an image whose rows are the channels.
void import_lrn(const ImportNode& node) {
  const Value x = node.input(0);
  const auto size = node.attr<int64_t>("size");
  require(size > 0, "'size' must be positive");

  const Value sizes =
      node.call("onnx.reshaped_sizes", {x, node.integers({0, 0, -1})}, {{"allowzero", false}});
  const Value image =
      node.call("expand_dims", {node.call("reshape", {node.call("square", {x}), sizes})},
                {{"axes", {kChannelAxis}}});
  const Value mean = node.call(
      "average_pool", {image},
      {{"kernel", {size, 1}}, {"pads", {(size - 1) / 2, 0, size / 2, 0}}, {"count_padding", true}});

  const Value energy = node.call("reshape", {mean, node.call("shape", {x})});
  const Value base = (energy * node.attr<double>("alpha")) + node.attr<double>("bias");
  node.emit("divide", {x, node.call("power", {base, node.number(node.attr<double>("beta"))})});
}

/// Inference drops nothing. Whether a node trains may be told only when it runs.
void import_dropout(const ImportNode& node) {
  const Value x = node.input(0);
  if (node.input(2)) {
    const Value ratio = node.input(1) ? node.input(1) : node.builder().scalar(0.5, DType::float32);
    node.emit("onnx.idle_dropout", {x, ratio, node.input(2)});
  } else {
    node.set_output(0, x);
  }

  if (node.wants_output(1)) {
    node.emit("ones_like", {x}, {{"dtype", node.opset() < 10 ? node.dtype() : DType::boolean}}, 1);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("BatchNormalization", import_batch_normalization)
      .add("Dropout", import_dropout)
      .add("InstanceNormalization", import_instance_normalization)
      // ONNX Runtime's optimiser also writes it in the opsets before ONNX had it.
      .add("LayerNormalization", import_layer_normalization,
           {.inputs = "X:T Scale:T B?:T",
            .outputs = "Y Mean? InvStdDev?",
            .attributes = "axis:int=-1 epsilon:float=1e-5 stash_type:int=1"})
      .add("LpNormalization", import_lp_normalization)
      .add("LRN", import_lrn);
}

}  // namespace tenon::onnx_format
