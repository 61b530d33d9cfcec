#include "cases.hpp"

namespace tenon::test {
namespace {

/// One branch on feature 1, with a leaf for each outcome, and a tree that is the last of those.
Attributes two_trees(const Attributes& changes = {}) {
  Attributes attributes = {{"roots", {0, -4}},
                           {"branches", {1, -1, -2, -3, -4}},
                           {"leaves", {0, 1, 2, 3, 4}},
                           {"targets", {0, 0, 0, 0}},
                           {"target_count", 2}};
  for (const Attribute& change : changes) {
    std::erase_if(attributes, [&](const Attribute& own) { return own.name() == change.name(); });
    attributes.push_back(change);
  }
  return attributes;
}

Tensors tree_inputs(DType dtype) {
  return {tensor(dtype, {4, 2}, {9, kNaN, 9, -kInf, 9, 1, 9, -0.0}), tensor(dtype, {1}, {0}),
          tensor(dtype, {4}, {1, 2, 16, 8})};
}

TEST(TreeEnsemble, AggregatesTheLeavesOfEachOutcome) {
  for (const DType dtype : {DType::float16, DType::float32, DType::float64}) {
    const auto gives = [&](const char* aggregate, const Numbers& scores) {
      return Case{"tree_ensemble", tree_inputs(dtype), tensor(dtype, {4, 2}, scores),
                  two_trees({{"aggregate", aggregate}})};
    };
    expect_results({
        gives("sum", {9, 0, 10, 0, 24, 0, 16, 0}),
        gives("mean", {4.5, 0, 5, 0, 12, 0, 8, 0}),
        gives("min", {1, 0, 2, 0, 8, 0, 8, 0}),
        gives("max", {8, 0, 8, 0, 16, 0, 8, 0}),
    });
  }
}

TEST(TreeEnsemble, RefusesWalksThatStrayOrNeverEnd) {
  const auto refused = [](const Attribute& change, const char* cause) {
    return Refusal{"tree_ensemble", tree_inputs(DType::float32), cause, two_trees({change})};
  };
  expect_refusals({
      refused({"branches", {1, -1, 0, -3, -4}}, "has the child 0"),
      refused({"branches", {1, -1, 1, -3, -4}}, "has the child 1"),
      refused({"branches", {1, -1, -5, -3, -4}}, "has the child -5"),
      refused({"branches", {2, -1, -2, -3, -4}}, "tests feature 2"),
      refused({"branches", {1, -1, -2, -3}}, "5 numbers for each branch"),
      refused({"roots", {0, 1}}, "the root 1"),
      refused({"leaves", {0, 9, 2, 3, 4}}, "'leaves' must rise"),
      refused({"targets", {0, 2, 0, 0}}, "target 2 of 2"),
  });
}

}  // namespace
}  // namespace tenon::test
