#include <cstdint>

#include "classical/lists.hpp"
#include "classical/scores.hpp"

namespace tenon::onnx_format::classical {
namespace {

Value linear_scores(const ImportNode& node, int64_t width) {
  const Columns weights(node, "coefficients", width);
  const Value bias = node.reals("intercepts").empty()
                         ? Value()
                         : vector_of(node, reals_of_length(node, "intercepts", width));
  return node.call("linear", {feature_rows(node, weights.height), weights.matrix, bias});
}

void import_linear_regressor(const ImportNode& node) {
  const auto width = node.attr<int64_t>("targets");
  emit_scores(node, transformed(node, linear_scores(node, width), width, post_transform_of(node)),
              0);
}

void import_linear_classifier(const ImportNode& node) {
  const Ints labels = class_labels(node, "classlabels_ints");
  const PostTransform transform = post_transform_of(node);
  if (labels.size() == 2 && node.reals("intercepts").size() == 1) {
    const Value score = linear_scores(node, 1);
    emit_binary_label(node, labels, score, 0);
    emit_scores(node, both_classes(node, score, LoneScore::probability, transform), 1);
    return;
  }

  const Value scores = linear_scores(node, std::ssize(labels));
  emit_best_label(node, labels, scores);
  emit_scores(node, transformed(node, scores, std::ssize(labels), transform), 1);
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin, kMlDomain)
      .add("LinearClassifier", import_linear_classifier)
      .add("LinearRegressor", import_linear_regressor);
}

}  // namespace tenon::onnx_format::classical
