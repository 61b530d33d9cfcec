#pragma once

#include <functional>
#include <map>
#include <string>

#include "sketch.hpp"

namespace tenon::test {

/// What a batch of random graphs has covered.
struct Coverage {
  int successes = 0;
  int failures = 0;

  /// How many graphs were compiled to a plan with each step, such as "conv" or "add+relu".
  std::map<std::string, int> steps;
};

/// Makes `count` graphs with `fill`, and compiles each once in every mode. In a number of trials,
/// each function must then fail where eager calls fail, and else give their results but for
/// rounding.
///
/// GoogleTest's --gtest_random_seed=N tries other graphs.
Coverage expect_modes_agree(int count, const std::function<void(Sketch&, Random&)>& fill);

}  // namespace tenon::test
