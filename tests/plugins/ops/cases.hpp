#pragma once

#include <limits>
#include <string>
#include <vector>

#include "support/modes.hpp"  // IWYU pragma: export

/// Tables of operator calls, each of which is checked in all three modes.
namespace tenon::test {

using Numbers = std::vector<double>;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr Mode kModes[] = {Mode::eager, Mode::graph, Mode::compiled};

/// A call, and the first output that NumPy gives for it.
struct Case {
  std::string op;
  Tensors inputs;
  Tensor expected;
  Attributes attributes = {};
};

/// A call that is bad input, and a part of the cause.
struct Refusal {
  std::string op;
  Tensors inputs;
  std::string cause;
  Attributes attributes = {};
};

void expect_results(const std::vector<Case>& cases, double tolerance = 0);
void expect_refusals(const std::vector<Refusal>& refusals);

/// Checks that a program compiles to these steps, and still gives what eager calls give.
void expect_steps(const Program& program, const Tensors& inputs,
                  const std::vector<std::string>& steps);

/// The shape that inference gives the first output of a program over float32 inputs, as text.
std::string symbolic_shape(const Program& program, const std::vector<PartialShape>& inputs);

/// Calls an operator on real or symbolic tensors.
Tensor op(const std::string& name, const Tensors& inputs, const Attributes& attributes = {});

/// An int64 scalar, and an int64 vector.
Tensor integer(int64_t value);
Tensor list(const std::vector<int64_t>& values);

Tensor flags(const Shape& shape, const Numbers& elements);

}  // namespace tenon::test
