// The losses of classifiers.

#include <cstdint>
#include <numerics/scaling.hpp>
#include <string>
#include <string_view>

#include "importer.hpp"

namespace tenon::onnx_format {
namespace {

constexpr int64_t kClassAxis = 1;

/// Input 0, in a dtype that can add up many losses.
Value summable_scores(const ImportNode& node) {
  return node.cast(node.input(0), promote(node.dtype(), DType::float32));
}

/// The shape of `scores` without its classes, which the targets must have.
Value target_sizes(const ImportNode& node, Value scores) {
  return node.call("concat", {node.call("shape", {scores}, {{"stop", kClassAxis}}),
                              node.call("shape", {scores}, {{"start", kClassAxis + 1}})});
}

void emit_likelihood_loss(const ImportNode& node, Value log_probabilities) {
  const auto reduction = node.attr<std::string_view>("reduction");
  require(reduction == "none" || reduction == "sum" || reduction == "mean",
          "'reduction' must be none, sum or mean, not '", reduction, "'");

  const Value targets = node.call("broadcast_to", {node.cast(node.input(1), DType::int64),
                                                   target_sizes(node, log_probabilities)});
  const Value is_ignored =
      node.has_attr("ignore_index")
          ? node.call("equal", {targets, node.integer(node.attr<int64_t>("ignore_index"))})
          : Value();
  const auto zero_if_ignored = [&](Value x) {
    return is_ignored ? node.call("where", {is_ignored, node.builder().scalar(0, x.dtype()), x})
                      : x;
  };

  const Value classes = zero_if_ignored(targets);
  const Value class_axis = node.integers({kClassAxis});
  const Value picked = node.call(
      "take_along_axis", {log_probabilities, node.call("expand_dims", {classes, class_axis})},
      {{"axis", kClassAxis}});
  const Value surprise = zero_if_ignored(-node.call("squeeze", {picked, class_axis}));

  Value weights = node.call("ones_like", {surprise});
  if (node.input(2)) {
    const Value count =
        node.call("shape", {log_probabilities}, {{"start", kClassAxis}, {"stop", kClassAxis + 1}});
    const Value table = node.call("reshape", {node.cast(node.input(2), surprise.dtype()), count});
    weights = node.call("take", {table, classes});
  }
  weights = zero_if_ignored(weights);

  // A mean, with weights of at most 1, holds what a sum would overflow.
  if (reduction == "mean" && node.input(2)) {
    weights = weights / numerics::peak_of(weights, Value());
  }
  Value loss = surprise * weights;
  if (reduction != "none") {
    loss = node.call(std::string(reduction), {loss});
  }
  if (reduction == "mean") {
    loss = loss / node.call("mean", {weights});
  }
  node.emit("cast", {loss}, {{"dtype", node.dtype()}});
}

void import_negative_log_likelihood_loss(const ImportNode& node) {
  emit_likelihood_loss(node, summable_scores(node));
}

void import_softmax_cross_entropy_loss(const ImportNode& node) {
  const Value log_probabilities =
      node.call("log_softmax", {summable_scores(node)}, {{"axis", kClassAxis}});
  emit_likelihood_loss(node, log_probabilities);
  if (node.wants_output(1)) {
    node.emit("cast", {log_probabilities}, {{"dtype", node.dtype()}}, 1);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("NegativeLogLikelihoodLoss", import_negative_log_likelihood_loss)
      .add("SoftmaxCrossEntropyLoss", import_softmax_cross_entropy_loss);
}

}  // namespace tenon::onnx_format
