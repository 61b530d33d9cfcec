/// The lists of numbers in which ai.onnx.ml keeps a model, and the rows that they apply to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "importer.hpp"

namespace tenon::onnx_format::classical {

/// Rejects a list that does not have `count` entries.
inline void require_length(const std::string& name, size_t length, size_t count) {
  require(length == count, "'", name, "' must have ", count, " entries, but has ", length);
}

inline Ints integers_of_length(const ImportNode& node, const std::string& name, size_t count) {
  const Ints list = node.attr<Ints>(name.c_str());
  require_length(name, list.size(), count);
  return list;
}

/// The same, or none if the node gives none.
inline Ints optional_integers(const ImportNode& node, const char* name, size_t count) {
  return node.attr<Ints>(name).empty() ? Ints() : integers_of_length(node, name, count);
}

inline std::vector<double> reals_of_length(const ImportNode& node, const char* name, size_t count) {
  std::vector<double> list = node.reals(name);
  require_length(name, list.size(), count);
  return list;
}

/// The elements of an attribute that is a tensor, or none if the node leaves it out.
inline std::vector<double> tensor_elements(const ImportNode& node, const std::string& name) {
  std::vector<double> elements;
  if (node.has_attr(name.c_str())) {
    const TensorView tensor = node.attr<Value>(name.c_str()).read();
    for (int64_t index = 0; index < tensor.count(); ++index) {
      elements.push_back(tensor.item<double>(index));
    }
  }
  return elements;
}

/// A constant vector.
inline Value vector_of(const ImportNode& node, Floats numbers, DType dtype = DType::float32) {
  const Extents shape{std::ssize(numbers)};
  if (dtype == DType::float32) {
    const std::vector<float> narrow(numbers.begin(), numbers.end());
    return node.builder().constant(dtype, shape, narrow.data());
  }
  return node.cast(node.builder().constant(DType::float64, shape, numbers.data()), dtype);
}

/// A list of floats that holds `row_count` rows, as a matrix with a column for each of them.
struct Columns {
  Columns(const ImportNode& node, const char* name, int64_t row_count) {
    const std::vector<double> list = node.reals(name);
    require(row_count > 0 && !list.empty() && std::ssize(list) % row_count == 0, "'", name,
            "' must hold ", row_count, " rows of one length, but has ", list.size(), " entries");
    height = std::ssize(list) / row_count;
    matrix = node.call("transpose", {node.call("reshape", {vector_of(node, list)},
                                               {{"shape", {row_count, height}}})});
  }

  int64_t height;
  Value matrix;
};

/// Input 0 as float32 rows of this many features.
inline Value feature_rows(const ImportNode& node, int64_t features) {
  const Value rows = node.call("onnx.feature_rows", {node.input(0)}, {{"features", features}});
  return node.cast(rows, DType::float32);
}

/// A part of the last axis.
inline Value columns_of(const ImportNode& node, Value x, int64_t start, int64_t stop) {
  return node.call("slice",
                   {x, node.integers({start}), node.integers({stop}), node.integers({-1})});
}

inline Value side_by_side(const ImportNode& node, const Values& parts) {
  return node.call("concat", parts, {{"axis", -1}});
}

/// The sums along the last axis, which stays.
inline Value row_sums(const ImportNode& node, Value x) {
  return node.call("sum", {x}, {{"axes", {-1}}, {"keepdims", true}});
}

}  // namespace tenon::onnx_format::classical
