#pragma once

#include <cstdint>
#include <functional>
#include <tenon/core/tensor.hpp>

namespace tenon {

/// The tensor that an initialiser is asked for.
struct Blank {
  Device device;
  DType dtype;
  Shape shape;

  /// For the random operators: the collection's seed, and a hash of the parameter's name.
  int64_t key = 0;
  int64_t counter = 0;
};

/// Gives a parameter's first value. That may be of any dtype and device, and is converted.
using Initializer = std::function<Tensor(const Blank&)>;

namespace initializers {

[[nodiscard]] Initializer constant(double value);
[[nodiscard]] Initializer uniform(double low, double high);
[[nodiscard]] Initializer normal(double mean, double deviation);

/// Normal, with the variance `gain / n` for a weight that sums n inputs: a matrix (n, outputs), or
/// filters (outputs, ...) of n elements each. A gain of 2 suits a rectifier.
[[nodiscard]] Initializer fan_in(double gain = 2);

}  // namespace initializers
}  // namespace tenon
