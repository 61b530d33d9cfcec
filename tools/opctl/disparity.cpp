#include "opctl/disparity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "opctl/terminal.hpp"

namespace tenon::opctl {
namespace {

/// Leaves out the huge numbers that stand for infinity in masks.
double largest_magnitude(const std::vector<double>& elements) {
  constexpr double kMasked = 1e30;

  double largest = 0;
  for (const double element : elements) {
    largest = std::abs(element) < kMasked ? std::max(largest, std::abs(element)) : largest;
  }
  return largest;
}

/// It complains if more than `forgiven` elements disagree.
template <typename T, typename Agree>
Disparity element_disparity(const std::string& subject, const std::vector<T>& actual,
                            const std::vector<T>& expected, const Agree& agree, int64_t forgiven) {
  Disparity disparity;
  for (size_t place = 0; place < actual.size(); ++place) {
    const double error =
        std::abs(static_cast<double>(actual[place]) - static_cast<double>(expected[place]));
    if (std::isfinite(error)) {
      disparity.largest_error = std::max(disparity.largest_error, error);
    }
    if (disparity.complaint.empty() && !agree(actual[place], expected[place]) && --forgiven < 0) {
      disparity.complaint = fmt::format("element {} of {} is {}, but should be {}", place, subject,
                                        actual[place], expected[place]);
    }
  }
  return disparity;
}

}  // namespace

Disparity disparity_of(const std::string& subject, const Tensor& actual, const Tensor& expected,
                       const Allowance& allowance) {
  const DType dtype = expected.dtype();
  if (actual.dtype() != dtype || actual.shape() != expected.shape()) {
    return {.complaint = fmt::format("{} is {}, but should be {}", subject,
                                     type_label(actual.dtype(), actual.shape()),
                                     type_label(dtype, expected.shape()))};
  }

  const bool is_rounded =
      sdk::kFloats.contains(dtype) ||
      (allowance.forgives_flips && (DType::int8 | DType::uint8).contains(dtype));
  const int64_t forgiven =
      allowance.forgives_flips && !sdk::kFloats.contains(dtype) ? expected.count() / 1000 : 0;

  // A double holds every other dtype exactly.
  if (dtype == DType::int64) {
    return element_disparity(subject, actual.to_vector<int64_t>(), expected.to_vector<int64_t>(),
                             std::equal_to<>(), forgiven);
  }
  if (dtype == DType::uint64) {
    return element_disparity(subject, actual.to_vector<uint64_t>(), expected.to_vector<uint64_t>(),
                             std::equal_to<>(), forgiven);
  }

  const std::vector<double> elements = expected.to_doubles();
  const double absolute =
      allowance.absolute ? *allowance.absolute : allowance.relative * largest_magnitude(elements);
  const auto agree = [&](double got, double wanted) {
    if (!is_rounded || !std::isfinite(wanted)) {
      return got == wanted || (std::isnan(got) && std::isnan(wanted));
    }
    return std::abs(got - wanted) <= absolute + (allowance.relative * std::abs(wanted));
  };
  return element_disparity(subject, actual.to_doubles(), elements, agree, forgiven);
}

}  // namespace tenon::opctl
