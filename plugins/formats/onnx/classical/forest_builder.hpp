#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "importer.hpp"

namespace tenon::onnx_format::classical {

/// In the order of TreeEnsemble's codes.
enum class Comparison : uint8_t { less_equal, less, greater_equal, greater, equal, not_equal };

/// A branch's number, or -1 - n for leaf n.
using TreeNode = int64_t;

constexpr TreeNode leaf_node(int64_t leaf) { return -1 - leaf; }

/// What a branch tests, and where it leads.
struct Fork {
  int64_t feature;
  TreeNode if_true;
  TreeNode if_false;
  bool missing_is_true;
};

inline int64_t target_count_of(const ImportNode& node) {
  const auto count = node.attr<int64_t>("n_targets");
  require(count > 0, "'n_targets' must be given, and positive");
  return count;
}

/// Turns ONNX's trees into a call of `tree_ensemble`. Its caller checks that each node exists.
/// Branches may come in any order, and may share children.
class ForestBuilder {
 public:
  ForestBuilder(int64_t branch_count, int64_t leaf_count)
      : branches_(branch_count), leaf_count_(leaf_count) {}

  void add_tree(TreeNode root) { roots_.push_back(root); }
  void add_vote(TreeNode leaf, int64_t target, double weight);

  void set_comparison(TreeNode branch, const Fork& fork, Comparison comparison, double threshold);

  /// No member may be NaN.
  void set_membership(TreeNode branch, const Fork& fork, std::vector<double> members);

  /// The scores of input 0, computed in `dtype`. Rejects a cycle.
  [[nodiscard]] Value scores(const ImportNode& node, DType dtype, int64_t target_count,
                             std::string_view aggregate) &&;

 private:
  struct Branch {
    int64_t feature;
    double threshold;
    std::array<TreeNode, 4> children;  ///< For NaN, less, greater and equal.
  };

  struct Vote {
    int64_t leaf;
    int64_t target;
    double weight;
  };

  /// The first branch of a binary search among sorted members. It adds the others.
  Branch search(const Fork& fork, Floats members);

  [[nodiscard]] std::vector<TreeNode> parents_first() const;

  std::vector<TreeNode> roots_;
  std::vector<Branch> branches_;
  std::vector<Vote> votes_;
  int64_t leaf_count_;
};

}  // namespace tenon::onnx_format::classical
