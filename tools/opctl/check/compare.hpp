/// The differences between outputs, in words.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "opctl/check/arrays.hpp"

namespace tenon::opctl::check {

/// The share of a result that rounding may cost in a short computation that involves this dtype.
double rounding_of(DType dtype);

/// "name" for the one output of a slot, and "name[1]" within a variadic one.
std::string output_name(const Schema& schema, size_t output);
std::vector<std::string> output_names(const Schema& schema, size_t count);

/// The first difference in number, dtype or shape, if there is one. `names` are the expected ones'.
std::optional<std::string> find_type_difference(const std::vector<std::string>& names,
                                                const Arrays& actual, const Arrays& expected);

/// Whether two numbers are at most `allowance` apart, are one infinity, or are both NaN.
bool is_within(Number actual, Number expected, Number allowance);

/// Such as "y[0, 1] is 3. instead of 4.".
std::string difference_text(const std::string& name, const Array& actual, const Array& expected,
                            int64_t index);

}  // namespace tenon::opctl::check
