// TreeEnsembleClassifier and TreeEnsembleRegressor, which refer to nodes by the ids of a tree and
// of a node in it.

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "classical/forest_builder.hpp"
#include "classical/lists.hpp"
#include "classical/scores.hpp"

namespace tenon::onnx_format::classical {
namespace {

/// A list of floats, which a node may also give as a tensor.
std::vector<double> precise_reals(const ImportNode& node, const std::string& name) {
  const std::vector<double> list = node.reals(name.c_str());
  const std::vector<double> tensor = tensor_elements(node, name + "_as_tensor");
  require(list.empty() || tensor.empty(), "'", name, "' is given both as a list and as a tensor");
  return list.empty() ? tensor : list;
}

Comparison comparison_named(std::string_view mode) {
  constexpr std::array<std::string_view, 6> kModes = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                      "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = std::ranges::find(kModes, mode);
  require(found != kModes.end(), "'nodes_modes' cannot hold '", mode, "'");
  return static_cast<Comparison>(found - kModes.begin());
}

/// Reads the trees. The root of each is the first of its nodes that is listed.
class ListedTrees {
 public:
  explicit ListedTrees(const ImportNode& node)
      : node_(&node),
        modes_(node.strings("nodes_modes")),
        tree_ids_(integers_of_length(node, "nodes_treeids", modes_.size())),
        node_ids_(integers_of_length(node, "nodes_nodeids", modes_.size())),
        forest_(std::ssize(modes_) - std::ranges::count(modes_, "LEAF"),
                std::ranges::count(modes_, "LEAF")) {
    number_nodes();
    read_branches();
  }

  /// The scores by the votes in the attributes whose names start with `prefix`.
  Value scores(const std::string& prefix, int64_t target_count, std::string_view aggregate) && {
    const std::vector<double> weights = precise_reals(*node_, prefix + "_weights");
    const Ints trees = integers_of_length(*node_, prefix + "_treeids", weights.size());
    const Ints nodes = integers_of_length(*node_, prefix + "_nodeids", weights.size());
    const Ints targets = integers_of_length(*node_, prefix + "_ids", weights.size());
    for (size_t vote = 0; vote < weights.size(); ++vote) {
      // Old converters gave branches weights too, which never count.
      if (const TreeNode voter = find(trees[vote], nodes[vote]); voter < 0) {
        forest_.add_vote(voter, targets[vote], weights[vote]);
      }
    }

    const bool is_precise =
        node_->dtype() == DType::float64 ||
        (node_->has_attr("nodes_values_as_tensor") &&
         node_->attr<Value>("nodes_values_as_tensor").dtype() == DType::float64);
    return std::move(forest_).scores(*node_, is_precise ? DType::float64 : DType::float32,
                                     target_count, aggregate);
  }

 private:
  void number_nodes() {
    int64_t branch_count = 0;
    int64_t leaf_count = 0;
    for (size_t entry = 0; entry < modes_.size(); ++entry) {
      const TreeNode number = modes_[entry] == "LEAF" ? leaf_node(leaf_count++) : branch_count++;
      auto& tree = numbers_[tree_ids_[entry]];
      if (tree.empty()) {
        forest_.add_tree(number);
      }
      require(tree.emplace(node_ids_[entry], number).second, "tree ", tree_ids_[entry],
              " has node ", node_ids_[entry], " twice");
    }
  }

  void read_branches() {
    const size_t count = modes_.size();
    const Ints features = integers_of_length(*node_, "nodes_featureids", count);
    const Ints if_true = integers_of_length(*node_, "nodes_truenodeids", count);
    const Ints if_false = integers_of_length(*node_, "nodes_falsenodeids", count);
    const Ints missing = optional_integers(*node_, "nodes_missing_value_tracks_true", count);
    const std::vector<double> thresholds = precise_reals(*node_, "nodes_values");
    require_length("nodes_values", thresholds.size(), count);

    TreeNode branch = 0;
    for (size_t entry = 0; entry < count; ++entry) {
      if (modes_[entry] != "LEAF") {
        const Fork fork{.feature = features[entry],
                        .if_true = find(tree_ids_[entry], if_true[entry]),
                        .if_false = find(tree_ids_[entry], if_false[entry]),
                        .missing_is_true = !missing.empty() && missing[entry] != 0};
        forest_.set_comparison(branch++, fork, comparison_named(modes_[entry]), thresholds[entry]);
      }
    }
  }

  [[nodiscard]] TreeNode find(int64_t tree_id, int64_t node_id) const {
    const auto tree = numbers_.find(tree_id);
    require(tree != numbers_.end() && tree->second.contains(node_id), "node ", node_id, " of tree ",
            tree_id, " is used, but does not exist");
    return tree->second.at(node_id);
  }

  const ImportNode* node_;
  std::vector<std::string> modes_;
  Ints tree_ids_;
  Ints node_ids_;
  std::map<int64_t, std::map<int64_t, TreeNode>> numbers_;
  ForestBuilder forest_;
};

Value plus_base_values(const ImportNode& node, Value scores, Floats base, int64_t width) {
  if (base.empty()) {
    return scores;
  }
  require_length("base_values", base.size(), width);
  return scores + vector_of(node, base, scores.dtype());
}

void import_tree_regressor(const ImportNode& node) {
  const std::map<std::string_view, std::string_view> aggregates = {
      {"SUM", "sum"}, {"AVERAGE", "mean"}, {"MIN", "min"}, {"MAX", "max"}};
  const auto aggregate = node.attr<std::string_view>("aggregate_function");
  require(aggregates.contains(aggregate), "'aggregate_function' cannot be '", aggregate, "'");

  const int64_t width = target_count_of(node);
  const Value votes = ListedTrees(node).scores("target", width, aggregates.at(aggregate));
  const Value scores = plus_base_values(node, votes, precise_reals(node, "base_values"), width);
  emit_scores(node, transformed(node, scores, width, post_transform_of(node)), 0);
}

bool all_vote_for(const ImportNode& node, int64_t target) {
  return std::ranges::all_of(node.attr<Ints>("class_ids"),
                             [target](int64_t own) { return own == target; });
}

void import_tree_classifier(const ImportNode& node) {
  const Ints labels = class_labels(node, "classlabels_int64s");
  const int64_t classes = std::ssize(labels);
  std::vector<double> base = precise_reals(node, "base_values");

  // With two classes, the first may have the only base value, and all the votes.
  const bool only_first = classes == 2 && all_vote_for(node, 0);
  const bool only_second = classes == 2 && !only_first && all_vote_for(node, 1);
  const bool is_lone = only_first && base.size() < 2;
  if (classes == 2 && base.size() == 1 && !is_lone) {
    base.push_back(0);
  }

  const int64_t width = is_lone ? 1 : classes;
  const Value votes = ListedTrees(node).scores("class", width, "sum");
  const Value scores = plus_base_values(node, votes, base, width);

  // Votes for only one of two classes speak for the second, as probabilities if none is negative.
  const bool are_margins = std::ranges::any_of(precise_reals(node, "class_weights"),
                                               [](double weight) { return weight < 0; });
  if (only_first || only_second) {
    const Value score =
        only_first ? columns_of(node, scores, 0, 1) : columns_of(node, scores, 1, 2);
    emit_binary_label(node, labels, score, are_margins ? 0 : 0.5);
  } else {
    emit_best_label(node, labels, scores);
  }

  const PostTransform transform = post_transform_of(node);
  const LoneScore kind = are_margins ? LoneScore::margin : LoneScore::probability;
  emit_scores(node,
              is_lone ? both_classes(node, scores, kind, transform)
                      : transformed(node, scores, width, transform),
              1);
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin, kMlDomain)
      .add("TreeEnsembleClassifier", import_tree_classifier)
      .add("TreeEnsembleRegressor", import_tree_regressor);
}

}  // namespace tenon::onnx_format::classical
