#include "forest.hpp"

#include <algorithm>
#include <cstdint>

namespace tenon::trees {

Forest::Forest(const Attributes& call)
    : roots_(call.attr<Ints>("roots")),
      branches_(call.attr<Ints>("branches")),
      leaves_(call.attr<Ints>("leaves")),
      targets_(call.attr<Ints>("targets")),
      target_count_(call.attr<int64_t>("target_count")) {}

int64_t Forest::check() const {
  require(branches_.size() % kBranchNumbers == 0, "'branches' must have ", kBranchNumbers,
          " numbers for each branch, but has ", branches_.size(), " in all");
  require(!leaves_.empty() && leaves_.front() == 0 && leaves_.back() == vote_count() &&
              std::ranges::is_sorted(leaves_),
          "'leaves' must rise from 0 to the number of votes, ", vote_count());
  for (const int64_t target : targets_) {
    require(target >= 0 && target < target_count_, "a leaf votes for target ", target, " of ",
            target_count_);
  }

  const int64_t leaf_count = std::ssize(leaves_) - 1;
  const auto exists = [&](int64_t node) { return node >= -leaf_count && node < branch_count(); };
  for (const int64_t root : roots_) {
    require(exists(root), "the root ", root, " is neither a branch nor a leaf");
  }

  int64_t feature_count = 0;
  for (int64_t branch = 0; branch < branch_count(); ++branch) {
    const Ints numbers = branches_.subspan(branch * kBranchNumbers, kBranchNumbers);
    require(numbers[0] >= 0 && numbers[0] <= INT32_MAX, "branch ", branch, " tests feature ",
            numbers[0], ", which is out of range");
    feature_count = std::max(feature_count, numbers[0] + 1);

    for (const int64_t node : numbers.subspan(1)) {
      require(exists(node) && (node < 0 || node > branch), "branch ", branch, " has the child ",
              node, ", which is neither a later branch nor a leaf");
    }
  }
  return feature_count;
}

}  // namespace tenon::trees
