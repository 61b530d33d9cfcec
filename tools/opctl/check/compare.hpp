#pragma once

#include <optional>
#include <string>

#include "opctl/check/arrays.hpp"

namespace tenon::opctl::check {

/// How far two floats may be apart. Integers and bools must be equal.
struct Tolerance {
  /// A share of the expected number, or of 1 if that is more. Infinity accepts any floats.
  double relative = 0;

  /// Takes the share of the largest expected element instead, as suits results that are sums.
  bool spans_tensor = false;
};

/// What rounding may cost in a computation that involves this dtype.
double rounding_of(DType dtype);

/// "name" for the one output of a slot, and "name[1]" within a variadic one.
std::string output_name(const Schema& schema, size_t output);

/// The first difference, such as "y[0, 1] is 3. instead of 4.", if there is one.
std::optional<std::string> find_difference(const Schema& schema, const Arrays& actual,
                                           const Arrays& expected, const Tolerance& tolerance);

}  // namespace tenon::opctl::check
