// Support vector machines, in LIBSVM's layout. One that has no support vectors is a linear model.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "classical/lists.hpp"
#include "classical/scores.hpp"

namespace tenon::onnx_format::classical {
namespace {

/// Between each row and each column. The three terms cancel, so they are computed in float64.
Value squared_distances(const ImportNode& node, Value narrow_rows, Value narrow_columns) {
  const Value rows = node.cast(narrow_rows, DType::float64);
  const Value columns = node.cast(narrow_columns, DType::float64);
  const Value lengths =
      row_sums(node, rows * rows) + node.call("sum", {columns * columns}, {{"axes", {0}}});
  return node.cast(lengths - (2 * node.call("matmul", {rows, columns})), DType::float32);
}

/// The kernel function of each row with each support vector.
Value similarities(const ImportNode& node, int64_t vector_count) {
  const Columns vectors(node, "support_vectors", vector_count);
  const Value rows = feature_rows(node, vectors.height);
  const auto kernel = node.attr<std::string_view>("kernel_type");
  if (kernel == "LINEAR") {
    return node.call("matmul", {rows, vectors.matrix});
  }

  const std::vector<double> parameters = node.reals("kernel_params").empty()
                                             ? std::vector<double>(3)
                                             : reals_of_length(node, "kernel_params", 3);
  const double gamma = parameters[0];
  if (kernel == "RBF") {
    return node.call("exp", {-gamma * squared_distances(node, rows, vectors.matrix)});
  }

  require(kernel == "POLY" || kernel == "SIGMOID", "'kernel_type' cannot be '", kernel, "'");
  const Value shifted = (gamma * node.call("matmul", {rows, vectors.matrix})) + parameters[1];
  const Value degree = node.builder().scalar(parameters[2], DType::float32);
  return kernel == "POLY" ? node.call("power", {shifted, degree}) : node.call("tanh", {shifted});
}

/// The scores of a machine without support vectors, which share one intercept.
Value primal_scores(const ImportNode& node, int64_t width) {
  const Columns weights(node, "coefficients", width);
  const std::vector<double> rho = node.reals("rho");
  require(!rho.empty(), "'rho' must hold the intercept");
  return node.call("matmul", {feature_rows(node, weights.height), weights.matrix}) + rho[0];
}

Value dual_score(const ImportNode& node, int64_t vector_count) {
  const Value similar = similarities(node, vector_count);
  const Columns weights(node, "coefficients", 1);
  require_length("coefficients", weights.height, vector_count);
  return node.call("matmul", {similar, weights.matrix}) + reals_of_length(node, "rho", 1)[0];
}

void import_svm_regressor(const ImportNode& node) {
  const auto vector_count = node.attr<int64_t>("n_supports");
  Value score = vector_count == 0 ? primal_scores(node, 1) : dual_score(node, vector_count);
  if (node.attr<bool>("one_class")) {
    const auto number = [&](int value) { return node.builder().scalar(value, DType::float32); };
    score = node.call("where", {node.call("greater", {score, number(0)}), number(1), number(-1)});
  }
  emit_scores(node, transformed(node, score, 1, post_transform_of(node)), 0);
}

/// Each class duels with each other. A side is one class's part in one duel, and the sides are in
/// the order of their class and then of its rival. Duels are in the order of their first sides.
struct Duels {
  explicit Duels(int64_t class_count) : classes(class_count), rivals(class_count - 1) {
    for (int64_t first = 0; first < classes; ++first) {
      for (int64_t second = first + 1; second < classes; ++second) {
        first_sides.push_back((first * rivals) + second - 1);
        second_sides.push_back((second * rivals) + first);
      }
    }
  }

  int64_t classes;
  int64_t rivals;
  std::vector<int64_t> first_sides;
  std::vector<int64_t> second_sides;
};

Value picked_columns(const ImportNode& node, Value x, Value places) {
  return node.call("take", {x, places}, {{"axis", -1}});
}

/// The decision of each duel, which is positive where the first class wins.
Value decisions_of(const ImportNode& node, const Duels& duels) {
  const Columns weights(node, "coefficients", duels.rivals);
  const Value similar = similarities(node, weights.height);

  const Ints counts = integers_of_length(node, "vectors_per_class", duels.classes);
  Values parts;
  int64_t start = 0;
  for (const int64_t count : counts) {
    require(count >= 0 && count <= weights.height - start,
            "'vectors_per_class' must add up to the ", weights.height, " support vectors");
    const Value own = node.call(
        "slice", {weights.matrix, node.integers({start}), node.integers({start + count})});
    parts.push_back(node.call("matmul", {columns_of(node, similar, start, start + count), own}));
    start += count;
  }
  require(start == weights.height, "'vectors_per_class' must add up to the ", weights.height,
          " support vectors");

  const Value sides = side_by_side(node, parts);
  return picked_columns(node, sides, node.integers(duels.first_sides)) +
         picked_columns(node, sides, node.integers(duels.second_sides)) +
         vector_of(node, node.reals("rho"));
}

/// How many duels each class wins.
Value victories(const ImportNode& node, const Duels& duels, Value decisions) {
  const int64_t count = std::ssize(duels.first_sides);
  std::vector<int64_t> outcome_of_side(2 * count);
  for (int64_t duel = 0; duel < count; ++duel) {
    outcome_of_side[duels.first_sides[duel]] = duel;
    outcome_of_side[duels.second_sides[duel]] = count + duel;
  }

  const Value won = node.call("greater", {decisions, node.builder().scalar(0, DType::float32)});
  const Value outcomes = side_by_side(node, {won, node.call("logical_not", {won})});
  const Value by_class = node.builder().constant(DType::int64, Extents{duels.classes, duels.rivals},
                                                 outcome_of_side.data());
  return node.call("sum", {picked_columns(node, outcomes, by_class)}, {{"axes", {-1}}});
}

void import_dual_classifier(const ImportNode& node, Ints labels, PostTransform transform) {
  const int64_t classes = std::ssize(labels);
  const int64_t duel_count = classes * (classes - 1) / 2;
  require(classes >= 2, "a classifier with support vectors needs at least two classes");
  require_length("rho", node.reals("rho").size(), duel_count);

  const Duels duels(classes);
  const Value decisions = decisions_of(node, duels);
  emit_best_label(node, labels, victories(node, duels, decisions));

  if (!node.reals("prob_a").empty() || !node.reals("prob_b").empty()) {
    const Value odds = (decisions * vector_of(node, reals_of_length(node, "prob_a", duel_count))) +
                       vector_of(node, reals_of_length(node, "prob_b", duel_count));
    const Value probabilities =
        node.call("onnx.couple_pairs", {node.call("sigmoid", {-odds})}, {{"classes", classes}});
    emit_scores(node, transformed(node, probabilities, classes, transform), 1);
  } else if (classes == 2) {
    const auto kind = transform == PostTransform::none ? LoneScore::margin : LoneScore::probability;
    emit_scores(node, both_classes(node, decisions, kind, transform), 1);
  } else {
    emit_scores(node, transformed(node, decisions, duel_count, transform), 1);
  }
}

void import_svm_classifier(const ImportNode& node) {
  const Ints labels = class_labels(node, "classlabels_ints");
  const PostTransform transform = post_transform_of(node);
  if (!node.reals("support_vectors").empty()) {
    import_dual_classifier(node, labels, transform);
    return;
  }

  require(std::ranges::all_of(node.attr<Ints>("vectors_per_class"), std::logical_not()),
          "'vectors_per_class' counts support vectors, but there are none");
  const Value scores = primal_scores(node, std::ssize(labels));
  emit_best_label(node, labels, scores);
  emit_scores(node, transformed(node, scores, std::ssize(labels), transform), 1);
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin, kMlDomain)
      .add("SVMClassifier", import_svm_classifier)
      .add("SVMRegressor", import_svm_regressor);
}

}  // namespace tenon::onnx_format::classical
