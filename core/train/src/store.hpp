/// What is behind a collection of parameters.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tenon/core/graph.hpp>
#include <tenon/train/parameters.hpp>

namespace tenon::train {

class Tracing;

struct Stored {
  /// Checks a new value, and gives it on the right device with the gradient attached.
  [[nodiscard]] Tensor adopted(const Tensor& tensor) const;

  /// Takes what `adopted` gave.
  void commit(Tensor tensor);

  /// The real value, initialised if need be.
  const Tensor& initialized(int64_t seed);

  std::string name;
  DType dtype;
  PartialShape shape;
  Device device;
  GradRequest request;
  Initializer initializer;

  /// Absent until it is initialised.
  Tensor value = {};
};

struct Store {
  Device device;
  int64_t seed;

  std::deque<Stored> parameters = {};
  std::map<std::string, Stored*, std::less<>> by_name = {};

  /// Rises when a parameter is added or gets another request, which outdates what was traced.
  uint64_t revision = 0;

  /// While a model is traced.
  Tracing* tracing = nullptr;
};

/// All that two descriptions of one shape tell, or nothing if they conflict.
std::optional<PartialShape> merged(const PartialShape& first, const PartialShape& second);

/// As in "float32 (2, 3)".
std::string type_text(DType dtype, const PartialShape& shape);

}  // namespace tenon::train
