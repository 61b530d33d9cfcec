#include "classical/scores.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>
#include <string_view>

#include "classical/lists.hpp"

namespace tenon::onnx_format::classical {
namespace {

/// A softmax over the scores that are not zero. The others stay zero.
Value softmax_zero(const ImportNode& node, Value scores) {
  constexpr double kNearZero = 1e-7;

  const auto number = [&](double value) { return node.builder().scalar(value, scores.dtype()); };
  const Value is_zero = node.call("less_equal", {node.call("abs", {scores}), number(kNearZero)});
  const Value masked =
      node.call("where", {is_zero, number(-std::numeric_limits<double>::infinity()), scores});
  return node.call("softmax", {masked});
}

/// By Winitzki's approximation of the inverse error function, as ONNX's reference has it. It needs
/// float64, since its last difference cancels near a half.
Value probit(const ImportNode& node, Value probability) {
  constexpr double kWinitzki = 0.147;

  const Value centered = (2 * node.cast(probability, DType::float64)) - 1;
  const Value logarithm = node.call("log", {(1 - centered) * (1 + centered)});
  const Value middle = (2 / (std::numbers::pi * kWinitzki)) + (logarithm / 2);
  const Value square = node.call("sqrt", {(middle * middle) - (logarithm / kWinitzki)}) - middle;
  const Value result = node.call("sign", {centered}) * node.call("sqrt", {2 * square});
  return node.cast(result, probability.dtype());
}

}  // namespace

PostTransform post_transform_of(const ImportNode& node) {
  constexpr std::array<std::string_view, 5> kNames = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO",
                                                      "PROBIT"};
  const auto name = node.attr<std::string_view>("post_transform");
  const auto* found = std::ranges::find(kNames, name);
  require(found != kNames.end(), "'post_transform' cannot be '", name, "'");
  return static_cast<PostTransform>(found - kNames.begin());
}

Value transformed(const ImportNode& node, Value scores, int64_t width, PostTransform transform) {
  if (transform == PostTransform::probit) {
    return probit(node, scores);
  }
  if (transform == PostTransform::none || width == 1) {
    return scores;
  }
  if (transform == PostTransform::softmax_zero) {
    return softmax_zero(node, scores);
  }
  return node.call(transform == PostTransform::softmax ? "softmax" : "sigmoid", {scores});
}

Value both_classes(const ImportNode& node, Value score, LoneScore kind, PostTransform transform) {
  const bool is_margin = kind == LoneScore::margin || transform == PostTransform::logistic;
  const Value both = side_by_side(node, {is_margin ? -score : 1 - score, score});
  const bool applies = transform == PostTransform::logistic || transform == PostTransform::probit;
  return applies ? transformed(node, both, 2, transform) : both;
}

Ints class_labels(const ImportNode& node, const char* name) {
  const Ints labels = node.attr<Ints>(name);
  require(!labels.empty(), "'", name, "' must list the classes");
  return labels;
}

void emit_best_label(const ImportNode& node, Ints labels, Value scores) {
  node.emit("take", {node.integers(labels), node.call("argmax", {scores}, {{"axis", -1}})});
}

void emit_binary_label(const ImportNode& node, Ints labels, Value score, double threshold) {
  const Value is_second = node.call("greater", {node.call("squeeze", {score}, {{"axes", {-1}}}),
                                                node.builder().scalar(threshold, score.dtype())});
  node.emit("where", {is_second, node.integer(labels[1]), node.integer(labels[0])});
}

void emit_scores(const ImportNode& node, Value scores, int index) {
  node.emit("cast", {scores}, {{"dtype", DType::float32}}, index);
}

}  // namespace tenon::onnx_format::classical
