#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/tensors.hpp"  // IWYU pragma: export

namespace tenon::test {

/// Operators applied to tensors, which may be real or symbolic.
using Program = std::function<Tensors(const Tensors&)>;

/// The graph of a program, whose inputs have these tensors' dtypes but unknown ranks.
Graph trace(const Program& program, const Tensors& inputs);

/// Runs a program: eagerly by calling it, and in the other modes as its graph.
Tensors run_in(Mode mode, const Program& program, const Tensors& inputs);

/// The operators of each step of a program's compiled plan, joined by '+' where they were fused.
std::vector<std::string> compiled_steps(const Program& program, const Tensors& inputs);

/// The shape that inference gives an operator's first output, from partial input shapes.
PartialShape inferred_shape(const std::string& op, const std::vector<PartialShape>& inputs,
                            const Attributes& attributes = {}, DType dtype = DType::float32);

/// The base of tests that run once in each mode: see TEST_EVERY_MODE.
class EveryMode : public testing::TestWithParam<Mode> {
 protected:
  static Tensors run(const Program& program, const Tensors& inputs);

  /// Calls one operator by name.
  static Tensor call(const std::string& op, const Tensors& inputs,
                     const Attributes& attributes = {});
  static Tensors call_all(const std::string& op, const Tensors& inputs,
                          const Attributes& attributes = {},
                          std::optional<int> output_count = std::nullopt);
};

testing::internal::ParamGenerator<Mode> every_mode();
std::string mode_name(const testing::TestParamInfo<Mode>& info);

}  // namespace tenon::test

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class.

/// Declares a suite whose TEST_P tests run in all three modes.
#define TEST_EVERY_MODE(Suite)                      \
  class Suite : public ::tenon::test::EveryMode {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::tenon::test::every_mode(), ::tenon::test::mode_name)

// NOLINTEND(bugprone-macro-parentheses)
