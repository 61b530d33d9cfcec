#include <string_view>

#include "importer.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

Value attribute_number(const ImportNode& node, const char* name) {
  return node.number(node.attr<double>(name));
}

/// Emits x where it is not negative, and `below` elsewhere.
void emit_rectified(const ImportNode& node, Value below) {
  const Value x = node.input(0);
  node.emit("where", {node.call("less", {x, node.number(0)}), below, x});
}

/// alpha * (exp(x) - 1) for the negative elements of `x`, and 0 for the others, which might
/// overflow and spoil a gradient.
Value exponential_tail(const ImportNode& node, Value x) {
  const Value growth = node.call("exp", {node.call("minimum", {x, node.number(0)})});
  return attribute_number(node, "alpha") * (growth - 1);
}

Value hard_sigmoid_input(const ImportNode& node, double slope, double offset) {
  return (node.input(0) * slope) + offset;
}

/// log(1 + exp(x)) - relu(x), which cannot overflow.
Value softplus_excess(const ImportNode& node) {
  return node.call("log", {1 + node.call("exp", {-node.call("abs", node.inputs())})});
}

void import_celu(const ImportNode& node) {
  emit_rectified(node, exponential_tail(node, node.input(0) / attribute_number(node, "alpha")));
}

void import_elu(const ImportNode& node) {
  emit_rectified(node, exponential_tail(node, node.input(0)));
}

void import_selu(const ImportNode& node) {
  const Value elu = node.call("relu", node.inputs()) + exponential_tail(node, node.input(0));
  node.emit("multiply", {elu, attribute_number(node, "gamma")});
}

void import_gelu(const ImportNode& node) {
  const auto approximate = node.attr<std::string_view>("approximate");
  require(approximate == "none" || approximate == "tanh",
          "'approximate' must be none or tanh, not '", approximate, "'");
  node.emit("gelu", node.inputs(), {{"approximate", approximate == "tanh"}});
}

void import_hard_sigmoid(const ImportNode& node) {
  const Value line =
      hard_sigmoid_input(node, node.attr<double>("alpha"), node.attr<double>("beta"));
  node.emit("clip", {line, node.number(0), node.number(1)});
}

void import_hard_swish(const ImportNode& node) {
  const Value line = hard_sigmoid_input(node, 1.0 / 6, 0.5);
  node.emit("multiply", {node.input(0), node.call("clip", {line, node.number(0), node.number(1)})});
}

void import_leaky_relu(const ImportNode& node) {
  emit_rectified(node, node.input(0) * attribute_number(node, "alpha"));
}

/// Up to opset 6, the slopes are one per channel.
void import_prelu(const ImportNode& node) {
  const Value x = node.input(0);
  const Value slope = node.opset() < 7 ? aligned(node, node.input(1), x, 1) : node.input(1);
  emit_rectified(node, node.call("multiply", {x, slope}));
}

void import_mish(const ImportNode& node) {
  const Value softplus = node.call("relu", node.inputs()) + softplus_excess(node);
  node.emit("multiply", {node.input(0), node.call("tanh", {softplus})});
}

void import_softplus(const ImportNode& node) {
  node.emit("add", {node.call("relu", node.inputs()), softplus_excess(node)});
}

void import_softsign(const ImportNode& node) {
  node.emit("divide", {node.input(0), 1 + node.call("abs", node.inputs())});
}

void import_swish(const ImportNode& node) {
  const Value x = node.input(0);
  node.emit("multiply", {x, node.call("sigmoid", {x * attribute_number(node, "alpha")})});
}

void import_shrink(const ImportNode& node) {
  const Value x =
      kFloats.contains(node.dtype()) ? node.input(0) : node.cast(node.input(0), DType::float64);
  const auto number = [&](double value) { return node.builder().scalar(value, x.dtype()); };
  const Value kept =
      node.call("greater", {node.call("abs", {x}), number(node.attr<double>("lambd"))});
  const Value shrunk = x - (node.call("sign", {x}) * node.attr<double>("bias"));
  emit_narrowed(node, "where", {kept, shrunk, number(0)});
}

void import_thresholded_relu(const ImportNode& node) {
  const Value x = node.input(0);
  node.emit("where",
            {node.call("greater", {x, attribute_number(node, "alpha")}), x, node.number(0)});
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
      .add("Softplus", import_softplus)
      .add("Softsign", import_softsign)
      .add("Swish", import_swish)
      .add("ThresholdedRelu", import_thresholded_relu);
}

}  // namespace tenon::onnx_format
