#pragma once

#include <cmath>
#include <cstdint>

/// The loops of layer_norm and standardize.
namespace tenon::nn {

/// The elements that share a mean and a variance: rows of at least one element, `pitch` apart.
template <typename T>
struct NormGroup {
  const T* x;
  T* y;
  int64_t length;
  double epsilon;
  int64_t rows = 1;
  int64_t pitch = 0;
  bool centered = true;
  const T* scale = nullptr;  ///< As long as a row, if there is one.
  const T* bias = nullptr;   ///< The same.
};

struct Moments {
  double mean;
  double variance;
  double inverse_deviation;
};

/// Computes in `long double`, in whose range the square of every float lies.
template <typename T>
Moments normalize_precisely(const NormGroup<T>& group) {
  const auto for_each = [&](const auto& visit) {
    for (int64_t row = 0; row < group.rows; ++row) {
      for (int64_t index = 0; index < group.length; ++index) {
        visit((row * group.pitch) + index, index);
      }
    }
  };
  const auto mean_of = [&](const auto& term) {
    long double total = 0;
    for_each([&](int64_t place, int64_t) { total += term(group.x[place]); });
    return total / (group.rows * group.length);
  };

  // The mean is in two parts: a number near it, whose differences are exact, and their mean.
  const long double pivot = group.centered ? mean_of([](long double x) { return x; }) : 0;
  const long double rest = group.centered ? mean_of([&](long double x) { return x - pivot; }) : 0;
  const auto deviation = [&](long double x) { return x - pivot - rest; };
  const long double variance = mean_of([&](long double x) { return deviation(x) * deviation(x); });

  const long double factor = 1 / std::sqrt(variance + group.epsilon);
  for_each([&](int64_t place, int64_t index) {
    const T scale = group.scale == nullptr ? 1 : group.scale[index];
    const T bias = group.bias == nullptr ? 0 : group.bias[index];
    group.y[place] = static_cast<T>((deviation(group.x[place]) * factor * scale) + bias);
  });
  return {.mean = static_cast<double>(std::isfinite(pivot) ? pivot + rest : pivot),
          .variance = static_cast<double>(variance),
          .inverse_deviation = static_cast<double>(factor)};
}

/// Writes (x - mean) / sqrt(variance + epsilon) * scale + bias. `y` may be `x`.
Moments normalize(const NormGroup<float>& group);

inline Moments normalize(const NormGroup<double>& group) { return normalize_precisely(group); }

}  // namespace tenon::nn
