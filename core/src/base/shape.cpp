#include <algorithm>
#include <ostream>
#include <tenon/core/shape.hpp>
#include <tenon/core/text.hpp>
#include <tenon/sdk/tensor_view.hpp>
#include <utility>

#include "base/extents.hpp"
#include "base/raise.hpp"

namespace tenon {

Shape::Shape(int64_t size) : Shape(std::span(&size, 1)) {}

Shape::Shape(std::initializer_list<int64_t> sizes)
    : Shape(std::span(sizes.begin(), sizes.size())) {}

Shape::Shape(const std::vector<int64_t>& sizes) : Shape(std::span(sizes)) {}

Shape::Shape(std::span<const int64_t> sizes) {
  detail::check_rank(std::ssize(sizes));
  detail::checked_product(sizes);
  sizes_.append(sizes);
}

int64_t Shape::count() const { return sdk::product(sizes_); }

int64_t Shape::operator[](int64_t axis) const {
  if (axis < -rank() || axis >= rank()) {
    detail::reject("axis {} is out of range for the shape {}", axis, to_string(*this));
  }
  return sizes_[axis < 0 ? axis + rank() : axis];
}

bool Shape::operator==(const Shape& other) const { return std::ranges::equal(*this, other); }

Size::Size(std::string text) : text_(text.empty() ? "?" : std::move(text)) {}

Size Size::known(int64_t number) {
  if (number < 0) {
    detail::reject("a size cannot be negative, as {} is; write \"?\" for an unknown one", number);
  }
  Size size;
  size.number_ = number;
  return size;
}

int64_t Size::value() const {
  if (!is_known()) {
    detail::reject("the size {} is not known", printable(text_));
  }
  return number_;
}

PartialShape::PartialShape(std::vector<Size> sizes) : sizes_(std::move(sizes)) {
  detail::check_rank(std::ssize(*sizes_));
}

PartialShape::PartialShape(const Shape& shape)
    : sizes_(std::in_place, shape.begin(), shape.end()) {}

PartialShape PartialShape::unknown() {
  PartialShape shape;
  shape.sizes_.reset();
  return shape;
}

bool PartialShape::is_known() const {
  return has_rank() && std::ranges::all_of(*sizes_, &Size::is_known);
}

const std::vector<Size>& PartialShape::sizes() const {
  if (!has_rank()) {
    detail::reject("the rank is not known");
  }
  return *sizes_;
}

Shape PartialShape::known() const {
  std::vector<int64_t> numbers;
  for (const Size& size : sizes()) {
    numbers.push_back(size.value());
  }
  return numbers;
}

std::string to_string(const Size& size) {
  return size.is_known() ? std::to_string(size.number_) : size.text_;
}

std::string to_string(const Shape& shape) { return sdk::tuple_text(detail::Sizes(shape)); }

std::string to_string(const PartialShape& shape) {
  if (!shape.has_rank()) {
    return "unknown rank";
  }

  std::vector<std::string> sizes;
  for (const Size& size : shape.sizes()) {
    sizes.push_back(printable(to_string(size)));
  }
  return sdk::tuple_text(sizes);
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  return stream << to_string(shape);
}

std::ostream& operator<<(std::ostream& stream, const PartialShape& shape) {
  return stream << to_string(shape);
}

}  // namespace tenon
