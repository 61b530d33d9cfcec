#include "classical/forest_builder.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include "classical/lists.hpp"

namespace tenon::onnx_format::classical {

void ForestBuilder::add_vote(TreeNode leaf, int64_t target, double weight) {
  votes_.push_back({.leaf = -1 - leaf, .target = target, .weight = weight});
}

void ForestBuilder::set_comparison(TreeNode branch, const Fork& fork, Comparison comparison,
                                   double threshold) {
  using enum Comparison;
  const auto child = [&](bool holds) { return holds ? fork.if_true : fork.if_false; };
  const bool differs = comparison == not_equal;
  const TreeNode missing = child(differs || fork.missing_is_true);
  const TreeNode below = child(differs || comparison == less || comparison == less_equal);
  const TreeNode above = child(differs || comparison == greater || comparison == greater_equal);
  const TreeNode at =
      child(comparison == equal || comparison == less_equal || comparison == greater_equal);

  // A threshold of NaN must not make every feature look missing.
  const TreeNode unordered = child(differs);
  branches_[branch] = std::isnan(threshold)
                          ? Branch{fork.feature, 0, {missing, unordered, unordered, unordered}}
                          : Branch{fork.feature, threshold, {missing, below, above, at}};
}

void ForestBuilder::set_membership(TreeNode branch, const Fork& fork, std::vector<double> members) {
  if (members.empty()) {
    set_comparison(branch, fork, Comparison::equal, NAN);
    return;
  }

  std::ranges::sort(members);
  const Branch first = search(fork, members);
  branches_[branch] = first;
}

ForestBuilder::Branch ForestBuilder::search(const Fork& fork, Floats members) {
  const auto among = [&](Floats part) {
    if (part.empty()) {
      return fork.if_false;
    }
    branches_.push_back(search(fork, part));
    return TreeNode{std::ssize(branches_) - 1};
  };

  const size_t middle = members.size() / 2;
  return {
      .feature = fork.feature,
      .threshold = members[middle],
      .children = {fork.missing_is_true ? fork.if_true : fork.if_false,
                   among(members.first(middle)), among(members.subspan(middle + 1)), fork.if_true}};
}

std::vector<TreeNode> ForestBuilder::parents_first() const {
  std::vector<int64_t> parents_left(branches_.size());
  for (const Branch& branch : branches_) {
    for (const TreeNode child : branch.children) {
      if (child >= 0) {
        ++parents_left[child];
      }
    }
  }

  std::vector<TreeNode> ready;
  for (TreeNode branch = std::ssize(branches_) - 1; branch >= 0; --branch) {
    if (parents_left[branch] == 0) {
      ready.push_back(branch);
    }
  }

  // Depth first, so that each subtree lies together in memory.
  std::vector<TreeNode> order;
  while (!ready.empty()) {
    order.push_back(ready.back());
    ready.pop_back();
    for (const TreeNode child : branches_[order.back()].children) {
      if (child >= 0 && --parents_left[child] == 0) {
        ready.push_back(child);
      }
    }
  }
  require(order.size() == branches_.size(), "a tree has a cycle: a branch leads back to itself");
  return order;
}

Value ForestBuilder::scores(const ImportNode& node, DType dtype, int64_t target_count,
                            std::string_view aggregate) && {
  const std::vector<TreeNode> order = parents_first();
  std::vector<TreeNode> places(order.size());
  for (TreeNode place = 0; place < std::ssize(order); ++place) {
    places[order[place]] = place;
  }
  const auto renumbered = [&](TreeNode old) { return old < 0 ? old : places[old]; };
  std::ranges::transform(roots_, roots_.begin(), renumbered);

  std::vector<int64_t> branches;
  std::vector<double> thresholds;
  for (const TreeNode old : order) {
    thresholds.push_back(branches_[old].threshold);
    branches.push_back(branches_[old].feature);
    std::ranges::transform(branches_[old].children, std::back_inserter(branches), renumbered);
  }

  std::vector<int64_t> leaves(leaf_count_ + 1);
  std::vector<int64_t> targets;
  std::vector<double> weights;
  std::ranges::stable_sort(votes_, {}, &Vote::leaf);
  for (const Vote& vote : votes_) {
    ++leaves[vote.leaf + 1];
    targets.push_back(vote.target);
    weights.push_back(vote.weight);
  }
  std::partial_sum(leaves.begin(), leaves.end(), leaves.begin());

  const Value rows = node.cast(node.call("onnx.feature_rows", {node.input(0)}), dtype);
  return node.call("tree_ensemble",
                   {rows, vector_of(node, thresholds, dtype), vector_of(node, weights, dtype)},
                   {{"roots", Ints(roots_)},
                    {"branches", Ints(branches)},
                    {"leaves", Ints(leaves)},
                    {"targets", Ints(targets)},
                    {"target_count", target_count},
                    {"aggregate", aggregate}});
}

}  // namespace tenon::onnx_format::classical
