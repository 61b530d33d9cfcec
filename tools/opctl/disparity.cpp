#include "opctl/disparity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "opctl/terminal.hpp"

namespace tenon::opctl {
namespace {

/// How large the elements of a tensor are.
struct TensorScale {
  /// Any that are larger stand apart, as a mask's -1e9 does, however many they are.
  double largest = 0;

  /// That of the sums which rounding acted on, as far as the results show it.
  double usual = 0;
};

double median_of(const std::vector<double>& ordered) { return ordered[(ordered.size() - 1) / 2]; }

TensorScale tensor_scale_of(const std::vector<double>& elements) {
  constexpr double kWidestGap = 128;
  constexpr double kMostOverMedian = 32;

  std::vector<double> ordered;
  for (const double element : elements) {
    if (std::isfinite(element) && element != 0) {
      ordered.push_back(std::abs(element));
    }
  }
  if (ordered.empty()) {
    return {};
  }
  std::ranges::sort(ordered);

  // The median itself may be a mask's, so the climb starts no higher than 1 if anything lies there.
  const double least = std::ranges::count(elements, 0.0) > 0 ? 0 : ordered.front();
  double largest = std::max(least, std::min(median_of(ordered), 1.0));
  auto apart = ordered.begin();
  for (; apart != ordered.end() && *apart <= kWidestGap * largest; ++apart) {
    largest = std::max(largest, *apart);
  }
  ordered.erase(apart, ordered.end());
  if (ordered.empty()) {
    return {.largest = largest, .usual = largest};
  }

  // The median of probabilities is far below their rounding.
  return {.largest = ordered.back(),
          .usual = std::clamp(kMostOverMedian * median_of(ordered),
                              ordered.back() / (2 * kWidestGap), ordered.back())};
}

/// The norm of the error over that of the expected tensor. No element weighs more than a usual one.
double whole_error(const std::vector<double>& actual, const std::vector<double>& expected,
                   const TensorScale& scale) {
  double errors = 0;
  double sizes = 0;
  for (size_t place = 0; place < actual.size() && scale.usual > 0; ++place) {
    if (const double size = std::abs(expected[place]); size <= scale.largest) {
      const double unit = std::max(size, scale.usual);
      errors += std::pow((actual[place] - expected[place]) / unit, 2);
      sizes += std::pow(size / unit, 2);
    }
  }
  return sizes > 0 ? std::sqrt(errors / sizes) : 0;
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
  const TensorScale scale = allowance.absolute ? TensorScale() : tensor_scale_of(elements);
  const double absolute = allowance.absolute.value_or(allowance.relative * scale.usual);
  const auto agree = [&](double got, double wanted) {
    if (!is_rounded || !std::isfinite(wanted)) {
      return got == wanted || (std::isnan(got) && std::isnan(wanted));
    }
    return std::abs(got - wanted) <= absolute + (allowance.relative * std::abs(wanted));
  };
  const std::vector<double> results = actual.to_doubles();
  Disparity disparity = element_disparity(subject, results, elements, agree, forgiven);
  if (disparity.complaint.empty() && sdk::kFloats.contains(dtype)) {
    const double most = 2 * allowance.relative;
    if (const double error = whole_error(results, elements, scale); error > most) {
      disparity.complaint =
          fmt::format("{} has a relative error of {:.3g} as a whole, but may have {:.3g}", subject,
                      error, most);
    }
  }
  return disparity;
}

}  // namespace tenon::opctl
