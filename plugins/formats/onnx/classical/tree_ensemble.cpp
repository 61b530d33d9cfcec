// TreeEnsemble, which lists branches and leaves apart, and refers to them by their places.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "classical/forest_builder.hpp"
#include "classical/lists.hpp"
#include "classical/scores.hpp"

namespace tenon::onnx_format::classical {
namespace {

/// The mode that follows the comparisons.
constexpr int kMembershipMode = 6;

/// An attribute that is a code from 0 to `last`.
int64_t code_of(const ImportNode& node, const char* name, int64_t last) {
  const auto code = node.attr<int64_t>(name);
  require(code >= 0 && code <= last, "'", name, "' cannot be ", code);
  return code;
}

/// Each branch's child on one side, which is "true" or "false".
std::vector<TreeNode> children_on(const ImportNode& node, const char* side, int64_t branch_count,
                                  int64_t leaf_count) {
  const Ints places = integers_of_length(node, to_text("nodes_", side, "nodeids"), branch_count);
  const Ints are_leaves = integers_of_length(node, to_text("nodes_", side, "leafs"), branch_count);

  std::vector<TreeNode> children;
  for (int64_t branch = 0; branch < branch_count; ++branch) {
    const bool is_leaf = are_leaves[branch] != 0;
    const int64_t place = places[branch];
    require(place >= 0 && place < (is_leaf ? leaf_count : branch_count), "branch ", branch,
            " leads to ", is_leaf ? "leaf " : "branch ", place, ", which does not exist");
    children.push_back(is_leaf ? leaf_node(place) : place);
  }
  return children;
}

/// Removes the first set from a list in which NaN ends each.
std::vector<double> take_set(Floats& sets) {
  require(!sets.empty(), "'membership_values' must have a set for each branch that tests one");
  const auto end = std::ranges::find_if(sets, [](double member) { return std::isnan(member); });
  std::vector<double> members(sets.begin(), end);
  sets = sets.subspan(std::min(members.size() + 1, sets.size()));
  return members;
}

void read_branches(const ImportNode& node, int64_t leaf_count, ForestBuilder& forest) {
  const Ints features = node.attr<Ints>("nodes_featureids");
  const int64_t count = std::ssize(features);
  const std::vector<TreeNode> if_true = children_on(node, "true", count, leaf_count);
  const std::vector<TreeNode> if_false = children_on(node, "false", count, leaf_count);
  const Ints missing = optional_integers(node, "nodes_missing_value_tracks_true", count);
  const std::vector<double> modes = tensor_elements(node, "nodes_modes");
  const std::vector<double> splits = tensor_elements(node, "nodes_splits");
  require_length("nodes_modes", modes.size(), count);
  require_length("nodes_splits", splits.size(), count);

  const std::vector<double> members = tensor_elements(node, "membership_values");
  Floats sets = members;
  for (TreeNode branch = 0; branch < count; ++branch) {
    const Fork fork{.feature = features[branch],
                    .if_true = if_true[branch],
                    .if_false = if_false[branch],
                    .missing_is_true = !missing.empty() && missing[branch] != 0};
    const double mode = modes[branch];
    require(mode >= 0 && mode <= kMembershipMode, "'nodes_modes' cannot hold ", mode);
    if (mode == kMembershipMode) {
      forest.set_membership(branch, fork, take_set(sets));
    } else {
      forest.set_comparison(branch, fork, static_cast<Comparison>(mode), splits[branch]);
    }
  }
  require(sets.empty(), "'membership_values' has more sets than there are branches that test one");
}

void import_tree_ensemble(const ImportNode& node) {
  constexpr std::array<std::string_view, 4> kAggregates = {"mean", "sum", "min", "max"};

  const int64_t branch_count = std::ssize(node.attr<Ints>("nodes_featureids"));
  const std::vector<double> weights = tensor_elements(node, "leaf_weights");
  const Ints targets = integers_of_length(node, "leaf_targetids", weights.size());

  ForestBuilder forest(branch_count, std::ssize(weights));
  read_branches(node, std::ssize(weights), forest);
  for (int64_t leaf = 0; leaf < std::ssize(weights); ++leaf) {
    forest.add_vote(leaf_node(leaf), targets[leaf], weights[leaf]);
  }
  for (const int64_t root : node.attr<Ints>("tree_roots")) {
    require(root >= 0 && root < branch_count, "a tree's root is branch ", root,
            ", which does not exist");
    forest.add_tree(root);
  }

  const int64_t target_count = target_count_of(node);
  const int64_t aggregate = code_of(node, "aggregate_function", std::ssize(kAggregates) - 1);
  const auto transform = static_cast<PostTransform>(
      code_of(node, "post_transform", static_cast<int64_t>(PostTransform::probit)));
  const Value scores = std::move(forest).scores(node, promote(node.dtype(), DType::float32),
                                                target_count, kAggregates.at(aggregate));
  node.emit("cast", {transformed(node, scores, target_count, transform)},
            {{"dtype", node.dtype()}});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin, kMlDomain).add("TreeEnsemble", import_tree_ensemble);
}

}  // namespace tenon::onnx_format::classical
