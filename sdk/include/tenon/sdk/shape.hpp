#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <tenon/sdk/axis_vector.hpp>
#include <tenon/sdk/dim.hpp>

namespace tenon::sdk {

/// The sizes of a tensor of known rank. `Shape{}` is a scalar's: an unknown rank has no Shape.
class Shape : public AxisVector<Dim> {
 public:
  using AxisVector::AxisVector;

  Shape() {}  // NOLINT(modernize-use-equals-default): that would zero every entry.

  /// The shape of a tensor. If its rank is unknown, the callback declines.
  [[nodiscard]] static Shape of(const TenonTensor& tensor) {
    if (tensor.rank == TENON_RANK_UNKNOWN) [[unlikely]] {
      decline();
    }
    return Shape(std::span(tensor.shape, static_cast<size_t>(tensor.rank)));
  }

  [[nodiscard]] static Shape filled(int64_t rank, Dim size) {
    Shape shape;
    shape.resize(rank, size);
    return shape;
  }

  [[nodiscard]] int64_t rank() const { return size(); }

  /// The size of an axis that may count from the end.
  [[nodiscard]] Dim at(int64_t axis) const { return (*this)[normalize_axis(axis, rank())]; }

  /// The number of elements.
  [[nodiscard]] Dim count() const {
    for (const Dim size : *this) {
      if (size.is(0)) {
        return 0;
      }
    }

    Dim product = 1;
    for (const Dim size : *this) {
      product = product * size;
    }
    return product;
  }

  /// The axes from `first` up to `last`.
  [[nodiscard]] Shape slice(int64_t first, int64_t last) const {
    return Shape(std::span(begin() + first, begin() + last));
  }

  /// This shape with one more axis, which has the place `axis` in the result.
  [[nodiscard]] Shape with_axis(int64_t axis, Dim size) const {
    const int64_t place = normalize_axis(axis, rank() + 1);
    Shape result = slice(0, place);
    result.push_back(size);
    result.append(slice(place, rank()));
    return result;
  }

  [[nodiscard]] Shape without_axis(int64_t axis) const {
    const int64_t place = normalize_axis(axis, rank());
    Shape result = slice(0, place);
    result.append(slice(place + 1, rank()));
    return result;
  }

  /// This shape with another size on one axis.
  [[nodiscard]] Shape with_size(int64_t axis, Dim size) const {
    Shape result = *this;
    result[normalize_axis(axis, rank())] = size;
    return result;
  }

  /// The sizes as numbers. If one is a symbol, the callback declines.
  [[nodiscard]] Extents extents() const {
    Extents numbers;
    for (const Dim size : *this) {
      numbers.push_back(size.value());
    }
    return numbers;
  }
};

/// A shape, or nothing for an unknown rank.
using PartialShape = std::optional<Shape>;

inline void append_text(std::string& text, const Shape& shape) { text += tuple_text(shape); }

/// Whether two shapes are equal whatever their symbols stand for.
inline bool surely_equal(const Shape& left, const Shape& right) {
  bool equal = left.rank() == right.rank();
  for (int64_t axis = 0; equal && axis < left.rank(); ++axis) {
    equal = surely_equal(left[axis], right[axis]);
  }
  return equal;
}

}  // namespace tenon::sdk
