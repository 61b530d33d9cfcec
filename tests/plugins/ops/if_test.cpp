#include "cases.hpp"

namespace tenon::test {
namespace {

Graph branch_calling(const std::string& name, const Attributes& attributes = {}) {
  return trace([&](const Tensors& in) { return Tensors{op(name, in, attributes)}; }, {scalar(0)});
}

Attributes branches(const Graph& if_true, const Graph& if_false) {
  return {{"then_branch", if_true}, {"else_branch", if_false}};
}

TEST(If, RunsTheChosenBranchAlone) {
  const Attributes sum_or_max = branches(branch_calling("sum"), branch_calling("max"));
  const Attributes sum_or_negative = branches(branch_calling("sum"), branch_calling("negative"));
  expect_results({
      {"if", {flags({}, {1}), counting({4})}, scalar(6), sum_or_negative},
      {"if", {flags({1}, {0}), counting({2})}, floats({2}, {0, -1}), sum_or_negative},
      {"if", {flags({}, {1}), counting({0})}, scalar(0), sum_or_max},
  });
  expect_refusals({
      {"if", {flags({}, {0}), counting({0})}, "needs 'initial'", sum_or_max},
      {"if", {flags({2}, {1, 1}), counting({4})}, "one element", sum_or_max},
      {"if",
       {flags({}, {1}), counting({4})},
       "agree on their dtypes",
       branches(branch_calling("sum"), branch_calling("argmax"))},
  });
}

TEST(If, InfersWhatBothBranchesShare) {
  const Program program = [](const Tensors& in) -> Tensors {
    return {op("if", {op("any", in), in[0]},
               branches(branch_calling("negative"), branch_calling("exp")))};
  };
  EXPECT_EQ(symbolic_shape(program, {{"N", 3}}), "(N, 3)");
}

}  // namespace
}  // namespace tenon::test
