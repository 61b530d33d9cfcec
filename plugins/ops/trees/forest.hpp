/// The structure of an ensemble of decision trees, as the attributes of a call give it.
#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::trees {

using namespace sdk;

/// A view of the attributes. A node is the number of a branch, or -1 - n for leaf n.
class Forest {
 public:
  explicit Forest(const Attributes& call);

  /// Rejects a forest in which a walk could leave the lists, or never end. Returns the number of
  /// features that it needs. The methods below rely on this check.
  [[nodiscard]] int64_t check() const;

  [[nodiscard]] Ints roots() const { return roots_; }
  [[nodiscard]] int64_t branch_count() const { return std::ssize(branches_) / kBranchNumbers; }
  [[nodiscard]] int64_t vote_count() const { return std::ssize(targets_); }
  [[nodiscard]] int64_t target_count() const { return target_count_; }

  /// The node to which a branch sends a row. The outcome is an index, so no jump is mispredicted.
  template <typename T>
  [[nodiscard]] int64_t child(int64_t branch, const T* row, T threshold) const {
    const int64_t* numbers = &branches_[branch * kBranchNumbers];
    const T feature = row[numbers[0]];
    const int64_t outcome = int64_t{feature <= threshold} + (2 * int64_t{feature >= threshold});
    return numbers[1 + outcome];
  }

  /// Calls `visit(vote, target)` for each vote of a node that is a leaf.
  template <typename Visitor>
  void for_each_vote(int64_t node, const Visitor& visit) const {
    const int64_t leaf = -1 - node;
    for (int64_t vote = leaves_[leaf]; vote < leaves_[leaf + 1]; ++vote) {
      visit(vote, targets_[vote]);
    }
  }

 private:
  /// A feature, and a child for each outcome: unordered, less, greater and equal.
  static constexpr int64_t kBranchNumbers = 5;

  Ints roots_;
  Ints branches_;
  Ints leaves_;
  Ints targets_;
  int64_t target_count_;
};

}  // namespace tenon::trees
