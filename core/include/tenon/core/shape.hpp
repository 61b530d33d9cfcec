#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tenon/core/dtype.hpp>
#include <tenon/sdk/axis_vector.hpp>
#include <vector>

namespace tenon {

/// The sizes of a real tensor. `Shape{}` is a scalar's, and `Shape(3)` is (3,). Construction
/// rejects a negative size, a rank above 32, and more elements than 64 bits can count.
class Shape {
 public:
  using value_type = int64_t;
  using const_iterator = const int64_t*;

  Shape() = default;
  Shape(int64_t size);
  Shape(std::initializer_list<int64_t> sizes);
  Shape(std::span<const int64_t> sizes);
  Shape(const std::vector<int64_t>& sizes);

  [[nodiscard]] int64_t rank() const { return sizes_.size(); }

  /// The number of elements.
  [[nodiscard]] int64_t count() const;

  /// The size of an axis that may count from the end.
  int64_t operator[](int64_t axis) const;

  [[nodiscard]] const int64_t* begin() const { return sizes_.begin(); }
  [[nodiscard]] const int64_t* end() const { return sizes_.end(); }

  bool operator==(const Shape& other) const;

 private:
  sdk::Extents sizes_;
};

/// A size that may be unknown: a number, a name such as "batch", an expression that inference
/// worked out, or "?" for one of which nothing is known.
class Size {
 public:
  template <std::integral Integer>
  Size(Integer number) : Size(known(static_cast<int64_t>(number))) {}

  Size(const char* text) : Size(std::string(text)) {}
  Size(std::string text);

  [[nodiscard]] bool is_known() const { return text_.empty(); }

  /// The number, which must be known.
  [[nodiscard]] int64_t value() const;

  bool operator==(const Size&) const = default;

  friend std::string to_string(const Size& size);

 private:
  Size() = default;

  static Size known(int64_t number);

  int64_t number_ = 0;
  std::string text_;
};

/// What is known of a shape. `PartialShape{}` is a scalar's; an unknown rank is `unknown()`.
class PartialShape {
 public:
  PartialShape() : sizes_(std::in_place) {}
  PartialShape(std::initializer_list<Size> sizes) : PartialShape(std::vector<Size>(sizes)) {}
  PartialShape(std::vector<Size> sizes);
  PartialShape(const Shape& shape);

  [[nodiscard]] static PartialShape unknown();

  /// Reads `3`, `3,`, `(3,)`, `[3, 0]`, `3x4`, `N,3,?` or `()`.
  [[nodiscard]] static PartialShape parse(std::string_view text);

  [[nodiscard]] bool has_rank() const { return sizes_.has_value(); }

  /// Whether the rank and every size are known.
  [[nodiscard]] bool is_known() const;

  /// The sizes. The rank must be known.
  [[nodiscard]] const std::vector<Size>& sizes() const;

  /// The shape, which must be known.
  [[nodiscard]] Shape known() const;

  bool operator==(const PartialShape&) const = default;

 private:
  std::optional<std::vector<Size>> sizes_;
};

/// What is known of a named value.
struct ValueType {
  std::string name;
  DType dtype = DType::unknown;
  PartialShape shape = PartialShape::unknown();

  bool operator==(const ValueType&) const = default;
};

/// A shape as Python writes a tuple, or "unknown rank".
std::string to_string(const Shape& shape);
std::string to_string(const PartialShape& shape);
std::string to_string(const Size& size);

std::ostream& operator<<(std::ostream& stream, const Shape& shape);
std::ostream& operator<<(std::ostream& stream, const PartialShape& shape);

}  // namespace tenon
