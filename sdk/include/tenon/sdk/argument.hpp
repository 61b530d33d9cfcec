#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <tenon/sdk/attributes.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon::sdk {

/// A named constant for a call: `{"axis", 0}`, `{"axes", {0, 1}}` or `{"mode", "edge"}`. Numbers
/// may also stand for an input that the hooks read. It owns its value, unless that is a tensor or
/// graph.
class Argument {
 public:
  template <typename T>
    requires std::is_arithmetic_v<T> || std::is_same_v<T, DType>
  Argument(std::string_view name, T value) : name_(name), kind_(attribute_kind<T>()) {
    if constexpr (std::is_floating_point_v<T>) {
      real_ = value;
    } else {
      integer_ = static_cast<int64_t>(value);
    }
  }

  Argument(std::string_view name, std::string_view value)
      : Argument(name, TENON_ATTRIBUTE_STRING, value.data(), value.size(), 1) {}

  Argument(std::string_view name, std::initializer_list<int64_t> values)
      : Argument(name, Ints(values.begin(), values.size())) {}

  Argument(std::string_view name, Ints values)
      : Argument(name, TENON_ATTRIBUTE_INTS, values.data(), values.size(), sizeof(int64_t)) {}

  Argument(std::string_view name, Floats values)
      : Argument(name, TENON_ATTRIBUTE_FLOATS, values.data(), values.size(), sizeof(double)) {}

  /// Sizes, each a number or `Dim::unknown()`.
  Argument(std::string_view name, const Shape& sizes)
      : Argument(name, TENON_ATTRIBUTE_SIZES, sizes.data(), sizes.size(), sizeof(Dim)) {}

  Argument(std::string_view name, const TenonTensor& tensor)
      : name_(name), kind_(TENON_ATTRIBUTE_TENSOR), borrowed_(&tensor) {}

  Argument(std::string_view name, Subgraph graph)
      : name_(name), kind_(TENON_ATTRIBUTE_GRAPH), borrowed_(graph.raw()) {}

  /// Passes on an attribute of the running callback.
  explicit Argument(const TenonAttribute& attribute)
      : name_(attribute.name),
        kind_(attribute.kind),
        integer_(attribute.integer),
        real_(attribute.real),
        count_(attribute.count),
        borrowed_(attribute.data) {}

  [[nodiscard]] const std::string& name() const { return name_; }

  /// The form that the ABI uses. It points into this object.
  [[nodiscard]] TenonAttribute raw() const {
    return {.struct_size = sizeof(TenonAttribute),
            .kind = kind_,
            .name = name_.c_str(),
            .integer = integer_,
            .real = real_,
            .data = borrowed_ != nullptr ? borrowed_ : bytes_.data(),
            .count = count_};
  }

 private:
  Argument(std::string_view name, TenonAttributeKind kind, const void* items, size_t count,
           size_t item_bytes)
      : name_(name),
        kind_(kind),
        count_(static_cast<int64_t>(count)),
        bytes_(static_cast<const char*>(items),
               static_cast<const char*>(items) + (count * item_bytes)) {
    bytes_.push_back('\0');
  }

  std::string name_;
  TenonAttributeKind kind_;
  int64_t integer_ = 0;
  double real_ = 0;
  int64_t count_ = 0;
  const void* borrowed_ = nullptr;
  std::vector<char> bytes_;
};

using Arguments = std::vector<Argument>;

}  // namespace tenon::sdk
