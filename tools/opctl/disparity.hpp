#pragma once

#include <optional>
#include <string>
#include <tenon/tenon.hpp>

namespace tenon::opctl {

/// A float may be off by `absolute + relative * |expected|`. All else must be equal, NaN and the
/// infinities too.
struct Allowance {
  double relative = 0;

  /// By default, `relative` times the usual magnitude of the expected tensor, which outliers do not
  /// set. A tensor of floats may then also be off by no more than twice `relative` as a whole.
  std::optional<double> absolute = std::nullopt;

  /// For values within a model, where rounding may tip a comparison or a quantised number: a
  /// thousandth of the integers or bools may differ, and 8-bit ones are held as floats are.
  bool forgives_flips = false;
};

/// How a tensor differs from the expected one.
struct Disparity {
  /// The first difference that is not allowed, or nothing.
  std::string complaint = {};

  /// Among the elements that are finite in both.
  double largest_error = 0;
};

/// `subject` is what the complaint calls the tensor, such as "output 'y'".
Disparity disparity_of(const std::string& subject, const Tensor& actual, const Tensor& expected,
                       const Allowance& allowance);

}  // namespace tenon::opctl
