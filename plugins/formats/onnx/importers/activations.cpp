#include <cmath>
#include <numerics/precision.hpp>
#include <string_view>

#include "importer.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

using numerics::clipped;
using numerics::number_like;

/// Emits x where it is positive, and `below` elsewhere.
void emit_rectified(const ImportNode& node, Value x, Value below) {
  emit_narrowed(node, "where", {node.call("greater", {x, number_like(x, 0)}), x, below});
}

/// The side that is not taken might overflow and spoil a gradient, so it gets 0.
Value negative_part(Value x) { return clipped(x, -INFINITY, 0); }

Value exponential_tail(const ImportNode& node, Value exponent) {
  return node.attr<double>("alpha") * node.call("expm1", {exponent});
}

/// Emits x times a gate that closes toward the infinity with the sign of `closed`, where the
/// product's limit is 0.
void emit_gated(const ImportNode& node, Value x, Value gate, double closed = -1) {
  const double most = numerics::greatest_finite(x);
  const Value finite = closed < 0 ? clipped(x, -most, INFINITY) : clipped(x, -INFINITY, most);
  emit_narrowed(node, "multiply", {finite, gate});
}

void import_celu(const ImportNode& node) {
  const Value x = wide_input(node);
  emit_rectified(node, x, exponential_tail(node, negative_part(x) / node.attr<double>("alpha")));
}

void import_elu(const ImportNode& node) {
  const Value x = wide_input(node);
  emit_rectified(node, x, exponential_tail(node, negative_part(x)));
}

void import_selu(const ImportNode& node) {
  const Value x = wide_input(node);
  const Value elu = node.call("relu", {x}) + exponential_tail(node, negative_part(x));
  emit_narrowed(node, "multiply", {elu, number_like(x, node.attr<double>("gamma"))});
}

void import_gelu(const ImportNode& node) {
  const auto approximate = node.attr<std::string_view>("approximate");
  require(approximate == "none" || approximate == "tanh",
          "'approximate' must be none or tanh, not '", approximate, "'");
  node.emit("gelu", node.inputs(), {{"approximate", approximate == "tanh"}});
}

void import_hard_sigmoid(const ImportNode& node) {
  const Value line = (wide_input(node) * node.attr<double>("alpha")) + node.attr<double>("beta");
  emit_narrowed(node, "clip", {line, number_like(line, 0), number_like(line, 1)});
}

/// The sum comes first, as it is exact where it is near 0.
void import_hard_swish(const ImportNode& node) {
  const Value x = wide_input(node);
  emit_gated(node, x, clipped((x + 3) * (1.0 / 6), 0, 1));
}

void import_leaky_relu(const ImportNode& node) {
  const Value x = wide_input(node);
  emit_rectified(node, x, x * node.attr<double>("alpha"));
}

/// Up to opset 6, the slopes are one per channel.
void import_prelu(const ImportNode& node) {
  const Value x = node.input(0);
  const Value slope = node.opset() < 7 ? aligned(node, node.input(1), x, 1) : node.input(1);
  emit_rectified(node, x, node.call("multiply", {x, slope}));
}

void import_mish(const ImportNode& node) {
  const Value x = wide_input(node);
  emit_gated(node, x, node.call("tanh", {node.call("softplus", {x})}));
}

void import_softsign(const ImportNode& node) {
  const Value x = numerics::bounded(wide_input(node));
  emit_narrowed(node, "divide", {x, 1 + node.call("abs", {x})});
}

void import_swish(const ImportNode& node) {
  const Value x = wide_input(node);
  const auto alpha = node.attr<double>("alpha");
  emit_gated(node, x, node.call("sigmoid", {x * alpha}), -alpha);
}

void import_shrink(const ImportNode& node) {
  const Value x =
      kFloats.contains(node.dtype()) ? wide_input(node) : node.cast(node.input(0), DType::float64);
  const Value kept =
      node.call("greater", {node.call("abs", {x}), number_like(x, node.attr<double>("lambd"))});
  const Value shrunk = x - (node.call("sign", {x}) * node.attr<double>("bias"));
  emit_narrowed(node, "where", {kept, shrunk, number_like(x, 0)});
}

void import_thresholded_relu(const ImportNode& node) {
  const Value x = wide_input(node);
  const Value passes = node.call("greater", {x, number_like(x, node.attr<double>("alpha"))});
  node.emit("where", {passes, node.input(0), node.number(0)});
}

/// Up to opset 12, these work on all the axes from `axis` on.
Importer flattened(const char* op) {
  return [op](const ImportNode& node) {
    node.emit("onnx.flat_softmax", node.inputs(),
              {{"axis", node.attr<int64_t>("axis")}, {"op", op}});
  };
}

Importer along_axis(const char* op) {
  return [op](const ImportNode& node) {
    node.emit(op, node.inputs(), {{"axis", node.attr<int64_t>("axis")}});
  };
}

Value is_first_greatest(const ImportNode& node, Value x, int64_t axis) {
  const Value winner = node.call("argmax", {x}, {{"axis", axis}, {"keepdims", true}});
  return node.call("equal", {positions(node, x, axis), winner});
}

void import_flat_hardmax(const ImportNode& node) {
  const Value x = node.input(0);
  const Value sizes = node.call("onnx.flat_sizes", {x}, {{"axis", node.attr<int64_t>("axis")}});
  const Value flags = is_first_greatest(node, node.call("reshape", {x, sizes}), 1);
  node.emit("reshape", {node.cast(flags, node.dtype()), node.call("shape", {x})});
}

void import_hardmax(const ImportNode& node) {
  const Value flags = is_first_greatest(node, node.input(0), node.attr<int64_t>("axis"));
  node.emit("cast", {flags}, {{"dtype", node.dtype()}});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("Celu", import_celu)
      .add("Elu", import_elu)
      .add("Gelu", import_gelu)
      .add("Hardmax", import_flat_hardmax)
      .add("Hardmax", import_hardmax, 13)
      .add("HardSigmoid", import_hard_sigmoid)
      .add("HardSwish", import_hard_swish)
      .add("LeakyRelu", import_leaky_relu)
      .add("LogSoftmax", flattened("log_softmax"))
      .add("LogSoftmax", along_axis("log_softmax"), 13)
      .add("Mish", import_mish)
      .add("PRelu", import_prelu)
      .add("Relu", same_as("relu"))
      .add("Selu", import_selu)
      .add("Shrink", import_shrink)
      .add("Sigmoid", same_as("sigmoid"))
      .add("Softmax", flattened("softmax"))
      .add("Softmax", along_axis("softmax"), 13)
      .add("Softplus", same_as("softplus"))
      .add("Softsign", import_softsign)
      .add("Swish", import_swish)
      .add("ThresholdedRelu", import_thresholded_relu);
}

}  // namespace tenon::onnx_format
